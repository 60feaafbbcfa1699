"""What an algorithm gives the training loop: its settings, and a learner."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from agents.runs.run import MAX_STEPS
from blackjack_env import InputError, Policy
from blackjack_env.errors import suggestion
from blackjack_env.matchup import Matchup
from blackjack_env.policies import Masks, Observations
from blackjack_env.rules import RulesLike

EPISODE_RETURN = "rollout/ep_rew_mean"  # as Stable-Baselines3 tags it

Steps = Annotated[int, Field(ge=1, le=MAX_STEPS)]
Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """Hyperparameters. Each field of a subclass becomes a flag, with its docstring as the help."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    steps: Steps
    """Decisions to learn from."""

    @classmethod
    def tuned(cls, matchup: Matchup) -> dict[str, Any]:
        """The settings whose defaults differ in this game."""
        return {}

    @classmethod
    def defaults(cls, matchup: Matchup, steps: int | None) -> dict[str, Any]:
        """The settings whose defaults differ in this game, for a run of this length."""
        return cls.tuned(matchup)

    @classmethod
    def checked(cls, values: dict[str, Any]) -> Self:
        for name in values.keys() - cls.model_fields.keys():
            raise InputError(f"There is no setting {name!r}. {suggestion(name, cls.model_fields)}")
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            if not first["loc"]:
                raise InputError(str(first["ctx"]["error"])) from None
            fault = first["msg"].replace("Input should", "It must")
            raise InputError(
                f"{flag_name(str(first['loc'][0]))} cannot be {first['input']}. {fault}."
            ) from None


class Learner(Protocol):
    steps: int
    """Decisions learned from so far. Schedules follow from this and `Settings.steps`."""

    def deal(self, seed: int) -> None:
        """Start fresh cards and chances. Called once before `learn`, after any `restore`."""

    def learn(self, until: int) -> dict[str, float]:
        """Go on for a second at most, towards step `until`. Returns figures by TensorBoard tag.

        The next point of the curve gets the latest figure under each tag.
        """

    def policy(self) -> Any:
        """How it plays now, with no exploration: a policy, with or without memory."""

    def save(self, folder: Path) -> None:
        """Write a checkpoint, `steps` included, as one file and all or nothing."""

    def restore(self, folder: Path) -> None:
        """Take up the checkpoint. A damaged one is an InputError."""


class Critic(NamedTuple):
    """Estimates of a policy's state values, in bets, and the policy that they are about."""

    values: Callable[[Observations, Masks], ArrayLike]
    policy: Policy


@runtime_checkable
class HasCritic(Protocol):
    """A learner whose estimates are compared with the exact values, where those exist."""

    def critic(self) -> Critic: ...


class EpisodeReturns:
    """Adds up the rewards at each table, for the mean return of the training episodes."""

    def __init__(self, tables: int) -> None:
        self._running = np.zeros(tables)
        self._total, self._episodes = 0.0, 0

    def add(self, rewards: NDArray[Any], ended: NDArray[np.bool_]) -> None:
        """One step of every table."""
        self._running += rewards
        finished = self._running * ended
        self._running -= finished
        self._total += float(finished.sum())
        self._episodes += int(np.count_nonzero(ended))

    def figures(self) -> dict[str, float]:
        """The mean return of the episodes that have ended since the last call, if any have."""
        figures = {EPISODE_RETURN: self._total / self._episodes} if self._episodes else {}
        self._total, self._episodes = 0.0, 0
        return figures


@dataclass(frozen=True)
class Algorithm:
    name: str
    description: str
    settings: type[Settings]
    learner: Callable[[Matchup, Any, int], Learner]
    """Makes an untrained learner from the game, the settings and the seed."""
    rules: RulesLike = "twist"
    """The game that is learned unless another is asked for."""
    both_seats: bool = False
    """Whether it learns the player and the dealer at once, and so takes no seat or rival."""
    score: Callable[[Matchup, Any], dict[str, float]] | None = None
    """Scores the learner for a point of the curve, in place of the usual scores of its policy."""


def flag_name(field: str) -> str:
    return f"--{field.replace('_', '-')}"
