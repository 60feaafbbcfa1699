"""What every algorithm gives the training loop: its settings, and a learner."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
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

MAX_BYTES = 4_000_000_000  # the most memory that a learner may ask for

Steps = Annotated[int, Field(ge=1, le=MAX_STEPS)]
Share = Annotated[float, Field(ge=0, le=1)]
PositiveShare = Annotated[float, Field(gt=0, le=1)]
SettingValues = dict[str, Any]


class SettingError(InputError):
    """A setting that cannot be used.

    The message names settings as Python keywords in backticks, such as `num_envs` or
    `loop='sb3'`. A command rewrites those as flags before it shows the message.
    """


class Settings(BaseModel):
    """An algorithm's hyperparameters. Each field becomes a flag, with its docstring as the help."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )
    sb3_defaults: ClassVar[SettingValues] = {}
    """The defaults of Stable-Baselines3, where they differ from ours."""

    steps: Steps = 1
    """The number of decisions to learn from."""

    @classmethod
    def for_run(cls, matchup: Matchup, chosen: SettingValues) -> Self:
        """Return the settings of a new run: the chosen values, and the game's defaults."""
        given = cls.parse(chosen)
        chosen = {name: getattr(given, name) for name in chosen}
        defaults = cls.parse(cls.defaults_for(matchup, chosen))
        settings = defaults.model_copy(update=chosen)
        for name, condition in settings.unused().items():
            if getattr(settings, name) != getattr(defaults, name):
                raise SettingError(f"`{name}` has an effect only with {condition}.")
        settings.check(matchup)
        if sum((needs := settings.bytes_needed(matchup)).values()) > MAX_BYTES:
            raise SettingError(
                f"This run would need about {sum(needs.values()):,} bytes of memory, and the "
                f"limit is {MAX_BYTES:,}. Lower {max(needs, key=needs.__getitem__)}."
            )
        return settings

    @classmethod
    def parse(cls, values: SettingValues) -> Self:
        """Return settings with these values, after checking each value's type and range."""
        for name in values.keys() - cls.model_fields.keys():
            raise InputError(f"There is no setting {name!r}. {suggestion(name, cls.model_fields)}")
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            reason = first["msg"].replace("Input should", "It must")
            raise SettingError(
                f"`{first['loc'][0]}` cannot be {first['input']}. {reason}."
            ) from None

    @classmethod
    def defaults_for(cls, matchup: Matchup, chosen: SettingValues) -> SettingValues:
        """Return the defaults that depend on the game, or on the settings that were chosen."""
        return {}

    def unused(self) -> dict[str, str]:
        """Return the settings that have no effect, given the values of the others.

        Each name maps to the condition under which it would have one, for use in an error message.
        """
        return {}

    def check(self, matchup: Matchup) -> None:
        """Raise a `SettingError` if the settings do not fit each other, or the game."""

    def bytes_needed(self, matchup: Matchup) -> dict[str, int]:
        """Estimate the run's memory use, as `{the settings that size an array: its bytes}`."""
        return {}


class Learner(Protocol):
    """The methods that the training loop calls."""

    @property
    def steps(self) -> int:
        """The number of decisions that have been learned from so far."""

    def reset(self, seed: int) -> None:
        """Seed the cards and the exploration. Called once before `learn`, after any `restore`."""

    def learn(self, until: int) -> Point:
        """Play a batch and learn from it. If the batch's size can vary, stop at step `until`.

        Returns metrics by TensorBoard tag. The next point of the curve gets the latest of each.
        """

    def policy(self) -> Any:
        """Return the current policy, with no exploration."""

    def save(self, folder: Path) -> None:
        """Write a checkpoint, `steps` included, atomically and as one file."""

    def restore(self, folder: Path) -> None:
        """Load the checkpoint. Raise an `InputError` if it is damaged."""


class Critic(NamedTuple):
    """A learner's estimates of state values, and the policy whose values they estimate."""

    values: Callable[[Observations, Masks], ArrayLike]
    policy: Policy
    discount: float = 1.0


@runtime_checkable
class HasCritic(Protocol):
    """A learner whose estimates are compared with the exact state values, where those exist."""

    def critic(self) -> Critic: ...


@runtime_checkable
class HasSamplingPolicy(Protocol):
    """A learner that can give the probabilities with which it explores."""

    def sampling_policy(self) -> Policy: ...


@dataclass(frozen=True)
class Algorithm:
    """All that `python -m train.NAME` needs to know about an algorithm."""

    name: str
    description: str
    """The first line of --help."""
    settings: type[Settings]
    make_learner: Callable[[Matchup, Any, int], Learner]
    """Makes a learner from the game, the settings and the seed."""
    rules: RulesLike = "twist"
    """The game that is learned unless another is asked for."""


def episode_metrics(episodes: float, rewards: float, steps: float) -> Point:
    """Return the mean reward and length of these episodes, under Stable-Baselines3's tags."""
    totals = {"rollout/ep_rew_mean": rewards, "rollout/ep_len_mean": steps}
    return {tag: float(total / episodes) for tag, total in totals.items() if episodes}


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Limit torch to one thread, if it has been imported.

    More threads are no faster on networks this small. They would also add numbers up in another
    order, so that the same seed would give another policy on another number of cores.
    """
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield
