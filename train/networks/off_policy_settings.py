"""The hyperparameters of DQN."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from blackjack_env import InputError
from blackjack_env.matchup import Matchup
from blackjack_env.runs.run import MAX_STEPS
from train.learner import PositiveShare, Share, Steps, Values
from train.networks.settings import NetworkSettings, Positive, Samples, Tables


class DQNSettings(NetworkSettings):
    library_defaults: ClassVar[Values] = NetworkSettings.library_defaults | {
        "learning_rate": 1e-4,
        "learning_starts": 100,
        "batch_size": 32,
        "shuffle": True,
        "train_freq": 4,
        "gradient_steps": 1,
        "target_update_interval": 10_000,
        "tau": 1.0,
        "exploration_fraction": 0.1,
        "exploration_final_eps": 0.05,
        "targets": "one-step",
        "reward_scale": 1.0,
    }

    steps: Steps = 40_000_000
    """Decisions to learn from."""
    num_envs: Tables = 4096
    """Tables played at once. A short run gets fewer, and smaller batches."""
    max_grad_norm: Positive = 10.0
    """A longer gradient is cut to this length."""
    buffer_size: Samples = 1_000_000
    """Transitions kept for replay."""
    learning_starts: Annotated[int, Field(ge=0, le=MAX_STEPS)] = 0
    """Steps of random play before the first update."""
    batch_size: Samples = 24_576
    """Transitions in a minibatch."""
    shuffle: bool = False
    """Draw each transition of a minibatch by itself, in place of a run of neighbouring tables'."""
    train_freq: Annotated[int, Field(ge=1, le=10_000)] = 32
    """Steps at each table between two updates."""
    gradient_steps: Annotated[int, Field(ge=1, le=10_000)] = 6
    """Minibatches in an update."""
    target_update_interval: Steps = 131_072
    """Steps between two moves of the target network. By default there is one for each update."""
    tau: PositiveShare = 0.5
    """How far the target network moves towards the trained one."""
    exploration_initial_eps: Share = 1.0
    """The first share of random actions."""
    exploration_final_eps: Share = 0.5
    """The last share of random actions."""
    exploration_fraction: PositiveShare = 0.5
    """The share of the run in which the one falls to the other, in a line."""
    targets: Literal["one-step", "multi-step"] = "multi-step"
    """Multi-step targets run on for up to --train-freq steps, and so see all of a split's hands."""
    reward_scale: Positive = 0.25
    """Keeps errors below 1, where the Huber loss finds a mean. Divided by the largest bet."""

    @classmethod
    def tuned(cls, matchup: Matchup) -> Values:
        return super().tuned(matchup) | {"reward_scale": 0.25 / max(matchup.rules.bets or [1])}

    @classmethod
    def defaults_for(cls, matchup: Matchup, chosen: Values) -> Values:
        usual = super().defaults_for(matchup, chosen)
        if (wanted := usual | chosen).get("defaults") == "sb3":
            return usual
        return usual | {"target_update_interval": wanted["num_envs"] * wanted["train_freq"]}

    @classmethod
    def fixed_in_library(cls, matchup: Matchup) -> Values:
        own = {"shuffle": True, "targets": "one-step", "reward_scale": 1.0}
        return super().fixed_in_library(matchup) | own

    def check(self, matchup: Matchup) -> None:
        super().check(matchup)
        if self.buffer_size < self.num_envs:
            raise InputError(f"--buffer-size must be at least --num-envs, {self.num_envs:,}.")

    def bytes_needed(self, matchup: Matchup) -> dict[str, int]:
        layout = matchup.layout
        a_transition = 24 + 16 * len(layout.fields)
        layers = self.layer_bytes(matchup, self.batch_size, self.width * self.depth)
        return super().bytes_needed(matchup) | {
            "--buffer-size": self.buffer_size * a_transition,
            "--num-envs or --train-freq": self.num_envs * self.train_freq * a_transition,
            "--batch-size, --width or --depth": self.batch_size * 2 * a_transition + layers,
        }
