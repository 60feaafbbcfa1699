"""A hand's total, and the cards that move onto and between hands."""

from blackjack_env.compiled.jit import Record, inlined
from blackjack_env.engine.shoe import VALUE_OF, draw, reveal
from blackjack_env.layout import ACE


@inlined
def clear(hand: Record) -> None:
    hand.points = hand.total = hand.cards = hand.first = 0
    hand.soft = hand.stuck = hand.doubled = hand.surrendered = hand.split = False


@inlined
def add(hand: Record, value: int) -> None:
    """Add a card's value to a hand. One ace counts 11 unless that would bust the hand."""
    hand.points += value
    hand.cards += 1
    hand.soft = (hand.soft | (value == ACE)) & (hand.points <= 11)
    hand.total = hand.points + 10 * hand.soft
    hand.opening_21 = False  # the deal sets it


@inlined
def fix_ace(hand: Record, as_eleven: bool) -> None:
    """Fix the value of the hand's undecided ace at 1 or 11, for good."""
    hand.total = hand.points = hand.points + 10 * as_eleven
    hand.soft = False
    hand.opening_21 &= as_eleven


@inlined
def deal_to(table: Record, rules: Record, hand: Record, seat: int, face_up: bool) -> int:
    """Move a card from the shoe to the hand that this seat is playing, and return its value."""
    place = draw(table, rules)
    value = int(VALUE_OF[place])
    add(hand, value)
    if rules.cut_card and face_up:
        reveal(table, value)
    if len(table.laid):
        laid = table.laid[table.laid_count]
        laid.card, laid.seat, laid.face_up = place % 52, seat, face_up
        laid.hand = table.seats[seat].hand if seat >= 0 else 0
        table.laid_count += 1
    return value


@inlined
def split(table: Record, seat: Record) -> None:
    """Split the pair in play. Its second card starts a new hand, after the seat's other hands."""
    value = seat.hands[seat.hand].first
    for hand in (seat.hands[seat.hand], seat.hands[seat.hand_count]):
        clear(hand)
        add(hand, value)
        hand.first, hand.split = value, True
    if len(table.laid):
        last = table.laid_count - 1
        while table.laid[last].seat != table.turn or table.laid[last].hand != seat.hand:
            last -= 1
        table.laid[last].hand = seat.hand_count
    seat.hand_count += 1
