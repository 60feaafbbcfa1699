"""The hyperparameters that the Stable-Baselines3 learners share. Reading them needs no torch."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from blackjack_env.matchup import Matchup
from blackjack_env.vector import MAX_ENVS
from train.learner import Settings, Share, Steps

MAX_SAMPLES = 2**24  # held in memory at once
_FEWEST_TABLES = 128
# Where observations hardly recur, the network runs on every sample, which is ten times as slow.
_ON_EVERY_SAMPLE = {"steps": 10_000_000, "num_envs": 2048}

Samples = Annotated[int, Field(ge=1, le=MAX_SAMPLES)]
Tables = Annotated[int, Field(ge=1, le=MAX_ENVS)]
LearningRate = Annotated[float, Field(gt=0, le=1)]
Objective = Literal["mean", "score"]
Weight = Annotated[float, Field(ge=0, le=100)]


class NetworkSettings(Settings):
    num_envs: Tables = 8192
    """Tables played at once."""
    learning_rate: LearningRate = 0.01
    """Adam's first step size, which falls to 0."""
    width: Annotated[int, Field(ge=1, le=1024)] = 64
    """Units in each hidden layer."""
    depth: Annotated[int, Field(ge=0, le=8)] = 2
    """Hidden layers."""
    averaged_share: Share = 0.4
    """The run ends on the mean of its weights over this last share of its steps."""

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
    ent_coef: Weight = 0.25
    """The first entropy bonus, which falls to the last, mostly in the run's first half."""
    final_ent_coef: Weight = 0.03
    """The last entropy bonus."""
    vf_coef: Weight = 0.5
    """The weight of the critic's loss."""
    objective: Objective = "mean"
    """What the bets seek: the highest mean, or SCORE, which weighs it against the risk."""
    network: Literal["mlp", "lines"] = "mlp"
    """With --counting unseen, lines makes each output linear in the make-up of the shoe."""

    @classmethod
    def tuned(cls, matchup: Matchup) -> dict[str, Any]:
        if matchup.rules.solvable and not matchup.rules.has_casino_moves:
            return {}
        # An observation shows neither the other split hands nor the bet, so a critic's value of
        # it would mislead. Advantages rest on the rewards alone, and few rounds are cut short.
        casino = {"gae_lambda": 1.0, "ent_coef": 0.4}
        tuned: dict[str, Any] = casino | {"final_ent_coef": 0.025}
        if matchup.rules.bets:
            tuned |= {"objective": "score", "final_ent_coef": 0.015}
        if "unseen_1" in matchup.layout.fields:
            tuned |= {"network": "lines", "learning_rate": 0.005}
        return tuned

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if self.num_envs * self.n_steps > MAX_SAMPLES:
            raise ValueError(f"--num-envs times --n-steps must be at most {MAX_SAMPLES:,}.")
        return self


class PPOSettings(ActorCriticSettings):
    steps: Steps = 100_000_000
    """Decisions to learn from."""
    batch_size: Samples = 131_072
    """Samples in a minibatch."""
    n_epochs: Annotated[int, Field(ge=1, le=100)] = 1
    """Passes over each rollout."""
    clip_range: Annotated[float, Field(gt=0, le=1)] = 0.2
    """How far an update may move an action's probability, as a share of it."""

    @classmethod
    def tuned(cls, matchup: Matchup) -> dict[str, Any]:
        rules, tuned = matchup.rules, super().tuned(matchup)
        if rules.dealer_takes_turns:
            return tuned
        if rules.solvable:
            steps = 60_000_000 if rules.has_casino_moves else 50_000_000
            return tuned | {"steps": steps, "n_steps": 16, "batch_size": 65_536}
        if matchup.layout.tabulable or tuned.get("network") == "lines":
            return tuned | {"n_steps": 16, "batch_size": 65_536}
        return tuned | _ON_EVERY_SAMPLE | {"batch_size": 8192}


class A2CSettings(ActorCriticSettings):
    steps: Steps = 40_000_000
    """Decisions to learn from."""
    num_envs: Tables = 3072
    """Tables played at once."""
    n_steps: Samples = 12
    """Steps at each table in a rollout."""

    @classmethod
    def tuned(cls, matchup: Matchup) -> dict[str, Any]:
        tuned = super().tuned(matchup)
        if matchup.rules.solvable and matchup.rules.has_casino_moves:
            return tuned | {"learning_rate": 0.02}
        fast = matchup.layout.tabulable or tuned.get("network") == "lines"
        return tuned if fast else tuned | _ON_EVERY_SAMPLE


class DQNSettings(NetworkSettings):
    steps: Steps = 40_000_000
    """Decisions to learn from."""
    num_envs: Tables = 4096
    """Tables played at once."""
    buffer_size: Samples = 1_000_000
    """Transitions kept for replay."""
    batch_size: Samples = 24_576
    """Transitions in a minibatch."""
    train_freq: Annotated[int, Field(ge=1, le=100)] = 32
    """Steps at each table between two updates, and the most that a target looks ahead."""
    gradient_steps: Annotated[int, Field(ge=1, le=100)] = 6
    """Minibatches in an update."""
    tau: Annotated[float, Field(gt=0, le=1)] = 0.5
    """How far the target network moves towards the trained one after each update."""
    exploration_final_eps: Share = 0.5
    """The last share of random actions. It falls to this from 1 over the first half of the run."""

    @model_validator(mode="after")
    def _holds_a_step(self) -> Self:
        if self.buffer_size < self.num_envs:
            raise ValueError(f"--buffer-size must be at least --num-envs, {self.num_envs:,}.")
        return self
