"""The players' side of a round: whose turn it is, which moves are legal, and making a move."""

from typing import Any

from blackjack_env.compiled.jit import Record, inlined
from blackjack_env.engine import hands
from blackjack_env.engine.dealer import peeked_a_natural
from blackjack_env.engine.records import PASS_TURN, PLAYER_ASKED, PLAYER_DRAWS
from blackjack_env.layout import ACE, ACE_VALUE, DOUBLE, PLAY, SPLIT, STICK, SURRENDER, TWIST

ONLY_STICK = 1 << STICK
EITHER_ANSWER = 0b11
_STOPPING = 1 << STICK | 1 << SURRENDER


@inlined
def player_count(table: Record) -> int:
    return table.players if len(table.seats) > 1 else 1


@inlined
def hand_count(rules: Record, seat: Record) -> int:
    return seat.hand_count if rules.max_hands > 1 else 1


@inlined
def hand_in_play(rules: Record, seat: Record) -> Record:
    return seat.hands[seat.hand] if rules.max_hands > 1 else seat.hands[0]


@inlined
def turn(table: Record) -> int:
    return table.turn if len(table.seats) > 1 else 0


@inlined
def seat_on_turn(table: Record) -> Record:
    return table.seats[turn(table)]


@inlined
def ask(table: Record, rules: Record, seat: Record, hand: Record) -> int:
    """Set what the player is asked and which actions are legal. Return the round's next phase.

    A hand that has no choice left sticks by itself.
    """
    if rules.declare_aces and hand.soft:
        seat.question, seat.legal = ACE_VALUE, EITHER_ANSWER
        return PLAYER_ASKED
    legal = _legal_moves(rules, seat, hand)
    seat.question, seat.legal = PLAY, legal
    too_late = peeked_a_natural(table, rules) & (not rules.early_surrender)
    sits_out = (rules.bet_count > 0) & (seat.bet == 0)
    hand.stuck |= table.may_end & (too_late | sits_out | (legal == ONLY_STICK))
    passes = hand.stuck | (rules.dealer_takes_turns & (hand.cards > 2))
    return PASS_TURN if passes else PLAYER_ASKED


@inlined
def play(table: Record, rules: Record, seat: Record, action: int) -> int:
    """Make a legal move with the hand in play, and return the next phase."""
    hand = hand_in_play(rules, seat)
    peeked = peeked_a_natural(table, rules)
    if rules.max_hands > 1 and action == SPLIT and not peeked:
        hands.split(table, seat)
        return PLAYER_DRAWS
    stops = (_STOPPING >> action | peeked) & 1
    hand.stuck = stops
    if rules.casino_moves:
        hand.surrendered = action == SURRENDER
        hand.doubled = (action == DOUBLE) & ~stops
        hand.stuck |= hand.doubled
    return PLAYER_DRAWS + stops * (PASS_TURN - PLAYER_DRAWS)


@inlined
def has_room(rules: Record, total: Any, cards: Any, opening_21: Any) -> Any:
    """Return True if a hand's total and number of cards allow it another card.

    It ignores the rule for split aces. The arguments after `rules` may also be arrays.
    """
    on_21 = rules.twist_on_opening_21 | (rules.twist_on_drawn_21 & (opening_21 == 0))
    return (total < 21 + on_21) & (cards < rules.max_cards) & (is_charlie(rules, cards) == 0)


@inlined
def is_charlie(rules: Record, cards: Any) -> Any:
    """Return True if a hand has the number of cards, `rules.charlie`, that wins unless bust."""
    return (rules.charlie > 0) & (cards == rules.charlie)


@inlined
def affordable_bets(rules: Record, seat: Record) -> int:
    """Return a bit mask in which bit `i` is set if the seat has the chips for bet `i`."""
    legal = 0
    for index in range(rules.bet_count):
        legal |= (rules.bets[index] <= seat.chips) << index
    return legal


@inlined
def _legal_moves(rules: Record, seat: Record, hand: Record) -> int:
    """Return an integer with one bit set for each move that this hand may make."""
    may_twist = has_room(rules, hand.total, hand.cards, hand.opening_21)
    if not rules.casino_moves or hand.cards > 2:
        return ONLY_STICK | may_twist << TWIST
    unsplit, no_split_ace = hand.split == 0, (hand.split == 0) | (hand.first != ACE)
    may_twist &= rules.hit_split_aces | no_split_ace
    may_double = may_twist & (rules.double_from <= hand.total) & (hand.total <= rules.double_to)
    may_double &= unsplit | (rules.double_after_split & no_split_ace)
    may_double &= (rules.goal == 0) | (seat.chips >= 2 * seat.bet)
    may_split = hand.points == 2 * hand.first
    may_split &= (seat.hand_count < rules.max_hands) & (rules.resplit_aces | no_split_ace)
    may_surrender = may_twist & rules.surrender & unsplit
    return (
        ONLY_STICK
        | may_twist << TWIST
        | may_double << DOUBLE
        | may_split << SPLIT
        | may_surrender << SURRENDER
    )
