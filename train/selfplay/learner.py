"""Tabular self-play by entropy-regularised mirror descent, with averaging.

The seats take turns to play a batch of rounds against each other and learn from it. Each keeps:

1. action values for the rival as he plays now, from the last batch alone (expected SARSA);
2. the mean advantage of action 1 over all batches, whose softmax is its current policy;
3. the mean of its current policies, which is what a run saves.

Greedy replies would circle the equilibrium. The softmax damps that, and its temperature falls as
the advantages grow more certain. The mean cancels the circling and the noise that are left.
"""

from math import ceil, sqrt
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from agents.learned.selfplay import Strategy, read_strategies, write_strategies
from blackjack_env import InputError, Rules
from blackjack_env.arrays import Floats
from blackjack_env.compiled.hashing import ObservationIndex
from blackjack_env.envs.for_kernels import open_table
from blackjack_env.game_graph.observations import duel_observations
from blackjack_env.layout import Seat, layout_of
from blackjack_env.matchup import Matchup
from blackjack_env.policies import TablePolicy
from blackjack_env.runs.curve import Point
from train.learner import Settings, Steps, episode_metrics
from train.selfplay.rounds import play_rounds

SMALLEST_BATCH, LARGEST_BATCH = 2_000, 2_000_000  # steps of both seats together
BATCH_GROWTH = 20  # between those, a batch is this times the root of the steps made
EXPLORING_TEMPERATURE = 0.04  # added while a seat learns, so that it tries both of a close call


class SelfPlaySettings(Settings):
    steps: Steps = 200_000_000
    """Decisions to learn from, half of them in each seat."""
    temperature: Annotated[float, Field(ge=1e-6, le=1e6)] = 25.0
    """The softmax temperature, or entropy bonus, is this over the root of the steps made."""
    exploration: Annotated[float, Field(ge=0, le=1)] = 0.08
    """The share of a learning seat's moves that are picked at random."""
    forgetting: Annotated[float, Field(ge=0, le=10)] = 1.0
    """In both means, step t weighs t to this power. 0 gives the plain mean."""


class SeatLearner:
    """One seat's tables, a row for each observation. A policy is the probability of action 1."""

    def __init__(self, rules: Rules, seat: Seat) -> None:
        self._rules, self._seat, self._layout = rules, seat, layout_of(rules, seat)
        observations, masks = duel_observations(rules, seat)
        self._index = ObservationIndex(self._layout)
        self._has_choice = masks[self._index.add(observations).argsort(), 1]
        self._keys = self._index.observations @ self._layout.strides
        self._action_values = np.zeros(masks.shape)
        self._advantages = np.zeros(len(masks))
        self._current = 0.5 * self._has_choice
        self._average = self._current.copy()

    def face(self, rival: "SeatLearner", seed: int) -> None:
        matchup = Matchup(self._rules, self._seat, rival.current_policy())
        self._rival, self._table = rival, open_table(matchup, seed)

    def evaluate(self, steps: int, temperature: float, settings: SelfPlaySettings) -> Point:
        """Play against the rival's current policy, for new action values."""
        tables, compiled_rules, rival_probabilities = self._table
        rival_probabilities[self._rival._keys] = self._rival._current
        softer = self._softmax(temperature + EXPLORING_TEMPERATURE)
        behaviour = softer + settings.exploration * (0.5 * self._has_choice - softer)
        values = self._action_values
        state_values = values[:, 0] + self._current * (values[:, 1] - values[:, 0])
        targets, counts = np.zeros(values.shape), np.zeros(values.shape, np.int64)
        play = play_rounds.for_steps(settings.steps, compiled_rules)
        winnings, rounds = play(
            *(steps, tables, compiled_rules, rival_probabilities, self._index.slots),
            *(behaviour, state_values, targets, counts, np.zeros(len(self._layout.fields), int)),
        )
        np.divide(targets, counts, out=values, where=counts > 0)
        return episode_metrics(rounds, winnings, steps)

    def improve(self, weight: float, temperature: float) -> None:
        """Take the new action values into the means, in which they have this share."""
        advantages = self._action_values[:, 1] - self._action_values[:, 0]
        self._advantages += weight * (advantages - self._advantages)
        self._current = self._softmax(temperature)
        self._average += weight * (self._current - self._average)

    def current_policy(self) -> TablePolicy:
        return self._policy(self._current)

    def average_policy(self) -> TablePolicy:
        return self._policy(self._average)

    def strategy(self) -> Strategy:
        tables = (self._average, self._current, self._advantages, self._action_values)
        return Strategy(self._index.observations, *tables)

    def restore(self, saved: Strategy) -> None:
        if not np.array_equal(saved.observations, self._index.observations):
            raise InputError(f"The {self._seat}'s checkpoint is not from a run of {self._rules}.")
        _, self._average, self._current, self._advantages, self._action_values = saved

    def _softmax(self, temperature: float) -> Floats:
        return (1 + np.tanh(self._advantages / temperature / 2)) / 2 * self._has_choice

    def _policy(self, probabilities: Floats) -> TablePolicy:
        both = np.column_stack([1 - probabilities, probabilities])
        return TablePolicy(self._layout, self._index.observations, both)


class SelfPlayLearner:
    def __init__(self, rules: Rules, settings: SelfPlaySettings) -> None:
        self.steps = 0
        self.player, self.dealer = SeatLearner(rules, "player"), SeatLearner(rules, "dealer")
        self._rules, self._settings = rules, settings

    def reset(self, seed: int) -> None:
        self.player.face(self.dealer, 2 * seed)
        self.dealer.face(self.player, 2 * seed + 1)

    def learn(self, until: int) -> dict[str, float]:
        settings, left = self._settings, until - self.steps
        wanted = np.clip(BATCH_GROWTH * sqrt(self.steps), SMALLEST_BATCH, LARGEST_BATCH)
        batch = left // ceil(left / wanted)  # equal batches: a tiny last one would be all noise
        weight = 1 - (self.steps / (self.steps + batch)) ** (1 + settings.forgetting)
        self.steps += batch
        temperature = settings.temperature / sqrt(self.steps)
        metrics = self.player.evaluate(ceil(batch / 2), temperature, settings)
        self.player.improve(weight, temperature)
        self.dealer.evaluate(ceil(batch / 2), temperature, settings)
        self.dealer.improve(weight, temperature)
        return metrics | {"train/temperature": temperature}

    def policy(self) -> TablePolicy:
        return self.player.average_policy()

    def save(self, folder: Path) -> None:
        write_strategies(folder, self.steps, self.player.strategy(), self.dealer.strategy())

    def restore(self, folder: Path) -> None:
        self.steps, saved = read_strategies(folder, self._rules)
        self.player.restore(saved["player"])
        self.dealer.restore(saved["dealer"])
