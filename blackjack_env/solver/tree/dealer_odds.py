"""The chances of the scripted dealer's results, whatever has left the shoe.

Every order of the same cards is equally likely. So his cards may be thought of as dealt after all
of the player's, and it is enough to list once the sets on which he stops, with their orderings.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from blackjack_env.rules import Rules
from blackjack_env.rules.layout import ACE, CARD_VALUES
from blackjack_env.solver.cards import ONE, Floats, Packed, Sequences
from blackjack_env.solver.tree.hands import Hand, dealer_opens, dealer_takes, scripted_twist_chance

_SETS_AT_ONCE = 128  # keeps the working memory in the processor's cache


class DealerView(NamedTuple):
    """What is shown of the dealer's opening cards, as the observation's fields name it."""

    dealer_upcard: int = 0
    dealer_value: int = 0
    dealer_usable_ace: int = 0


class DealerOutcome(NamedTuple):
    """The dealer's final hand."""

    total: int
    opening_21: bool
    twists: int  # where he takes turns
    insurable: bool


def view_of(shows: str, upcard: int, hand: Hand) -> DealerView:
    if shows == "both":
        return DealerView(upcard, hand.total, hand.soft)
    return DealerView(upcard if shows == "first" else 0)


class DealerOdds:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        openings = [
            (view_of(rules.dealer_shows, upcard, hand), upcard, hole, hand)
            for upcard, hole in product(CARD_VALUES, CARD_VALUES)
            for hand in [dealer_opens(rules, upcard, hole)]
        ]
        self.views = sorted({view for view, *_ in openings})
        stops = list(self._stops(openings))
        self.outcomes = sorted({outcome for _, outcome, _ in stops})
        sets, rows = np.unique([cards for cards, _, _ in stops], return_inverse=True)
        self._sequences = Sequences(rules.decks, sets)
        self._orderings = np.zeros((len(sets), len(self.views), len(self.outcomes)))
        for row, (_, outcome, orderings) in zip(rows, stops, strict=True):
            self._orderings[row, :, self.outcomes.index(outcome)] += orderings

    def __call__(self, removed: Packed) -> Floats:
        """The joint chance of each view and outcome, for each set of removed cards."""
        orderings = self._orderings.reshape(len(self._orderings), -1)
        batches = np.split(removed, range(_SETS_AT_ONCE, len(removed), _SETS_AT_ONCE))
        odds = np.concatenate([self._sequences.chances(batch) @ orderings for batch in batches])
        return odds.reshape(len(removed), len(self.views), len(self.outcomes))

    def _stops(
        self, openings: list[tuple[DealerView, int, int, Hand]]
    ) -> Iterator[tuple[int, DealerOutcome, Floats]]:
        """The sets that he stops on, with the number of orders that lead there from each view."""
        rules = self._rules
        playing: dict[tuple[int, Hand, bool], Floats] = defaultdict(self._no_orderings)
        for view, upcard, hole, hand in openings:
            insurable = rules.insurance and upcard == ACE
            playing[ONE[upcard] + ONE[hole], hand, insurable][self.views.index(view)] += 1
        while playing:
            held, playing = playing, defaultdict(self._no_orderings)
            for (cards, hand, insurable), orderings in held.items():
                twist = scripted_twist_chance(rules, hand)
                if twist < 1:
                    twists = hand.twists * rules.dealer_takes_turns
                    outcome = DealerOutcome(hand.total, hand.is_opening_21, twists, insurable)
                    yield cards, outcome, orderings * (1 - twist)
                for card in CARD_VALUES if twist else ():
                    after = dealer_takes(rules, hand, card)
                    playing[cards + ONE[card], after, insurable] += orderings * twist

    def _no_orderings(self) -> Floats:
        return np.zeros(len(self.views))
