"""A graph whose decisions are labelled with what each seat observes."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from blackjack_env.arrays import Integers, Masks, Observations
from blackjack_env.game_graph import flows
from blackjack_env.game_graph.tree.duel import Duel
from blackjack_env.game_graph.tree.game_tree import GameTree
from blackjack_env.game_graph.tree.scripted_round import ScriptedRound
from blackjack_env.game_graph.weighted import Graph
from blackjack_env.layout import Seat, layout_of
from blackjack_env.rules import Rules


class Choices(NamedTuple):
    """The observations that one seat can meet, and for each node and view its row, or -1."""

    observations: Observations
    masks: Masks
    rows: Integers


class ObservedGraph(Graph):
    def __init__(
        self, tree: GameTree, seats: tuple[Seat, ...], shoe: Integers | None = None
    ) -> None:
        super().__init__(tree, shoe)
        self.rules = tree.rules
        self._points = [tree.decision_point(state) for state in self.states]
        live = self.possible > 0
        if len(tree.starts) > 1:  # each has its own views
            live &= self._is_reachable()
        self.choices = {seat: self._choices(tree, seat, live) for seat in seats}

    def _is_reachable(self) -> Masks:
        edges = self.edges.copy()
        edges["weight"] = 1
        everything = np.ones((1, layout_of(self.rules).actions))
        return flows.reach(self, np.zeros(self.start.shape, int), everything, edges) > 0

    def _choices(self, tree: GameTree, seat: Seat, live: Masks) -> Choices:
        layout = layout_of(self.rules, seat)
        by_state = np.zeros((len(self.states), len(layout.fields)), int)
        masks = np.zeros((len(self.states), layout.actions), bool)
        for state, point in enumerate(self._points):
            if point and point.seat == seat:
                by_state[state] = [point.fields.get(field, 0) for field in layout.fields]
                masks[state, point.moves] = True
        shown = seat == "dealer" or self.rules.dealer_shows != "none"
        by_view = shown * np.array(
            [[getattr(view, field, 0) for field in layout.fields] for view in tree.views]
        )
        live = live & masks.any(axis=1, keepdims=True).take(self.state_of, axis=0)
        met = np.zeros((len(self.states), len(tree.views)), bool)
        firsts = np.flatnonzero(np.diff(self.state_of, prepend=-1))  # a state's nodes lie together
        met[self.state_of[firsts]] = np.logical_or.reduceat(live, firsts)
        states, views = np.nonzero(met)
        observations = by_state[states] + by_view[views]
        keys = observations @ layout.strides
        _, firsts, ranks = np.unique(keys, return_index=True, return_inverse=True)
        row_of = np.full(met.shape, -1)
        row_of[met] = ranks
        rows = np.where(live, row_of[self.state_of], -1)
        return Choices(observations[firsts], masks[states[firsts]], rows)


@lru_cache(maxsize=12)
def scripted_graph(rules: Rules, ends_at_deal: bool = False) -> ObservedGraph:
    return ObservedGraph(ScriptedRound(rules, ends_at_deal), ("player",))


@lru_cache(maxsize=12)
def duel_graph(rules: Rules, ends_at_deal: bool = False) -> ObservedGraph:
    return ObservedGraph(Duel(rules, ends_at_deal), ("player", "dealer"))


def duel_observations(rules: Rules, seat: Seat) -> tuple[Observations, Masks]:
    """All that a seat can meet when the dealer decides for himself, with any number of decks."""
    return duel_graph(rules.replace(decks=None)).choices[seat][:2]
