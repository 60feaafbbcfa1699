"""A duel as a bilinear game: the sequence form of Koller, Megiddo and von Stengel.

A *sequence* is an observation with an action, and number 0 is the empty one that starts a round.
A *plan* gives each sequence the chance that the seat's own choices lead to it. Histories that end
in one observation are merged, by their weights, which is exact unless the seat `forgets`.

A state here is a node of the graph under one view of the dealer's cards, and a row is one of a
seat's observations.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linprog
from scipy.sparse import csr_array

from blackjack_env.arrays import Floats, Integers
from blackjack_env.errors import InputError
from blackjack_env.game_graph.graph import node_reach
from blackjack_env.game_graph.observations import Choices, ObservedGraph
from blackjack_env.layout import Seat, layout_of


class Plans(NamedTuple):
    """The plans of one seat: those at least 0 for which `constraints @ plan` is (1, 0, 0, ...)."""

    constraints: csr_array
    """A row for the start of the round, then one for each observation."""
    legal: NDArray[np.bool_]
    """By sequence."""
    weights: Floats
    """By row: the chance of the cards that lead there. It bounds how often play can."""


class SequenceForm(NamedTuple):
    player: Plans
    dealer: Plans
    payoffs: csr_array
    """What comes back to the player, his bet included, is `his plan @ payoffs @ the dealer's`."""


def sequence_form(
    graph: ObservedGraph, views: list[int], choices: dict[Seat, Choices]
) -> SequenceForm:
    """The part of the game that is played under these views, which `choices` must keep to."""
    moves = _Moves(graph, views)
    player, dealer = _Seat(moves, choices["player"]), _Seat(moves, choices["dealer"])
    payoffs = player.endings @ dealer.arrivals + (dealer.endings @ player.arrivals).T
    return SequenceForm(player.plans(), dealer.plans(), payoffs)


class _Moves:
    """The graph's edges, once for each view under which they can be taken."""

    def __init__(self, graph: ObservedGraph, views: list[int]) -> None:
        reach = node_reach(graph, np.zeros(graph.start.shape, int), np.ones((1, 2)))[:, views]
        self.start, self.reach = graph.start[:, views].ravel(), reach.ravel()
        at, view = np.nonzero(reach[graph.edges["source"]])
        edges = graph.edges[at]
        self.source, self.target = (edges[end] * len(views) + view for end in ("source", "target"))
        self.action, self.chance = edges["action"], edges["weight"]
        self.payoff = self.chance * graph.payoffs[:, views].ravel()[self.target]


