"""Writes what one seat can see, each field in the column that the layout gives it."""

from typing import Any

from numpy.typing import NDArray

from blackjack_env.compiled.jit import Record, inlined
from blackjack_env.engine.players import EITHER_ANSWER, hand_in_play
from blackjack_env.engine.shoe import true_count
from blackjack_env.layout import (
    ACE_VALUE,
    BET,
    DEALER,
    DOUBLE,
    MAX_REVEALED,
    MAX_TRUE_COUNT,
    PLAY,
    SPLIT,
    SURRENDER,
    TEN,
    TWIST,
)


@inlined
def observe(table: Record, rules: Record, seat: int, out: NDArray[Any]) -> int:
    """Write what `seat` sees into `out`, and return the integer that identifies that observation.

    That integer, the key, is `observation @ layout.strides`.
    """
    if seat == DEALER:
        at = rules.dealer_columns
        _observe_as_dealer(table, at, out)
    else:
        at = rules.player_columns
        _observe_as_player(table, rules, table.seats[seat], out)
    key = column = 0
    while at.strides[column]:  # a counted loop would be vectorised, to no gain
        key += at.strides[column] * out[column]
        column += 1
    return key


@inlined
def legal_actions(table: Record, seat: int) -> int:
    """Return an integer with one bit set for each legal action."""
    return EITHER_ANSWER if seat == DEALER else table.seats[seat].legal


@inlined
def write_mask(table: Record, rules: Record, seat: int, out: NDArray[Any]) -> None:
    legal = legal_actions(table, seat)
    for action in range(rules.actions):
        out[action] = legal >> action & 1


@inlined
def _observe_as_dealer(table: Record, at: Record, out: NDArray[Any]) -> None:
    own, player = table.dealer, table.seats[0].hands[0]
    out[at.hand_value], out[at.usable_ace] = own.total, own.soft
    out[at.dealer_upcard], out[at.twist_count] = own.first, own.cards - 2
    out[at.player_twists] = player.cards - 2
    out[at.player_stuck] = player.stuck & (player.total <= 21)


@inlined
def _observe_as_player(table: Record, rules: Record, seat: Record, out: NDArray[Any]) -> None:
    at, hand, dealer = rules.player_columns, hand_in_play(rules, seat), table.dealer
    question = seat.question if rules.asks_questions else PLAY
    dealt = question != BET  # until the deal, the last round's cards are still lying there
    undeclared = rules.declare_aces & (question == ACE_VALUE)
    out[at.hand_value] = dealt * (hand.points if undeclared else hand.total)
    out[at.usable_ace] = dealt & hand.soft & (not undeclared)
    out[at.dealer_upcard] = (dealt & (rules.cards_shown > 0)) * dealer.first
    out[at.twist_count] = dealt * (hand.cards - 2)
    if at.dealer_value >= 0:
        out[at.dealer_value] = dealt * table.shown_total
        out[at.dealer_usable_ace] = dealt & table.shown_soft
    if at.dealer_twists >= 0:
        out[at.dealer_twists], out[at.dealer_stuck] = dealer.cards - 2, dealer.stuck
    if at.pair >= 0:
        moves = seat.legal * (question == PLAY)
        out[at.pair] = hand.first * (moves >> SPLIT & 1)
        out[at.can_twist] = moves >> TWIST & 1
        out[at.can_double] = moves >> DOUBLE & 1
        out[at.can_surrender] = moves >> SURRENDER & 1
    if at.true_count >= 0:
        out[at.true_count] = true_count(table.shoe) + MAX_TRUE_COUNT
    if at.unseen_1 >= 0:
        for place in range(TEN):
            out[at.unseen_1 + place] = table.shoe.unseen[1 + place]
    if at.revealed_1 >= 0:
        for place in range(TEN):
            out[at.revealed_1 + place] = min(seat.revealed[1 + place], MAX_REVEALED)
    if at.chips >= 0:
        out[at.chips] = seat.chips
    if at.bet >= 0:
        out[at.bet] = dealt * seat.bet_index
    if at.question >= 0:
        out[at.question] = question
