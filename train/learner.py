"""What an algorithm gives the training loop: its settings, and a learner."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Protocol, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from blackjack_env import InputError, Policy
from blackjack_env.matchup import Matchup

MAX_STEPS = 10**13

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
        """Go on for a second at most, towards step `until`. Returns figures by TensorBoard tag."""

    def policy(self) -> Policy:
        """How it plays now, with no exploration."""

    def save(self, folder: Path) -> None:
        """Write a checkpoint, `steps` included, as one file and all or nothing."""

    def restore(self, folder: Path) -> None:
        """Take up the checkpoint. A damaged one is an InputError."""


@dataclass(frozen=True)
class Algorithm:
    name: str
    description: str
    settings: type[Settings]
    learner: Callable[[Matchup, Any, int], Learner]
    """Makes an untrained learner from the game, the settings and the seed."""


def flag_name(field: str) -> str:
    return f"--{field.replace('_', '-')}"
