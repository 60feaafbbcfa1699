"""The dealer's side of a round: his opening cards, his script and his moves."""

from blackjack_env.compiled.jit import inlined
from blackjack_env.engine import hands
from blackjack_env.engine.chance import toss
from blackjack_env.engine.records import DEALER, Record
from blackjack_env.engine.shoe import reveal
from blackjack_env.rules import DEALER_GAMBLES_UP_TO, DEALER_HIGH_ACE_TOTALS
from blackjack_env.rules.layout import ACE


@inlined
def take_upcard(table: Record, rules: Record) -> None:
    hands.clear(table.dealer)
    table.dealer_moved = False
    table.dealer.first = hands.deal_to(table, rules, table.dealer, DEALER, rules.cards_shown > 0)


@inlined
def take_hole_card(table: Record, rules: Record) -> None:
    hand = table.dealer
    table.hole = hands.deal_to(table, rules, hand, DEALER, rules.cards_shown > 1)
    if rules.dealer_fixes_aces:
        hands.fix_ace(hand, hand.soft)
    table.shown_total, table.shown_soft = hand.total, hand.soft


@inlined
def turn_cards_over(table: Record, rules: Record) -> None:
    if rules.cards_shown < 1:
        reveal(table, rules, table.dealer.first)
    if rules.cards_shown < 2:
        reveal(table, rules, table.hole)


@inlined
def peeked_a_natural(table: Record, rules: Record) -> bool:
    return rules.peek and hands.is_opening_21(table.dealer)


@inlined
def script_says_twist(table: Record, rules: Record) -> bool:
    hand = table.dealer
    if hand.total < rules.dealer_sticks_on:
        return True
    if rules.dealer_hits_soft_17 and hand.soft and hand.total == 17:
        return True
    if rules.dealer_gambles and hand.total <= DEALER_GAMBLES_UP_TO:
        return toss(table) < rules.dealer_gambles
    return False


@inlined
def move(table: Record, rules: Record, twist: bool) -> None:
    hand = table.dealer
    if not twist:
        hand.stuck = True
        return
    low, high = DEALER_HIGH_ACE_TOTALS
    ace_is_high = low <= hand.total <= high
    value = hands.deal_to(table, rules, hand, DEALER, not rules.dealer_takes_turns)
    if rules.dealer_fixes_aces:
        hands.fix_ace(hand, (value == ACE) & ace_is_high)
    hand.stuck = hand.cards == rules.max_cards
