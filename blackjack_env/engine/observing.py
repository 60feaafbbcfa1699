"""Writes what one seat can see, in the order of `layout.layout_of`."""

from typing import Any

from numpy.typing import NDArray

from blackjack_env.compiled.jit import inlined
from blackjack_env.engine.players import EITHER_ANSWER, hand_in_play
from blackjack_env.engine.records import BETTING, DEALER, HI_LO, NO_COUNT, UNSEEN, Record
from blackjack_env.rules.layout import (
    ACE_VALUE,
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
def observe(table: Record, rules: Record, seat: int, out: NDArray[Any]) -> None:
    if seat == DEALER:
        _observe_as_dealer(table, out)
    else:
        _observe_as_player(table, rules, table.seats[seat], out)


@inlined
def legal_actions(table: Record, seat: int) -> int:
    """One bit for each action."""
    return EITHER_ANSWER if seat == DEALER else int(table.seats[seat].legal)


@inlined
def write_mask(table: Record, rules: Record, seat: int, out: NDArray[Any]) -> None:
    legal = legal_actions(table, seat)
    for action in range(rules.actions):
        out[action] = legal >> action & 1


@inlined
def _observe_as_dealer(table: Record, out: NDArray[Any]) -> None:
    own, player = table.dealer, table.seats[0].hands[0]
    out[0], out[1], out[2], out[3] = own.total, own.soft, own.first, own.cards - 2
    out[4], out[5] = player.cards - 2, player.stuck and player.total <= 21


@inlined
def _observe_as_player(table: Record, rules: Record, seat: Record, out: NDArray[Any]) -> None:
    hand, dealer = hand_in_play(rules, seat), table.dealer
    dealt = table.phase != BETTING  # until the deal, the last round's cards are still lying there
    undeclared = seat.question == ACE_VALUE
    out[0] = dealt * (hand.points if undeclared else hand.total)
    out[1] = dealt & hand.soft & (not undeclared)
    out[2] = dealt * (dealer.first if rules.cards_shown else 0)
    out[3] = dealt * (hand.cards - 2)
    at = 4
    if rules.cards_shown == 2:
        out[at], out[at + 1] = dealt * table.shown_total, dealt & table.shown_soft
        at += 2
    if rules.dealer_announces:
        out[at], out[at + 1] = dealer.cards - 2, dealer.stuck
        at += 2
    if rules.casino_moves:
        moves = seat.legal if seat.question == PLAY else 0
        out[at] = hand.first * (moves >> SPLIT & 1)
        out[at + 1] = moves >> TWIST & 1
        out[at + 2] = moves >> DOUBLE & 1
        out[at + 3] = moves >> SURRENDER & 1
        at += 4
    if rules.counting != NO_COUNT:
        at = _observe_shoe(table.shoe, rules, seat, out, at)
    if rules.asks_questions:
        out[at] = seat.question


@inlined
def _observe_shoe(shoe: Record, rules: Record, seat: Record, out: NDArray[Any], at: int) -> int:
    if rules.counting == HI_LO:
        count = 52 * int(shoe.running_count) // max(int(shoe.unseen_count), 1)
        out[at] = min(max(count, -MAX_TRUE_COUNT), MAX_TRUE_COUNT) + MAX_TRUE_COUNT
        return at + 1
    for value in range(1, TEN + 1):
        if rules.counting == UNSEEN:
            out[at + value - 1] = shoe.unseen[value]
        else:
            out[at + value - 1] = min(seat.revealed[value], MAX_REVEALED)
    return at + TEN
