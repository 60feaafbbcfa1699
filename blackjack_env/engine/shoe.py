"""The shoe: shuffling, drawing, and the count of the cards seen.

A card is a number below 52: its rank less one, plus 13 times its suit. The shoe is never put in
order. Each draw picks at random among the cards not yet taken, so a shuffle only clears some bits.
"""

import numpy as np

from blackjack_env.compiled.jit import inlined
from blackjack_env.engine.chance import STEP, below, scramble
from blackjack_env.engine.records import MAX_CARDS, NO_COUNT, Record
from blackjack_env.rules.layout import TEN

VALUE_OF = np.minimum(np.arange(MAX_CARDS) % 13 + 1, TEN).astype(np.int8)
HI_LO_TAG = np.array([0, -1, 1, 1, 1, 1, 1, 0, 0, 0, -1], np.int8)


@inlined
def shuffle(table: Record, rules: Record) -> None:
    """Start a new shoe, whose order does not depend on how earlier ones were played."""
    shoe = table.shoe
    shoe.shuffles += STEP
    shoe.draws = scramble(shoe.shuffles)
    table.choices = ~shoe.draws
    table.laid_count = 0
    if len(shoe.stack):  # a stack serves one shoe
        shoe.stack_left, shoe.stack_size = shoe.stack_size, 0
    if not rules.endless:
        shoe.dealt = 0
        for word in range(len(shoe.taken)):
            shoe.taken[word] = 0
    if rules.counting != NO_COUNT:
        _restart_count(table, rules)


@inlined
def draw(table: Record, rules: Record) -> int:
    """Take the next card, and return its place in the unshuffled shoe."""
    shoe = table.shoe
    if rules.cut_card and shoe.dealt == rules.cards:
        _shuffle_discards(shoe, rules)
    place = _random_place(shoe, rules)
    if len(shoe.stack) and shoe.stack_left:
        place = _stacked_place(shoe, rules, place)
    if not rules.endless:
        shoe.taken[place >> 6] |= _bit(place)
        shoe.dealt += 1
    return place


@inlined
def reveal(table: Record, rules: Record, value: int) -> None:
    """Count a card that everyone has now seen."""
    if rules.counting != NO_COUNT:
        _count(table.shoe, value, 1)
        for seat in range(len(table.seats)):
            table.seats[seat].revealed[value] += 1


@inlined
def discard_round(shoe: Record) -> None:
    for word in range(len(shoe.taken)):
        shoe.discarded[word] = shoe.taken[word]


@inlined
def is_finished(shoe: Record, rules: Record) -> bool:
    """Whether the cards are shuffled before the next round."""
    return not rules.cut_card or shoe.dealt >= rules.cut_card or shoe.ran_out


@inlined
def _bit(place: int) -> np.uint64:
    return np.uint64(1) << np.uint64(place & 63)


@inlined
def _is_taken(shoe: Record, rules: Record, place: int) -> bool:
    return not rules.endless and (shoe.taken[place >> 6] & _bit(place)) != 0


@inlined
def _random_place(shoe: Record, rules: Record) -> int:
    while True:
        shoe.draws += STEP
        place = below(scramble(shoe.draws), rules.cards)
        if not _is_taken(shoe, rules, place):
            return place


@inlined
def _stacked_place(shoe: Record, rules: Record, random_place: int) -> int:
    """A card of the next stacked rank. Stacks that ask for too many are refused beforehand."""
    shoe.stack_left -= 1
    place = random_place - random_place % 13 + int(shoe.stack[shoe.stack_left]) - 1
    while _is_taken(shoe, rules, place):
        place = (place + 13) % rules.cards
    return place


@inlined
def _count(shoe: Record, value: int, cards: int) -> None:
    shoe.running_count += HI_LO_TAG[value] * cards
    shoe.unseen[value] -= cards
    shoe.unseen_count -= cards


@inlined
def _restart_count(table: Record, rules: Record) -> None:
    shoe = table.shoe
    shoe.ran_out = False
    shoe.running_count = 0
    shoe.unseen_count = rules.cards
    for value in range(1, TEN + 1):
        shoe.unseen[value] = rules.cards // 13 * (4 if value == TEN else 1)
        for seat in range(len(table.seats)):
            table.seats[seat].revealed[value] = 0


@inlined
def _shuffle_discards(shoe: Record, rules: Record) -> None:
    """Refill a shoe that ran out mid-round. The cards on the table stay out, and stay counted."""
    shoe.ran_out = True
    for place in range(rules.cards):
        if shoe.discarded[place >> 6] & _bit(place):
            shoe.taken[place >> 6] ^= _bit(place)
            shoe.dealt -= 1
            _count(shoe, VALUE_OF[place], -1)
