"""The settings that PPO, A2C and DQN share, and then those that PPO and A2C share.

A setting that Stable-Baselines3 also has keeps the name and the meaning that it has there.
"""

from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field

from blackjack_env.matchup import Matchup
from blackjack_env.vector import MAX_ENVS
from train.learner import PositiveShare, SettingError, Settings, SettingValues, Share

Samples = Annotated[int, Field(ge=1, le=2**24)]
Envs = Annotated[int, Field(ge=1, le=MAX_ENVS)]
Positive = Annotated[float, Field(gt=0)]
Decay = Annotated[float, Field(ge=0, lt=1)]
Weight = Annotated[float, Field(ge=0, le=100)]
Limit = Annotated[
    Positive | None, BeforeValidator(lambda given: None if str(given).lower() == "none" else given)
]
Schedule = Literal["constant", "linear", "quadratic", "cubic"]
Objective = Literal["rewards", "mean", "score"]

# Where observations hardly ever repeat, the network runs on every sample: ten times as slow.
SHORTER_RUN = {"steps": 10_000_000, "num_envs": 2048}

_POWERS = {"constant": 0, "linear": 1, "quadratic": 2, "cubic": 3}
_FEWEST_ENVS = 128
_BYTES_PER_ENV = 3000  # its cards, and the dicts that a VecEnv makes for it
_MOST_DISTINCT_OBSERVATIONS = 60_000  # in a game where observations repeat
_MOST_CHIPS_AND_BETS = 50  # a goal game with more pairs of these has too many observations


