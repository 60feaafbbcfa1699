"""Q-learning, Monte Carlo control, SARSA and Expected SARSA, with a Q-table.

This file has the settings and the learner. The compiled loop that plays, picks the actions and
works out each method's targets is in train/tabular_updates.py.

Q-learning and Monte Carlo play a batch of rounds, and then set each cell to the weighted mean of
all the targets that it has had. The two SARSAs move a cell towards each new target by a step size.
"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from agents.learned.checkpoints import reading_checkpoint, write_checkpoint
from agents.learned.counting import HandIndex
from agents.learned.kelly import best_ramp
from agents.learned.tabular import MAX_COUNT, Q_TABLE_FILE, QTablePolicy, saved_q_table
from blackjack_env.arrays import Integers, Reals
from blackjack_env.envs.for_kernels import open_table
from blackjack_env.layout import BET
from blackjack_env.matchup import Matchup
from train.learner import (
    Algorithm,
    Critic,
    SettingError,
    Settings,
    SettingValues,
    Steps,
    episode_metrics,
)
from train.runner.command import command
from train.tabular_updates import (
    ROUND,
    QTable,
    Statistics,
    Update,
    Visits,
    play_episodes,
    play_rounds,
)

SMALLEST_BATCH, LARGEST_BATCH = 2_000, 2_000_000  # in steps
NEW_HANDS_PER_BATCH = 4093  # at most; a prime, as keys are hashed by their remainder
EDGE_PER_POINT = 0.002  # the edge that one point of the learned count stands for
SLOPE_PRIOR = 3_000  # a slope starts as if this many results had shown it to be 0


class TabularSettings(Settings):
    steps: Steps = 100_000_000
    """The number of decisions to learn from."""
    method: Literal["q-learning", "monte-carlo", "sarsa", "expected-sarsa"] = "q-learning"
    """The target that a value moves towards: the best value in the next state (q-learning), the
    return (monte-carlo), the next action's value (sarsa), or its expectation (expected-sarsa)."""
    exploration: Annotated[float, Field(ge=0, le=1000)] = 10.0
    """For Q-learning and Monte Carlo: the exploration noise. When picking an action, noise of at
    most this / √n is added to the value of an action that has been tried n times."""
    forgetting: Annotated[float, Field(ge=0, le=100)] = 0.25
    """For Q-learning and Monte Carlo: how much more recent targets count. A target from step t has
    the weight t to this power, so 0 gives the plain mean."""
    epsilon: Annotated[float, Field(ge=0, le=1)] = 0.1
    """For the two SARSAs: the probability of a random legal action."""
    step_size: Annotated[float, Field(gt=0, le=1)] = 0.001
    """For the two SARSAs: the fraction of the way that a value moves towards its target."""

    @property
    def sarsa(self) -> bool:
        return self.method.endswith("sarsa")

    @classmethod
    def defaults_for(cls, matchup: Matchup, chosen: SettingValues) -> SettingValues:
        if matchup.rules.goal:
            # Values change for longer, so old targets must fade sooner. Monte Carlo's are noisy.
            if chosen.get("method") == "monte-carlo":
                return {"exploration": 1.5, "forgetting": 1.0, "step_size": 0.02}
            # Forgetting makes values noisy, and the best of many noisy bets is valued too highly.
            forgetting = 3.0 if matchup.rules.bets else 8.0
            return {"exploration": 5.0, "forgetting": forgetting, "step_size": 0.02}
        return {"steps": 400_000_000} if matchup.rules.penetration else {}

    def unused(self) -> dict[str, str]:
        if self.sarsa:
            return dict.fromkeys(
                ["exploration", "forgetting"], "`method='q-learning'` or `method='monte-carlo'`"
            )
        return dict.fromkeys(
            ["epsilon", "step_size"], "`method='sarsa'` or `method='expected-sarsa'`"
        )

    def check(self, matchup: Matchup) -> None:
        if matchup.rules.penetration and matchup.rules.counting == "revealed":
            raise SettingError(
                "A Q-table keeps no memory, which `counting='revealed'` needs. "
                "Use `counting='hi-lo'` or `counting='unseen'`."
            )


