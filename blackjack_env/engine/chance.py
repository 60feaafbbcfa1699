"""SplitMix64 (Steele, Lea and Flood, 2014): a random stream whose state is one counter."""

import numpy as np

from blackjack_env.compiled.jit import inlined
from blackjack_env.engine.records import Record

STEP = np.uint64(0x9E3779B97F4A7C15)


@inlined
def scramble(counter: np.uint64) -> np.uint64:
    """The random word that a stream gives at this count."""
    word = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inlined
def below(word: np.uint64, bound: int) -> int:
    """A whole number below a bound of at most 512; each chance is right to within 2**-55."""
    return int(np.int64(((word >> np.uint64(9)) * np.uint64(bound)) >> np.uint64(55)))


@inlined
def toss(table: Record) -> float:
    """A number in [0, 1) from a stream that leaves the order of the cards alone."""
    table.choices += STEP
    return float(np.int64(scramble(table.choices) >> np.uint64(11))) * 2.0**-53
