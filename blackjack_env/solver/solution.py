"""Best play, and any policy measured against it."""

from copy import copy
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blackjack_env.errors import InputError
from blackjack_env.interface import Interface, keys_of
from blackjack_env.layout import Seat, other_seat
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup
from blackjack_env.policies import Answers, Masks, Policy, TablePolicy, adapt, tabulate
from blackjack_env.policies.answers import warn_of_faults
from blackjack_env.solver.assessment import Assessment
from blackjack_env.solver.cards import Floats
from blackjack_env.solver.graph import distinct_pairs
from blackjack_env.solver.graph.observations import ObservedGraph, duel_graph, scripted_graph
from blackjack_env.solver.listing import Listing
from blackjack_env.solver.problem import TIE, Problem


class Solution:
    """Best play from the observation. `observations` and `masks` list all that can be met."""

    def __init__(self, graph: ObservedGraph, seat: Seat, rival: Policy | None) -> None:
        self._rules, self._choices = graph.rules, graph.choices[seat]
        self._problem = _problem(graph, seat, rival)
        self._actions, worth = self._problem.best_play(np.zeros(len(self._choices.masks), int))
        self._is_best = worth >= worth.max(axis=1, keepdims=True) - TIE
        self._best_chances = self._problem.certain(self._actions)
        self.expected_return = self._problem.expected_return(self._best_chances)
        interface = Interface(graph.rules, seat, dealer_is_agent=rival is not None)
        observations, masks, _ = self._choices
        self._listing = Listing(interface, observations, masks)
        self._worth = worth
        self.policy = adapt(TablePolicy(interface.layout, observations, self._actions), interface)

    @property
    def observations(self) -> NDArray[Any]:
        return self._listing.observations

    @property
    def masks(self) -> Masks:
        return self._listing.masks

    def action_values(self, observation: ArrayLike) -> Floats:
        """What each action returns if best play follows; -inf if illegal. Also takes a batch."""
        return self._worth[self._listing.rows_of(observation)].copy()

    def assess(self, policy: Any) -> Assessment:
        """The exact return and regret of a policy in any form, and where it falls short."""
        answers = self._tabulate(policy)
        problem, listing, chances = self._problem, self._listing, answers.chances
        visits, gains = problem.weigh(chances, self._best_values)
        costs = ((self._best_chances - chances) * gains).sum(axis=1)
        choices = visits * (problem.masks.sum(axis=1) > 1)
        value = problem.expected_return(chances)
        assessment = Assessment(
            expected_return=value,
            regret=self.expected_return - value,
            best_share=float(choices @ (chances * self._is_best).sum(axis=1) / choices.sum()),
            chances=listing.mean(chances, visits),
            visits=listing.total(visits),
            costs=listing.total(costs),
            illegal=listing.mean(answers.illegal, visits),
            missing=listing.total(answers.missing) > 0,
            _problem=problem,
            _listing=listing,
            _native_chances=chances,
        )
        warn_of_faults(assessment.illegal_share, assessment.missing_share)
        return assessment

    def encoded(self, interface: Interface) -> "Solution":
        """The same solution, for the observations that this env shows."""
        shown, (observations, masks, _) = copy(self), self._choices
        shown._listing = Listing(interface, observations, masks)
        shown._worth = shown._listing.action_values(self._problem, self._best_chances)
        actions = (shown._worth >= shown._worth.max(axis=1, keepdims=True) - TIE).argmax(axis=1)
        shown.policy = adapt(
            dict(zip(keys_of(shown.observations), actions, strict=True)), interface
        )
        return shown

    def _tabulate(self, policy: Any) -> Answers:
        if isinstance(policy, np.ndarray) and policy.shape in (
            self.masks.shape,
            (len(self.masks),),
        ):
            policy = dict(zip(keys_of(self.observations), policy, strict=True))
        observations, masks, _ = self._choices
        return tabulate(adapt(policy, self._listing.interface), observations, masks)

    @cached_property
    def composition_return(self) -> float:
        """The return of best play that also knows the exact cards of the hand being played."""
        if self._rules.decks is None:
            return self.expected_return
        coarse = self._problem
        nodes, views = np.nonzero(coarse.labels < len(coarse.masks))
        rows = coarse.labels[nodes, views]
        firsts, ranks = distinct_pairs(rows, coarse.graph.cards_in_hand()[nodes])
        labels = np.full_like(coarse.labels, len(firsts))
        labels[nodes, views] = ranks
        fine = Problem(coarse.graph, labels, coarse.masks[rows[firsts]], coarse.fixed, coarse.sign)
        actions, _ = fine.best_play(self._actions[rows[firsts]])
        return fine.expected_return(fine.certain(actions))

    @cached_property
    def _best_values(self) -> Floats:
        return self._problem.values(self._best_chances)


def solve(
    rules: MatchupLike = "twist",
    *,
    seat: Seat = "player",
    opponent: Policy | None = None,
    dealer: Policy | None = None,
) -> Solution:
    """Best play against the scripted dealer, or against the policy in `dealer`.

    Given an env or its id, it speaks that env's observations. With `seat="dealer"`, it is the
    dealer's best reply to the player in `opponent`, and every value is the dealer's.
    """
    matchup = as_matchup(rules, seat, opponent, dealer)
    graph, seat, rival = _graph(matchup), matchup.seat, matchup.rival
    solution = against_the_script(graph) if rival is None else Solution(graph, seat, rival)
    return solution if matchup.interface.is_native else solution.encoded(matchup.interface)


def expected_return(
    rules: MatchupLike,
    policy: Any,
    *,
    seat: Seat = "player",
    opponent: Policy | None = None,
    dealer: Policy | None = None,
) -> float:
    """The exact return in a round of any policy, a stochastic one too. Seats are as in `solve`."""
    matchup = as_matchup(rules, seat, opponent, dealer)
    graph = _graph(matchup)
    problem = _problem(graph, matchup.seat, matchup.rival)
    answers = tabulate(matchup.adapt(policy), *graph.choices[matchup.seat][:2])
    if answers.illegal.any() or answers.missing.any():
        visits, _ = problem.weigh(answers.chances, graph.payoffs)
        warn_of_faults(*(visits @ fault / visits.sum() for fault in answers[1:]))
    return problem.expected_return(answers.chances)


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
        fixed = np.concatenate([fixed, Matchup(graph.rules, seat, rival).rival_table[1]])
    return Problem(graph, labels, own.masks, fixed, sign=1 if seat == "player" else -1)
