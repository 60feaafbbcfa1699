"""Amounts of money, kept as exact decimals, and the balance that a game opens with."""

import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Literal, Self

from blackjack_env import InputError, Rules

PLACES = 6
_AMOUNT = re.compile(
    rf"\$? ?((?:[0-9]{{0,12}}|[1-9][0-9]{{0,2}}(?:,[0-9]{{3}}){{1,3}})(?:\.[0-9]{{0,{PLACES}}})?)"
)


Opening = Decimal | Literal["deposit"] | None

_USUAL_BALANCE = Decimal(100)
# The presets that are played for money. House rules follow the preset that they are nearest to.
_OPENINGS: dict[str, Opening] = {"console": _USUAL_BALANCE, "open-hand": "deposit"}


@dataclass(frozen=True)
class Bankroll:
    """Says how much money a person starts a game with.

    `opening` is an amount, "deposit" to ask for one, or None to play without money. A balance saved
    from an earlier game is used instead, unless the person `asked_for` this amount.
    """

    opening: Opening = None
    asked_for: bool = True

    @classmethod
    def of(cls, typed: str | None, rules: Rules, people: int, name: str = "--bankroll") -> Self:
        """Return the bankroll for the amount that was `typed`, or the game's default for None.

        `name` is what an error message calls the setting.
        """
        if typed is None:
            usual = _USUAL_BALANCE if people > 1 else None
            bankroll = cls(_OPENINGS.get(rules.nearest_preset, usual), asked_for=False)
        else:
            try:
                bankroll = cls(None if typed.strip().lower() == "none" else read_amount(typed))
            except InputError as error:
                raise InputError(f"{name} cannot be {typed!r}. {error}") from None
        if isinstance(bankroll.opening, Decimal) and not covers_a_bet(bankroll.opening, rules):
            raise InputError(
                f"{name} is too low: {dollars(bankroll.opening)} would not cover the smallest bet."
            )
        return bankroll

    def keeps(self, balance: Decimal, rules: Rules) -> bool:
        return covers_a_bet(balance, rules) and not self.asked_for

    def opened(self, balance: Decimal, amount: Decimal, rules: Rules) -> Decimal:
        """Return the balance to start with, given the saved `balance` and the opening `amount`.

        The saved balance is checked again here, as another game may have changed it meanwhile.
        """
        if self.opening == "deposit":
            return max(balance, Decimal(0)) + amount
        return balance if self.keeps(balance, rules) else amount


def covers_a_bet(balance: Decimal, rules: Rules) -> bool:
    return balance >= min(filter(None, rules.bets)) if rules.bets else balance > 0


def read_amount(text: str, may_be_zero: bool = False) -> Decimal:
    """Parse an amount such as 10, $10, 2.50 or 1,000."""
    found = _AMOUNT.fullmatch(text.strip())
    if not (found and re.search("[0-9]" if may_be_zero else "[1-9]", found[1])):
        raise InputError("Give an amount above 0 and below a trillion, such as 10 or $2.50.")
    return Decimal(found[1].replace(",", ""))


def winnings(stake: Decimal, reward: float) -> Decimal:
    """Return the money won. The engine's reward is a float, so 1.2 is first read as exactly 6/5."""
    odds = Fraction(reward).limit_denominator()
    return round(stake * odds.numerator / odds.denominator, PLACES)


def dollars(amount: Decimal) -> str:
    """Return an amount as text with nothing rounded, such as $10, $2.50 or $0.015."""
    whole, fraction = f"{abs(amount):,.{PLACES}f}".split(".")
    cents = f".{fraction.rstrip('0'):0<2}" if int(fraction) else ""
    return f"{'-' if amount < 0 else ''}${whole}{cents}"
