"""Who wins a round, and how much: totals, busts, naturals, ties, doubles and insurance.

`outcome` decides what happened to a hand, and `payouts` says what each outcome pays.
"""

from typing import Literal, get_args

from blackjack_env.compiled.jit import Record, inlined
from blackjack_env.engine.players import hand_count, is_charlie, player_count
from blackjack_env.rules import Rules

# What decided a player's hand. The last two are kinds of hand that the player holds.
Outcome = Literal[
    "lower total",
    "equal totals",
    "higher total",
    "bust",
    "dealer bust",
    "surrender",
    "surrender to a natural",
    "dealer natural",
    "two naturals",
    "natural",
    "Charlie",
]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
LOWER, EQUAL, HIGHER, BUST, DEALER_BUST, SURRENDERED, TOO_LATE = range(7)
DEALER_NATURAL, TWO_NATURALS, NATURAL, CHARLIE = range(7, len(OUTCOMES))


def payouts(rules: Rules) -> list[float]:
    """Return what each outcome pays on a bet of 1. A natural pays `rules.natural_pays`."""
    tie = {"draw": 0.0, "dealer": -1.0, "player": 1.0}[rules.ties]
    pays = dict.fromkeys((LOWER, BUST, TOO_LATE, DEALER_NATURAL), -1.0)
    pays |= {EQUAL: tie, TWO_NATURALS: tie, SURRENDERED: -0.5, NATURAL: rules.natural_pays}
    return [pays.get(outcome, 1.0) for outcome in range(len(OUTCOMES))]


@inlined
def needs_showdown(rules: Record, hand: Record) -> bool:
    """Return True if a finished hand's result depends on what the dealer draws."""
    decided = (rules.surrender & hand.surrendered) | (rules.player_naturals & hand.opening_21)
    decided |= is_charlie(rules, hand.cards)
    return (hand.total <= 21) & (not decided)


@inlined
def pay(table: Record, rules: Record) -> None:
    """Set each seat's reward to the winnings of its hands and its insurance."""
    for number in range(player_count(table)):
        seat = table.seats[number]
        won, bust = insurance_result(rules, seat, table.dealer), False
        for place in range(hand_count(rules, seat)):
            won += hand_result(rules, seat.hands[place], table.dealer)
            bust |= seat.hands[place].total > 21
        seat.reward = won * seat.bet + 0.0 if rules.bet_count else won  # never -0.0
        seat.bust = bust


@inlined
def insurance_result(rules: Record, seat: Record, dealer: Record) -> float:
    """Return what the insurance bet wins, in units of the opening bet."""
    if rules.insurance and seat.insured:
        return 1.0 if dealer.opening_21 else -0.5
    return 0.0


@inlined
def hand_result(rules: Record, hand: Record, dealer: Record) -> float:
    """Return what a hand wins, in units of the opening bet."""
    return rules.pays[outcome(rules, hand, dealer)] * (1 + (rules.casino_moves & hand.doubled))


@inlined
def outcome(rules: Record, hand: Record, dealer: Record) -> int:
    """Return the index in `OUTCOMES` of what decided this hand."""
    dealer_natural = rules.dealer_naturals & dealer.opening_21
    if rules.surrender and hand.surrendered:
        return TOO_LATE if dealer_natural and not rules.early_surrender else SURRENDERED
    if rules.player_naturals and hand.opening_21:
        return TWO_NATURALS if dealer.opening_21 else NATURAL
    if rules.natural_bonus and hand.opening_21 and dealer.total != 21:
        return NATURAL
    # Each line overrules those above it. They compile to code with no branches, which is faster.
    decided = int(hand.total >= dealer.total) + int(hand.total > dealer.total)
    decided = DEALER_BUST if dealer.total > 21 else decided
    decided = CHARLIE if is_charlie(rules, hand.cards) else decided
    decided = DEALER_NATURAL if dealer_natural else decided
    return BUST if hand.total > 21 else decided
