"""The hyperparameters that the Stable-Baselines3 learners share. Reading them needs no torch."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from blackjack_env.envs.vector import MAX_ENVS
from blackjack_env.matchup import Matchup
from train.learner import Settings, Share, Steps

MAX_SAMPLES = 2**24  # held in memory at once
_FEWEST_TABLES = 128

Samples = Annotated[int, Field(ge=1, le=MAX_SAMPLES)]
Tables = Annotated[int, Field(ge=1, le=MAX_ENVS)]
LearningRate = Annotated[float, Field(gt=0, le=1)]
Weight = Annotated[float, Field(ge=0, le=100)]


class NetworkSettings(Settings):
    num_envs: Tables = 4096
    """Tables played at once."""
    learning_rate: LearningRate = 0.01
    """Adam's first step size, which falls in a line to 0."""
    width: Annotated[int, Field(ge=1, le=1024)] = 64
    """Units in each hidden layer."""
    depth: Annotated[int, Field(ge=0, le=8)] = 2
    """Hidden layers."""

    @classmethod
    def defaults(cls, matchup: Matchup, steps: int | None) -> dict[str, Any]:
        """A short run gets fewer tables and smaller batches, or it would hardly make an update."""
        usual = cls(**cls.tuned(matchup)).model_dump()
        sizes, length = usual.keys() & {"num_envs", "batch_size"}, usual["steps"]
        while steps and 6 * steps <= length and usual["num_envs"] > _FEWEST_TABLES:
            usual |= {size: usual[size] // 2 for size in sizes}
            length //= 2
        return usual


class ActorCriticSettings(NetworkSettings):
    n_steps: Samples = 32
    """Steps at each table in a rollout."""
    gae_lambda: Share = 0.5
    """How far an advantage rests on the rewards (1) rather than on the critic (0)."""
    ent_coef: Weight = 0.15
    """The first entropy bonus, which falls in a line to the last."""
    final_ent_coef: Weight = 0.01
    """The last entropy bonus."""
    vf_coef: Weight = 0.5
    """The weight of the critic's loss."""

    @classmethod
    def tuned(cls, matchup: Matchup) -> dict[str, Any]:
        if matchup.rules.solvable and not matchup.rules.has_casino_moves:
            return {}
        # An observation shows neither the other split hands nor the bet, so a critic's value of
        # it would mislead. Advantages rest on the rewards alone, and few rounds are cut short.
        casino = {"gae_lambda": 1.0, "learning_rate": 0.005, "ent_coef": 0.08}
        if matchup.rules.solvable:
            return casino | {"final_ent_coef": 0.02}
        return casino | {"ent_coef": 0.2, "n_steps": 128, "num_envs": 512}

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if self.num_envs * self.n_steps > MAX_SAMPLES:
            raise ValueError(f"--num-envs times --n-steps must be at most {MAX_SAMPLES:,}.")
        return self


class DQNSettings(NetworkSettings):
    steps: Steps = 5_000_000
    """Decisions to learn from."""
    num_envs: Tables = 16_384
    """Tables played at once."""
    learning_rate: LearningRate = 0.005
    """Adam's first step size, which falls in a line to 0."""
    buffer_size: Samples = 1_000_000
    """Transitions kept for replay."""
    batch_size: Samples = 16_384
    """Transitions in a minibatch."""
    gradient_steps: Annotated[int, Field(ge=1, le=100)] = 1
    """Minibatches after each step of the tables."""
    tau: Annotated[float, Field(gt=0, le=1)] = 0.1
    """How far the target network moves towards the trained one at each step of the tables."""
    exploration_final_eps: Share = 0.3
    """The last share of random actions. It falls to this from 1 over the first half of the run."""

    @model_validator(mode="after")
    def _holds_a_step(self) -> Self:
        if self.buffer_size < self.num_envs:
            raise ValueError(f"--buffer-size must be at least --num-envs, {self.num_envs:,}.")
        return self
