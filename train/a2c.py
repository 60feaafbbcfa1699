"""A2C, advantage actor-critic: its settings, its update and its loss.

Each turn of training plays a rollout, estimates the advantage of every action in it, and calls
`update`. The rollout and the settings that A2C shares with PPO are in train/networks/.

The network is a Stable-Baselines3 `A2C` model. It is not told which actions are legal, and the env
plays an illegal action as action 0.
"""

from typing import TYPE_CHECKING, ClassVar

from blackjack_env.matchup import Matchup
from blackjack_env.runs.curve import Point
from train.learner import Algorithm, PositiveShare, SettingValues, Steps
from train.networks.settings import SHORTER_RUN, ActorCriticSettings, Envs, Samples
from train.runner.command import command

if TYPE_CHECKING:
    from train.networks.actor_critic import ActorCriticLearner
    from train.networks.actors import Rollout


class A2CSettings(ActorCriticSettings):
    steps: Steps = 40_000_000
    """The number of decisions to learn from."""
    num_envs: Envs = 3072
    """The number of envs played at once. A short run gets fewer."""
    n_steps: Samples = 12
    """The number of steps that each env makes in a rollout."""
    use_rms_prop: bool = False
    """Optimise with RMSprop instead of Adam."""
    rms_prop_eps: PositiveShare = 1e-5
    """The small number that is added to RMSprop's denominator."""

    sb3_defaults: ClassVar[SettingValues] = ActorCriticSettings.sb3_defaults | {
        "learning_rate": 7e-4,
        "n_steps": 5,
        "gae_lambda": 1.0,
        "use_rms_prop": True,
    }

    @classmethod
    def tuned(cls, matchup: Matchup) -> SettingValues:
        tuned = super().tuned(matchup)
        if matchup.rules.goal:
            return tuned | {"steps": 10_000_000 if matchup.rules.bets else 20_000_000}
        if matchup.rules.solvable and matchup.rules.has_casino_moves:
            return tuned | {"learning_rate": 0.02}
        fast = matchup.layout.tabulable or tuned.get("network") == "lines"
        return tuned if fast else tuned | SHORTER_RUN

    def unused(self) -> dict[str, str]:
        names = ("adam_beta1", "adam_beta2", "adam_eps") if self.use_rms_prop else ("rms_prop_eps",)
        return super().unused() | dict.fromkeys(names, f"`use_rms_prop={not self.use_rms_prop}`")


def update(learner: "ActorCriticLearner", settings: A2CSettings, rollout: "Rollout") -> list[Point]:
    """Take one gradient step on the whole rollout, and return its metrics."""
    (batch,) = learner.minibatches(rollout, settings.minibatch_size, shuffle=False)
    log_probs, entropies, values = learner.evaluate(batch)

    # The policy gradient makes each action more likely in proportion to its advantage.
    policy_loss = -batch.mean(batch.advantages * log_probs)
    value_loss = batch.mean((values - batch.returns).square())
    entropy_loss = -batch.mean(entropies)
    loss = policy_loss + learner.ent_coef * entropy_loss + settings.vf_coef * value_loss

    learner.gradient_step(loss)
    learner.count_updates(1)
    metrics = {
        "loss": loss.item(),
        "policy_loss": policy_loss.item(),
        "value_loss": value_loss.item(),
        "entropy_loss": entropy_loss.item(),
    }
    return [metrics]


def make_learner(matchup: Matchup, settings: A2CSettings, seed: int) -> "ActorCriticLearner":
    from train.networks.actor_critic import ActorCriticLearner  # late, so --help needs no torch

    return ActorCriticLearner("a2c", update, matchup, settings, seed)


ALGORITHM = Algorithm("a2c", "Train A2C to play blackjack.", A2CSettings, make_learner)
main = command(ALGORITHM)

if __name__ == "__main__":
    main()
