"""Who won a finished round and why. The engine has decided it; this puts it in words."""

from collections.abc import Iterator

from blackjack_env import Rules
from blackjack_env.envs.view import HandView, SeatView
from evaluate.game import money, words
from evaluate.game.players import Player


def statements(
    player: Player, seat: SeatView, dealer: HandView, rules: Rules
) -> Iterator[tuple[str, float]]:
    """Sentences about one seat, each with the reward that it speaks of."""
    rewards = [(hand.reward or 0) * seat.bet for hand in seat.hands]
    for place, (hand, reward) in enumerate(zip(seat.hands, rewards, strict=True), 1):
        which = f"Hand {place}. " if len(seat.hands) > 1 else ""
        yield f"{which}{_winner(player, reward)}: {_why(player, hand, dealer, rules)}.", reward
    net = seat.reward or 0
    if seat.insured:
        insurance = net - sum(rewards)
        fate = "pays" if insurance > 0 else "loses"
        yield f"The insurance {fate} {_amount(player, insurance)}.", insurance
    if len(seat.hands) > 1 or seat.insured:
        ends = f"{'up' if net > 0 else 'down'} {_amount(player, net)}" if net else "even"
        yield f"{player.does('end')} the round {ends}.", net


def has_natural(hand: HandView, rules: Rules) -> bool:
    return rules.naturals in ("player", "both") and hand.opening_21


def _winner(player: Player, reward: float) -> str:
    worth_saying = player.stake or abs(reward) != 1
    amount = f" {_amount(player, reward)}" if worth_saying else ""
    if reward > 0:
        return f"{player.does('win')}{amount}"
    return f"The dealer wins{amount}" if reward else "A draw"


def _amount(player: Player, reward: float) -> str:
    if player.stake:
        return money.dollars(abs(money.winnings(player.stake, reward)))
    return f"{abs(reward):g} bet{'' if abs(reward) == 1 else 's'}"


def _why(player: Player, hand: HandView, dealer: HandView, rules: Rules) -> str:
    who, reward = player.called, hand.reward or 0
    natural, his_natural = has_natural(hand, rules), has_natural(dealer, rules)
    tie_break = f", and ties go to the {rules.ties}" if reward else ""
    if hand.surrendered:
        return f"{who} surrendered" + (" too late, to a natural" if reward == -1 else "")
    if words.is_bust(hand):
        return f"{who} went bust with {hand.total}"
    if natural and his_natural:
        return f"{who} and the dealer both have a natural{tie_break}"
    if natural:
        return f"{who} {player.verb('have')} a natural"
    if his_natural and rules.naturals == "both":
        return f"his natural beats {player.whose} {hand.total}"
    if words.is_bust(dealer):
        return f"the dealer went bust with {dealer.total}"
    if hand.total == dealer.total:
        return f"{who} and the dealer both have {hand.total}{tie_break}"
    if reward > 0:
        return f"{hand.total} beats the dealer's {dealer.total}"
    return f"his {dealer.total} beats {player.whose} {hand.total}"
