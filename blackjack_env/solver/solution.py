"""Best play, and any policy measured against it."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blackjack_env.arrays import Floats, Integers, Masks
from blackjack_env.errors import InputError
from blackjack_env.game_graph.cards import distinct_pairs
from blackjack_env.game_graph.observations import (
    GoalObservations,
    ObservationList,
    ObservedGraph,
    duel_graph,
    round_graph,
    scripted_graph,
)
from blackjack_env.layout import Seat, other_seat
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup, time_limit_note
from blackjack_env.policies import AdaptedPolicy, Policy, adapt, tabulate
from blackjack_env.policies.answers import warn_of_replaced_moves
from blackjack_env.policies.interface import Interface, keys_of
from blackjack_env.rules import Rules
from blackjack_env.solver.assessment import Assessment, check_discount
from blackjack_env.solver.decision_process import TIE, DecisionProcess
from blackjack_env.solver.goal import GoalProcess, Process, goal_probabilities
from blackjack_env.solver.observation_rows import BestPlay, ObservationRows


class Solution:
    """Best play from the observation. `observations` and `masks` list all that can be met."""

    def __init__(
        self, graph: ObservedGraph, seat: Seat, rival: Policy | None, rules: Rules | None = None
    ) -> None:
        # `graph` is one round. `rules` are needed only if they play such rounds to a goal.
        self._rules = rules or graph.rules
        self._round = _round_process(graph, seat, rival)
        self._listed, self._process = _whole_game(self._rules, graph, seat, self._round)
        self._actions, self._is_best = self._process.best_play()
        self._best_probabilities = self._process.deterministic(self._actions)
        self._best_return = self._process.expected_return(self._best_probabilities)
        self._best_values = self._process.values(self._best_probabilities)
        self.expected_return = self._best_return
        self.discount: float = 1
        self.time_limit: int | None = None
        self._show(Interface(self._rules, seat, dealer_is_agent=rival is not None), self._actions)

    @property
    def policy(self) -> AdaptedPolicy:
        return self._play.policy

    @property
    def goal_probabilities(self) -> Floats:
        """For 0 to `goal` chips held between rounds, the probability that `policy` reaches it."""
        return goal_probabilities(self._process, self._play.probabilities)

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
        return self.discounted(discount)._play.action_values[self._rows.of(observation)].copy()

    def assess(self, policy: Any, *, stochastic: bool = False) -> Assessment:
        """Return the exact expected return and regret of a policy, with no discount.

        Args:
            policy: A policy in any form, or a built-in name such as `"basic"`.
            stochastic: Sample from the softmax of the policy's logits, and do not play greedily.

        Returns:
            The policy's `Assessment`.

        Example:
            >>> round(bj.solve("twist").assess("stick-on-17").regret, 4)
            0.0787
        """
        policy = self._adapted(policy, stochastic)
        answers = tabulate(policy, self._listed.observations, self._listed.masks)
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
            time_limit=self.time_limit,
            read_as=policy.read_as,
            _process=process,
            _rows=rows,
            _native_probabilities=probabilities,
        )
        warn_of_replaced_moves(assessment.illegal_share, assessment.missing_share)
        return assessment

    def in_env(self, interface: Interface, time_limit: int | None = None) -> "Solution":
        """Return the same solution, for the observations that this env shows."""
        shown = copy(self)
        shown.time_limit = time_limit
        shown._show(interface, self._actions)
        return shown

    def discounted(self, discount: float | None) -> "Solution":
        """Best play, and its values, if each later decision's winnings shrink by this factor."""
        if discount is None or discount == self.discount:
            return self
        check_discount(discount, self._rules)
        if discount not in self._discounted:
            other = copy(self)
            other.discount = discount
            actions, _ = self._process.best_play(self._actions, discount)
            other._play = _Play(self._process, self._rows, actions, discount)
            other.expected_return = self._process.expected_return(
                other._play.probabilities, discount
            )
            self._discounted[discount] = other
        return self._discounted[discount]

    def __repr__(self) -> str:
        interface = self._rows.interface
        seat = ", as the dealer" * (interface.seat == "dealer")
        discount = f", discount={self.discount:g}" * (self.discount != 1)
        result = f"returns {self.expected_return:+.6f} a round"
        if self._rules.goal:
            verb = "reaches the goal with probability" if self.discount == 1 else "returns"
            result = f"{verb} {self.expected_return:.6g}"
        return (
            f"Solution({self._rules}{seat}{discount}: best play {result}; "
            f"{len(self.masks):,} observations, each {interface}){time_limit_note(self.time_limit)}"
        )

    def _show(self, interface: Interface, actions: Integers) -> None:
        self._rows = ObservationRows(interface, self._listed)
        self._play = _Play(self._process, self._rows, actions, self.discount)
        self._discounted: dict[float, Solution] = {}

    def _adapted(self, policy: Any, stochastic: bool) -> AdaptedPolicy:
        if isinstance(policy, np.ndarray) and policy.shape in (
            self.masks.shape,
            (len(self.masks),),
        ):
            policy = dict(zip(keys_of(self.observations), policy, strict=True))
        return adapt(policy, self._rows.interface, stochastic)

    @cached_property
    def composition_return(self) -> float:
        """The return of best play that also knows the exact cards of the hand being played."""
        if self._rules.decks is None:
            return self._best_return
        coarse = self._round
        nodes, views = np.nonzero(coarse.labels < len(coarse.masks))
        rows = coarse.labels[nodes, views]
        firsts, ranks = distinct_pairs(rows, coarse.graph.cards_in_hand()[nodes])
        labels = np.full_like(coarse.labels, len(firsts))
        labels[nodes, views] = ranks
        fine: Process = replace(coarse, labels=labels, masks=coarse.masks[rows[firsts]])
        if isinstance(self._listed, GoalObservations):
            observations = self._listed.round.observations[rows[firsts]]
            listed = ObservationList(self._listed.round.layout, observations, fine.masks)
            fine = GoalProcess(GoalObservations(self._rules, listed), cast(DecisionProcess, fine))
            actions, _ = fine.best_play()
        else:
            actions, _ = fine.best_play(self._actions[rows[firsts]])
        return fine.expected_return(fine.deterministic(actions))


