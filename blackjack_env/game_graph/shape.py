"""A game tree unfolded over the cards removed from the shoe. It depends on the rules alone."""

from typing import NamedTuple

import numpy as np

from blackjack_env.arrays import Integers
from blackjack_env.compiled.records import Records
from blackjack_env.errors import InputError
from blackjack_env.game_graph import cards
from blackjack_env.game_graph.cards import NO_CARD, Packed, distinct_pairs
from blackjack_env.game_graph.tree.game_tree import GameTree, explore
from blackjack_env.layout import cards_by_value

MAX_CELLS = 10**7  # nodes times views; the solver holds about ten floats for each

DRAW = np.dtype(
    [
        ("source", "i4"),
        ("target", "i4"),
        ("action", "i1"),
        ("sign", "i1"),
        ("card", "i1"),  # drawn on the way, or NO_CARD
        ("alike", "i1"),  # the cards of its value that have already gone
        ("gone", "i1"),  # and those of all values
    ],
    align=True,
)


class Shape(NamedTuple):
    """A node is a state with the cards gone from the shoe. Draws run from low nodes to high."""

    state_of: Integers
    removed: Packed
    draws: Records


class TreeArrays:
    """A game tree as arrays. A state is known by its place in `listed`."""

    def __init__(self, tree: GameTree) -> None:
        branches = explore(tree)
        self.tree, self.listed = tree, list(branches)
        self.number = {state: at for at, state in enumerate(self.listed)}
        self.worths = np.array([tree.worth(state) for state in self.listed], float)
        self.ends = np.array([not branches[state] for state in self.listed])
        links = np.array(
            [
                (source, self.number[branch.to], branch.action, branch.card, branch.sign)
                for source, state in enumerate(self.listed)
                for branch in branches[state]
            ]
        )
        worthless = self.ends & ~self.worths.any(axis=1)
        self._links = links[~worthless[links[:, 1]]].T.copy()
        self._level_of = _levels(len(self.listed), *self._links[:2])

    def unfold(self, starts: Integers) -> Shape:
        """The nodes that grow from these states, made a level at a time."""
        _, targets, _, drawn, _ = self._links
        removes = cards.ONE * bool(self.tree.rules.decks)
        levels, nodes = [(starts, np.zeros_like(starts))], 0
        draws: list[Records] = []
        heading = carried = places = starts[:0]  # of the draws that have yet to arrive
        arrivals = []
        while True:
            state_of, removed = levels[-1]
            new, link = self._draws_from(state_of, removed)
            heading = np.append(heading, targets[link])
            carried = np.append(carried, removed[new["source"]] + removes[drawn[link]])
            places = np.append(places, sum(len(level) for level in draws) + np.arange(len(new)))
            new["source"] += nodes
            draws.append(new)
            nodes += len(state_of)
            self._refuse_too_many(nodes)
            if not len(heading):
                break
            due = self._level_of[heading] == self._level_of[heading].min()
            firsts, ranks = distinct_pairs(heading[due], carried[due])
            levels.append((heading[due][firsts], carried[due][firsts]))
            arrivals.append((places[due], nodes + ranks))
            heading, carried, places = heading[~due], carried[~due], places[~due]
        state_of, removed = np.concatenate(levels, axis=1)
        shape = Shape(state_of, removed, np.concatenate(draws, dtype=DRAW))
        for arrived, reached in arrivals:
            shape.draws["target"][arrived] = reached
        return shape

    def _draws_from(self, state_of: Integers, removed: Packed) -> tuple[Records, Integers]:
        """The draws that a full shoe allows from these nodes, and the link behind each."""
        sources, _, actions, drawn, signs = self._links
        node, link = _pairs(state_of, sources)
        alike = cards.count_of(removed[node], drawn[link]) * (drawn[link] != NO_CARD)
        allowed = alike < np.array([1, *cards_by_value(self.tree.rules.decks or 1)])[drawn[link]]
        node, link = node[allowed], link[allowed]
        gone = cards.sizes(removed)[node]
        columns = [node, node, actions[link], signs[link], drawn[link], alike[allowed], gone]
        return np.asarray(np.rec.fromarrays(columns, DRAW)), link

    def _refuse_too_many(self, nodes: int) -> None:
        if nodes * len(self.tree.views) > MAX_CELLS:
            raise InputError(
                f"{self.tree.rules} is too large to solve: it has over {MAX_CELLS:,} positions. "
                "Use simulate, or set decks=None or a lower max_twists."
            )


def _levels(states: int, sources: Integers, targets: Integers) -> Integers:
    """The longest path to each state."""
    levels = [0] * states
    for source, target in zip(sources.tolist(), targets.tolist(), strict=True):
        levels[target] = max(levels[target], levels[source] + 1)
    return np.array(levels)


def _pairs(states: Integers, sources: Integers) -> tuple[Integers, Integers]:
    """Every place in `states` with every place in the sorted `sources` that holds that state."""
    firsts = np.searchsorted(sources, states)
    counts = np.searchsorted(sources, states, side="right") - firsts
    places = np.repeat(np.arange(len(states)), counts)
    return places, np.arange(len(places)) + (firsts - (counts.cumsum() - counts))[places]