class _Seat:
    def __init__(self, moves: _Moves, choices: Choices) -> None:
        self._moves, self._masks, self._rows = moves, choices.masks, choices.rows.ravel()
        self._own = self._rows[moves.source] >= 0
        self._sequence = 1 + 2 * self._rows[moves.source] + moves.action
        self._states, self._sequences = len(self._rows), 1 + choices.masks.size

        self.arrivals = self._arrivals()
        """By state and sequence: the chance of the cards that lead there with that one last."""
        last = self._own & (moves.payoff != 0)
        self.endings = _matrix(
            moves.payoff, self._sequence, moves.source, (self._sequences, self._states), last
        )
        """By sequence and state: the payoff of the rounds that this move ends."""

    def plans(self) -> Plans:
        """The plan's two actions at an observation add up to what arrives there."""
        deciding, rows = self._rows >= 0, 1 + self._rows
        weights = np.bincount(rows[deciding], self._moves.reach[deciding]).astype(float)
        weights[0] = 1
        shape = (len(weights), self._states)
        means = _matrix(1 / weights[rows], rows, np.arange(self._states), shape, deciding)
        sequences = np.arange(self._sequences)
        leaving = csr_array((np.ones(self._sequences), ((sequences + 1) // 2, sequences)))
        return Plans(leaving - means @ self.arrivals, np.r_[True, self._masks.ravel()], weights)

    def _arrivals(self) -> csr_array:
        moves, states, shape = self._moves, self._states, (self._states, self._sequences)
        going_on = moves.payoff == 0
        dealt = _matrix(
            moves.start, np.arange(states), np.zeros(states, int), shape, moves.start > 0
        )
        flow = moves.chance * moves.reach[moves.source]
        arriving = dealt + _matrix(flow, moves.target, self._sequence, shape, self._own & going_on)
        waiting = _matrix(
            moves.chance, moves.target, moves.source, (states, states), ~self._own & going_on
        )
        total = arriving
        while (arriving := waiting @ arriving).nnz:
            total = total + arriving
        return total


def _matrix(
    values: Floats,
    rows: Integers,
    columns: Integers,
    shape: tuple[int, int],
    chosen: NDArray[np.bool_],
) -> csr_array:
    """The chosen entries as a sparse matrix. Those in one place add up."""
    return csr_array((values[chosen], (rows[chosen], columns[chosen])), shape)


_OPTIONS = {
    "primal_feasibility_tolerance": 1e-10,  # the tightest that HiGHS takes
    "dual_feasibility_tolerance": 1e-10,
    "maxiter": 100_000,
}


def best_plans(game: SequenceForm) -> dict[Seat, Floats]:
    """Maximise what the player keeps, where no move of the dealer's leaves him any less.

    The variables are the player's plan, then the value of each of the dealer's rows. Values are
    given the row, not weighted by it, as HiGHS would drop the small numbers of a rare hand.
    """
    player, dealer, payoffs = game
    rows, sequences = player.constraints.shape
    values = len(dealer.weights)
    scale = 1 / np.repeat(dealer.weights, 2)[1:]
    replies = sparse.hstack([-payoffs.T, dealer.constraints.T * dealer.weights]) * scale[:, None]
    solved = linprog(
        -np.eye(1, sequences + values, sequences)[0],
        A_ub=replies,
        b_ub=np.zeros(len(scale)),
        A_eq=sparse.hstack([player.constraints, sparse.csr_array((rows, values))]),
        b_eq=np.eye(1, rows)[0],
        bounds=[(0, None if legal else 0) for legal in player.legal] + [(None, None)] * values,
        method="highs-ds",
        options=_OPTIONS,
    )
    if not solved.success:
        raise InputError(f"HiGHS found no equilibrium for these rules. {solved.message}")
    return {"player": solved.x[:sequences], "dealer": -solved.ineqlin.marginals * scale}


def planned_visits(graph: ObservedGraph) -> dict[Seat, Floats]:
    """For each seat, by observation and action: its plan, times the chance of the cards."""
    views = list(range(len(graph.tree.views)))
    subgames = [views] if graph.rules.dealer_shows == "none" else [[view] for view in views]
    alike = {seat: _alike(graph, seat) for seat in graph.choices}
    visits = {seat: np.zeros(graph.choices[seat].masks.shape) for seat in alike}
    for views in subgames:
        parts = {seat: _part(graph.choices[seat], alike[seat], views) for seat in alike}
        game = sequence_form(graph, views, {seat: parts[seat].choices for seat in parts})
        for seat, plan in best_plans(game).items():
            weights = getattr(game, seat).weights
            visits[seat][parts[seat].rows] = plan[1:].reshape(-1, 2) * weights[1:, None]
    return {seat: visits[seat][alike[seat]] for seat in visits}


class _Part(NamedTuple):
    choices: Choices
    rows: Integers  # of the whole game, for each row here


def _part(whole: Choices, alike: Integers, views: list[int]) -> _Part:
    rows = whole.rows[:, views]
    deciding = rows >= 0
    kept, rows[deciding] = np.unique(alike[rows[deciding]], return_inverse=True)
    return _Part(Choices(whole.observations[kept], whole.masks[kept], rows), kept)


def _alike(graph: ObservedGraph, seat: Seat) -> Integers:
    """For each observation, the first that differs from it by no more than a hidden upcard."""
    layout = layout_of(graph.rules, seat)
    hidden = (np.array(layout.fields) == "dealer_upcard") & (graph.rules.dealer_shows == "none")
    keys = graph.choices[seat].observations @ (layout.strides * ~hidden)
    _, firsts, ranks = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[ranks]
