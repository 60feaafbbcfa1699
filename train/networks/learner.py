"""The learner that PPO, A2C and DQN build on: its model, schedules, two loops and checkpoint."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.utils import clip_grad_norm_, parameters_to_vector, vector_to_parameters

from agents.learned.sb3 import models
from blackjack_env import Policy
from blackjack_env.arrays import Booleans, Integers, Masks, Observations
from blackjack_env.compiled.hashing import ObservationIndex
from blackjack_env.layout import Layout
from blackjack_env.matchup import Matchup
from blackjack_env.runs.curve import Point
from train.learner import episode_metrics, one_torch_thread
from train.networks.settings import NetworkSettings, scheduled

Outputs = tuple[np.ndarray, ...]


class NetworkLearner(ABC):
    """Trains a Stable-Baselines3 model, by the model's own `learn` or by our fast loop.

    Stable-Baselines3 spends most of its time in Python, on each env and each sample in turn. The
    fast loop makes the same updates from whole arrays. tests/train/test_loops.py checks that the
    two loops end on the same weights.
    """

    def __init__(
        self, algorithm: str, matchup: Matchup, settings: NetworkSettings, seed: int, **options: Any
    ) -> None:
        self._settings, self._layout = settings, matchup.layout
        with one_torch_thread():
            self.model = models.new_model(algorithm, matchup, settings.model_dump() | options, seed)
        self._env = self.model.env.tables
        self._weight_sum: Any = 0
        self._weights_summed = 0

    @property
    def steps(self) -> int:
        return int(self.model.num_timesteps)

    def reset(self, seed: int) -> None:
        self.model.set_random_seed(seed)  # for `model.learn`, which resets the env itself
        self._observations, _ = self._env.reset(seed=seed)
        self._rng = np.random.default_rng([seed, 1])
        self._episodes = RecentEpisodes(len(self._observations))

    def learn(self, until: int) -> Point:
        """Play one rollout, update the network on it, and return the metrics to log.

        Scheduled settings, such as the learning rate, take their values as the rollout starts.
        """
        metrics = self._follow_schedules()
        metrics |= self._fast_update() if self._settings.loop == "fast" else self._sb3_update()
        self._average_weights()
        return {tag: float(value) for tag, value in metrics.items() if np.isfinite(value)}

    def policy(self) -> Policy:
        return models.network_policy(self.model.policy, self._layout)

    def sampling_policy(self) -> Policy:
        epsilon = getattr(self.model, "exploration_rate", None)
        return models.network_policy(
            self.model.policy, self._layout, stochastic=True, epsilon=epsilon
        )

    def save(self, folder: Path) -> None:
        models.save_model(self.model, folder, self._weight_sum, self._weights_summed)

    def restore(self, folder: Path) -> None:
        self._weight_sum, self._weights_summed = models.restore_model(self.model, folder)

    def gradient_step(self, loss: torch.Tensor) -> None:
        """Take one step of the optimiser on this loss, with the gradient's norm clipped."""
        optimizer = self.model.policy.optimizer
        optimizer.zero_grad()
        loss.backward()
        weights = optimizer.param_groups[0]["params"]
        clip_grad_norm_(weights, self._settings.max_grad_norm, foreach=True)
        optimizer.step()

    def count_updates(self, count: int) -> None:
        """Add to the count that is logged as `train/n_updates`."""
        self.model._n_updates += count

    @property
    def _remaining(self) -> float:
        """The fraction of the run that is left."""
        return 1 - self.steps / self._settings.steps

    def _follow_schedules(self) -> Point:
        """Give the model the current value of each scheduled setting, and return those values."""
        settings = self._settings
        rate = scheduled(settings.lr_schedule, settings.learning_rate, 0, self._remaining)
        models.set_learning_rate(self.model, rate)
        return {"train/learning_rate": rate}

    def _sb3_update(self) -> Point:
        model = self.model
        # Asked for one step, `learn` plays one whole rollout and updates on it.
        model.learn(1, reset_num_timesteps=False, log_interval=None)
        totals = (sum(episode[key] for episode in model.ep_info_buffer) for key in "rl")
        return episode_metrics(len(model.ep_info_buffer), *totals) | model.logger.name_to_value

    @abstractmethod
    def _fast_update(self) -> Point:
        """Play one rollout and update on it, with no call of `model.learn`."""

    def _play(self, actions: NDArray[Any]) -> tuple[NDArray[Any], Booleans]:
        """Step every env. Return the rewards, and which steps count as terminal for learning."""
        self._observations, rewards, ended, _, info = self._env.step(actions)
        self.model.num_timesteps += len(actions)
        self._episodes.add(rewards, ended)
        by_round = self._settings.credit == "round"
        return rewards, ended | (info["dealer_total"] > 0) if by_round else ended

    def _fast_metrics(self, **metrics: Any) -> Point:
        """Return an update's metrics under Stable-Baselines3's log names, with episode means."""
        metrics["n_updates"] = self.model._n_updates
        tagged = {f"train/{name}": value for name, value in metrics.items()}
        return tagged | self._episodes.metrics()

    def _average_weights(self) -> None:
        """Add up the weights late in the run, and replace them by their mean at its last step.

        The mean is less noisy than the last weights. This is known as Polyak averaging.
        """
        if max(self._remaining, 0) >= self._settings.averaged_share:
            self._weight_sum = self._weights_summed = 0  # a lengthened run starts a new mean
            return
        weights = list(self.model.policy.parameters())
        self._weight_sum = self._weight_sum + parameters_to_vector(weights).detach().numpy()
        self._weights_summed += 1
        if self._remaining <= 0:
            vector_to_parameters(torch.tensor(self._weight_sum / self._weights_summed), weights)


