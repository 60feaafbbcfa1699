"""The solver's rules for one hand: its total, its legal moves and what it wins."""

from functools import cache
from typing import NamedTuple

from blackjack_env.layout import ACE, DOUBLE, SPLIT, STICK, SURRENDER, TWIST
from blackjack_env.rules import (
    DEALER_GAMBLES_UP_TO,
    DEALER_HIGH_ACE_TOTALS,
    DOUBLING_TOTALS,
    MOST_TWISTS,
    Rules,
)

BUST = 22


class Hand(NamedTuple):
    """A summary of a hand, such as its total and size, that does not list its cards."""

    points: int = 0  # with every undecided ace as 1
    cards: int = 0
    soft: bool = False
    pair: int = 0  # the value of a lone card, or of two alike
    split_from: int = 0  # the value of the pair that this hand came from, until it twists

    @property
    def total(self) -> int:
        return self.points + 10 * self.soft

    @property
    def twists(self) -> int:
        return self.cards - 2

    @property
    def is_opening_21(self) -> bool:
        return self.total == 21 and self.cards == 2 and not self.split_from

    @cache  # noqa: B019 - there are only so many hands
    def take(self, card: int) -> "Hand":
        points = min(self.points + card, BUST)
        soft = (self.soft or card == ACE) and points <= 11
        pair = card if self.cards == 0 or (self.cards == 1 and card == self.pair) else 0
        return Hand(points, self.cards + 1, soft, pair, self.split_from * (self.cards < 2))

    def with_ace_fixed(self, as_eleven: bool) -> "Hand":
        return Hand(self.points + 10 * as_eleven, self.cards)


def legal_moves(rules: Rules, hand: Hand, hands_held: int = 1) -> tuple[int, ...]:
    split_ace = hand.split_from == ACE
    twist = has_room(rules, hand) and (rules.hit_split_aces or not split_ace)
    twist &= hand.cards != rules.charlie
    if hand.total == 21:
        twist &= rules.twist_on_21 == "always" or (
            rules.twist_on_21 == "drawn" and not hand.is_opening_21
        )
    low, high = DOUBLING_TOTALS[rules.double_on]
    first_move = twist and hand.cards == 2
    allowed = {
        STICK: True,
        TWIST: twist,
        DOUBLE: first_move
        and low <= hand.total <= high
        and (not hand.split_from or (rules.double_after_split and not split_ace)),
        SPLIT: hand.pair and hands_held < rules.max_hands and (rules.resplit_aces or not split_ace),
        SURRENDER: first_move and rules.surrender != "none" and not hand.split_from,
    }
    return tuple(move for move in allowed if allowed[move])


class FinalHand(NamedTuple):
    """All that matters about a player's hand once it has been played."""

    total: int
    natural: bool = False
    charlie: bool = False

    @property
    def needs_showdown(self) -> bool:
        """True if the result still depends on what the dealer draws."""
        return self.total < BUST and not (self.natural or self.charlie)


def final_hand(rules: Rules, hand: Hand) -> FinalHand:
    if hand.cards == rules.charlie and hand.total < BUST:
        return FinalHand(21, charlie=True)  # its total no longer matters
    return FinalHand(hand.total, rules.naturals != "none" and hand.is_opening_21)


def winnings(rules: Rules, hand: FinalHand, dealer_total: int, dealer_21: bool) -> float:
    """Return what a hand wins on a bet of 1. `dealer_21` is True for a dealer's two-card 21."""
    total, tie = hand.total, {"draw": 0.0, "dealer": -1.0, "player": 1.0}[rules.ties]
    if hand.natural and rules.naturals == "bonus":
        return tie if dealer_total == total else rules.natural_pays
    if hand.natural:
        return tie if dealer_21 else rules.natural_pays
    if total == BUST or (dealer_21 and rules.naturals == "both"):
        return -1.0
    if hand.charlie:
        return 1.0
    if total == dealer_total:
        return tie
    return 1.0 if dealer_total == BUST or total > dealer_total else -1.0


def dealer_opens(rules: Rules, upcard: int, hole: int) -> Hand:
    hand = Hand().take(upcard).take(hole)._replace(pair=0)
    return hand.with_ace_fixed(hand.soft) if rules.dealer_fixes_aces else hand


def dealer_takes(rules: Rules, hand: Hand, card: int) -> Hand:
    if not rules.dealer_fixes_aces:
        return hand.take(card)
    low, high = DEALER_HIGH_ACE_TOTALS
    return hand.take(card).with_ace_fixed(card == ACE and low <= hand.total <= high)


def scripted_twist_probability(rules: Rules, hand: Hand) -> float:
    if not has_room(rules, hand):
        return 0.0
    if hand.total < rules.dealer_sticks_on:
        return 1.0
    if rules.dealer_hits_soft_17 and hand.soft and hand.total == 17:
        return 1.0
    return rules.dealer_gambles if hand.total <= DEALER_GAMBLES_UP_TO else 0.0


def has_room(rules: Rules, hand: Hand) -> bool:
    """Return True if the hand is neither bust nor out of twists."""
    return hand.total < BUST and hand.twists < (rules.max_twists or MOST_TWISTS)
