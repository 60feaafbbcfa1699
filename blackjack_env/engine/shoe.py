"""The shoe: shuffling, drawing, the count of the cards seen, and the random numbers behind them.

A card is a number below 52: its rank minus one, plus 13 times its suit. The shoe is never put in
order. Each draw picks at random among the cards not yet taken, so a shuffle only clears some bits.

The random streams are SplitMix64 (Steele, Lea and Flood, 2014), whose state is one counter.
"""

import numpy as np

from blackjack_env.compiled.jit import Record, inlined
from blackjack_env.engine.records import MAX_CARDS
from blackjack_env.layout import HI_LO_TAG, MAX_TRUE_COUNT, TEN

VALUE_OF = np.minimum(np.arange(MAX_CARDS) % 13 + 1, TEN).astype(np.int8)


@inlined
def shuffle(table: Record, rules: Record) -> None:
    """Start a new shoe, whose order does not depend on how earlier ones were played."""
    shoe = table.shoe
    shoe.shuffles += STEP
    shoe.draws = scramble(shoe.shuffles)
    table.choices = ~shoe.draws
    # The cards chosen to come first last for one episode, which with a goal has many shuffles.
    if len(shoe.stack) and (table.needs_reset or shoe.stack_size or not rules.goal):
        shoe.stack_left, shoe.stack_size = shoe.stack_size, 0
        table.laid_count = 0
    if not rules.endless:
        table.dealt = 0
        for word in range(len(shoe.taken)):
            shoe.taken[word] = 0
    if rules.cut_card:
        shoe.ran_out = shoe.running_count = 0
        shoe.unseen_count = rules.cards
        for value in range(1, TEN + 1):
            shoe.unseen[value] = rules.cards // 13 * (4 if value == TEN else 1)
            for seat in range(len(table.seats)):
                table.seats[seat].revealed[value] = 0


@inlined
def draw(table: Record, rules: Record) -> int:
    """Take the next card, and return its place in the unshuffled shoe."""
    shoe = table.shoe
    if rules.cut_card and table.dealt == rules.cards:
        _shuffle_discards(table, rules)
    place = _random_place(shoe, rules)
    while not rules.endless and _has(shoe.taken, place):
        place = _random_place(shoe, rules)
    if (
        len(shoe.stack) and shoe.stack_left
    ):  # a stack that the shoe cannot supply is refused earlier
        shoe.stack_left -= 1
        place += shoe.stack[shoe.stack_left] - 1 - place % 13
        while not rules.endless and _has(shoe.taken, place):
            place = (place + 13) % rules.cards
    if not rules.endless:
        shoe.taken[place >> 6] |= 1 << (place & 63)
        table.dealt += 1
    return place


@inlined
def reveal(table: Record, value: int) -> None:
    """Update the card counts for a card that has just been turned face up."""
    _count(table.shoe, value, 1)
    for seat in range(len(table.seats)):
        table.seats[seat].revealed[value] += 1


@inlined
def true_count(shoe: Record) -> int:
    """Return the Hi-Lo running count per unseen deck, rounded down and clipped to ±10."""
    count = 52 * shoe.running_count // max(shoe.unseen_count, 1)
    return min(max(count, -MAX_TRUE_COUNT), MAX_TRUE_COUNT)


@inlined
def _random_place(shoe: Record, rules: Record) -> int:
    """Return a random place in the shoe. Each has the right probability to within 2**-55."""
    shoe.draws += STEP
    return (scramble(shoe.draws) >> 9) * rules.cards_unsigned >> 55 & 511


@inlined
def _has(bits: Record, place: int) -> int:
    return bits[place >> 6] >> (place & 63) & 1


@inlined
def _count(shoe: Record, value: int, cards: int) -> None:
    shoe.running_count += int(HI_LO_TAG[value]) * cards
    shoe.unseen[value] -= cards
    shoe.unseen_count -= cards


@inlined
def _shuffle_discards(table: Record, rules: Record) -> None:
    """Refill a shoe that ran out mid-round. The cards on the table stay out, and stay counted."""
    shoe = table.shoe
    shoe.ran_out = True
    place = 0
    while place < rules.cards:
        if _has(shoe.discarded, place):
            shoe.taken[place >> 6] ^= 1 << (place & 63)
            table.dealt -= 1
            _count(shoe, int(VALUE_OF[place]), -1)
        place += 1


STEP = 0x9E3779B97F4A7C15
_64_BITS = 2**64 - 1  # compiled code wraps round by itself, and plain Python does not


@inlined
def scramble(counter: int) -> int:
    """Hash a counter into 64 random-looking bits. Successive counters give a random stream."""
    word = (counter ^ counter >> 30) * 0xBF58476D1CE4E5B9 & _64_BITS
    word = (word ^ word >> 27) * 0x94D049BB133111EB & _64_BITS
    return word ^ word >> 31


@inlined
def uniform(table: Record) -> float:
    """Return a random number in [0, 1), from a stream that does not affect the cards."""
    table.choices += STEP
    return (scramble(table.choices) >> 11) * 2.0**-53
