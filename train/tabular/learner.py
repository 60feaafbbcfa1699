"""`python -m train.tabular`: a table of action values, learned from played rounds alone.

Q-learning and Monte Carlo play a batch of rounds, refit every cell to all that they have seen, and
go on. SARSA and Expected SARSA are the textbook's: each round moves its cells by a step size.
"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from agents.learned.checkpoints import reading_checkpoint, write_checkpoint
from agents.learned.counting import HandIndex
from agents.learned.kelly import best_ramp
from agents.learned.tabular import MAX_COUNT, TABLE_FILE, ValueTable, saved_table
from blackjack_env import InputError
from blackjack_env.arrays import Integers, Reals
from blackjack_env.envs.for_kernels import open_table
from blackjack_env.layout import BET
from blackjack_env.matchup import Matchup
from train.learner import Algorithm, Critic, Settings, Steps, Values, episode_metrics
from train.runner.command import command
from train.tabular.rounds import ROUND, QTable, Statistics, Update, play_rounds

SMALLEST_BATCH, LARGEST_BATCH = 2_000, 2_000_000  # steps; between them, a tenth of those made
NEW_HANDS_A_BATCH = 4093  # at most; a prime, as keys are hashed by their remainder
EDGE_OF_A_POINT = 0.002  # of the learned count
SLOPE_PRIOR = 3_000  # a slope starts as if this many results had shown it to be level


class TabularSettings(Settings):
    steps: Steps = 100_000_000
    """Decisions to learn from."""
    method: Literal["q-learning", "monte-carlo", "sarsa", "expected-sarsa"] = "q-learning"
    """A value moves towards the next best value, the result, the next action's or their mean."""
    exploration: Annotated[float, Field(ge=0, le=1000)] = 10.0
    """An action tried n times has its value shaken by up to this, over the root of n."""
    forgetting: Annotated[float, Field(ge=0, le=10)] = 0.25
    """A result from step t weighs t to this power. 0 gives the plain mean."""
    epsilon: Annotated[float, Field(ge=0, le=1)] = 0.1
    """For the two SARSAs: the probability of a random legal action."""
    step_size: Annotated[float, Field(gt=0, le=1)] = 0.001
    """For the two SARSAs: the share of its error by which a value is moved."""

    @property
    def sarsa(self) -> bool:
        return self.method.endswith("sarsa")

    @classmethod
    def defaults_for(cls, matchup: Matchup, chosen: Values) -> Values:
        return {"steps": 400_000_000} if matchup.rules.penetration else {}

    def unused(self) -> dict[str, str]:
        if self.sarsa:
            return dict.fromkeys(
                ["exploration", "forgetting"], "--method q-learning or monte-carlo"
            )
        return dict.fromkeys(["epsilon", "step_size"], "--method sarsa or expected-sarsa")


class TabularLearner:
    def __init__(self, matchup: Matchup, settings: TabularSettings, seed: int) -> None:
        if matchup.rules.penetration and matchup.rules.counting == "revealed":
            raise InputError(
                "A table keeps no memory, which --counting revealed needs. "
                "Use --counting hi-lo or unseen."
            )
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
        self._table = open_table(self._game, seed)

    def learn(self, until: int) -> dict[str, float]:
        batch = min(max(self.steps // 10, SMALLEST_BATCH), LARGEST_BATCH, until - self.steps)
        statistics = self._play(batch)
        kept = (self.steps / (self.steps + batch)) ** self._settings.forgetting
        self._sums = kept * self._sums + statistics.sums[:-1]
        self._results = kept * self._results + statistics.results
        self.steps += batch
        self._add_rows(statistics.new_hands[statistics.new_hands[:, 0] >= 0])
        self._fit()
        episodes, won = statistics.episodes
        return episode_metrics(episodes, won, batch) | {"train/hands": len(self._index)}

    def policy(self) -> ValueTable:
        ramp = best_ramp(self._results, self._game.rules.bets or (1,))
        return ValueTable(self._game.layout, self._index.hands, self._weights, self._tags, ramp)

    def save(self, folder: Path) -> None:
        table = self.policy()
        played = {name: getattr(table, name) for name in ("hands", "weights", "tags", "ramp")}
        statistics = {"sums": self._sums, "results": self._results}
        write_checkpoint(folder / TABLE_FILE, steps=self.steps, **played, **statistics)

    def restore(self, folder: Path) -> None:
        with reading_checkpoint(folder / TABLE_FILE) as saved:
            table = saved_table(saved, self._game.layout)
            rows = self._add_rows(table.hands)
            self._weights[rows] = table.weights
            self._sums[rows] = saved.reals("sums", self._sums[rows].shape)
            self.steps, self._results = saved.steps, saved.reals("results", self._results.shape)
        self._fit()

    def _play(self, steps: int) -> Statistics:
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
            new_hands=np.full((NEW_HANDS_A_BATCH, len(self._game.layout.fields)), -1),
            episodes=np.zeros(2),
        )
        chosen = self._settings
        kind = (chosen.method != "monte-carlo", chosen.sarsa, chosen.method == "expected-sarsa")
        update = Update(*kind, float(chosen.epsilon), float(chosen.step_size))
        setting = (self.steps, self.steps + steps, *self._table)
        play_rounds(*setting, q, statistics, update, np.zeros(1, ROUND))
        self._weights = q.weights[:-1]
        return statistics

    def _add_rows(self, observations: Integers) -> Integers:
        rows = self._index.add(observations)
        self._sums = _with_rows(self._sums, len(self._index) - len(self._sums))
        self._weights = _with_rows(self._weights, len(self._index) - len(self._weights))
        return rows

    def _fit(self) -> None:
        """Least squares in every cell. With no shoe to observe, that is the mean of its targets."""
        if self._settings.sarsa:
            return
        prior = np.diag([1e-9] + [SLOPE_PRIOR] * len(self._index.shoe_fields))
        upper, targets = self._sums[..., :-1], self._sums[..., -1:]
        fitted = np.linalg.solve(upper + np.triu(upper, 1).mT + prior, targets)
        self._weights = fitted[..., 0].astype(float)

    @property
    def _tags(self) -> Reals:
        """The count that sets the bet: the true count, or each rank's effect on the edge."""
        betting = self._game.layout.column(self._index.observations, "question") == BET
        effects = self._weights[betting, self._smallest_bet, 1:].sum(axis=0) / EDGE_OF_A_POINT
        return np.r_[0.0, effects if self._game.rules.counting == "unseen" else [1] * len(effects)]


class TabularLearnerWithCritic(TabularLearner):
    def critic(self) -> Critic:
        table = replace(self.policy(), epsilon=self._settings.epsilon * self._settings.sarsa)
        return Critic(table.state_values, table)


def make_learner(matchup: Matchup, settings: TabularSettings, seed: int) -> TabularLearner:
    # The row for insurance values the side bet alone, and so is no estimate of the round.
    kind = TabularLearner if matchup.rules.insurance else TabularLearnerWithCritic
    return kind(matchup, settings, seed)


def _with_rows(array: Reals, more: int) -> Reals:
    return np.concatenate([array, np.zeros((more, *array.shape[1:]))])


ALGORITHM = Algorithm(
    "tabular",
    "Learn a table of action values, by Q-learning, Monte Carlo control or SARSA.",
    TabularSettings,
    f"{__name__}:make_learner",
)
main = command(ALGORITHM)
