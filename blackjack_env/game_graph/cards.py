"""Sets of cards, each packed into one integer."""

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Integers
from blackjack_env.layout import CARD_VALUES, cards_by_value

Packed = NDArray[np.int64]

NO_CARD = 0
_BITS = 6  # for the count of each value
ONE = np.array([0] + [1 << _BITS * (value - 1) for value in CARD_VALUES])  # by value
ENDLESS_PROBABILITY = np.array([1.0, *cards_by_value(1) / 52])  # by value


def counts(sets: Packed) -> Integers:
    """Unpack sets of cards, each stored as one integer, into counts of aces, twos, ... tens."""
    return count_of(sets[:, None], np.array(CARD_VALUES))


def count_of(sets: Packed, values: Integers) -> Integers:
    """Return how many cards of value `values[i]` are in the packed set of cards `sets[i]`."""
    return sets >> _BITS * (values - 1) & (1 << _BITS) - 1


def sizes(sets: Packed) -> Integers:
    """Return how many cards each set holds.

    The counts are the digits of a number in base 64, so its remainder by 63 is their sum.
    """
    return sets % ((1 << _BITS) - 1)


def distinct_pairs(small: Integers, large: Integers) -> tuple[Integers, Integers]:
    """Find the distinct pairs `(small[i], large[i])`, as `np.unique` does for single numbers.

    Return the index at which each distinct pair first occurs, and for every `i` the number of its
    pair in sorted order.
    """
    order = np.lexsort((large, small))
    is_new = np.ones(len(order), bool)
    is_new[1:] = np.diff(small[order]) | np.diff(large[order])
    ranks = np.empty_like(order)
    ranks[order] = is_new.cumsum() - 1
    return order[is_new], ranks
