"""The hyperparameters of PPO and A2C."""

from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field

from blackjack_env import InputError
from blackjack_env.matchup import Matchup
from train.learner import PositiveShare, Share, Steps, Values
from train.networks.settings import NetworkSettings, Positive, Samples, Schedule, Tables

Objective = Literal["rewards", "mean", "score"]
Weight = Annotated[float, Field(ge=0, le=100)]
Limit = Annotated[
    Positive | None, BeforeValidator(lambda given: None if str(given).lower() == "none" else given)
]

# Where observations hardly recur, the network runs on every sample, which is ten times as slow.
_ON_EVERY_SAMPLE = {"steps": 10_000_000, "num_envs": 2048}


class ActorCriticSettings(NetworkSettings):
    library_defaults: ClassVar[Values] = NetworkSettings.library_defaults | {
        "adam_eps": 1e-5,
        "activation": "tanh",
        "ent_coef": 0.0,
        "ent_coef_schedule": "constant",
        "final_ent_coef": 0.0,
        "objective": "rewards",
    }

    n_steps: Samples = 32
    """Steps at each table in a rollout."""
    gae_lambda: Share = 0.5
    """How far an advantage rests on the rewards (1) rather than on the critic (0)."""
    normalize_advantage: bool = False
    """Scale each minibatch's advantages to a mean of 0 and a deviation of 1."""
    ent_coef: Weight = 0.25
    """The first entropy bonus. With 0 there is none at any step."""
    ent_coef_schedule: Schedule = "cubic"
    """It falls to the last as this power of the share of the run that is left."""
    final_ent_coef: Weight = 0.03
    """The last entropy bonus. By default it is never above the first."""
    vf_coef: Weight = 0.5
    """The weight of the critic's loss."""
    objective: Objective = "mean"
    """Bets are sized for the best mean or SCORE, or learn from the rewards as any action does."""
    edge_of: Literal["greedy", "sampling"] = "greedy"
    """The play whose edge the bets are sized for."""
    network: Literal["mlp", "lines"] = "mlp"
    """On a lasting shoe, lines makes each output linear in the count, or the unseen cards."""

    @classmethod
    def tuned(cls, matchup: Matchup) -> Values:
        tuned = super().tuned(matchup)
        if matchup.rules.solvable and not matchup.rules.has_casino_moves:
            return tuned
        # An observation shows neither the other split hands nor the bet, so a critic's value of
        # it would mislead. Advantages rest on the rewards alone, and few rounds are cut short.
        tuned |= {"gae_lambda": 1.0, "ent_coef": 0.4, "final_ent_coef": 0.025}
        if matchup.rules.bets:
            tuned |= {"objective": "score", "final_ent_coef": 0.015}
        if _shows_the_shoe(matchup):
            tuned |= {"network": "lines", "learning_rate": 0.005}
        return tuned

    @classmethod
    def defaults_for(cls, matchup: Matchup, chosen: Values) -> Values:
        usual = super().defaults_for(matchup, chosen)
        wanted = usual | chosen
        first, constant = wanted["ent_coef"], wanted["ent_coef_schedule"] == "constant"
        return usual | {
            "final_ent_coef": first if constant else min(first, usual["final_ent_coef"])
        }

    @classmethod
    def fixed_in_library(cls, matchup: Matchup) -> Values:
        bets = {"objective": "rewards"} if matchup.rules.bets else {}
        return bets | super().fixed_in_library(matchup)

    def unused(self) -> dict[str, str]:
        if self.ent_coef and self.ent_coef_schedule != "constant":
            return {}
        return {"final_ent_coef": "an --ent-coef above 0, and an --ent-coef-schedule that falls"}

    def check(self, matchup: Matchup) -> None:
        rules = matchup.rules
        if self.loop == "sb3" and rules.bets and self.objective != "rewards":
            raise InputError(
                f"Only the fast loop can size bets, as --objective {self.objective} does. "
                "Give --objective rewards, or drop --loop sb3."
            )
        super().check(matchup)
        if self.network == "lines" and not _shows_the_shoe(matchup):
            raise InputError(
                "--network lines needs a lasting shoe with --counting hi-lo or unseen."
            )
        if self.objective == "score" and not rules.bets:
            raise InputError(f"--objective score sizes bets, and {rules} has none. Add --bets.")
        if self.sizes_bets(matchup) and rules.penetration and self.credit != "round":
            raise InputError(f"--objective {self.objective} needs --credit round.")
        if self.normalize_advantage and self.minibatch_size < 2:
            raise InputError("--normalize-advantage needs two samples or more in a minibatch.")

    def sizes_bets(self, matchup: Matchup) -> bool:
        return bool(matchup.rules.bets) and self.objective != "rewards"

    @property
    def minibatch_size(self) -> int:
        return self.num_envs * self.n_steps

    def bytes_needed(self, matchup: Matchup) -> dict[str, int]:
        a_sample = 100 + 32 * len(matchup.layout.fields)
        layers = self.layer_bytes(matchup, self.minibatch_size, 2 * self.width * self.depth)
        return super().bytes_needed(matchup) | {
            "--num-envs or --n-steps": self.num_envs * self.n_steps * a_sample,
            "--width, --depth or the samples in a minibatch": layers,
        }


