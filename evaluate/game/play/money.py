"""Money, as exact decimals."""

import re
from decimal import Decimal
from fractions import Fraction

from blackjack_env import InputError

PLACES = 6
_AMOUNT = re.compile(
    rf"\$? ?((?:[0-9]{{0,12}}|[1-9][0-9]{{0,2}}(?:,[0-9]{{3}}){{1,3}})(?:\.[0-9]{{0,{PLACES}}})?)"
)


def read_amount(text: str, may_be_zero: bool = False) -> Decimal:
    """An amount such as 10, $10, 2.50 or 1,000."""
    found = _AMOUNT.fullmatch(text.strip())
    if not (found and re.search("[0-9]" if may_be_zero else "[1-9]", found[1])):
        raise InputError("Give an amount above 0 and below a trillion, such as 10 or $2.50.")
    return Decimal(found[1].replace(",", ""))


def winnings(stake: Decimal, reward: float) -> Decimal:
    """The engine pays in floats, so the odds are first restored: 1.2 stands for 6/5."""
    odds = Fraction(reward).limit_denominator()
    return round(stake * odds.numerator / odds.denominator, PLACES)


def dollars(amount: Decimal) -> str:
    """$10, $2.50 or $0.015: nothing is rounded."""
    whole, fraction = f"{abs(amount):,.{PLACES}f}".split(".")
    cents = f".{fraction.rstrip('0'):0<2}" if int(fraction) else ""
    return f"{'-' if amount < 0 else ''}${whole}{cents}"
