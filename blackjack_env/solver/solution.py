"""Finds best play, and measures any policy against it."""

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
from blackjack_env.layout import Seat, layout_of, other_seat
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
    """Best play in one game, with its exact values. `solve` returns it.

    A return is a round's winnings, in units of the bet. In a game with a goal, it is the
    probability of reaching the goal.

    Attributes:
        expected_return: The expected return of best play.
        discount: The discount that `policy`, its values and `expected_return` are for.
        time_limit: The env's limit on the steps of an episode to a goal, or None. All values are
            those of the game without it.
    """

    def __init__(
        self, graph: ObservedGraph, seat: Seat, rival: Policy | None, rules: Rules | None = None
    ) -> None:
        # `graph` is one round. `rules` are needed only if they play such rounds to a goal.
        self._rules = rules or graph.rules
        self._round = _round_process(graph, seat, rival)
        listed = ObservationList.of(graph, seat)
        self._listed, self._process = _whole_game(self._rules, listed, self._round)
        self._actions, self._is_best = self._process.best_play()
        self._best_probabilities = self._process.deterministic(self._actions)
        self._best_return = self._process.expected_return(self._best_probabilities)
        self.expected_return = self._best_return
        self.discount: float = 1
        self.time_limit: int | None = None
        self._show(Interface(self._rules, seat, dealer_is_agent=rival is not None))

    @property
    def policy(self) -> AdaptedPolicy:
        """Best play, as a function from a batch of observations to their actions."""
        return self._play.policy

    @property
    def goal_probabilities(self) -> Floats:
        """The probability that `policy` reaches the goal from 0, 1, ... `goal` chips."""
        return goal_probabilities(self._process, self._play.probabilities)

    @property
    def observations(self) -> NDArray[Any]:
        """Every observation at which a decision can be asked for, as the env shows it."""
        return self._rows.observations

    @property
    def native_observations(self) -> NDArray[Any]:
        """For each of `observations`, the engine's integer fields of one matching hand."""
        return self._rows.native_observations

    @property
    def masks(self) -> Masks:
        """For each of `observations`, which actions are legal."""
        return self._rows.masks

    def state_values(self, observation: ArrayLike, discount: float | None = None) -> Floats:
        """Return V, the expected return of best play from an observation on.

        Args:
            observation: One observation or a batch, as the env shows it.
            discount: The discount for each step. The default is this solution's own.

        Returns:
            The value of each observation.

        Example:
            >>> print(bj.solve("twist").state_values((20, 0, 10, 0)).round(4))
            0.4094
        """
        return self.action_values(observation, discount).max(axis=-1)

    def action_values(self, observation: ArrayLike, discount: float | None = None) -> Floats:
        """Return Q, the expected return of each action if best play follows it.

        Args:
            observation: One observation or a batch, as the env shows it.
            discount: The discount for each step. The default is this solution's own.

        Returns:
            A value for each action, which is `-inf` for an illegal one.

        Example:
            >>> bj.solve("twist").action_values((16, 0, 10, 0)).round(4)
            array([-0.422 , -0.5669])
        """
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
        shown._show(interface)
        return shown

    def discounted(self, discount: float | None) -> "Solution":
        """Return best play and its values under a discount.

        Args:
            discount: The factor, from 0 to 1, by which a reward shrinks for each step that it lies
                ahead.

        Returns:
            Another `Solution`. Its `assess` still measures regret with no discount.

        Example:
            >>> round(bj.solve("gambler").discounted(0.9).expected_return, 4)
            0.0979
        """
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

    def _show(self, interface: Interface) -> None:
        self._rows = ObservationRows(interface, self._listed)
        self._play = _Play(self._process, self._rows, self._actions, discount=1)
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
        """The return of best play that also knows which cards make up the hand in play.

        With finite decks it is an upper bound on the return of any policy that sees only the
        observation.
        """
        if self._rules.decks is None:
            return self._best_return
        coarse = self._round
        nodes, views = np.nonzero(coarse.labels < len(coarse.masks))
        rows = coarse.labels[nodes, views]
        firsts, ranks = distinct_pairs(rows, coarse.graph.cards_in_hand()[nodes])
        labels = np.full_like(coarse.labels, len(firsts))
        labels[nodes, views] = ranks
        graph = cast(ObservedGraph, coarse.graph)
        seen = graph.choices["player"].observations[rows[firsts]]
        fine = replace(coarse, labels=labels, masks=coarse.masks[rows[firsts]])
        listed = ObservationList(layout_of(graph.rules), seen, fine.masks)
        _, process = _whole_game(self._rules, listed, fine)
        actions, _ = process.best_play(None if self._rules.goal else self._actions[rows[firsts]])
        return process.expected_return(process.deterministic(actions))

    @cached_property
    def _best_values(self) -> Any:
        return self._process.values(self._best_probabilities)