@dataclass(frozen=True, eq=False)
class _Play:
    """Best actions at the native observations, and what follows from them. A game may have
    millions of observations, so each result is worked out only when it is asked for."""

    process: Process
    rows: ObservationRows
    actions: Integers
    discount: float

    @cached_property
    def probabilities(self) -> Floats:
        return self.process.deterministic(self.actions)

    @cached_property
    def action_values(self) -> Floats:
        return self.rows.action_values(
            *self.process.with_trembles(self.probabilities, self.discount)
        )

    @cached_property
    def policy(self) -> AdaptedPolicy:
        actions = self.actions
        if self.rows.merges:
            values = self.action_values
            actions = (values >= values.max(axis=1, keepdims=True) - TIE).argmax(axis=1)
        return adapt(BestPlay(self.rows, actions), self.rows.interface)


class _ValueWithoutTimeLimit(float):
    """A number that says, when printed, that the env's time limit played no part in it."""

    time_limit: int

    def __repr__(self) -> str:
        return float.__repr__(self) + time_limit_note(self.time_limit)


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
    graph, rules, rival = _graph(matchup), matchup.rules, matchup.rival
    if rival is None:
        solution = against_the_script(graph, rules)
    else:
        solution = Solution(graph, matchup.seat, rival)
    if matchup.time_limit or not matchup.interface.is_native:
        solution = solution.in_env(matchup.interface, matchup.time_limit)
    return solution.discounted(discount)


def expected_return(
    rules: MatchupLike,
    policy: Any,
    *,
    seat: Seat = "player",
    opponent: Policy | None = None,
    dealer: Policy | None = None,
    stochastic: bool = False,
) -> float:
    """The exact return in a round of any policy, a stochastic one too. Seats are as in `solve`."""
    matchup = as_matchup(rules, seat, opponent, dealer)
    graph = _graph(matchup)
    one_round = _round_process(graph, matchup.seat, matchup.rival)
    listed, process = _whole_game(matchup.rules, graph, matchup.seat, one_round)
    answers = tabulate(matchup.adapt(policy, stochastic), listed.observations, listed.masks)
    if answers.illegal.any() or answers.missing.any():
        visits, _ = process.visits_and_gains(
            answers.probabilities, process.values(answers.probabilities)
        )
        warn_of_replaced_moves(*(visits @ fault / visits.sum() for fault in answers[1:]))
    value = process.expected_return(answers.probabilities)
    if matchup.time_limit:
        value = _ValueWithoutTimeLimit(value)
        value.time_limit = matchup.time_limit
    return value


def _graph(matchup: Matchup) -> ObservedGraph:
    if matchup.why_inexact:
        raise InputError(matchup.why_inexact)
    if matchup.rules.goal:
        return round_graph(matchup.rules)
    return (scripted_graph if matchup.rival is None else duel_graph)(matchup.rules)


@lru_cache(maxsize=12)
def against_the_script(graph: ObservedGraph, rules: Rules | None = None) -> Solution:
    """Return best play against the scripted dealer: in this round, or to the goal of `rules`."""
    return Solution(graph, "player", None, rules)


def _whole_game(
    rules: Rules, graph: ObservedGraph, seat: Seat, one_round: DecisionProcess
) -> tuple[ObservationList | GoalObservations, Process]:
    """Return the observations of an episode, and the task of choosing an action for each."""
    listed = ObservationList.of(graph, seat)
    if not rules.goal:
        return listed, one_round
    to_the_goal = GoalObservations(rules, listed)
    return to_the_goal, GoalProcess(to_the_goal, one_round)


def _round_process(graph: ObservedGraph, seat: Seat, rival: Policy | None) -> DecisionProcess:
    own = graph.choices[seat]
    fixed = np.eye(1, own.masks.shape[1])  # where nobody decides
    labels = np.where(own.rows < 0, len(own.masks), own.rows)
    if rival is not None:
        other = graph.choices[other_seat(seat)]
        labels += other.rows + 1
        fixed = np.concatenate([fixed, Matchup(graph.rules, seat, rival).rival_table[1]])
    sign = 1 if seat == "player" else -1
    return DecisionProcess(graph, labels, own.masks, fixed, sign, graph.payoffs)
