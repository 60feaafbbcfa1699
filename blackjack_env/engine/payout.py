"""Who wins what."""

from blackjack_env.compiled.jit import inlined
from blackjack_env.compiled.records import Record
from blackjack_env.engine.hands import is_opening_21
from blackjack_env.engine.players import hand_count, player_count


@inlined
def needs_showdown(table: Record, rules: Record) -> bool:
    """Whether any hand's result still depends on what the dealer draws."""
    waiting = False
    for number in range(player_count(table)):
        seat = table.seats[number]
        for place in range(hand_count(rules, seat)):
            hand = seat.hands[place]
            natural = rules.player_naturals & is_opening_21(hand)
            waiting |= not ((hand.total > 21) | (hand.surrendered != 0) | natural)
    return waiting


@inlined
def settle(table: Record, rules: Record) -> None:
    for number in range(player_count(table)):
        seat = table.seats[number]
        won = 0.0
        if rules.insurance and seat.insured:
            won = 1.0 if is_opening_21(table.dealer) else -0.5
        for place in range(hand_count(rules, seat)):
            hand = seat.hands[place]
            hand.reward = _result(rules, hand, table.dealer) * (1 + hand.doubled)
            won += hand.reward
        seat.reward = won * seat.bet + 0.0 if rules.bet_count else won  # never -0.0


@inlined
def _result(rules: Record, hand: Record, dealer: Record) -> float:
    """What a hand wins for each unit staked on it."""
    dealer_natural = rules.dealer_naturals & is_opening_21(dealer)
    if rules.surrender and hand.surrendered:
        return -1.0 if dealer_natural and not rules.early_surrender else -0.5
    if rules.player_naturals & is_opening_21(hand):
        return float(rules.tie_pays) if is_opening_21(dealer) else rules.natural_pays
    # Arithmetic in place of branches, which the processor could not predict here.
    mine = (hand.total + 1) * (hand.total <= 21) - 1
    his = dealer.total * (dealer.total <= 21) + dealer_natural
    if rules.natural_bonus and is_opening_21(hand) and mine > his:
        return rules.natural_pays
    return float(int(mine > his) - int(mine < his) + rules.tie_pays * (mine == his))