@dataclass(frozen=True, eq=False)
class _Play:
    """The best actions, with the policy and the action values that are derived from them.

    A game may have millions of observations, so each result is worked out only when it is asked
    for.
    """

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
    """Find best play and its exact values.

    Args:
        rules: A preset's name, a TOML file, a `Rules`, an env or an env's id. Given an env, the
            solution takes and lists observations in that env's form.
        seat: `"player"`, or `"dealer"` for the dealer's best reply to `opponent`. Every value is
            then the dealer's.
        opponent: The player's policy, when the seat is the dealer's.
        dealer: A policy that replaces the scripted dealer, in a game where the dealer takes turns.
        discount: The discount for each step. It applies to the policy, its values and its return,
            but never to regret.

    Returns:
        A `Solution`, whose `assess` scores any other policy.

    Example:
        >>> best = bj.solve("twist")
        >>> round(best.expected_return, 4)
        0.0553
        >>> best.policy([(16, 0, 10, 0), (16, 0, 10, 1)]).tolist()  # 0 sticks and 1 twists
        [0, 1]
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
    """Return the exact expected return of one episode under a policy.

    Args:
        rules: A preset's name, a TOML file, a `Rules`, an env or an env's id.
        policy: A policy in any form, or a built-in name such as `"basic"`.
        seat: `"player"`, or `"dealer"` in a game where the dealer takes turns.
        opponent: The player's policy, when the seat is the dealer's.
        dealer: A policy that replaces the scripted dealer, in a game where the dealer takes turns.
        stochastic: Sample from the softmax of the policy's logits, and do not play greedily.

    Returns:
        The mean winnings of a round, in units of the bet. In a game with a goal, the probability of
        reaching it; an env's time limit is ignored, and the number says so when it is printed.

    Example:
        >>> round(bj.expected_return("twist", "stick-on-17"), 4)
        -0.0234
        >>> round(bj.expected_return("gambler", "stick-on-17"), 4)
        0.4364
    """
    matchup = as_matchup(rules, seat, opponent, dealer)
    graph = _graph(matchup)
    one_round = _round_process(graph, matchup.seat, matchup.rival)
    listed, process = _whole_game(matchup.rules, ObservationList.of(graph, matchup.seat), one_round)
    answers = tabulate(matchup.adapt(policy, stochastic), listed.observations, listed.masks)
    if answers.illegal.any() or answers.missing.any():
        values: Any = process.values(answers.probabilities)
        visits, _ = process.visits_and_gains(answers.probabilities, values)
        warn_of_replaced_moves(*(visits @ fault / visits.sum() for fault in answers[1:]))
    value = process.expected_return(answers.probabilities)
    if matchup.time_limit:
        value = _ValueWithoutTimeLimit(value)
        value.time_limit = matchup.time_limit
    return value


def _graph(matchup: Matchup) -> ObservedGraph:
    """Return the graph of one round of the matchup, or refuse one that has no exact value."""
    if matchup.why_inexact:
        raise InputError(matchup.why_inexact)
    if matchup.rules.goal:
        return round_graph(matchup.rules)
    return (scripted_graph if matchup.rival is None else duel_graph)(matchup.rules)


@lru_cache(maxsize=12)
def against_the_script(graph: ObservedGraph, rules: Rules | None = None) -> Solution:
    """Return the cached solution against the dealer who follows a fixed rule.

    It is for the single round in `graph`, unless `rules` repeat that round until a goal is reached.
    """
    return Solution(graph, "player", None, rules)


def _whole_game(
    rules: Rules, listed: ObservationList, one_round: DecisionProcess
) -> tuple[ObservationList | GoalObservations, Process]:
    """Return the observations and the decision problem of a whole episode, given one round's.

    They are the round's own, unless the game is played to a goal.
    """
    if not rules.goal:
        return listed, one_round
    to_the_goal = GoalObservations(rules, listed)
    return to_the_goal, GoalProcess(to_the_goal, one_round)


def _round_process(graph: ObservedGraph, seat: Seat, rival: Policy | None) -> DecisionProcess:
    """Return the decision problem of `seat` in one round, against the fixed policy `rival`.

    If `rival` is None, the opponent is the scripted dealer.
    """
    own = graph.choices[seat]
    fixed = np.eye(1, own.masks.shape[1])  # for the nodes where nobody decides
    labels = np.where(own.rows < 0, len(own.masks), own.rows)
    if rival is not None:
        other = graph.choices[other_seat(seat)]
        labels += other.rows + 1
        fixed = np.concatenate([fixed, Matchup(Interface(graph.rules, seat), rival).rival_table[1]])
    sign = 1 if seat == "player" else -1
    return DecisionProcess(graph, labels, own.masks, fixed, sign, graph.payoffs)
