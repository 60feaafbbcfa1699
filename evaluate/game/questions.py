"""What people are asked, and the ways in which they may answer."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import TypeVar

from blackjack_env import InputError
from blackjack_env.rules.layout import ACE_VALUE, ACTION_NAMES, BET, INSURE
from evaluate.game import money, words
from evaluate.game.coach import Coach
from evaluate.game.players import YOU, Person, covers_a_bet
from evaluate.game.round import Choice
from evaluate.game.screen import Screen

Answer = TypeVar("Answer")

# By action. The first of each is the key that the question shows.
_SPELLINGS = (
    ("s", "stick", "stand"),
    ("t", "twist", "h", "hit"),
    ("d", "double", "double down"),
    ("p", "split"),
    ("r", "surrender"),
)
_MOVES = {word: action for action, spellings in enumerate(_SPELLINGS) for word in spellings}
_YES_OR_NO = {"y": True, "yes": True, "n": False, "no": False}
_ACE_VALUES = {"1": 0, "one": 0, "11": 1, "eleven": 1, "": 1}


class Questions:
    def __init__(self, screen: Screen, coach: Coach) -> None:
        self._screen, self._coach, self._rules = screen, coach, coach.rules

    def another_round(self) -> bool:
        read = _one_of(_YES_OR_NO | {"": True}, "y or n")
        return self._screen.ask("Another round? [Y/n]", read, lambda: "Enter deals; n stops.")

    def deposit(self, person: Person) -> Decimal:
        def read(answer: str) -> Decimal:
            if not covers_a_bet(amount := money.read_amount(answer), self._rules):
                raise InputError("That would not cover the smallest bet.")
            return amount

        question = _to(person, "How much will you deposit?")
        return self._screen.ask(question, read, lambda: "Any amount, such as 100. It is not real.")

    def bet(self, person: Person) -> Decimal:
        """Any amount that the person has, or one of the bets that the rules list."""
        on_offer = [bet for bet in self._rules.bets or () if self._can_pay(person, bet)]
        usual = next((bet for bet in (person.last_bet, *on_offer) if self._can_pay(person, bet)), 0)
        choices = words.listed(map(str, on_offer), "or") if on_offer else ""

        def read(answer: str) -> Decimal:
            amount = Decimal(usual) if usual and not answer else money.read_amount(answer)
            if not self._can_pay(person, amount):
                raise InputError(f"You have only {money.dollars(person.balance)}.")
            if on_offer and amount not in on_offer:
                raise InputError(f"This table takes bets of {choices}.")
            return amount

        balance = f"You have {money.dollars(person.balance)}. " if person.has_money else ""
        question = f"{balance}Your bet{f': {choices}' if choices else ''}?"
        default = f" [{usual}]" if usual else ""
        hint = self._coach.betting_hint
        person.last_bet = self._screen.ask(_to(person, question) + default, read, hint)
        return person.last_bet

    def choose(self, person: Person, choice: Choice) -> int:
        if choice.question == BET and self._rules.bets:
            return self._rules.bets.index(int(self.bet(person)))
        question, read = _question_for(choice)
        return int(self._screen.ask(_to(person, question), read, lambda: self._coach.hint(choice)))

    @staticmethod
    def _can_pay(person: Person, bet: Decimal | int | None) -> bool:
        return bet is not None and (not person.has_money or bet <= person.balance)


def _question_for(choice: Choice) -> tuple[str, Callable[[str], int]]:
    if choice.question == ACE_VALUE:
        return "Your ace: 1 or 11? [11]", _one_of(_ACE_VALUES, "1 or 11")
    if choice.question == INSURE:
        return "Insurance, for half your bet? [y/N]", _one_of(_YES_OR_NO | {"": False}, "y or n")
    names = words.listed((ACTION_NAMES[action] for action in choice.offered), "or")
    keys = [_SPELLINGS[action][0] for action in choice.offered]

    def read(answer: str) -> int:
        action = _one_of(_MOVES, words.listed(keys, "or"))(answer)
        if action not in choice.offered:
            unpaid = action < len(choice.mask) and choice.mask[action]
            raise InputError(f"You cannot {'afford to ' * bool(unpaid)}{ACTION_NAMES[action]} now.")
        return action

    return f"{names.capitalize()}? [{'/'.join(keys)}]", read


def _one_of(answers: Mapping[str, Answer], expected: str) -> Callable[[str], Answer]:
    def read(answer: str) -> Answer:
        if answer not in answers:
            raise InputError(f"Please answer {expected}; ? gives a hint and q quits.")
        return answers[answer]

    return read


def _to(person: Person, question: str) -> str:
    return question if person.name == YOU else f"{person.name}: {question}"
