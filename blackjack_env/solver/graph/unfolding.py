"""Unfolds a tree over the cards removed from the shoe, into arrays of nodes and edges."""

import numpy as np
from numpy.typing import NDArray

from blackjack_env.solver import cards
from blackjack_env.solver.cards import Floats, Packed
from blackjack_env.solver.tree.game_tree import GameTree, explore

Integers = NDArray[np.int64]

EDGE = np.dtype([("source", "i8"), ("target", "i8"), ("action", "i8"), ("weight", "f8")])


class Graph:
    """A node is a state with the cards gone from the shoe. Edges run from low nodes to high."""

    def __init__(self, tree: GameTree) -> None:
        branches = explore(tree)
        self.states = list(branches)
        number = {state: at for at, state in enumerate(self.states)}
        worths = np.array([tree.worth(state) for state in self.states], float)
        ends = np.array([not branches[state] for state in self.states])
        links = np.array(
            [
                (source, number[branch.to], branch.action, branch.card, branch.sign)
                for source, state in enumerate(self.states)
                for branch in branches[state]
            ]
        )
        worthless = ends & ~worths.any(axis=1)
        links = links[~worthless[links[:, 1]]]
        starts = np.array([number[state] for state in tree.starts])
        self.state_of, self.removed, self.edges = _unfold(links, starts, tree.rules.decks)

        worth = self._weigh(tree, worths)
        self.payoffs = worth * ends[self.state_of, None]
        self.possible = worth - self.payoffs
        """For a decision, the chance of the view together with what is known of the dealer."""
        self.start = np.zeros_like(worth)
        for state, weights in tree.starts.items():
            self.start[self.state_of == number[state]] = weights

    def _weigh(self, tree: GameTree, worths: Floats) -> Floats:
        sets, rows = np.unique(self.removed, return_inverse=True)
        return np.einsum("nvf,nf->nv", tree.odds(sets)[rows], worths[self.state_of])


def _unfold(
    links: Integers, starts: Integers, decks: int | None
) -> tuple[Integers, Packed, NDArray[np.void]]:
    """Make the nodes a level at a time, when all the edges into that level are known."""
    sources, targets, actions, drawn, signs = links.T
    level_of = _levels(sources, targets)
    state_of, removed = starts, np.zeros_like(starts)
    edges, heading, carried = np.empty(0, EDGE), starts[:0], starts[:0]
    first_new = 0
    for level in range(1, level_of.max() + 1):
        node, link = _pairs(state_of[first_new:], sources)
        node += first_new
        weights = signs[link] * cards.draw_chances(decks, removed[node], drawn[link])
        node, link, weights = node[weights != 0], link[weights != 0], weights[weights != 0]
        new = np.rec.fromarrays([node, node, actions[link], weights], EDGE)
        edges = np.concatenate([edges, new])
        heading = np.concatenate([heading, targets[link]])
        carried = np.concatenate([carried, removed[node] + cards.ONE[drawn[link]] * bool(decks)])

        arriving = np.flatnonzero(level_of[heading] == level)
        firsts, ranks = distinct_pairs(heading[arriving], carried[arriving])
        first_new = len(state_of)
        edges["target"][arriving] = first_new + ranks
        state_of = np.concatenate([state_of, heading[arriving[firsts]]])
        removed = np.concatenate([removed, carried[arriving[firsts]]])
    return state_of, removed, edges


def distinct_pairs(small: Integers, large: Integers) -> tuple[Integers, Integers]:
    """Where each distinct pair of numbers first occurs, and which of those each pair is."""
    _, ranks = np.unique(large, return_inverse=True)
    keys = small * len(large) + ranks
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def _levels(sources: Integers, targets: Integers) -> Integers:
    """The longest path to each state."""
    levels = [0] * (max(sources.max(), targets.max()) + 1)
    for source, target in zip(sources.tolist(), targets.tolist(), strict=True):
        levels[target] = max(levels[target], levels[source] + 1)
    return np.array(levels)


def _pairs(states: Integers, sources: Integers) -> tuple[Integers, Integers]:
    """Every place in `states` with every place in the sorted `sources` that holds that state."""
    firsts = np.searchsorted(sources, states)
    counts = np.searchsorted(sources, states, side="right") - firsts
    places = np.repeat(np.arange(len(states)), counts)
    return places, np.arange(len(places)) + (firsts - (counts.cumsum() - counts))[places]
