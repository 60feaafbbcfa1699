"""The learner for DQN."""

from functools import partial
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from stable_baselines3.common.utils import polyak_update
from torch import Tensor

from blackjack_env.envs.spaces import one_hot
from blackjack_env.matchup import Matchup
from train.networks.distinct import Distinct
from train.networks.learner import NetworkLearner
from train.networks.settings import DQNSettings

# DQN's Huber loss finds a mean only while errors stay below 1, and a round's often do not.
REWARD_SCALE = 0.25


class DQNLearner(NetworkLearner):
    def __init__(self, matchup: Matchup, settings: DQNSettings, seed: int) -> None:
        shared = {"buffer_size", "batch_size", "gradient_steps", "tau", "exploration_final_eps"}
        options = settings.model_dump(include=shared) | {
            "exploration_fraction": 0.5,
            "target_update_interval": settings.num_envs,
            "train_freq": 1,
        }
        super().__init__("dqn", matchup, settings, seed, **options)
        self._settings = settings
        self._reward_scale = REWARD_SCALE / max(matchup.rules.bets or [1])
        self._distinct = Distinct(self._layout)
        for network in (self.model.q_net, self.model.q_net_target):
            network.forward = partial(self._action_values, network.q_net)

    def deal(self, seed: int) -> None:
        super().deal(seed)
        self.model.replay_buffer = _Replay(self._settings.buffer_size, self._chance)

    def learn(self, until: int) -> dict[str, float]:
        model, remaining, seen = self.model, self._remaining, self._seen
        model.exploration_rate = model.exploration_schedule(remaining)
        actions = self._explore(model.exploration_rate)
        rewards, ended = self._play(actions)
        model.replay_buffer.add(
            seen,
            actions[:, None],
            self._seen,
            ended[:, None].astype(np.float32),
            rewards[:, None] * self._reward_scale,
        )
        figures = self._update(remaining, model.gradient_steps, model.batch_size)
        polyak_update(model.q_net.parameters(), model.q_net_target.parameters(), model.tau)
        return figures | {"rollout/exploration_rate": model.exploration_rate}

    @torch.no_grad()
    def _explore(self, rate: float) -> np.ndarray:
        """The best action, or at this rate any. An illegal one is played, and learned, as 0."""
        best = self.model.q_net(torch.from_numpy(self._seen)).numpy().argmax(axis=1)
        anything = self._chance.integers(self._layout.actions, size=len(best))
        return np.where(self._chance.random(len(best)) < rate, anything, best)

    def _action_values(self, layers: torch.nn.Module, observations: Tensor) -> Tensor:
        samples, rows = self._distinct(observations.numpy())
        values = layers(torch.from_numpy(one_hot(observations.numpy()[samples], self._layout)))
        return values.index_select(0, torch.from_numpy(rows))


class _Replay:
    """Stands in for Stable-Baselines3's replay buffer, keeping whole steps of all the tables."""

    def __init__(self, size: int, chance: np.random.Generator) -> None:
        self._size, self._chance = size, chance
        self._columns: list[np.ndarray] = []
        self._added = 0

    def add(self, *columns: np.ndarray) -> None:
        """Takes the fields of `ReplayBufferSamples`, in their order."""
        if not self._columns:
            self._columns = [np.empty((self._size, *new.shape[1:]), new.dtype) for new in columns]
        places = np.arange(self._added, self._added + len(columns[0])) % self._size
        for kept, new in zip(self._columns, columns, strict=True):
            kept[places] = new
        self._added += len(places)

    def sample(self, batch_size: int, env: Any = None) -> ReplayBufferSamples:
        places = self._chance.integers(min(self._added, self._size), size=batch_size)
        columns = (torch.from_numpy(kept.take(places, axis=0)) for kept in self._columns)
        return ReplayBufferSamples(*columns)