class OutputCache:
    """A network's outputs for each observation that has been met.

    Most games have few distinct observations. Between two updates, the network then needs to run
    only once for each of them. `outputs` and `masks` have a row for each observation in `index`.
    """

    def __init__(self, network: Callable[[Observations, Masks], Outputs], layout: Layout) -> None:
        self._network = network
        self.index = ObservationIndex(layout)
        self.masks = np.empty((0, layout.actions), bool)
        self.refresh()

    def refresh(self) -> None:
        """Run the network again on every observation. Call this after the weights have changed."""
        self.outputs = self._network(self.index.observations, self.masks)

    def rows(self, observations: Observations, masks: Masks) -> Integers:
        """Return the row of each observation, after running the network on any new ones."""
        rows, known = self.index.add(observations), len(self.masks)
        if len(self.index) > known:
            self.masks = np.resize(self.masks, (len(self.index), masks.shape[1]))
            is_new = rows >= known
            self.masks[rows[is_new]] = masks[is_new]
            new = self._network(self.index.observations[known:], self.masks[known:])
            self.outputs = tuple(map(np.concatenate, zip(self.outputs, new, strict=True)))
        return rows

    def distinct(self, rows: Integers) -> tuple[Observations, Integers]:
        """Return the distinct observations at these rows, and each row's position among them."""
        present = np.zeros(len(self.index), bool)
        present[rows] = True
        return self.index.observations[present], (present.cumsum() - 1).take(rows)


class RecentEpisodes:
    """Tracks the mean reward and length of recent episodes, across all the envs."""

    _WINDOW = 100  # episodes, as in Stable-Baselines3

    def __init__(self, num_envs: int) -> None:
        self._rewards, self._steps = np.zeros(num_envs), np.zeros(num_envs, np.int32)
        self._totals = np.zeros(3)

    def add(self, rewards: NDArray[Any], ended: Booleans) -> None:
        self._rewards += rewards
        self._steps += 1
        won, steps = self._rewards * ended, self._steps * ended
        self._rewards -= won
        self._steps -= steps
        self._totals += np.count_nonzero(ended), won.sum(), steps.sum()

    def metrics(self) -> Point:
        """Return the mean reward and length of recent episodes.

        Each call then scales the totals down to at most 100 episodes' worth, so that old episodes
        fade.
        """
        metrics = episode_metrics(*self._totals)
        self._totals *= self._WINDOW / max(self._totals[0], self._WINDOW)
        return metrics
