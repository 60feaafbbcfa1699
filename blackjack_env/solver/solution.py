"""Best play, and any policy measured against it."""

from copy import copy
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blackjack_env.arrays import Floats, Masks
from blackjack_env.errors import InputError
from blackjack_env.game_graph.cards import distinct_pairs
from blackjack_env.game_graph.observations import ObservedGraph, duel_graph, scripted_graph
from blackjack_env.layout import Seat, other_seat
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup
from blackjack_env.policies import Answers, Policy, TablePolicy, adapt, tabulate
from blackjack_env.policies.answers import warn_of_replaced_moves
from blackjack_env.policies.interface import Interface, keys_of
from blackjack_env.solver.assessment import Assessment, check_discount
from blackjack_env.solver.decision_process import TIE, DecisionProcess
from blackjack_env.solver.observation_rows import ObservationRows


class Solution:
    """Best play from the observation. `observations` and `masks` list all that can be met."""

    def __init__(self, graph: ObservedGraph, seat: Seat, rival: Policy | None) -> None:
        self._rules, self._choices = graph.rules, graph.choices[seat]
        self._process = _process(graph, seat, rival)
        self._actions, self._values = self._process.best_play(
            np.zeros(len(self._choices.masks), int)
        )
        self._is_best = self._values >= self._values.max(axis=1, keepdims=True) - TIE
        self._best_probabilities = self._process.deterministic(self._actions)
        self._best_return = self._process.expected_return(self._best_probabilities)
        self.expected_return = self._best_return
        interface = Interface(graph.rules, seat, dealer_is_agent=rival is not None)
        observations, masks, _ = self._choices
        self._rows = ObservationRows(interface, observations, masks)
        self.discount: float = 1
        self._discounted: dict[float, Solution] = {}
        self.policy = adapt(TablePolicy(interface.layout, observations, self._actions), interface)

    @property
    def observations(self) -> NDArray[Any]:
        return self._rows.observations

    @property
    def native_observations(self) -> NDArray[Any]:
        """For each of `observations`, the engine's own integers of a hand that it can stand for."""
        return self._rows.native_observations

    @property
    def masks(self) -> Masks:
        return self._rows.masks

    def state_values(self, observation: ArrayLike, discount: float | None = None) -> Floats:
        """V: what best play wins from the observation on. Also takes a batch."""
        return self.action_values(observation, discount).max(axis=-1)

    def action_values(self, observation: ArrayLike, discount: float | None = None) -> Floats:
        """What each action returns if best play follows; -inf if illegal. Also takes a batch."""
        return self.discounted(discount)._values[self._rows.of(observation)].copy()

    def assess(self, policy: Any) -> Assessment:
        """The exact return and regret of a policy in any form, with no discount."""
        answers = self._tabulate(policy)
        process, rows, probabilities = self._process, self._rows, answers.probabilities
        visits, gains = process.visits_and_gains(probabilities, self._best_values)
        costs = ((self._best_probabilities - probabilities) * gains).sum(axis=1)
        choices = visits * (process.masks.sum(axis=1) > 1)
        value = process.expected_return(probabilities)
        assessment = Assessment(
            expected_return=value,
            regret=self._best_return - value,
            best_share=float(choices @ (probabilities * self._is_best).sum(axis=1) / choices.sum()),
            chances=rows.mean(probabilities, visits),
            visits=rows.total(visits),
            costs=rows.total(costs),
            illegal=rows.mean(answers.illegal, visits),
            missing=rows.mean(answers.missing.astype(float), visits),
            _process=process,
            _rows=rows,
            _native_probabilities=probabilities,
        )
        warn_of_replaced_moves(assessment.illegal_share, assessment.missing_share)
        return assessment

    def encoded(self, interface: Interface) -> "Solution":
        """The same solution, for the observations that this env shows."""
        shown = copy(self)
        shown._rows, shown._discounted = ObservationRows(interface, *self._choices[:2]), {}
        shown._adopt(self._best_probabilities)
        return shown

    def discounted(self, discount: float | None) -> "Solution":
        """Best play, and its values, if each later decision's winnings shrink by this factor."""
        if discount is None or discount == self.discount:
            return self
        check_discount(discount, self._rules)
        if discount not in self._discounted:
            process, other = self._process, copy(self)
            actions, values = process.best_play(self._actions, discount)
            openings, _ = process.visits_and_gains(np.zeros(values.shape), process.graph.payoffs)
            other.discount, other.expected_return = discount, float(openings @ values.max(axis=1))
            other._adopt(process.deterministic(actions))
            self._discounted[discount] = other
        return self._discounted[discount]

    def __repr__(self) -> str:
        interface = self._rows.interface
        seat = ", as the dealer" * (interface.seat == "dealer")
        discount = f", discount={self.discount:g}" * (self.discount != 1)
        return (
            f"Solution({self._rules}{seat}{discount}: best play returns "
            f"{self.expected_return:+.6f} a round; {len(self.observations):,} observations, "
            f"each {interface})"
        )

    def _adopt(self, probabilities: Floats) -> None:
        """Take the values of this native policy, and play greedily by them."""
        self._values = self._rows.action_values(self._process, probabilities, self.discount)
        actions = (self._values >= self._values.max(axis=1, keepdims=True) - TIE).argmax(axis=1)
        table = dict(zip(keys_of(self.observations), actions, strict=True))
        self.policy = adapt(table, self._rows.interface)

    def _tabulate(self, policy: Any) -> Answers:
        if isinstance(policy, np.ndarray) and policy.shape in (
            self.masks.shape,
            (len(self.masks),),
        ):
            policy = dict(zip(keys_of(self.observations), policy, strict=True))
        observations, masks, _ = self._choices
        return tabulate(adapt(policy, self._rows.interface), observations, masks)

    @cached_property
    def composition_return(self) -> float:
        """The return of best play that also knows the exact cards of the hand being played."""
        if self._rules.decks is None:
            return self._best_return
        coarse = self._process
        nodes, views = np.nonzero(coarse.labels < len(coarse.masks))
        rows = coarse.labels[nodes, views]
        firsts, ranks = distinct_pairs(rows, coarse.graph.cards_in_hand()[nodes])
        labels = np.full_like(coarse.labels, len(firsts))
        labels[nodes, views] = ranks
        fine = DecisionProcess(
            coarse.graph, labels, coarse.masks[rows[firsts]], coarse.fixed, coarse.sign
        )
        actions, _ = fine.best_play(self._actions[rows[firsts]])
        return fine.expected_return(fine.deterministic(actions))

    @cached_property
    def _best_values(self) -> Floats:
        return self._process.values(self._best_probabilities)