class PPOSettings(ActorCriticSettings):
    library_defaults: ClassVar[Values] = ActorCriticSettings.library_defaults | {
        "learning_rate": 3e-4,
        "n_steps": 2048,
        "gae_lambda": 0.95,
        "normalize_advantage": True,
        "batch_size": 64,
        "n_epochs": 10,
        "shuffle": True,
    }

    steps: Steps = 100_000_000
    """Decisions to learn from."""
    batch_size: Samples = 131_072
    """Samples in a minibatch."""
    n_epochs: Annotated[int, Field(ge=1, le=100)] = 1
    """Passes over each rollout."""
    shuffle: bool = False
    """Shuffle the rollout for each pass. With many tables there is no need."""
    clip_range: PositiveShare = 0.2
    """How far an update may move an action's probability, as a share of it."""
    clip_range_vf: Limit = None
    """How far an update may move the critic's value."""
    target_kl: Limit = None
    """An update stops once the policy has moved by 1.5 times this KL divergence."""

    @classmethod
    def tuned(cls, matchup: Matchup) -> Values:
        rules, tuned = matchup.rules, super().tuned(matchup)
        if rules.dealer_takes_turns:
            return tuned
        if rules.solvable:
            steps = 60_000_000 if rules.has_casino_moves else 50_000_000
            return tuned | {"steps": steps, "n_steps": 16, "batch_size": 65_536}
        if tuned.get("network") == "lines":
            # A round that a rollout cuts short is not charged for lost insurance, which then seems
            # a good bet. In long rollouts few are.
            long = {"steps": 200_000_000, "num_envs": 4096, "n_steps": 128}
            return tuned | long | {"batch_size": 65_536}
        if matchup.layout.tabulable:
            return tuned | {"n_steps": 16, "batch_size": 65_536}
        return tuned | _ON_EVERY_SAMPLE | {"batch_size": 8192}

    @classmethod
    def fixed_in_library(cls, matchup: Matchup) -> Values:
        return super().fixed_in_library(matchup) | {"shuffle": True}

    @property
    def minibatch_size(self) -> int:
        return min(self.batch_size, self.num_envs * self.n_steps)


class A2CSettings(ActorCriticSettings):
    library_defaults: ClassVar[Values] = ActorCriticSettings.library_defaults | {
        "learning_rate": 7e-4,
        "n_steps": 5,
        "gae_lambda": 1.0,
        "use_rms_prop": True,
    }

    steps: Steps = 40_000_000
    """Decisions to learn from."""
    num_envs: Tables = 3072
    """Tables played at once. A short run gets fewer."""
    n_steps: Samples = 12
    """Steps at each table in a rollout."""
    use_rms_prop: bool = False
    """Optimise with RMSprop, in place of Adam."""
    rms_prop_eps: PositiveShare = 1e-5
    """Added to RMSprop's denominator."""

    @classmethod
    def tuned(cls, matchup: Matchup) -> Values:
        tuned = super().tuned(matchup)
        if matchup.rules.solvable and matchup.rules.has_casino_moves:
            return tuned | {"learning_rate": 0.02}
        fast = matchup.layout.tabulable or tuned.get("network") == "lines"
        return tuned if fast else tuned | _ON_EVERY_SAMPLE

    def unused(self) -> dict[str, str]:
        names = ("adam_beta1", "adam_beta2", "adam_eps") if self.use_rms_prop else ("rms_prop_eps",)
        condition = f"--use-rms-prop {str(not self.use_rms_prop).lower()}"
        return super().unused() | dict.fromkeys(names, condition)


def _shows_the_shoe(matchup: Matchup) -> bool:
    return bool({"true_count", "unseen_1"} & {*matchup.layout.fields})
