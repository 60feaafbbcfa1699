"""What an algorithm gives the training loop: its settings, and a learner."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Protocol, Self, runtime_checkable

from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from blackjack_env import InputError, Policy
from blackjack_env.arrays import Masks, Observations
from blackjack_env.errors import suggestion
from blackjack_env.matchup import Matchup
from blackjack_env.rules import RulesLike
from blackjack_env.runs.curve import Point
from blackjack_env.runs.run import MAX_STEPS

MAX_BYTES = 4_000_000_000  # of a learner's tables, samples and layers together

Steps = Annotated[int, Field(ge=1, le=MAX_STEPS)]
Share = Annotated[float, Field(ge=0, le=1)]
PositiveShare = Annotated[float, Field(gt=0, le=1)]
Values = dict[str, Any]  # of settings, by name


class Settings(BaseModel):
    """Hyperparameters. Each field of a subclass becomes a flag, with its docstring as the help."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )
    library_defaults: ClassVar[Values] = {}
    """Stable-Baselines3's, where they differ from ours."""

    steps: Steps = 1
    """Decisions to learn from."""

    @classmethod
    def for_run(cls, matchup: Matchup, chosen: Values) -> Self:
        """The settings of a new run. Those that are not chosen get the game's defaults."""
        given = cls.checked(chosen)
        chosen = {name: getattr(given, name) for name in chosen}
        usual = cls.checked(cls.defaults_for(matchup, chosen))
        settings = usual.model_copy(update=chosen)
        for name, condition in settings.unused().items():
            if getattr(settings, name) != getattr(usual, name):
                raise InputError(f"{flag_name(name)} goes with {condition}.")
        settings.check(matchup)
        if sum((needs := settings.bytes_needed(matchup)).values()) > MAX_BYTES:
            raise InputError(
                f"This run would need about {sum(needs.values()):,} bytes of memory, and the "
                f"limit is {MAX_BYTES:,}. Lower {max(needs, key=needs.__getitem__)}."
            )
        return settings

    @classmethod
    def checked(cls, values: Values) -> Self:
        """Each value is checked by itself. `check` holds them against each other."""
        for name in values.keys() - cls.model_fields.keys():
            raise InputError(f"There is no setting {name!r}. {suggestion(name, cls.model_fields)}")
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            reason = first["msg"].replace("Input should", "It must")
            raise InputError(
                f"{flag_name(str(first['loc'][0]))} cannot be {first['input']}. {reason}."
            ) from None

    @classmethod
    def defaults_for(cls, matchup: Matchup, chosen: Values) -> Values:
        """The settings whose defaults differ in this game, or follow from those chosen."""
        return {}

    def unused(self) -> dict[str, str]:
        """The settings that have no effect here, each with the flags that would give it one."""
        return {}

    def check(self, matchup: Matchup) -> None:
        """Refuse settings that do not fit each other, or the game."""

    def bytes_needed(self, matchup: Matchup) -> dict[str, int]:
        """The most memory that each large part takes, by the flags that size it."""
        return {}


class Learner(Protocol):
    @property
    def steps(self) -> int:
        """Decisions learned from so far. Schedules follow from this and `Settings.steps`."""

    def reset(self, seed: int) -> None:
        """Seed the cards and the exploration. Called once before `learn`, after any `restore`."""

    def learn(self, until: int) -> Point:
        """Make an update or so, towards step `until`. Returns metrics by TensorBoard tag.

        The next point of the curve gets the latest metric under each tag.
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


@runtime_checkable
class HasSamplingPolicy(Protocol):
    """A learner that can give the probabilities with which it explores."""

    def sampling_policy(self) -> Policy: ...


@dataclass(frozen=True)
class Algorithm:
    name: str
    description: str
    settings: type[Settings]
    learner: str
    """What makes a learner of the game, the settings and the seed, as module:name.

    It is imported late, so that --help needs no torch.
    """
    rules: RulesLike = "twist"
    """The game that is learned unless another is asked for."""
    score: Callable[[Matchup, Any], Point] | None = None
    """Scores the learner for a point of the curve, in place of the usual scores of its policy."""


def episode_metrics(episodes: float, rewards: float, steps: float) -> Point:
    """The means of the training episodes, from their totals, by Stable-Baselines3's tags."""
    totals = {"rollout/ep_rew_mean": rewards, "rollout/ep_len_mean": steps}
    return {tag: float(total / episodes) for tag, total in totals.items() if episodes}


def flag_name(field: str) -> str:
    return f"--{field.replace('_', '-')}"
