"""What PPO, A2C and DQN share: a stock model, its schedules, its two loops and its checkpoint."""

import json
from abc import ABC, abstractmethod
from inspect import signature
from io import BytesIO
from pathlib import Path
from typing import Any, ClassVar
from zipfile import ZipFile

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule, update_learning_rate
from torch.nn.utils import clip_grad_norm_, parameters_to_vector, vector_to_parameters

from agents.learned.sb3.models import (
    MODEL_FILE,
    model_class,
    network_options,
    opened_model,
    read_tensors,
    run_policy,
)
from blackjack_env import Policy
from blackjack_env.arrays import Booleans
from blackjack_env.files import replacing
from blackjack_env.matchup import Matchup
from blackjack_env.runs.curve import Point
from blackjack_env.sb3.vec_env import BlackjackVecEnv
from train.learner import Values, episode_metrics
from train.networks.settings import NetworkSettings, scheduled

_WEIGHT_SUM = "weight_sum.npz"  # in the model's zip, where the library passes it over
_PROGRESS = ("num_timesteps", "_n_updates", "learning_rate", "ent_coef", "exploration_rate")
_NOT_SAVED = ("exploration_schedule", "_last_obs", "_last_original_obs", "_last_episode_starts")


class NetworkLearner(ABC):
    """Trains a stock Stable-Baselines3 model, by the library's `learn` or by the fast loop.

    The library spends its time on each table and each sample in turn. The fast loop makes the
    same updates from whole arrays, and tests/train/test_loops.py holds the two together.
    """

    algorithm: ClassVar[str]

    def __init__(self, matchup: Matchup, settings: NetworkSettings, seed: int) -> None:
        env = BlackjackVecEnv(settings.num_envs, matchup)
        self._settings, self._layout, self._tables = settings, matchup.layout, env.tables
        kind: Any = model_class(self.algorithm, self._layout)
        values = settings.model_dump()
        options = {name: values[name] for name in values.keys() & signature(kind).parameters}
        network = network_options(values, self._layout, [settings.width] * settings.depth)
        if not values.get("use_rms_prop"):
            betas = settings.adam_beta1, settings.adam_beta2
            network["optimizer_kwargs"] = {"betas": betas, "eps": settings.adam_eps, "fused": True}
        options |= {"policy_kwargs": network, "seed": seed, "device": "cpu"}
        self.model = kind("MlpPolicy", env, **options | self._model_options())
        self.model.set_logger(Logger(None, []))
        self._weight_sum: Any = 0
        self._weights_summed = 0

    @property
    def steps(self) -> int:
        return int(self.model.num_timesteps)

    def reset(self, seed: int) -> None:
        self.model.set_random_seed(seed)  # for the library's loop, which resets the env itself
        self._observations, _ = self._tables.reset(seed=seed)
        self._rng = np.random.default_rng([seed, 1])
        self._episodes = RecentEpisodes(len(self._observations))

    def learn(self, until: int) -> Point:
        """One rollout and its update. The schedules are read as the rollout starts."""
        metrics = self._follow_schedules()
        metrics |= self._fast_update() if self._settings.loop == "fast" else self._library_update()
        self._average_weights()
        return {tag: float(value) for tag, value in metrics.items() if np.isfinite(value)}

    def policy(self) -> Policy:
        return run_policy(self.model.policy, self._layout)

    def sampling_policy(self) -> Policy:
        epsilon = getattr(self.model, "exploration_rate", None)
        return run_policy(self.model.policy, self._layout, stochastic=True, epsilon=epsilon)

    def save(self, folder: Path) -> None:
        with replacing(folder / MODEL_FILE) as draft:
            self.model.save(draft, exclude=_NOT_SAVED)
            with ZipFile(draft, "a") as archive, archive.open(_WEIGHT_SUM, "w") as file:
                np.savez(file, sum=self._weight_sum, count=self._weights_summed)

    def restore(self, folder: Path) -> None:
        model = self.model
        with opened_model(folder / MODEL_FILE) as archive:
            model.set_parameters(
                {name: read_tensors(archive, name) for name in model.get_parameters()}
            )
            data = json.loads(archive.read("data"))
            for name in vars(model).keys() & _PROGRESS:
                setattr(model, name, type(getattr(model, name))(data[name]))
            if _WEIGHT_SUM in archive.namelist():
                saved = np.load(BytesIO(archive.read(_WEIGHT_SUM)))
                self._weight_sum, self._weights_summed = saved["sum"], int(saved["count"])

    def _model_options(self) -> Values:
        """The model's arguments that are not simply the settings of their names."""
        return {}

    @property
    def _remaining(self) -> float:
        return 1 - self.steps / self._settings.steps

    def _follow_schedules(self) -> Point:
        """The model only ever holds today's values, so a saved one goes on from where it was."""
        settings = self._settings
        rate = scheduled(settings.lr_schedule, settings.learning_rate, 0, self._remaining)
        self.model.learning_rate, self.model.lr_schedule = rate, ConstantSchedule(rate)
        update_learning_rate(self.model.policy.optimizer, rate)
        return {"train/learning_rate": rate}

    def _library_update(self) -> Point:
        model = self.model
        model.learn(1, reset_num_timesteps=False, log_interval=None)  # it ends the rollout begun
        totals = (sum(episode[key] for episode in model.ep_info_buffer) for key in "rl")
        return episode_metrics(len(model.ep_info_buffer), *totals) | model.logger.name_to_value

    @abstractmethod
    def _fast_update(self) -> Point: ...

    def _play(self, actions: NDArray[Any]) -> tuple[NDArray[Any], Booleans]:
        """Steps every table. Returns the rewards, and where a return ends."""
        self._observations, rewards, ended, _, info = self._tables.step(actions)
        self.model.num_timesteps += len(actions)
        self._episodes.add(rewards, ended)
        by_round = self._settings.credit == "round"
        return rewards, ended | (info["dealer_total"] > 0) if by_round else ended

    def _descend(self, loss: torch.Tensor) -> None:
        optimizer = self.model.policy.optimizer
        optimizer.zero_grad()
        loss.backward()
        weights = optimizer.param_groups[0]["params"]
        clip_grad_norm_(weights, self._settings.max_grad_norm, foreach=True)
        optimizer.step()

    def _fast_metrics(self, **of_update: Any) -> Point:
        of_update["n_updates"] = self.model._n_updates
        tagged = {f"train/{name}": value for name, value in of_update.items()}
        return tagged | self._episodes.metrics()

    def _average_weights(self) -> None:
        """Polyak averaging: a run ends on the mean of its later weights, which is less noisy."""
        if max(self._remaining, 0) >= self._settings.averaged_share:
            self._weight_sum = self._weights_summed = 0  # a lengthened run starts its mean anew
            return
        weights = list(self.model.policy.parameters())
        self._weight_sum = self._weight_sum + parameters_to_vector(weights).detach().numpy()
        self._weights_summed += 1
        if self._remaining <= 0:
            vector_to_parameters(torch.tensor(self._weight_sum / self._weights_summed), weights)


class RecentEpisodes:
    """Adds up the rewards and the steps at each table, for the means of the latest episodes."""

    _FEWEST = 100  # as in the library's window

    def __init__(self, tables: int) -> None:
        self._rewards, self._steps = np.zeros(tables), np.zeros(tables, np.int32)
        self._totals = np.zeros(3)

    def add(self, rewards: NDArray[Any], ended: Booleans) -> None:
        self._rewards += rewards
        self._steps += 1
        won, steps = self._rewards * ended, self._steps * ended
        self._rewards -= won
        self._steps -= steps
        self._totals += np.count_nonzero(ended), won.sum(), steps.sum()

    def metrics(self) -> Point:
        """Of the episodes since the last call. All earlier ones weigh as much as a hundred."""
        metrics = episode_metrics(*self._totals)
        self._totals *= self._FEWEST / max(self._totals[0], self._FEWEST)
        return metrics
