"""Every way in which the scripted dealer's hand can end.

Every order of the same cards is equally likely. So the dealer's cards can be treated as if they
were dealt after all of the player's. It is then enough to list, once, each set of cards on which
the dealer stops, with the number of orders in which it can be drawn.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Floats
from blackjack_env.game_graph.cards import ENDLESS_PROBABILITY, ONE, counts, distinct_pairs
from blackjack_env.game_graph.hands import (
    Hand,
    dealer_opens,
    dealer_takes,
    scripted_twist_probability,
)
from blackjack_env.layout import ACE, CARD_VALUES, TEN
from blackjack_env.rules import Rules

Holdings = NDArray[np.void]

HOLDING = np.dtype([("cards", "i8"), ("view", "i8"), ("hand", "i8"), ("orderings", "f8")])
"""A set of the dealer's cards, and the number of orders in which it can be drawn."""


class DealerView(NamedTuple):
    """What the player sees of the dealer's first two cards. The names are observation fields."""

    dealer_upcard: int = 0
    dealer_value: int = 0
    dealer_usable_ace: int = 0


class DealerOutcome(NamedTuple):
    """The dealer's final hand."""

    total: int
    opening_21: bool
    twists: int  # counted only where the dealer takes turns
    insurable: bool


def view_of(shows: str, upcard: int, hand: Hand) -> DealerView:
    if shows == "both":
        return DealerView(upcard, hand.total, hand.soft)
    return DealerView(upcard if shows == "first" else 0)


class DealerOdds:
    """Lists every way in which the hand of a dealer who follows a fixed rule can start and end.

    `openings` holds the sets of two cards that the dealer can be dealt. `stops` holds the sets of
    cards on which it takes no more, and the `hand` field of each is an index into `outcomes`, the
    distinct final hands.
    """

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        dealt = {cards: dealer_opens(rules, *cards) for cards in product(CARD_VALUES, repeat=2)}
        shown = {cards: view_of(rules.dealer_shows, cards[0], dealt[cards]) for cards in dealt}
        self.views = sorted(set(shown.values()))
        self.face_up = np.zeros(len(self.views), int)
        """The set of cards that each view shows."""
        self._hands = list(dict.fromkeys(dealt.values()))
        openings = []
        for cards, hand in dealt.items():
            view = self.views.index(shown[cards])
            face_up = cards[: ("none", "first", "both").index(rules.dealer_shows)]
            self.face_up[view] = ONE[list(face_up)].sum()
            openings.append((ONE[list(cards)].sum(), view, self._hands.index(hand), 1))
        self.openings = _merged(np.array(openings, HOLDING))
        self.stops = np.concatenate(list(self._play_out(self.openings)))
        self.outcomes = self._name_outcomes(self.stops)
        tally = np.zeros((len(self.views), len(self.outcomes)), int)
        np.add.at(tally, (self.stops["view"], self.stops["hand"]), 1)
        self.commonest_outcomes = tally.argmax(axis=1)
        """For each view, the outcome with the most stops."""

    def endless(self) -> Floats:
        """Return the joint probability of the dealer's visible cards (row) and final hand (column).

        The shoe is taken to be endless.
        """
        sets, rows = np.unique(self.stops["cards"], return_inverse=True)
        each = np.prod(ENDLESS_PROBABILITY[1:] ** counts(sets), axis=1)[rows]
        odds = np.zeros((len(self.views), len(self.outcomes)))
        np.add.at(odds, (self.stops["view"], self.stops["hand"]), each * self.stops["orderings"])
        return odds

    def _play_out(self, held: Holdings) -> Iterator[Holdings]:
        """Yield the sets of cards on which the dealer stops: those of two cards, then three, ..."""
        twisting, successors = self._script()
        while len(held):
            twist = twisting[held["hand"]]
            stopped, drawn = held[twist < 1], held[twist > 0]
            stopped["orderings"] *= 1 - twist[twist < 1]
            yield stopped
            drawn["orderings"] *= twist[twist > 0]
            held = drawn.repeat(TEN)
            held["cards"] += np.tile(ONE[1:], len(drawn))
            held["hand"] = successors[drawn["hand"]].ravel()
            held = _merged(held)

    def _script(self) -> tuple[Floats, NDArray[np.int64]]:
        """Return each dealer hand's probability of a twist, and the hand that each card makes."""
        places = {hand: place for place, hand in enumerate(self._hands)}
        twisting, successors = [], []
        for hand in self._hands:  # the list grows during the loop
            twist = scripted_twist_probability(self._rules, hand)
            afters = [dealer_takes(self._rules, hand, c) if twist else hand for c in CARD_VALUES]
            for after in afters:
                if places.setdefault(after, len(places)) == len(self._hands):
                    self._hands.append(after)
            twisting.append(twist)
            successors.append([places[after] for after in afters])
        return np.array(twisting), np.array(successors)

    def _name_outcomes(self, stops: Holdings) -> list[DealerOutcome]:
        """Return the dealer's distinct final hands, and make `stops["hand"]` index that list."""
        upcards = np.array([view.dealer_upcard for view in self.views])[stops["view"]]
        insurable = (upcards == ACE) * int(self._rules.insurance)
        firsts, ranks = distinct_pairs(insurable, stops["hand"])
        takes_turns = self._rules.dealer_takes_turns
        met = [
            DealerOutcome(hand.total, hand.is_opening_21, hand.twists * takes_turns, bool(insured))
            for place, insured in zip(stops["hand"][firsts], insurable[firsts], strict=True)
            for hand in [self._hands[place]]
        ]
        outcomes = sorted(set(met))
        stops["hand"] = np.array([outcomes.index(outcome) for outcome in met])[ranks]
        return outcomes


def _merged(held: Holdings) -> Holdings:
    """Merge the rows in which the dealer has the same cards, face-up cards and hand.

    Their `orderings`, the numbers of orders in which the cards can be drawn, are added up.
    """
    firsts, ranks = distinct_pairs(held["hand"] << 8 | held["view"], held["cards"])
    merged = held[firsts]
    merged["orderings"] = np.bincount(ranks, held["orderings"])
    return merged