class TabularLearner:
    def __init__(self, matchup: Matchup, settings: TabularSettings, seed: int) -> None:
        self.steps = 0
        self._settings = settings
        self._game = matchup
        self._smallest_bet = int(0 in (matchup.rules.bets or ()))  # a bet of 0 teaches nothing
        self._index = HandIndex(matchup.layout)
        width = 1 + len(self._index.shoe_fields)
        self._sums: Reals = np.zeros((0, self._game.layout.actions, width, width + 1))
        self._results: Reals = np.zeros((2 * MAX_COUNT + 1, 3))
        self._weights: Reals = np.zeros(self._sums.shape[:-1])

    def reset(self, seed: int) -> None:
        self._card_table = open_table(self._game, seed)

    def learn(self, until: int) -> dict[str, float]:
        batch, statistics = self._play(min(self._batch_size(), until - self.steps))
        kept = (self.steps / (self.steps + batch)) ** self._settings.forgetting
        self._sums = kept * self._sums + statistics.sums[:-1]
        self._results = kept * self._results + statistics.results
        self.steps += batch
        self._add_rows(statistics.new_hands[statistics.new_hands[:, 0] >= 0])
        self._fit()
        episodes, won = statistics.episodes
        return episode_metrics(episodes, won, batch) | {"train/hands": len(self._index)}

    def policy(self) -> QTablePolicy:
        ramp = best_ramp(self._results, self._game.rules.bets or (1,))
        return QTablePolicy(self._game.layout, self._index.hands, self._weights, self._tags, ramp)

    def save(self, folder: Path) -> None:
        policy = self.policy()
        played = {name: getattr(policy, name) for name in ("hands", "weights", "tags", "ramp")}
        statistics = {"sums": self._sums, "results": self._results}
        write_checkpoint(folder / Q_TABLE_FILE, steps=self.steps, **played, **statistics)

    def restore(self, folder: Path) -> None:
        with reading_checkpoint(folder / Q_TABLE_FILE) as saved:
            policy = saved_q_table(saved, self._game.layout)
            rows = self._add_rows(policy.hands)
            self._weights[rows] = policy.weights
            self._sums[rows] = saved.reals("sums", self._sums[rows].shape)
            self.steps, self._results = saved.steps, saved.reals("results", self._results.shape)
        self._fit()

    def _batch_size(self) -> int:
        """Return the number of steps to play in the next batch. Batches grow as the run goes on."""
        # Each fit carries a reward back by one step, so long episodes need many more fits.
        wanted = (
            max(self.steps // 100, len(self._index)) if self._game.rules.goal else self.steps // 10
        )
        return min(max(wanted, SMALLEST_BATCH), LARGEST_BATCH)

    def _play(self, steps: int) -> tuple[int, Statistics]:
        """Play a batch of about `steps` steps. Return how many to count, and the targets' sums.

        SARSA also updates the Q-table as it plays. The other methods leave that to `_fit`.
        """
        tries = _with_rows(self._sums[..., 0, 0], 1)
        q = QTable(
            slots=self._index.slots,
            strides=self._index.strides,
            shoe_fields=self._index.shoe_fields,
            weights=_with_rows(self._weights, 1),
            noise=self._settings.exploration / np.sqrt(1 + tries),
            tags=self._tags,
            bet=self._smallest_bet,
        )
        statistics = Statistics(
            sums=np.zeros((len(tries), *self._sums.shape[1:])),
            results=np.zeros_like(self._results),
            new_hands=np.full((NEW_HANDS_PER_BATCH, len(self._game.layout.fields)), -1),
            episodes=np.zeros(2),
        )
        chosen = self._settings
        kind = (chosen.method != "monte-carlo", chosen.sarsa, chosen.method == "expected-sarsa")
        update = Update(*kind, float(chosen.epsilon), float(chosen.step_size))
        span, notes = (self.steps, self.steps + steps), np.zeros(1, ROUND)
        if self._game.rules.goal:
            visits = Visits(np.zeros(tries.shape, np.int64), np.zeros((tries.size, 2), np.int64))
            reached = play_episodes(*span, *self._card_table, q, statistics, update, notes, visits)
            steps = reached - self.steps
        else:
            play_rounds(*span, *self._card_table, q, statistics, update, notes)
        self._weights = q.weights[:-1]
        return steps, statistics

    def _add_rows(self, observations: Integers) -> Integers:
        rows = self._index.add(observations)
        new = len(self._index) - len(self._sums)
        self._sums = _with_rows(self._sums, new)
        self._weights = _with_rows(self._weights, new)
        return rows

    def _fit(self) -> None:
        """Set each Q-value to the weighted mean of its targets so far. SARSA skips this.

        If the shoe lasts several rounds, a Q-value is a linear function of the shoe's state, and is
        fitted to its targets by least squares.
        """
        if self._settings.sarsa:
            return
        prior = np.diag([1e-9] + [SLOPE_PRIOR] * len(self._index.shoe_fields))
        upper, targets = self._sums[..., :-1], self._sums[..., -1:]
        fitted = np.linalg.solve(upper + np.triu(upper, 1).mT + prior, targets)
        self._weights = fitted[..., 0].astype(float)

    @property
    def _tags(self) -> Reals:
        """The weights that turn the numbers describing the shoe into the count that sets the bet.

        If observations give the true count, that is used as it is. If they give the unseen cards,
        each rank's weight is its learned effect on the expected winnings.
        """
        betting = self._game.layout.column(self._index.observations, "question") == BET
        effects = self._weights[betting, self._smallest_bet, 1:].sum(axis=0) / EDGE_PER_POINT
        return np.r_[0.0, effects if self._game.rules.counting == "unseen" else [1] * len(effects)]


class TabularLearnerWithCritic(TabularLearner):
    def critic(self) -> Critic:
        policy = replace(self.policy(), epsilon=self._settings.epsilon * self._settings.sarsa)
        return Critic(policy.state_values, policy)


def make_learner(matchup: Matchup, settings: TabularSettings, seed: int) -> TabularLearner:
    # The cells for insurance value only the side bet, so they do not estimate the state's value.
    kind = TabularLearner if matchup.rules.insurance else TabularLearnerWithCritic
    return kind(matchup, settings, seed)


def _with_rows(array: Reals, more: int) -> Reals:
    """Return the array with `more` rows of zeros added."""
    return np.concatenate([array, np.zeros((more, *array.shape[1:]))])


ALGORITHM = Algorithm(
    "tabular",
    "Learn a Q-table, by Q-learning, Monte Carlo control or SARSA.",
    TabularSettings,
    make_learner,
)
main = command(ALGORITHM)

if __name__ == "__main__":
    main()
