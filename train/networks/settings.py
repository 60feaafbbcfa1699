"""The hyperparameters that PPO, A2C and DQN share. Reading them needs no torch.

One that Stable-Baselines3 has too bears the library's name, and has its meaning.
"""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from blackjack_env import InputError
from blackjack_env.matchup import Matchup
from blackjack_env.vector import MAX_ENVS
from train.learner import PositiveShare, Settings, Share, Values, flag_name

Samples = Annotated[int, Field(ge=1, le=2**24)]
Tables = Annotated[int, Field(ge=1, le=MAX_ENVS)]
Positive = Annotated[float, Field(gt=0)]
Decay = Annotated[float, Field(ge=0, lt=1)]
Schedule = Literal["constant", "linear", "quadratic", "cubic"]

_POWERS = {"constant": 0, "linear": 1, "quadratic": 2, "cubic": 3}
_FEWEST_TABLES = 128
_BYTES_A_TABLE = 3000  # its cards, and the dicts that a VecEnv makes for it
_MOST_DISTINCT = 60_000  # observations, in a game where they recur


class NetworkSettings(Settings):
    library_defaults: ClassVar[Values] = {
        "steps": 100_000,  # the library has no default for this
        "num_envs": 1,
        "gamma": 0.99,
        "lr_schedule": "constant",
        "adam_beta2": 0.999,
        "averaged_share": 0.0,
    }

    defaults: Annotated[Literal["tuned", "sb3"], Field(exclude=True)] = "tuned"
    """Where the other flags start from: our values for the game, or Stable-Baselines3's own."""
    loop: Literal["fast", "sb3"] = "fast"
    """What trains the model: our loop, or the library's model.learn."""
    num_envs: Tables = 8192
    """Tables played at once. A short run gets fewer, and smaller batches."""
    gamma: Share = 1.0
    """The discount."""
    credit: Literal["episode", "round"] = "episode"
    """Where a return ends. On a lasting shoe the default is round: the rest is only noise."""
    learning_rate: PositiveShare = 0.01
    """The optimiser's first step size."""
    lr_schedule: Schedule = "quadratic"
    """It falls to 0 as this power of the share of the run that is left."""
    adam_beta1: Decay = 0.9
    """The decay of Adam's mean gradient."""
    adam_beta2: Decay = 0.99
    """The decay of Adam's mean squared gradient."""
    adam_eps: PositiveShare = 1e-8
    """Added to Adam's denominator."""
    max_grad_norm: Positive = 0.5
    """A longer gradient is cut to this length."""
    averaged_share: Share = 0.4
    """The run ends on the mean of its weights over this last share of its steps."""
    width: Annotated[int, Field(ge=1, le=1024)] = 64
    """Units in each hidden layer."""
    depth: Annotated[int, Field(ge=0, le=8)] = 2
    """Hidden layers."""
    activation: Literal["tanh", "relu"] = "relu"
    """Of the hidden layers."""

    @classmethod
    def tuned(cls, matchup: Matchup) -> Values:
        """Our defaults that differ in this game."""
        return {"credit": "round"} if matchup.rules.penetration else {}

    @classmethod
    def defaults_for(cls, matchup: Matchup, chosen: Values) -> Values:
        if chosen.get("defaults") == "sb3":
            return cls(**cls.library_defaults).model_dump()
        usual, steps = cls(**cls.tuned(matchup)).model_dump(), chosen.get("steps")
        sizes, length = usual.keys() & {"num_envs", "batch_size"}, usual["steps"]
        while steps and 6 * steps <= length and usual["num_envs"] > _FEWEST_TABLES:
            usual |= {size: usual[size] // 2 for size in sizes}  # or it would hardly update
            length //= 2
        if chosen.get("loop") == "sb3":
            fixed = cls.fixed_in_library(matchup)
            fixed.pop("objective", None)  # refused, so that no run loses its bets unawares
            usual |= fixed
        return usual

    @classmethod
    def fixed_in_library(cls, matchup: Matchup) -> Values:
        """The settings of which the library's loop can train with one value only."""
        return {"credit": "episode"}

    def check(self, matchup: Matchup) -> None:
        for name, value in self.fixed_in_library(matchup).items() if self.loop == "sb3" else ():
            if (given := getattr(self, name)) != value:
                raise InputError(
                    f"Only the fast loop can train with {flag_name(name)} {str(given).lower()}. "
                    f"Give {flag_name(name)} {str(value).lower()}, or drop --loop sb3."
                )

    def bytes_needed(self, matchup: Matchup) -> dict[str, int]:
        return {"--num-envs": self.num_envs * _BYTES_A_TABLE}

    def layer_bytes(self, matchup: Matchup, samples: int, units: int) -> int:
        """Of a pass through this many hidden units and back, over a batch or all the tables."""
        layout, rows = matchup.layout, max(samples, self.num_envs)
        if self.loop == "fast" and layout.tabulable:
            rows = min(rows, _MOST_DISTINCT)
        return 12 * rows * (sum(layout.sizes) + units)


def scheduled(schedule: Schedule, first: float, last: float, remaining: float) -> float:
    """A setting's value while this share of the run is left."""
    return last + (first - last) * remaining ** _POWERS[schedule]
