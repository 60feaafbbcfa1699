"""A game tree as arrays of nodes and edges, and the passes that carry numbers along them.

The graph's *shape* is the tree unfolded over the cards removed from the shoe. It depends only on
the rules. A shoe then gives each edge its probability.

In the passes, `policy` has rows of action probabilities, and `labels` says which row applies at
each node and view.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from blackjack_env.arrays import Floats, Integers
from blackjack_env.compiled.jit import Records, kernel
from blackjack_env.errors import InputError
from blackjack_env.game_graph import cards
from blackjack_env.game_graph.cards import NO_CARD, Packed, distinct_pairs
from blackjack_env.game_graph.finite_shoe import DealerWalk, NodeBlocks, Workspace, expected_payoffs
from blackjack_env.game_graph.scripted_round import Decision, GameTree, ScriptedRound, explore
from blackjack_env.layout import CARD_VALUES, cards_by_value

MAX_CELLS = 10**7  # nodes times views; the solver holds about ten floats for each

DRAW = np.dtype(
    [
        ("source", "i4"),
        ("target", "i4"),
        ("action", "i1"),
        ("sign", "i1"),
        ("card", "i1"),  # drawn on the way, or NO_CARD
        ("alike", "i1"),  # the cards of its value that have already gone
        ("gone", "i1"),  # the cards of any value that have already gone
    ],
    align=True,
)


class Shape(NamedTuple):
    """The nodes and edges of a round's graph, before the edges are given probabilities.

    Node `i` is the state `state_of[i]` with the cards `removed[i]` gone from the shoe. Each of the
    `draws` is an edge, and leads to a node with a higher number.
    """

    state_of: Integers
    removed: Packed
    draws: Records


class TreeArrays:
    """A game tree as arrays. A state's number is its index in `listed`."""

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
        """Build the graph of all that can follow the states numbered in `starts`.

        With a finite shoe, a state gets a separate node for each set of cards that can have been
        dealt.
        """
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
        """Return the edges that leave these nodes, and the row in `_links` that each comes from.

        An edge is left out if it draws a card of which the shoe has none left. The edges' targets
        are filled in later.
        """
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
    """Return the length of the longest path to each state."""
    levels = [0] * states
    for source, target in zip(sources.tolist(), targets.tolist(), strict=True):
        levels[target] = max(levels[target], levels[source] + 1)
    return np.array(levels)


def _pairs(states: Integers, sources: Integers) -> tuple[Integers, Integers]:
    """Return every `(i, j)` with `states[i] == sources[j]`, as two arrays. `sources` is sorted."""
    firsts = np.searchsorted(sources, states)
    counts = np.searchsorted(sources, states, side="right") - firsts
    places = np.repeat(np.arange(len(states)), counts)
    return places, np.arange(len(places)) + (firsts - (counts.cumsum() - counts))[places]


EDGE = np.dtype([("source", "i8"), ("target", "i8"), ("action", "i8"), ("weight", "f8")])


class Graph:
    """One round as a directed graph, whose edges carry the probabilities of the cards drawn.

    Every edge leads to a node with a higher number. `shoe` gives the number of cards of each value,
    and by default is the rules' full shoe.
    """

    def __init__(self, tree: GameTree, shoe: Integers | None = None) -> None:
        states, decks = TreeArrays(tree), tree.rules.decks
        self.tree, self.states = tree, states.listed
        self._shoe = cards_by_value(decks) if decks and shoe is None else shoe
        self._shape = states.unfold(np.array([states.number[state] for state in tree.starts]))
        self.state_of, self.removed, draws = self._shape
        self.edges = _edges(draws, self._shoe)

        self._final_worths = states.worths * states.ends[:, None]
        self.possible = self.expected(states.worths)
        """At a decision, the probability of the view and of what is known about the dealer."""
        self.payoffs = self.possible * states.ends[self.state_of, None]
        self.possible -= self.payoffs
        self.start = np.zeros(self.possible.shape)
        self.start[: len(tree.starts)] = list(tree.starts.values())

    def expected(self, worths: Floats) -> Floats:
        """Sum `worths[state, outcome]` over the dealer's final hands, weighted by probability.

        The result has a row for each node, and a column for each *view* (what the dealer shows).
        The weights are the joint probabilities of the final hand and the view.
        """
        if self._shoe is None:
            return (worths @ self.tree.endless_odds().T)[self.state_of]
        nodes = np.flatnonzero(worths.any(axis=1).take(self.state_of))
        assert isinstance(self.tree, ScriptedRound)  # the other trees have an endless shoe
        blocks, views = (
            NodeBlocks.of(self.state_of, self.removed, nodes, worths, self.tree.odds),
            self.tree.views,
        )
        work = Workspace.blank(self._walk, worths.shape[1])
        found = np.zeros((len(self.state_of), len(views)))
        expected_payoffs(self._shoe.astype(float), self._walk, blocks, work, found)
        return found

    @cached_property
    def endings_by_winnings(self) -> tuple[Floats, Floats]:
        """The amounts that a round with no split or insurance can win, and where it wins them.

        The second array has a column for each amount, and a row for each node and view. It holds
        the probability of winning that amount by ending there. The loss of one bet is left out.
        """
        worths = np.setdiff1d(self._final_worths, [0])
        columns = [self.expected(1.0 * (self._final_worths == worth)).ravel() for worth in worths]
        return worths - 1, np.column_stack(columns)

    def cards_in_hand(self) -> Packed:
        """Return the cards that the player holds at each node, apart from other split hands."""
        if self.tree.rules.max_hands == 1:
            return self.removed
        hands = [state.hand[:2] if isinstance(state, Decision) else (0, 0) for state in self.states]
        points, held = np.array(hands)[self.state_of].T
        elsewhere = (cards.sizes(self.removed) - held) * (held > 0)
        pair = (cards.counts(self.removed) @ CARD_VALUES - points) // np.maximum(elsewhere, 1)
        return self.removed - cards.ONE[pair * (elsewhere > 0)] * elsewhere

    @cached_property
    def _walk(self) -> DealerWalk:
        assert isinstance(self.tree, ScriptedRound)  # the other trees have an endless shoe
        return DealerWalk.of(self.tree.odds)