def solve(
    rules: MatchupLike = "twist",
    *,
    seat: Seat = "player",
    opponent: Policy | None = None,
    dealer: Policy | None = None,
    discount: float = 1,
) -> Solution:
    """Best play against the scripted dealer, or against the policy in `dealer`.

    Given an env or its id, it speaks that env's observations. With `seat="dealer"`, it is the
    dealer's best reply to the player in `opponent`, and every value is the dealer's. `discount`
    applies to the policy, its values and its return, and never to regret.
    """
    matchup = as_matchup(rules, seat, opponent, dealer)
    graph, seat, rival = _graph(matchup), matchup.seat, matchup.rival
    solution = against_the_script(graph) if rival is None else Solution(graph, seat, rival)
    if not matchup.interface.is_native:
        solution = solution.encoded(matchup.interface)
    return solution.discounted(discount)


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
    process = _process(graph, matchup.seat, matchup.rival)
    answers = tabulate(matchup.adapt(policy), *graph.choices[matchup.seat][:2])
    if answers.illegal.any() or answers.missing.any():
        visits, _ = process.visits_and_gains(answers.probabilities, graph.payoffs)
        warn_of_replaced_moves(*(visits @ fault / visits.sum() for fault in answers[1:]))
    return process.expected_return(answers.probabilities)


def _graph(matchup: Matchup) -> ObservedGraph:
    if matchup.why_inexact:
        raise InputError(matchup.why_inexact)
    return (scripted_graph if matchup.rival is None else duel_graph)(matchup.rules)


@lru_cache(maxsize=12)
def against_the_script(graph: ObservedGraph) -> Solution:
    return Solution(graph, "player", None)


def _process(graph: ObservedGraph, seat: Seat, rival: Policy | None) -> DecisionProcess:
    own = graph.choices[seat]
    fixed = np.eye(1, own.masks.shape[1])  # where nobody decides
    labels = np.where(own.rows < 0, len(own.masks), own.rows)
    if rival is not None:
        other = graph.choices[other_seat(seat)]
        labels += other.rows + 1
        fixed = np.concatenate([fixed, Matchup(graph.rules, seat, rival).rival_table[1]])
    return DecisionProcess(graph, labels, own.masks, fixed, sign=1 if seat == "player" else -1)
