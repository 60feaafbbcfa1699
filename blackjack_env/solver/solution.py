"""Best play, and any policy measured against it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from blackjack_env.compiled.hashing import MISSING, ObservationIndex
from blackjack_env.errors import InputError
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup
from blackjack_env.policies import (
    Masks,
    Observations,
    Policy,
    TablePolicy,
    action_chances,
)
from blackjack_env.rules.layout import Seat, layout_of, other_seat
from blackjack_env.solver.cards import Floats
from blackjack_env.solver.graph import distinct_pairs
from blackjack_env.solver.graph.observations import ObservedGraph, duel_graph, scripted_graph
from blackjack_env.solver.problem import TIE, Problem


@dataclass(frozen=True, eq=False)
class Assessment:
    """A policy measured exactly. The arrays have a row for each of `Solution.observations`."""

    expected_return: float
    regret: float
    best_share: float
    """Of its decisions that offer a choice, the share that are best."""
    chances: Floats
    """How likely it is to take each action."""
    visits: Floats
    """How often in a round it meets the observation."""
    costs: Floats
    """What its play there gives away in a round. These add up to the regret."""


class Solution:
    """Best play from the observation. `observations` and `masks` list all that can be met."""

    def __init__(self, graph: ObservedGraph, seat: Seat, rival: Policy | None) -> None:
        self.observations: Observations = graph.choices[seat].observations
        self.masks: Masks = graph.choices[seat].masks
        self._rules, self._layout = graph.rules, layout_of(graph.rules, seat)
        self._problem = _problem(graph, seat, rival)
        self._actions, worth = self._problem.best_play(np.zeros(len(self.masks), int))
        self._index = ObservationIndex(self._layout)
        self._worth = worth[self._index.add(self.observations).argsort()]
        self._is_best = worth >= worth.max(axis=1, keepdims=True) - TIE
        self.policy = TablePolicy(self._layout, self.observations, self._actions)
        self.expected_return = self._problem.expected_return(self._problem.certain(self._actions))

    def action_values(self, observation: ArrayLike) -> Floats:
        """What each action returns if best play follows; -inf if illegal. Also takes a batch."""
        seen, fields = np.asarray(observation), self._layout.fields
        if seen.shape[-1:] != (len(fields),) or seen.dtype.kind not in "biu":
            raise InputError(f"An observation is the integers {', '.join(fields)}, not {seen}.")
        batch = seen.reshape(-1, len(fields))
        rows = self._index.rows(batch)
        unknown = (rows == MISSING) | ((batch < 0) | (batch >= self._layout.sizes)).any(axis=1)
        if unknown.any():
            described = dict(zip(fields, batch[unknown][0].tolist(), strict=True))
            raise InputError(f"No decision under {self._rules} has the observation {described}.")
        return self._worth[rows].reshape(*seen.shape[:-1], self._layout.actions)

    def assess(self, policy: Policy) -> Assessment:
        """The policy's exact return and regret, and where it falls short."""
        chances = action_chances(policy, self.observations, self.masks)
        visits, gains = self._problem.weigh(chances, self._best_values)
        costs = ((self._problem.certain(self._actions) - chances) * gains).sum(axis=1)
        decisions = visits * (self.masks.sum(axis=1) > 1)
        best_share = decisions @ (chances * self._is_best).sum(axis=1) / decisions.sum()
        value = self._problem.expected_return(chances)
        return Assessment(
            value, self.expected_return - value, float(best_share), chances, visits, costs
        )

    @cached_property
    def composition_return(self) -> float:
        """The return of best play that also knows the exact cards of the hand being played."""
        if self._rules.decks is None:
            return self.expected_return
        coarse = self._problem
        nodes, views = np.nonzero(coarse.labels < len(self.masks))
        rows = coarse.labels[nodes, views]
        firsts, ranks = distinct_pairs(rows, coarse.graph.cards_in_hand()[nodes])
        labels = np.full_like(coarse.labels, len(firsts))
        labels[nodes, views] = ranks
        fine = Problem(coarse.graph, labels, self.masks[rows[firsts]], coarse.fixed, coarse.sign)
        actions, _ = fine.best_play(self._actions[rows[firsts]])
        return fine.expected_return(fine.certain(actions))

    @cached_property
    def _best_values(self) -> Floats:
        return self._problem.values(self._problem.certain(self._actions))


def solve(
    rules: MatchupLike = "twist",
    *,
    seat: Seat = "player",
    opponent: Policy | None = None,
    dealer: Policy | None = None,
) -> Solution:
    """Best play against the scripted dealer, or against the policy in `dealer`.

    With `seat="dealer"`, the dealer's best reply to the player in `opponent`; every value is
    then the dealer's.
    """
    matchup = as_matchup(rules, seat, opponent, dealer)
    graph, seat, rival = _graph(matchup), matchup.seat, matchup.rival
    return against_the_script(graph) if rival is None else Solution(graph, seat, rival)


def expected_return(
    rules: MatchupLike,
    policy: Policy,
    *,
    seat: Seat = "player",
    opponent: Policy | None = None,
    dealer: Policy | None = None,
) -> float:
    """The exact return in a round of any policy, a stochastic one too. Seats are as in `solve`."""
    matchup = as_matchup(rules, seat, opponent, dealer)
    graph, seat, rival = _graph(matchup), matchup.seat, matchup.rival
    observations, masks, _ = graph.choices[seat]
    return _problem(graph, seat, rival).expected_return(action_chances(policy, observations, masks))


def _graph(matchup: Matchup) -> ObservedGraph:
    if matchup.why_inexact:
        raise InputError(matchup.why_inexact)
    return (scripted_graph if matchup.rival is None else duel_graph)(matchup.rules)


@lru_cache(maxsize=12)
def against_the_script(graph: ObservedGraph) -> Solution:
    return Solution(graph, "player", None)


def _problem(graph: ObservedGraph, seat: Seat, rival: Policy | None) -> Problem:
    own = graph.choices[seat]
    fixed = np.eye(1, own.masks.shape[1])  # where nobody decides
    labels = np.where(own.rows < 0, len(own.masks), own.rows)
    if rival is not None:
        other = graph.choices[other_seat(seat)]
        labels += other.rows + 1
        fixed = np.concatenate([fixed, action_chances(rival, other.observations, other.masks)])
    return Problem(graph, labels, own.masks, fixed, sign=1 if seat == "player" else -1)
