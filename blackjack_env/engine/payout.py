"""Who wins what."""

from blackjack_env.compiled.jit import inlined
from blackjack_env.engine.hands import is_opening_21
from blackjack_env.engine.players import hand_count, player_count
from blackjack_env.engine.records import Record


@inlined
def needs_showdown(table: Record, rules: Record) -> bool:
    """Whether any hand's result still depends on what the dealer draws."""
    waiting = False
    for number in range(player_count(table)):
        seat = table.seats[number]
        for place in range(hand_count(rules, seat)):
            hand = seat.hands[place]
            natural = rules.player_naturals & is_opening_21(hand)
            waiting |= not ((hand.total > 21) | hand.surrendered | natural)
    return waiting


@inlined
def settle(table: Record, rules: Record) -> None:
    for number in range(player_count(table)):
        seat = table.seats[number]
        won = 0.0
        if seat.insured:
            won = 1.0 if is_opening_21(table.dealer) else -0.5
        for place in range(hand_count(rules, seat)):
            hand = seat.hands[place]
            hand.reward = _result(rules, hand, table.dealer) * (1 + hand.doubled)
            won += hand.reward
        seat.reward = won * seat.bet


@inlined
def _result(rules: Record, hand: Record, dealer: Record) -> float:
    """What a hand wins for each unit staked on it."""
    dealer_natural = rules.dealer_naturals & is_opening_21(dealer)
    if hand.surrendered:
        return -1.0 if dealer_natural and not rules.early_surrender else -0.5
    if rules.player_naturals & is_opening_21(hand):
        return rules.tie_pays if is_opening_21(dealer) else rules.natural_pays
    # Arithmetic in place of branches, which the processor could not predict here.
    mine = hand.total if hand.total <= 21 else -1
    his = dealer.total * (dealer.total <= 21) + dealer_natural
    return int(mine > his) - int(mine < his) + rules.tie_pays * (mine == his)
