"""PPO, proximal policy optimisation: its settings, its update and its loss.

Each turn of training plays a rollout, estimates the advantage of every action in it, and calls
`update`. The rollout and the settings that PPO shares with A2C are in train/networks/.

The network is a Stable-Baselines3 model: `PPO` in a game with two actions, and otherwise
sb3-contrib's `MaskablePPO`, which never picks an illegal action.
"""

from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from blackjack_env.matchup import Matchup
from blackjack_env.runs.curve import Point
from train.learner import Algorithm, PositiveShare, SettingValues, Steps
from train.networks.settings import (
    SHORTER_RUN,
    ActorCriticSettings,
    Limit,
    Samples,
    has_few_observations,
)
from train.runner.command import command

if TYPE_CHECKING:
    from torch import Tensor

    from train.networks.actor_critic import ActorCriticLearner
    from train.networks.actors import Minibatch, Rollout


class PPOSettings(ActorCriticSettings):
    steps: Steps = 100_000_000
    """The number of decisions to learn from."""
    batch_size: Samples = 131_072
    """The number of samples in a minibatch."""
    n_epochs: Annotated[int, Field(ge=1, le=100)] = 1
    """The number of passes over each rollout."""
    shuffle: bool = False
    """Shuffle the rollout before each pass. With many envs there is no need."""
    clip_range: PositiveShare = 0.2
    """The ratio of an action's new probability to its old one is clipped to 1 ± this."""
    clip_range_vf: Limit = None
    """The change in the critic's value is clipped to ± this."""
    target_kl: Limit = None
    """Stop an update once its KL divergence from the old policy is over 1.5 times this."""

    sb3_defaults: ClassVar[SettingValues] = ActorCriticSettings.sb3_defaults | {
        "learning_rate": 3e-4,
        "n_steps": 2048,
        "gae_lambda": 0.95,
        "normalize_advantage": True,
        "batch_size": 64,
        "n_epochs": 10,
        "shuffle": True,
    }

    @classmethod
    def tuned(cls, matchup: Matchup) -> SettingValues:
        rules, tuned = matchup.rules, super().tuned(matchup)
        if rules.goal and not has_few_observations(matchup):
            return tuned | {
                "steps": 15_000_000,
                "num_envs": 4096,
                "n_steps": 16,
                "batch_size": 32_768,
            }
        if rules.goal:
            return tuned | {"steps": 40_000_000, "n_steps": 16, "batch_size": 65_536}
        if rules.dealer_takes_turns:
            return tuned
        if rules.solvable:
            steps = 60_000_000 if rules.has_casino_moves else 50_000_000
            return tuned | {"steps": steps, "n_steps": 16, "batch_size": 65_536}
        if tuned.get("network") == "lines":
            # When a rollout ends in mid-round, lost insurance is never charged, so insurance looks
            # like a good bet. Long rollouts cut few rounds short.
            long = {"steps": 200_000_000, "num_envs": 4096, "n_steps": 128}
            return tuned | long | {"batch_size": 65_536}
        if matchup.layout.tabulable:
            return tuned | {"n_steps": 16, "batch_size": 65_536}
        return tuned | SHORTER_RUN | {"batch_size": 8192}

    @classmethod
    def fixed_in_sb3(cls, matchup: Matchup) -> SettingValues:
        return super().fixed_in_sb3(matchup) | {"shuffle": True}

    @property
    def minibatch_size(self) -> int:
        return min(self.batch_size, self.num_envs * self.n_steps)


def update(learner: "ActorCriticLearner", settings: PPOSettings, rollout: "Rollout") -> list[Point]:
    """Take a gradient step on each minibatch, in several passes. Return each step's metrics."""
    metrics = []
    for _ in range(settings.n_epochs):
        learner.count_updates(1)
        for batch in learner.minibatches(rollout, settings.batch_size, settings.shuffle):
            loss, measured = ppo_loss(learner, settings, batch)
            metrics.append(measured)
            if settings.target_kl and measured["approx_kl"] > 1.5 * settings.target_kl:
                return metrics
            learner.gradient_step(loss)
    return metrics


def ppo_loss(
    learner: "ActorCriticLearner", settings: PPOSettings, batch: "Minibatch"
) -> tuple["Tensor", Point]:
    """Return the loss of a minibatch, and the metrics to log."""
    log_probs, entropies, values = learner.evaluate(batch)

    # The clipped objective gains nothing from moving a probability far from its old value.
    log_ratios = log_probs - batch.old_log_probs
    ratios = log_ratios.exp()
    unclipped = batch.advantages * ratios
    clipped = batch.advantages * ratios.clamp(1 - settings.clip_range, 1 + settings.clip_range)
    policy_loss = -batch.mean(unclipped.minimum(clipped))

    if limit := settings.clip_range_vf:
        values = batch.old_values + (values - batch.old_values).clamp(-limit, limit)
    value_loss = batch.mean((values - batch.returns).square())

    entropy_loss = -batch.mean(entropies)
    loss = policy_loss + learner.ent_coef * entropy_loss + settings.vf_coef * value_loss
    return loss, {
        "loss": loss.item(),
        "policy_gradient_loss": policy_loss.item(),
        "value_loss": value_loss.item(),
        "entropy_loss": entropy_loss.item(),
        "approx_kl": batch.mean(ratios - 1 - log_ratios).item(),
        "clip_fraction": batch.mean(((ratios - 1).abs() > settings.clip_range).float()).item(),
        "clip_range": settings.clip_range,
    }


def make_learner(matchup: Matchup, settings: PPOSettings, seed: int) -> "ActorCriticLearner":
    from train.networks.actor_critic import ActorCriticLearner  # late, so --help needs no torch

    return ActorCriticLearner("ppo", update, matchup, settings, seed)


ALGORITHM = Algorithm("ppo", "Train PPO to play blackjack.", PPOSettings, make_learner)
main = command(ALGORITHM)

if __name__ == "__main__":
    main()
