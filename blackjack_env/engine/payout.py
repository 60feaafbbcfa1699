"""Who wins what."""

from blackjack_env.compiled.jit import inlined
from blackjack_env.compiled.records import Record
from blackjack_env.engine.players import hand_count, player_count


@inlined
def needs_showdown(rules: Record, hand: Record) -> bool:
    """Whether a finished hand's result depends on what the dealer draws."""
    decided = (rules.surrender & hand.surrendered) | (rules.player_naturals & hand.opening_21)
    return (hand.total <= 21) & (not decided)


@inlined
def pay(table: Record, rules: Record) -> None:
    for number in range(player_count(table)):
        seat = table.seats[number]
        won, bust = 0.0, False
        if rules.insurance and seat.insured:
            won = 1.0 if table.dealer.opening_21 else -0.5
        for place in range(hand_count(rules, seat)):
            result = hand_result(rules, seat.hands[place], table.dealer)
            won += result
            bust |= seat.hands[place].total > 21
            if len(seat.hand_rewards):
                seat.hand_rewards[place] = result
        seat.reward = won * seat.bet + 0.0 if rules.bet_count else won  # never -0.0
        seat.bust = bust


@inlined
def hand_result(rules: Record, hand: Record, dealer: Record) -> float:
    """What a hand wins for each unit of the opening bet."""
    dealer_natural = rules.dealer_naturals & dealer.opening_21
    if rules.surrender and hand.surrendered:
        return -1.0 if dealer_natural and not rules.early_surrender else -0.5
    if rules.player_naturals and hand.opening_21:
        return float(rules.tie_pays) if dealer.opening_21 else rules.natural_pays
    # Arithmetic in place of branches, which the processor could not predict here.
    mine = (hand.total + 1) * (hand.total <= 21) - 1
    his = dealer.total * (dealer.total <= 21) + dealer_natural
    if rules.natural_bonus and hand.opening_21 and mine > his:
        return rules.natural_pays
    result = int(mine > his) - int(mine < his) + rules.tie_pays * (mine == his)
    return float(result * (1 + (rules.casino_moves & hand.doubled)))