class NetworkSettings(Settings):
    """The settings of every learner that trains a Stable-Baselines3 model."""

    defaults: Annotated[Literal["tuned", "sb3"], Field(exclude=True)] = "tuned"
    """Which defaults to use: ours, which are tuned for the game, or those of Stable-Baselines3."""
    loop: Literal["fast", "sb3"] = "fast"
    """What trains the model: our fast loop, or Stable-Baselines3's own model.learn."""
    num_envs: Envs = 8192
    """The number of envs played at once. A short run gets fewer, and smaller batches."""
    gamma: Share = 1.0
    """The discount factor."""
    credit: Literal["episode", "round"] = "episode"
    """Whether a return adds up the rewards to the end of the episode, or only of the round. If a
    shoe lasts several rounds the default is round, as later rounds add little but noise.
    """
    learning_rate: PositiveShare = 0.01
    """The learning rate at the start of the run."""
    lr_schedule: Schedule = "quadratic"
    """How the learning rate falls to 0. With quadratic, it is multiplied by the square of the
    fraction of the run that is left."""
    adam_beta1: Decay = 0.9
    """The decay rate of Adam's running mean of the gradient."""
    adam_beta2: Decay = 0.99
    """The decay rate of Adam's running mean of the squared gradient."""
    adam_eps: PositiveShare = 1e-8
    """The small number that is added to Adam's denominator."""
    max_grad_norm: Positive = 0.5
    """A gradient with a larger norm is scaled down to this norm."""
    averaged_share: Share = 0.4
    """The final weights are the mean of the weights over this last fraction of the run."""
    width: Annotated[int, Field(ge=1, le=1024)] = 64
    """The number of units in each hidden layer."""
    depth: Annotated[int, Field(ge=0, le=8)] = 2
    """The number of hidden layers."""
    activation: Literal["tanh", "relu"] = "relu"
    """The activation function of the hidden layers."""

    sb3_defaults: ClassVar[SettingValues] = {
        "steps": 100_000,  # our choice, as Stable-Baselines3 has no default for this
        "num_envs": 1,
        "gamma": 0.99,
        "lr_schedule": "constant",
        "adam_beta2": 0.999,
        "averaged_share": 0.0,
    }

    @classmethod
    def tuned(cls, matchup: Matchup) -> SettingValues:
        """Return our defaults for this game, where they differ from the fields' defaults."""
        return {"credit": "round"} if matchup.rules.penetration else {}

    @classmethod
    def defaults_for(cls, matchup: Matchup, chosen: SettingValues) -> SettingValues:
        if chosen.get("defaults") == "sb3":
            return cls(**cls.sb3_defaults).model_dump()
        defaults, steps = cls(**cls.tuned(matchup)).model_dump(), chosen.get("steps")
        sizes, length = defaults.keys() & {"num_envs", "batch_size"}, defaults["steps"]
        # With batches of the usual size, a short run would make hardly any updates.
        while steps and 6 * steps <= length and defaults["num_envs"] > _FEWEST_ENVS:
            defaults |= {size: defaults[size] // 2 for size in sizes}
            length //= 2
        if chosen.get("loop") == "sb3":
            fixed = cls.fixed_in_sb3(matchup)
            fixed.pop("objective", None)  # `check` refuses instead, as the bets would get worse
            defaults |= fixed
        return defaults

    @classmethod
    def fixed_in_sb3(cls, matchup: Matchup) -> SettingValues:
        """Return the settings for which Stable-Baselines3's loop supports only one value."""
        return {"credit": "episode"}

    def check(self, matchup: Matchup) -> None:
        for name, value in self.fixed_in_sb3(matchup).items() if self.loop == "sb3" else ():
            if (given := getattr(self, name)) != value:
                raise SettingError(
                    f"Only the fast loop can train with `{name}={given!r}`. "
                    f"Give `{name}={value!r}`, or drop `loop='sb3'`."
                )
        if matchup.rules.goal and self.credit == "round":
            raise SettingError(
                f"{matchup.rules} rewards only the end of an episode. Give `credit='episode'`."
            )

    def bytes_needed(self, matchup: Matchup) -> dict[str, int]:
        return {"`num_envs`": self.num_envs * _BYTES_PER_ENV}

    def layer_bytes(self, matchup: Matchup, samples: int, units: int) -> int:
        """Return the memory of a forward and backward pass through this many hidden units."""
        layout, rows = matchup.layout, max(samples, self.num_envs)
        if self.loop == "fast" and has_few_observations(matchup):
            rows = min(rows, _MOST_DISTINCT_OBSERVATIONS)
        return 12 * rows * (sum(layout.sizes) + units)


class ActorCriticSettings(NetworkSettings):
    """The settings of both PPO and A2C."""

    n_steps: Samples = 32
    """The number of steps that each env makes in a rollout."""
    gae_lambda: Share = 0.5
    """The λ of generalised advantage estimation: 1 uses the rewards alone, and 0 uses the critic's
    value of the next state."""
    normalize_advantage: bool = False
    """Scale each minibatch's advantages to a mean of 0 and a standard deviation of 1."""
    ent_coef: Weight = 0.25
    """The weight of the entropy bonus at the start of the run. With 0 there is never a bonus."""
    ent_coef_schedule: Schedule = "cubic"
    """How the entropy bonus falls to its final weight. With cubic, the gap between the two is
    multiplied by the cube of the fraction of the run that is left."""
    final_ent_coef: Weight = 0.03
    """The weight of the entropy bonus at the end of the run. The default is at most --ent-coef."""
    vf_coef: Weight = 0.5
    """The weight of the critic's loss."""
    objective: Objective = "mean"
    """How bets are learned: mean aims for the highest mean winnings, and score for the highest
    SCORE (mean squared over variance). With rewards, a bet is an action like any other. A game
    played to a goal takes only rewards."""
    edge_of: Literal["greedy", "sampling"] = "greedy"
    """Size the bets for the winnings of the greedy policy, or of the policy that explores."""
    network: Literal["mlp", "lines"] = "mlp"
    """The kind of network. With lines, each output is a linear function of the card count or of the
    unseen cards, which needs a shoe that lasts several rounds.
    """

    sb3_defaults: ClassVar[SettingValues] = NetworkSettings.sb3_defaults | {
        "adam_eps": 1e-5,
        "activation": "tanh",
        "ent_coef": 0.0,
        "ent_coef_schedule": "constant",
        "final_ent_coef": 0.0,
        "objective": "rewards",
    }

    @classmethod
    def tuned(cls, matchup: Matchup) -> SettingValues:
        tuned = super().tuned(matchup)
        if matchup.rules.goal:
            # One move changes the probability of reaching the goal about a tenth as much as it
            # changes a round's winnings, so the entropy bonus must be smaller too.
            # Bets need more at first, or the largest is chosen before the moves have been learned.
            first = 0.08 if matchup.rules.bets else 0.025
            return tuned | {"objective": "rewards", "ent_coef": first, "final_ent_coef": 0.002}
        if matchup.rules.solvable and not matchup.rules.has_casino_moves:
            return tuned
        # An observation shows neither the other hands of a split nor the bet, so the critic's value
        # of the next state would mislead. With λ = 1, advantages use the rewards alone.
        tuned |= {"gae_lambda": 1.0, "ent_coef": 0.4, "final_ent_coef": 0.025}
        if matchup.rules.bets:
            tuned |= {"objective": "score", "final_ent_coef": 0.015}
        if _shows_the_count(matchup):
            tuned |= {"network": "lines", "learning_rate": 0.005}
        return tuned

    @classmethod
    def defaults_for(cls, matchup: Matchup, chosen: SettingValues) -> SettingValues:
        defaults = super().defaults_for(matchup, chosen)
        wanted = defaults | chosen
        first, constant = wanted["ent_coef"], wanted["ent_coef_schedule"] == "constant"
        final = first if constant else min(first, defaults["final_ent_coef"])
        return defaults | {"final_ent_coef": final}

    @classmethod
    def fixed_in_sb3(cls, matchup: Matchup) -> SettingValues:
        bets = {"objective": "rewards"} if matchup.rules.bets else {}
        return bets | super().fixed_in_sb3(matchup)

    def unused(self) -> dict[str, str]:
        if self.ent_coef and self.ent_coef_schedule != "constant":
            return {}
        return {"final_ent_coef": "an `ent_coef` above 0, and an `ent_coef_schedule` that falls"}

    def check(self, matchup: Matchup) -> None:
        rules, objective = matchup.rules, f"`objective={self.objective!r}`"
        if rules.goal and self.objective != "rewards":
            raise SettingError(
                f"{objective} sizes bets for their winnings, but {rules} is played to a goal. "
                "Give `objective='rewards'`."
            )
        super().check(matchup)
        if self.network == "lines" and not _shows_the_count(matchup):
            raise SettingError(
                "`network='lines'` needs a lasting shoe, with `counting='hi-lo'` or "
                "`counting='unseen'`."
            )
        if self.objective == "score" and not rules.bets:
            raise SettingError(f"{objective} sizes bets, and {rules} has none. Add `bets`.")
        if self.sizes_bets(matchup) and rules.penetration and self.credit != "round":
            raise SettingError(f"{objective} needs `credit='round'`.")
        if self.normalize_advantage and self.minibatch_size < 2:
            raise SettingError("`normalize_advantage` needs two samples or more in a minibatch.")

    def sizes_bets(self, matchup: Matchup) -> bool:
        """Return True if bets are learned from the critic's expected winnings, not from rewards."""
        return bool(matchup.rules.bets) and self.objective != "rewards"

    @property
    def minibatch_size(self) -> int:
        return self.num_envs * self.n_steps

    def bytes_needed(self, matchup: Matchup) -> dict[str, int]:
        per_sample = 100 + 32 * len(matchup.layout.fields)
        layers = self.layer_bytes(matchup, self.minibatch_size, 2 * self.width * self.depth)
        return super().bytes_needed(matchup) | {
            "`num_envs` or `n_steps`": self.num_envs * self.n_steps * per_sample,
            "`width`, `depth` or the samples in a minibatch": layers,
        }


def has_few_observations(matchup: Matchup) -> bool:
    """Return True if the game has so few observations that a network's outputs can be cached."""
    chips_and_bets = (matchup.rules.goal or 0) * len(matchup.rules.bet_sizes)
    return matchup.layout.tabulable and chips_and_bets <= _MOST_CHIPS_AND_BETS


def scheduled(schedule: Schedule, first: float, last: float, remaining: float) -> float:
    """Return the value of a scheduled setting when the fraction `remaining` of the run is left."""
    return last + (first - last) * remaining ** _POWERS[schedule]


def _shows_the_count(matchup: Matchup) -> bool:
    return bool({"true_count", "unseen_1"} & {*matchup.layout.fields})
