"""Policy evaluation and policy iteration for a game that is played to a goal.

A *stake* is a number of chips together with the bet made from them. A round's *result* is the
number of bets that it wins, such as -1, 0 or 2.

At each stake the round is the ordinary one-round problem, except that each result is worth the
value of the chips that it leaves. Those values come from a Markov chain over the chips, whose steps
are whole rounds.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Floats, Integers, Masks
from blackjack_env.errors import InputError
from blackjack_env.game_graph.observations import GoalObservations
from blackjack_env.solver.decision_process import MOST_SWEEPS, TIE, TREMBLE, DecisionProcess

MAX_WORK = 2 * 10**9  # stakes times a round's edges times its views; about a minute to solve
_LEAST_DISCOUNT = 1e-30  # as good as 0, and it can be divided by


class ChipValues(NamedTuple):
    """One policy's values for each number of chips, from 0 to the goal."""

    policy: NDArray[Any]
    discount: float
    results: Floats
    """By stake and result: the round's probability of that result, times the discount so far."""
    success: Floats
    """By chips: the probability of reaching the goal, times the discount over every step."""
    failure: Floats
    """By chips: the same for ruin. It is computed separately, as `1 - success` may round to 0."""
    rounds: Floats
    """By chips: how many rounds of an episode start with that number of chips, on average."""


