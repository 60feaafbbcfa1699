"""What the Stable-Baselines3 learners share: a stock model, its schedule and its checkpoint."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule

from agents.learned.sb3 import (
    MODEL_FILE,
    as_policy,
    model_class,
    network_shape,
    opened_model,
    read_tensors,
)
from agents.learned.sb3_env import BlackjackVecEnv
from agents.runs.files import replacing
from blackjack_env import Policy
from blackjack_env.matchup import Matchup
from blackjack_env.policies import Observations
from blackjack_env.rules.layout import BET, layout_of
from train.networks.settings import NetworkSettings


class NetworkLearner:
    """The model is stock and makes its own updates. A subclass deals it samples, in bulk.

    Its `learn` is never called, as that spends most of its time in Python loops over the tables.
    """

    def __init__(
        self, name: str, matchup: Matchup, settings: NetworkSettings, seed: int, **options: Any
    ) -> None:
        torch.set_num_threads(1)  # more are no faster at this size, and would change the sums
        env = BlackjackVecEnv(settings.num_envs, matchup)
        self._layout = layout_of(matchup.rules, matchup.seat)
        kind: Any = model_class(name, self._layout)
        self.model = kind(
            "MlpPolicy",
            env,
            learning_rate=settings.learning_rate,
            gamma=1.0,
            policy_kwargs=network_shape([settings.width] * settings.depth),
            seed=seed,
            device="cpu",
            **options,
        )
        self.model.set_logger(Logger(None, []))
        self.steps = 0
        self._tables = env.tables
        self._last_step, self._first_rate = settings.steps, settings.learning_rate

    def deal(self, seed: int) -> None:
        self._seen, _ = self._tables.reset(seed=seed)
        self._chance = np.random.default_rng([seed, 1])

    def policy(self) -> Policy:
        return as_policy(self.model)

    def save(self, folder: Path) -> None:
        self.model.num_timesteps = self.steps
        with replacing(folder / MODEL_FILE) as draft:
            self.model.save(draft)

    def restore(self, folder: Path) -> None:
        with opened_model(folder / MODEL_FILE) as archive:
            parameters = {name: read_tensors(archive, name) for name in self.model.get_parameters()}
            self.model.set_parameters(parameters)
            self.steps = int(json.loads(archive.read("data"))["num_timesteps"])

    @property
    def _remaining(self) -> float:
        return 1 - self.steps / self._last_step

    def _play(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Step every table. Returns the rewards, and where a round has ended."""
        self._seen, rewards, ended, _, _ = self._tables.step(actions)
        self.steps += len(actions)
        return rewards.astype(np.float32), ended | self._at_bet(self._seen)

    def _at_bet(self, observations: Observations) -> np.ndarray:
        # The rest of a shoe would add much noise to a decision's worth, and next to no signal.
        return self._layout.column(observations, "question") == BET

    def _update(self, remaining: float, *arguments: int) -> dict[str, float]:
        """Stable-Baselines3's own update. Returns what it logs."""
        self.model.lr_schedule = ConstantSchedule(self._first_rate * remaining)
        self.model.train(*arguments)
        logged = self.model.logger.name_to_value
        logged.pop("train/n_updates")  # which would start again on resuming
        return {tag: float(value) for tag, value in logged.items() if np.isfinite(value)}
