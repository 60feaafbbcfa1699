"""Puts chosen cards on a full table: a stacked shoe, given hands, or the way to an observation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Integers
from blackjack_env.compiled.jit import Kernel, inlined
from blackjack_env.compiled.records import Record, Records
from blackjack_env.engine import episodes, hands, observing, rounds, shoe
from blackjack_env.engine.random_streams import uniform
from blackjack_env.engine.records import DEAL, OVER
from blackjack_env.layout import ACE_VALUE, DEALER, PLAY, STICK, TEN, TWIST

KING = 13
MOST_TRIES = 10_000


def stack(tables: Records, ranks: Sequence[int], chosen: Any = ...) -> None:
    """Put these ranks on top of the next shoe of each chosen table."""
    shoes = tables["shoe"]
    shoes["stack"][chosen, : len(ranks)] = ranks[::-1]
    shoes["stack_size"][chosen], shoes["stack_left"][chosen] = len(ranks), 0


def lay_hands(
    tables: Records, compiled_rules: Records, player: list[int], dealer: list[int]
) -> None:
    """Ask the player about these card values. For an endless shoe and a dealer who plays last."""
    table = tables[0]
    seat = table.seats[0]
    table.laid_count = table.showdown = table.may_end = table.needs_reset = 0
    seat.hand_count = seat.bet = 1
    for number, hand, values in ((0, seat.hands[0], player), (DEALER, table.dealer, dealer)):
        hands.clear(hand)
        for value in values:
            hands.add(hand, value)
            laid = table.laid[table.laid_count]
            laid.card, laid.seat, laid.face_up = (
                value - 1,
                number,
                (number, hand.cards) != (DEALER, 2),
            )
            table.laid_count += 1
        hand.first, hand.opening_21 = values[0], (hand.cards, hand.total) == (2, 21)
    table.phase = rounds.ask(table, compiled_rules[0])


class Start(NamedTuple):
    """An observation to start from, and the hands that may lie behind it."""

    observation: Integers
    hands: Integers  # a row of card values for each
    thresholds: NDArray[np.float64]  # the running sum of their probabilities


@Kernel
def deal_start(
    tables: Records,
    compiled_rules: Records,
    rival: episodes.Rival,
    chosen: Integers,
    start: Start,
    ranks: Integers,
    left: Integers,
) -> bool:
    """Bring each chosen table to the observation. Returns False if that fails too often.

    The player is given one of the hands, card by card, and the dealer gets cards from the rest.
    A round that ends early or looks different is thrown away, so that what stays hidden has its
    true odds. `ranks` is room for the player's cards, and `left` for the shoe's count by rank.
    """
    rules = compiled_rules[0]
    for at in chosen:
        table, tries, arrived = tables[at], 0, False
        if rules.goal:
            table.opening_chips = start.observation[rules.player_columns.chips]
        while not arrived and tries < MOST_TRIES:
            tries += 1
            upcard = _pick_cards(table, rules, start, ranks, left)
            arrived = _play_to(table, rules, rival, start, upcard, ranks, left)
        table.shoe.stack_left = table.opening_chips = 0
        if not arrived:
            return False
    return True


@inlined
def _pick_cards(table: Record, rules: Record, start: Start, ranks: Integers, left: Integers) -> int:
    """Fill `ranks` with a hand in a random order, and return the rank of the upcard."""
    shoe.shuffle(table, rules)
    for rank in range(1, KING + 1):
        left[rank] = rules.cards // KING
    row, luck = 0, uniform(table)
    while start.thresholds[row] <= luck:
        row += 1
    for place in range(len(ranks)):
        other = int(uniform(table) * (place + 1))
        ranks[place] = ranks[other]
        ranks[other] = _take(table, rules, left, start.hands[row][place])
    return _take(table, rules, left, start.observation[rules.player_columns.dealer_upcard])


@inlined
def _play_to(
    table: Record,
    rules: Record,
    rival: episodes.Rival,
    start: Start,
    upcard: int,
    ranks: Integers,
    left: Integers,
) -> bool:
    pile, seat = table.shoe.stack, table.seats[0]
    if len(ranks):
        pile[3], pile[2], pile[1] = ranks[0], upcard, ranks[1]
        pile[0], table.shoe.stack_size = _take(table, rules, left, 0), 4
    table.needs_reset = True
    episodes.play_on(table, rules, rival, DEAL)
    if not len(ranks):  # the start is a bet, which comes before any card
        return True
    if rules.bet_count:
        bet = start.observation[rules.player_columns.bet]
        episodes.play_on(table, rules, rival, rounds.answer(table, rules, bet))
    while table.phase != OVER:
        held = seat.hands[0].cards
        if held == len(ranks) and _shows(table, rules, start.observation):
            return True
        if held == len(ranks) and seat.question == PLAY:
            return False
        if not table.shoe.stack_left:  # the next card of a dealer who takes turns
            pile[0], table.shoe.stack_left = _take(table, rules, left, 0), 1
        action = STICK  # which declines insurance
        if seat.question == ACE_VALUE:
            action = 1 if uniform(table) < 0.5 else 0
        elif seat.question == PLAY:
            pile[1], table.shoe.stack_left, action = ranks[held], 2, TWIST
        episodes.play_on(table, rules, rival, rounds.answer(table, rules, action))
    return False


@inlined
def _take(table: Record, rules: Record, left: Integers, value: int) -> int:
    """The rank of a random card of this value, or of any value for 0."""
    low, high = max(value, 1), value if 0 < value < TEN else KING
    while True:
        rank = low + int(uniform(table) * (high - low + 1))
        if uniform(table) * (rules.cards // KING) < left[rank]:
            left[rank] -= not rules.endless
            return rank


@inlined
def _shows(table: Record, rules: Record, observation: Integers) -> bool:
    observing.observe(table, rules, 0, table.rival_sees)
    column = 0
    while column < len(observation) and table.rival_sees[column] == observation[column]:
        column += 1
    return column == len(observation)
