"""The players' side of a round: whose turn it is, what they may do, and doing it."""

import numpy as np

from blackjack_env.compiled.jit import inlined
from blackjack_env.engine import hands
from blackjack_env.engine.dealer import peeked_a_natural
from blackjack_env.engine.records import Record
from blackjack_env.rules.layout import ACE, ACE_VALUE, DOUBLE, PLAY, SPLIT, STICK, SURRENDER, TWIST

ONLY_STICK = 1 << STICK
EITHER_ANSWER = 0b11


@inlined
def player_count(table: Record) -> int:
    return table.players if len(table.seats) > 1 else 1


@inlined
def hand_count(rules: Record, seat: Record) -> int:
    return seat.hand_count if rules.max_hands > 1 else 1


@inlined
def hand_in_play(rules: Record, seat: Record) -> Record:
    return seat.hands[seat.hand if rules.max_hands > 1 else np.uint8(0)]


@inlined
def seat_on_turn(table: Record) -> Record:
    return table.seats[table.turn if len(table.seats) > 1 else 0]


@inlined
def find_decision(table: Record, rules: Record) -> bool:
    """Pass the turn to the next hand that has a choice to make, if there is one."""
    while True:
        seat = seat_on_turn(table)
        if _ask(table, rules, seat, hand_in_play(rules, seat)):
            return True
        if seat.hand + 1 < hand_count(rules, seat):
            seat.hand += 1
        elif len(table.seats) > 1 and table.turn + 1 < table.players:
            table.turn += 1
        else:
            return False


@inlined
def play(table: Record, rules: Record, seat: Record, action: int) -> None:
    hand = hand_in_play(rules, seat)
    if seat.question == ACE_VALUE:
        hands.fix_ace(hand, action == 1)
    elif action in (STICK, SURRENDER) or peeked_a_natural(table, rules):
        hand.stuck = True
        hand.surrendered = action == SURRENDER
    elif action == SPLIT:
        hands.split(table, seat)
    else:
        hands.deal_to(table, rules, hand, table.turn, True)
        hand.stuck = hand.doubled = action == DOUBLE


@inlined
def _ask(table: Record, rules: Record, seat: Record, hand: Record) -> bool:
    """Put this hand's question to its seat. A hand with no choice sticks by itself."""
    if hand.stuck and not hand.doubled:
        return False
    if hand.cards == 1:
        hands.deal_to(table, rules, hand, table.turn, True)
    if rules.declare_aces and hand.soft:
        seat.question, seat.legal = ACE_VALUE, EITHER_ANSWER
        return True
    seat.question, seat.legal = PLAY, _legal_moves(rules, seat, hand)
    too_late = peeked_a_natural(table, rules) and not rules.early_surrender
    hand.stuck |= table.stepped & (too_late | (seat.legal == ONLY_STICK))
    return not hand.stuck


@inlined
def _legal_moves(rules: Record, seat: Record, hand: Record) -> int:
    may_twist = (hand.total < 21) | ((hand.total == 21) & _may_twist_on_21(rules, hand))
    may_twist &= hand.cards < rules.max_cards
    if not rules.casino_moves:
        return ONLY_STICK | may_twist << TWIST
    split_ace = hand.split & (hand.first == ACE)
    may_twist &= rules.hit_split_aces | (not split_ace)
    untouched = may_twist & (hand.cards == 2)
    may_double = untouched & (rules.double_from <= hand.total) & (hand.total <= rules.double_to)
    may_double &= (not hand.split) | (rules.double_after_split & (not split_ace))
    may_split = (hand.cards == 2) & (hand.points == 2 * hand.first)
    may_split &= (seat.hand_count < rules.max_hands) & (rules.resplit_aces | (not split_ace))
    may_surrender = untouched & rules.surrender & (not hand.split)
    return (
        ONLY_STICK
        | may_twist << TWIST
        | may_double << DOUBLE
        | may_split << SPLIT
        | may_surrender << SURRENDER
    )


@inlined
def _may_twist_on_21(rules: Record, hand: Record) -> bool:
    return rules.twist_on_opening_21 | (rules.twist_on_drawn_21 & (not hands.is_opening_21(hand)))