def _edges(draws: Records, shoe: Integers | None) -> Records:
    if shoe is None:
        drawn = cards.ENDLESS_PROBABILITY[draws["card"]]
    else:
        left = np.maximum(shoe[draws["card"] - 1] - draws["alike"], 0)
        drawn = left / np.maximum(shoe.sum() - draws["gone"].astype(int), 1)
        drawn[draws["card"] == NO_CARD] = 1
    columns = [draws["source"], draws["target"], draws["action"], draws["sign"] * drawn]
    return np.asarray(np.rec.fromarrays([column[drawn > 0] for column in columns], EDGE))


def node_values(
    graph: Graph, labels: Integers, policy: Floats, paid: Floats | None = None
) -> Floats:
    """Return each node's expected payoff under a policy, by a backward pass over the graph.

    `labels[node, view]` is the row of `policy` that applies there, where a *view* is what the
    dealer shows. `paid`, if given, replaces the graph's own payoffs.
    """
    found = (graph.payoffs if paid is None else paid).copy()
    _flow_back(graph.edges, labels, policy, found)
    return found


def node_reach(
    graph: Graph, labels: Integers, policy: Floats, edges: Records | None = None
) -> Floats:
    """Return each node's *reach*: the product of card and action probabilities that lead to it.

    The products are summed over all paths. `labels[node, view]` is the row of `policy` that applies
    there, where a *view* is what the dealer shows. `edges`, if given, replaces the graph's own.
    """
    found = graph.start.copy()
    _flow_on(graph.edges if edges is None else edges, labels, policy, found)
    return found


def action_gains(
    graph: Graph, labels: Integers, reach: Floats, values: Floats, shape: Any
) -> Floats:
    """Return each action's value at each observation, weighted by how often play arrives there.

    `labels` says which row of the result each node belongs to. `reach` and `values` are the results
    of `node_reach` and `node_values`.
    """
    found = np.zeros(shape)
    _sum_gains(graph.edges, labels, reach, values, found)
    return found


@kernel
def _flow_back(edges: Records, labels: Integers, policy: Floats, values: Floats) -> None:
    for at in range(len(edges) - 1, -1, -1):
        source, target, action = edges[at].source, edges[at].target, edges[at].action
        for view in range(labels.shape[1]):
            share = policy[labels[source, view], action] * edges[at].weight
            values[source, view] += share * values[target, view]


@kernel
def _flow_on(edges: Records, labels: Integers, policy: Floats, reach: Floats) -> None:
    for at in range(len(edges)):
        source, target, action = edges[at].source, edges[at].target, edges[at].action
        for view in range(labels.shape[1]):
            share = policy[labels[source, view], action] * edges[at].weight
            reach[target, view] += share * reach[source, view]


@kernel
def _sum_gains(
    edges: Records, labels: Integers, reach: Floats, values: Floats, gains: Floats
) -> None:
    for at in range(len(edges)):
        source, target, action = edges[at].source, edges[at].target, edges[at].action
        for view in range(labels.shape[1]):
            gain = reach[source, view] * edges[at].weight * values[target, view]
            gains[labels[source, view], action] += gain
