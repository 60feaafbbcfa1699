"""SplitMix64 (Steele, Lea and Flood, 2014): a random stream whose state is one counter."""

from blackjack_env.compiled.jit import inlined
from blackjack_env.compiled.records import Record

STEP = 0x9E3779B97F4A7C15
_64_BITS = 2**64 - 1  # compiled code wraps round by itself, and plain Python does not


@inlined
def scramble(counter: int) -> int:
    """The random word that a stream gives at this count."""
    word = (counter ^ counter >> 30) * 0xBF58476D1CE4E5B9 & _64_BITS
    word = (word ^ word >> 27) * 0x94D049BB133111EB & _64_BITS
    return word ^ word >> 31


@inlined
def uniform(table: Record) -> float:
    """A number in [0, 1) from a stream that leaves the order of the cards alone."""
    table.choices += STEP
    return (scramble(table.choices) >> 11) * 2.0**-53
