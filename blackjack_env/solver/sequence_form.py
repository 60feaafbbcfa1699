"""Solves the game of player against dealer by linear programming.

It uses the sequence form of Koller, Megiddo and von Stengel:

- A *sequence* is an observation together with an action. Sequence 0 is the empty one that starts a
  round.
- A *plan* gives each sequence the probability that the seat's own choices lead to it. The expected
  payoff is linear in each seat's plan.
- A *state* is a node of the graph under one view of the dealer's cards.
- A *row* is one of a seat's observations.

Histories that end in the same observation are merged, each with its weight. That is exact unless
the seat `forgets` something of use.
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
    """The linear constraints that one seat's strategy must meet in the linear program.

    The strategy is written as a *plan*: for each observation and action, the probability that the
    seat's own choices lead there. A plan is valid if it has no negative entry and `constraints @
    plan` is (1, 0, 0, ...).
    """

    constraints: csr_array
    """A row for the start of the round, then one for each observation."""
    legal: NDArray[np.bool_]
    """Which sequences end in a legal action."""
    weights: Floats
    """By row: the probability of the cards that lead there, so the most that play can visit it."""


class SequenceForm(NamedTuple):
    """The two-player game as matrices: each seat's constraints on its strategy, and the payoffs."""

    player: Plans
    dealer: Plans
    payoffs: csr_array
    """The player's return, plus the bet, is `player's plan @ payoffs @ dealer's plan`."""


def sequence_form(
    graph: ObservedGraph, views: list[int], choices: dict[Seat, Choices]
) -> SequenceForm:
    """Write part of the two-player game as matrices, from which its equilibrium can be computed.

    The part is the rounds in which the dealer's face-up cards are among `views`. `choices` lists
    each seat's observations in those rounds. The top of this file explains the matrices.
    """
    moves = _Moves(graph, views)
    player, dealer = _Seat(moves, choices["player"]), _Seat(moves, choices["dealer"])
    payoffs = player.endings @ dealer.arrivals + (dealer.endings @ player.arrivals).T
    return SequenceForm(player.plans(), dealer.plans(), payoffs)


class _Moves:
    """The graph's edges, repeated for each set of face-up dealer cards that allows them."""

    def __init__(self, graph: ObservedGraph, views: list[int]) -> None:
        reach = node_reach(graph, np.zeros(graph.start.shape, int), np.ones((1, 2)))[:, views]
        self.start, self.reach = graph.start[:, views].ravel(), reach.ravel()
        at, view = np.nonzero(reach[graph.edges["source"]])
        edges = graph.edges[at]
        self.source, self.target = (edges[end] * len(views) + view for end in ("source", "target"))
        self.action, self.probability = edges["action"], edges["weight"]
        self.payoff = self.probability * graph.payoffs[:, views].ravel()[self.target]


class _Seat:
    """Builds the matrices that link one seat's (observation, action) pairs to the game's states."""

    def __init__(self, moves: _Moves, choices: Choices) -> None:
        self._moves, self._masks, self._rows = moves, choices.masks, choices.rows.ravel()
        self._own = self._rows[moves.source] >= 0
        self._sequence = 1 + 2 * self._rows[moves.source] + moves.action
        self._states, self._sequences = len(self._rows), 1 + choices.masks.size

        self.arrivals = self._arrivals()
        """By state and sequence: the probability of the cards from that sequence to that state."""
        last = self._own & (moves.payoff != 0)
        self.endings = _matrix(
            moves.payoff, self._sequence, moves.source, (self._sequences, self._states), last
        )
        """By sequence and state: the payoff of the rounds which that move ends there."""

    def plans(self) -> Plans:
        """Return the constraints on this seat's strategy.

        At each observation, the probabilities of its two actions must add up to that of getting
        there.
        """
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
        flow = moves.probability * moves.reach[moves.source]
        arriving = dealt + _matrix(flow, moves.target, self._sequence, shape, self._own & going_on)
        waiting = _matrix(
            moves.probability, moves.target, moves.source, (states, states), ~self._own & going_on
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
    """Return the chosen entries as a sparse matrix. Entries in the same place are added up."""
    return csr_array((values[chosen], (rows[chosen], columns[chosen])), shape)


_OPTIONS = {
    "primal_feasibility_tolerance": 1e-10,  # the tightest that HiGHS takes
    "dual_feasibility_tolerance": 1e-10,
    "maxiter": 100_000,
}


def best_plans(game: SequenceForm) -> dict[Seat, Floats]:
    """Return both seats' equilibrium strategies, by solving a linear program and its dual.

    A strategy is given as a *plan*: for each observation and action, the probability that the
    seat's own choices lead there.

    The program maximises the player's value, subject to no move of the dealer's lowering it. Its
    variables are the player's plan, and then a value for each of the dealer's observations. Those
    values are not weighted by the observation's probability, because the HiGHS solver would drop
    the small numbers of a rare hand.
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
    """Return how often each seat takes each action at each observation, in equilibrium.

    Cards that the dealer shows are known to both seats, so each view of them is a game by itself,
    and a linear program of its own. If the dealer shows none, its upcard is just a part of its
    total, and can be ignored.
    """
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
    """Return the observations that one seat can meet when the dealer shows one of `views`.

    They are numbered afresh from 0, and those that `alike` maps to the same index are merged.
    """
    rows = whole.rows[:, views]
    deciding = rows >= 0
    kept, rows[deciding] = np.unique(alike[rows[deciding]], return_inverse=True)
    return _Part(Choices(whole.observations[kept], whole.masks[kept], rows), kept)


def _alike(graph: ObservedGraph, seat: Seat) -> Integers:
    """Group the observations that differ only in a dealer's upcard that the player cannot see.

    Return, for each observation, the index of the first one in its group.
    """
    layout = layout_of(graph.rules, seat)
    hidden = (np.array(layout.fields) == "dealer_upcard") & (graph.rules.dealer_shows == "none")
    keys = graph.choices[seat].observations @ (layout.strides * ~hidden)
    _, firsts, ranks = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[ranks]