class GoalProcess:
    """The decision problem of playing round after round until the chips reach a goal or run out.

    It has the same methods as `DecisionProcess`, which covers a single round.

    A policy has a row of action probabilities for each observation in `listed`.
    """

    def __init__(self, listed: GoalObservations, one_round: DecisionProcess) -> None:
        self.listed, self.masks, self._round = listed, listed.masks, one_round
        graph, rules = one_round.graph, listed.rules
        if len(listed.stake_chips) * len(graph.edges) * len(graph.tree.views) > MAX_WORK:
            raise InputError(
                f"{rules} is too large to solve. Use simulate, or set decks=None, a lower goal or "
                "fewer bets."
            )
        assert rules.chips and rules.goal
        self._start, self._goal = rules.chips, rules.goal
        winnings, self._endings = graph.endings_by_winnings
        # Result 0 is the loss of one bet, which the graph leaves out.
        won = np.outer(listed.stake_bets, [-1, *winnings]).round().astype(int)
        self._chips_after = (listed.stake_chips[:, None] + won).clip(0, self._goal)
        self._latest: ChipValues | None = None

    def expected_return(self, policy: Floats, discount: float = 1) -> float:
        discount = max(discount, _LEAST_DISCOUNT)  # the first step is not discounted
        return float(self.values(policy, discount).success[self._start]) / discount

    def values(self, policy: Floats, discount: float = 1) -> ChipValues:
        """Return what each number of chips is worth under this policy."""
        found = self._latest  # an assessment asks about one policy several times
        if found is None or found.policy is not policy or found.discount != discount:
            results = np.array([self._results(moves, discount) for moves in self._moves(policy)])
            self._latest = found = self._chain(policy, results, discount)
        return found

    def visits_and_gains(
        self, policy: Floats, values: ChipValues, tremble: float = 0
    ) -> tuple[Floats, Floats]:
        """Return each observation's expected visits, and its *gains*: visits × action values.

        The visits are those of `policy`. An action is valued as if `values.policy` played on.
        """
        listed, rounds = self.listed, self.values(policy).rounds + tremble
        visits, gains = np.zeros(len(self.masks)), np.zeros(self.masks.shape)
        if listed.bet_rows:
            visits[: listed.bet_rows] = rounds[listed.chips]
            worth = (values.results * values.success[self._chips_after]).sum(axis=1)
            gains[self._bet_cells] = rounds[listed.stake_chips] * worth
        weights = rounds[listed.stake_chips] * (self._bet_probabilities(policy) + tremble)
        moves, later_moves = self._moves(policy), self._moves(values.policy)
        move_visits, move_gains = listed.by_stake(visits), self._moves(gains)
        for stake in np.flatnonzero(weights).tolist():
            task = self._task(stake, values.success[self._chips_after[stake]])
            node_values = task.values(later_moves[stake], values.discount)
            met, gained = task.visits_and_gains(moves[stake] + tremble * task.masks, node_values)
            move_visits[stake], move_gains[stake] = weights[stake] * met, weights[stake] * gained
        return visits, gains

    def with_trembles(self, policy: Floats, discount: float = 1) -> tuple[Floats, Floats]:
        """Return each observation's expected visits under a policy, and visits × action values.

        Every legal action is given a tiny extra probability, a *tremble*, so that even observations
        which the policy never reaches have action values.
        """
        return self.visits_and_gains(policy, self.values(policy, discount), TREMBLE)

    def deterministic(self, actions: Integers) -> NDArray[Any]:
        return np.eye(self.masks.shape[1], dtype=np.int8).take(actions, axis=0)

    def best_play(
        self, actions: Integers | None = None, discount: float = 1
    ) -> tuple[Integers, Masks]:
        """Run policy iteration, on the bets and on the moves in turn.

        Returns the actions at which it stops, and a mask of all the actions that are as good.
        """
        actions = self._one_round_best_play() if actions is None else actions.copy()
        is_best, moves = np.zeros_like(self.masks), self.listed.by_stake(actions)
        results, changed = np.empty(self._chips_after.shape), list(range(len(moves)))
        for _ in range(MOST_SWEEPS):
            for stake in changed:
                results[stake] = self._results(self._round.deterministic(moves[stake]), discount)
            values = self._improve_bets(actions, is_best, results, discount)
            changed = []
            for stake, worths in enumerate(self._comparable_worths(values)):
                task = self._task(stake, worths / (abs(worths).max() or 1))
                better, self._moves(is_best)[stake] = task.best_play(moves[stake], discount)
                if (better != moves[stake]).any():
                    moves[stake] = better
                    changed.append(stake)
            if not changed:
                break
        return actions, is_best

    def _one_round_best_play(self) -> Integers:
        """Return a first policy to improve: the smallest bet, and the best moves for one round."""
        actions: NDArray[Any] = np.zeros(len(self.masks), np.int8)  # there may be millions
        best, _ = self._round.best_play()
        is_legal = self._moves(self.masks)[:, np.arange(len(best)), best]
        self.listed.by_stake(actions)[:] = best.astype(np.int8) * is_legal
        return actions

    def _improve_bets(
        self, actions: Integers, is_best: Masks, results: Floats, discount: float
    ) -> ChipValues:
        """Run policy iteration on the bets alone, changing `actions` and `is_best` in place."""
        rows = np.arange(self.listed.bet_rows)
        for _ in range(MOST_SWEEPS + self._goal):  # a change may spread by one chip at each sweep
            values = self._chain(self.deterministic(actions[rows]), results, discount)
            if not len(rows):
                break
            worths = np.full(is_best[rows].shape, -np.inf)
            worths[self._bet_cells] = (results * self._comparable_worths(values)).sum(axis=1)
            best = worths.max(axis=1, keepdims=True)
            is_best[rows] = worths >= best - TIE * abs(best)
            if (settled := is_best[rows, actions[rows]]).all():
                break
            actions[rows] = np.where(settled, actions[rows], worths.argmax(axis=1))
        return values

    def _comparable_worths(self, values: ChipValues) -> Floats:
        """Return a score for each way that a round can end, for each pair of chips and bet.

        The score is normally the probability of going on to reach the goal. Where that is all but
        certain it rounds to 1, and every action would tie. So where success is likely and there is
        no discount, the score is minus the probability of ruin, which ranks actions in the same
        order.
        """
        likely = (values.success[self.listed.stake_chips, None] > 0.5) & (values.discount == 1)
        after = self._chips_after
        return np.where(likely, -values.failure[after], values.success[after])

    def _task(self, stake: int, worths: Floats) -> DecisionProcess:
        """Return the one-round decision problem for the pair of chips and bet numbered `stake`.

        `worths` gives the payoff for each amount that the round can win or lose.
        """
        payoffs = (self._endings @ (worths[1:] - worths[0])).reshape(self._round.payoffs.shape)
        masks = self._moves(self.masks)[stake]
        return replace(self._round, masks=masks, payoffs=payoffs, loss=worths[0])

    def _results(self, moves: Floats, discount: float) -> Floats:
        """Return the probability of each amount that a round can win, under the policy `moves`.

        Each probability is multiplied by `discount` once for every decision on the way.
        """
        reach = self._round.reach(moves * float(discount)).ravel()
        others = reach @ self._endings
        discounted_away = (1 - discount) * (reach @ self._round.graph.possible.ravel())
        return np.array([max(1 - discounted_away - others.sum(), 0), *others])

    def _chain(self, policy: NDArray[Any], results: Floats, discount: float) -> ChipValues:
        """Return the value of each number of chips, by solving a Markov chain of whole rounds.

        `results` holds the probabilities of a round's winnings. Only the bets are read from
        `policy`.
        """
        listed, goal, least = self.listed, self._goal, self.listed.chips[0]
        bets = self._bet_probabilities(policy) * (discount if listed.bet_rows else 1.0)
        steps = np.zeros((goal + 1, goal + 1))
        np.add.at(steps, (listed.stake_chips[:, None], self._chips_after), bets[:, None] * results)
        live = slice(least, goal)
        # Transposed, the matrix needs no pivoting, so even tiny probabilities keep their precision.
        visits = np.linalg.inv((np.eye(goal - least) - steps[live, live]).T).T
        success, failure, rounds = np.zeros((3, goal + 1))
        success[live], success[goal] = visits @ steps[live, goal], 1
        failure[live], failure[:least] = visits @ steps[live, :least].sum(axis=1), 1
        rounds[live] = visits[self._start - least]
        return ChipValues(policy, discount, results, success, failure, rounds)

    def _bet_probabilities(self, policy: NDArray[Any]) -> Floats:
        """Return, for each pair of chips and bet, the policy's probability of making that bet."""
        return policy[self._bet_cells] if self.listed.bet_rows else np.ones(len(self._chips_after))

    @property
    def _bet_cells(self) -> tuple[Integers, Integers]:
        """The (row, action) indices in a policy array of each affordable pair of chips and bet."""
        return self.listed.stake_chips - self.listed.chips[0], self.listed.stake_bet_indices

    def _moves(self, array: NDArray[Any]) -> NDArray[Any]:
        """Reshape an `[observation, action]` array to `[stake, observation in the round, move]`.

        A *stake* is a pair of chips and bet. The entries for choosing a bet are left out, and the
        result shares its memory with `array`.
        """
        return self.listed.by_stake(array)[..., : self._round.masks.shape[1]]


Process = DecisionProcess | GoalProcess


def goal_probabilities(process: Process, policy: Floats) -> Floats:
    """Return the policy's probability of reaching the goal, from each number of chips."""
    if not isinstance(process, GoalProcess):
        raise InputError(
            f"{process.graph.tree.rules} has no goal. Set chips and goal, as gambler does."
        )
    return process.values(policy).success.copy()
