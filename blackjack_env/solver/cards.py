"""Sets of cards, each packed into one integer, and the chances of drawing them from a shoe."""

import numpy as np
from numpy.typing import NDArray

from blackjack_env.rules.layout import CARD_VALUES, cards_by_value

Packed = NDArray[np.int64]
Floats = NDArray[np.float64]

NO_CARD = 0
_BITS = 6  # for the count of each value
ONE = np.array([0] + [1 << _BITS * (value - 1) for value in CARD_VALUES])  # by value
ENDLESS_CHANCE = np.array([1.0, *cards_by_value(1) / 52])  # by value
_NEVER = -1e4  # the logarithm of no chance; -inf would make NaNs in a matrix product


def counts(sets: Packed) -> NDArray[np.int64]:
    """For each set, how many aces, twos, ... tens it holds."""
    return sets[:, None] // ONE[1:] % (1 << _BITS)


def draw_chances(decks: int | None, removed: Packed, cards: NDArray[np.int64]) -> Floats:
    """The chance of each card coming next, once its set has been removed. NO_CARD is certain."""
    if decks is None:
        return ENDLESS_CHANCE[cards]
    left = cards_by_value(decks) - counts(removed)
    chances = left[np.arange(len(cards)), cards - 1] / left.sum(axis=1)
    return np.where(cards == NO_CARD, 1.0, chances)


class Sequences:
    """The chance that given sets of cards come next, each in one particular order."""

    def __init__(self, decks: int | None, sets: Packed) -> None:
        self._decks = decks
        held = counts(sets)
        self._endless = np.prod(ENDLESS_CHANCE[1:] ** held, axis=1)
        # A chance is a product of falling factorials, so its logarithm is a matrix product.
        # Each factor is one column: "the nth card of this value", or "the nth card of all".
        held = np.column_stack([held, held.sum(axis=1)])
        factors = [(kind, nth) for kind, most in enumerate(held.max(axis=0)) for nth in range(most)]
        self._kinds, self._nths = np.array(factors).T
        signs = np.where(self._kinds == len(CARD_VALUES), -1.0, 1.0)
        self._uses = ((held[:, self._kinds] > self._nths) * signs).T

    def chances(self, removed: Packed) -> Floats:
        """One row for each set already removed from the shoe."""
        if self._decks is None:
            return np.tile(self._endless, (len(removed), 1))
        left = cards_by_value(self._decks) - counts(removed)
        factors = np.column_stack([left, left.sum(axis=1)])[:, self._kinds] - self._nths
        logarithms = np.where(factors > 0, np.log(np.maximum(factors, 1)), _NEVER)
        return np.exp(logarithms @ self._uses)
