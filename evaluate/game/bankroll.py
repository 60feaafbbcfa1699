"""Whether a person plays for money, and the opening balance."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, Self

from blackjack_env import InputError, Rules
from evaluate.game.play import money
from evaluate.game.play.participants import Person, covers_a_bet
from evaluate.game.screen.questions import Questions
from evaluate.game.screen.terminal import Terminal

Opening = Decimal | Literal["deposit"] | None

USUAL_BALANCE = Decimal(100)
# The presets that are played for money. House rules follow the preset that they are nearest to.
_OPENINGS: dict[str, Opening] = {"console": USUAL_BALANCE, "open-hand": "deposit"}


@dataclass(frozen=True)
class Bankroll:
    """Unless the opening was `asked_for`, a balance kept from an earlier game comes before it."""

    rules: Rules
    opening: Opening
    asked_for: bool

    @classmethod
    def of(cls, flag: str | None, rules: Rules, people: int) -> Self:
        if flag is None:
            opening = _OPENINGS.get(rules.nearest_preset, USUAL_BALANCE if people > 1 else None)
        elif flag.strip().lower() == "none":
            opening = None
        else:
            try:
                opening = money.read_amount(flag)
            except InputError as error:
                raise InputError(f"--bankroll cannot be {flag!r}. {error}") from None
        if isinstance(opening, Decimal) and not covers_a_bet(opening, rules):
            raise InputError(
                f"{money.dollars(opening)} would not cover the smallest bet. Raise --bankroll."
            )
        return cls(rules, opening, asked_for=flag is not None)

    def carries_on(self, person: Person) -> bool:
        return self._keeps(person.balance)

    def fund(self, person: Person, terminal: Terminal, questions: Questions) -> None:
        if self.opening is None or self.carries_on(person):
            return
        amount = questions.deposit(person) if self.opening == "deposit" else self.opening
        kept = person.balance
        person.record.change(lambda now: now.replace(balance=self._opened(now.balance, amount)))
        person.has_money = True
        in_place_of = f", in place of the {money.dollars(kept)} kept" * (
            self.asked_for and kept > 0
        )
        terminal.say(f"{person.does('start')} with {money.dollars(person.balance)}{in_place_of}.")

    def _opened(self, balance: Decimal, amount: Decimal) -> Decimal:
        """Another game may have opened this balance meanwhile, and won or lost with it."""
        if self.opening == "deposit":
            return max(balance, Decimal(0)) + amount
        return balance if self._keeps(balance) else amount

    def _keeps(self, balance: Decimal) -> bool:
        return covers_a_bet(balance, self.rules) and not self.asked_for
