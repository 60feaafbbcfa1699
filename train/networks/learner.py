"""What the network learners share: a stock model, its tables, its optimiser and its checkpoint."""

import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from stable_baselines3.common.utils import update_learning_rate
from torch.nn.utils import clip_grad_norm_, parameters_to_vector, vector_to_parameters

from agents.runs.files import replacing
from agents.sb3.files import (
    MODEL_FILE,
    model_class,
    network_options,
    opened_model,
    read_tensors,
    run_policy,
)
from agents.sb3_env import BlackjackVecEnv
from blackjack_env import Policy
from blackjack_env.matchup import Matchup
from train.learner import Critic, EpisodeReturns
from train.networks.rollout import Flags
from train.networks.settings import NetworkSettings

_ADAM = {"eps": 1e-8, "betas": (0.9, 0.99), "fused": True}


class NetworkLearner(ABC):
    """Trains a stock Stable-Baselines3 model with its algorithm's own loss.

    The model's `learn` and `train` are not called: they spend their time on each table and each
    sample in turn. The tests hold the updates here equal to the stock ones.
    """

    algorithm: ClassVar[str]

    def __init__(
        self, matchup: Matchup, settings: NetworkSettings, seed: int, network: str = "mlp"
    ) -> None:
        torch.set_num_threads(1)  # more are no faster at this size, and would change the sums
        env = BlackjackVecEnv(settings.num_envs, matchup)
        self._layout, self._tables = matchup.layout, env.tables
        shape = network_options(network, self._layout, [settings.width] * settings.depth)
        kind: Any = model_class(self.algorithm, self._layout)
        self.model = kind(
            "MlpPolicy",
            env,
            learning_rate=settings.learning_rate,
            gamma=1.0,
            policy_kwargs=shape | {"optimizer_kwargs": _ADAM},
            seed=seed,
            device="cpu",
            **self._model_options(),
        )
        self.steps = 0
        self._averaged_share, self._weights_summed = settings.averaged_share, 0
        self._weight_sum: Any = 0
        self._last_step, self._first_rate = settings.steps, settings.learning_rate

    def deal(self, seed: int) -> None:
        self._observations, _ = self._tables.reset(seed=seed)
        self._rng = np.random.default_rng([seed, 1])
        self._episodes = EpisodeReturns(len(self._observations))

    def policy(self) -> Policy:
        return run_policy(self.model.policy, self._layout)

    @abstractmethod
    def critic(self) -> Critic:
        """What the network expects from the rest of the round, and under which policy."""

    def save(self, folder: Path) -> None:
        self.model.num_timesteps = self.steps
        with replacing(folder / MODEL_FILE) as draft:
            self.model.save(draft)

    def restore(self, folder: Path) -> None:
        with opened_model(folder / MODEL_FILE) as archive:
            parameters = {name: read_tensors(archive, name) for name in self.model.get_parameters()}
            self.model.set_parameters(parameters)
            self.steps = int(json.loads(archive.read("data"))["num_timesteps"])

    @abstractmethod
    def _model_options(self) -> dict[str, Any]:
        """The algorithm's own arguments, which the saved model keeps."""

    @property
    def _remaining(self) -> float:
        return 1 - self.steps / self._last_step

    def _play(self, actions: np.ndarray) -> tuple[np.ndarray, Flags]:
        """Steps every table. Returns the rewards, and where a round has ended.

        Rounds are credited apart: the rest of a shoe would add much noise and next to no signal.
        """
        self._observations, rewards, ended, _, info = self._tables.step(actions)
        self.steps += len(actions)
        self._episodes.add(rewards, ended)
        return rewards, ended | (info["dealer_total"] > 0)

    def _descend(self, loss: torch.Tensor, remaining: float) -> None:
        """One step of the optimiser, whose rate falls with the square of the steps left."""
        optimizer = self.model.policy.optimizer
        self._learning_rate = self._first_rate * remaining**2
        update_learning_rate(optimizer, self._learning_rate)
        optimizer.zero_grad()
        loss.backward()
        weights = optimizer.param_groups[0]["params"]
        clip_grad_norm_(weights, self.model.max_grad_norm, foreach=True)
        optimizer.step()

    def _average_weights(self) -> None:
        """Polyak averaging: a run ends on the mean of its later weights, which is less noisy."""
        if self._remaining >= self._averaged_share or not self._averaged_share:
            return
        weights = list(self.model.policy.parameters())
        self._weight_sum += parameters_to_vector(weights).detach()
        self._weights_summed += 1
        if self.steps >= self._last_step:
            vector_to_parameters(self._weight_sum / self._weights_summed, weights)

    def _figures(self, **of_update: Any) -> dict[str, float]:
        """By Stable-Baselines3's tags. The episodes are those that ended since the last call."""
        of_update["learning_rate"] = self._learning_rate
        figures = {f"train/{name}": value for name, value in of_update.items()}
        figures |= self._episodes.figures()
        return {tag: float(value) for tag, value in figures.items() if np.isfinite(value)}
