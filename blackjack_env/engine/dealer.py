"""The dealer's side of a round: the hole card, the script that says when to twist, and drawing."""

from blackjack_env.compiled.jit import Record, inlined
from blackjack_env.engine import hands
from blackjack_env.engine.shoe import uniform
from blackjack_env.layout import ACE, DEALER
from blackjack_env.rules import DEALER_GAMBLES_UP_TO, DEALER_HIGH_ACE_TOTALS


@inlined
def decides(table: Record) -> bool:
    """Return True if an agent chooses the dealer's moves, and False if a fixed rule does.

    A game with one agent uses a smaller record, whose `rival_sees` is empty. Testing that first
    lets the compiler drop the code for a second agent.
    """
    return len(table.rival_sees) > 0 and table.dealer_decides


@inlined
def take_hole_card(table: Record, rules: Record) -> None:
    """Deal the dealer's second card."""
    hand = table.dealer
    table.hole = hands.deal_to(table, rules, hand, DEALER, rules.cards_shown > 1)
    hand.opening_21 = hand.total == 21
    if rules.dealer_fixes_aces:
        hands.fix_ace(hand, hand.soft != 0)
    if rules.cards_shown > 1:
        table.shown_total, table.shown_soft = hand.total, hand.soft


@inlined
def peeked_a_natural(table: Record, rules: Record) -> int:
    """Return 1 if the dealer checks its hidden card under these rules, and has a two-card 21."""
    return rules.peek & table.dealer.opening_21


@inlined
def follow_script(table: Record, rules: Record, due: bool) -> bool:
    """Return True if the dealer's fixed rule says to take a card, and otherwise stick its hand.

    If it is not the dealer's move (`due` is False), change nothing and return False.
    """
    hand = table.dealer
    twists = hand.total < rules.dealer_sticks_on
    twists |= rules.dealer_hits_soft_17 & (hand.soft != 0) & (hand.total == 17)
    if rules.dealer_gambles and due and not twists and hand.total <= DEALER_GAMBLES_UP_TO:
        twists = uniform(table) < rules.dealer_gambles
    hand.stuck |= due & (not twists)
    return due & twists


@inlined
def draw(table: Record, rules: Record) -> None:
    """Deal the dealer another card, and fix its value if it is an ace and the rules say so."""
    hand = table.dealer
    low, high = DEALER_HIGH_ACE_TOTALS
    ace_is_high = (low <= hand.total) & (hand.total <= high)
    value = hands.deal_to(table, rules, hand, DEALER, not rules.dealer_takes_turns)
    if rules.dealer_fixes_aces:
        hands.fix_ace(hand, (value == ACE) & ace_is_high)
    hand.stuck = hand.cards == rules.max_cards
