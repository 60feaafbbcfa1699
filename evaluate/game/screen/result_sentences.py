"""Who won a finished round and why. The engine has decided it; this puts it in words."""

from collections.abc import Iterator

from blackjack_env import Rules
from blackjack_env.envs.view import HandView, SeatView
from blackjack_env.text import words
from evaluate.game.play import money
from evaluate.game.play.participants import YOU, Participant


def statements(
    player: Participant, seat: SeatView, dealer: Participant, dealers_hand: HandView, rules: Rules
) -> Iterator[tuple[str, float]]:
    """Sentences about one seat, each with the player's reward that it speaks of."""
    if not seat.bet:
        yield f"{player.name} sat this round out.", 0
        return
    rewards = [(hand.reward or 0) * seat.bet for hand in seat.hands]
    for place, (hand, reward) in enumerate(zip(seat.hands, rewards, strict=True), 1):
        which = f"Hand {place}. " if len(seat.hands) > 1 else ""
        why = _why(player, hand, dealer, dealers_hand, rules)
        yield f"{which}{_winner(player, dealer, reward)}: {why}.", reward
    net = seat.reward or 0
    if seat.insured:
        insurance = net - sum(rewards)
        outcome = "pays" if insurance > 0 else "loses"
        yield f"The insurance {outcome} {_amount(player, insurance)}.", insurance
    if len(seat.hands) > 1 or seat.insured:
        ends = f"{'up' if net > 0 else 'down'} {_amount(player, net)}" if net else "even"
        yield f"{player.does('end')} the round {ends}.", net


def has_natural(hand: HandView, rules: Rules) -> bool:
    return rules.naturals in ("player", "both") and hand.opening_21


def _winner(player: Participant, dealer: Participant, reward: float) -> str:
    if not reward:
        return "A draw"
    worth_saying = player.stake or abs(reward) != 1
    amount = f" {_amount(player, reward)}" if worth_saying else ""
    return f"{(player if reward > 0 else dealer).does('win')}{amount}"


def _amount(player: Participant, reward: float) -> str:
    if player.stake:
        return money.dollars(abs(money.winnings(player.stake, reward)))
    return f"{abs(reward):g} bet{'' if abs(reward) == 1 else 's'}"


def _why(
    player: Participant, hand: HandView, dealer: Participant, dealers_hand: HandView, rules: Rules
) -> str:
    who, reward = player.called, hand.reward or 0
    both, his = f"{who} and {dealer.called} both have", "your" if dealer.name == YOU else "his"
    natural, dealer_natural = has_natural(hand, rules), has_natural(dealers_hand, rules)
    tie_break = f", and ties go to the {rules.ties}" if reward else ""
    if hand.surrendered:
        return f"{who} surrendered" + (" too late, to a natural" if reward == -1 else "")
    if words.is_bust(hand):
        return f"{who} went bust with {hand.total}"
    if natural and dealer_natural:
        return f"{both} a natural{tie_break}"
    if natural:
        return f"{who} {player.verb('have')} a natural"
    if dealer_natural and rules.naturals == "both":
        return f"{his} natural beats {player.whose} {hand.total}"
    if words.is_bust(dealers_hand):
        return f"{dealer.called} went bust with {dealers_hand.total}"
    if hand.total == dealers_hand.total:
        return f"{both} {hand.total}{tie_break}"
    if reward > 0:
        return f"{hand.total} beats {dealer.whose} {dealers_hand.total}"
    return f"{his} {dealers_hand.total} beats {player.whose} {hand.total}"
