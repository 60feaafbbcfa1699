"""Train PPO to play blackjack: plain PPO where there are two actions, else MaskablePPO."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field

from blackjack_env.matchup import Matchup
from blackjack_env.rules.layout import layout_of
from train.learner import Algorithm, Learner, Steps
from train.networks.settings import ActorCriticSettings, Samples
from train.runner.command import run_command


class PPOSettings(ActorCriticSettings):
    steps: Steps = 60_000_000
    """Decisions to learn from."""
    batch_size: Samples = 32_768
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
            return tuned | {"steps": 50_000_000 if rules.has_casino_moves else 30_000_000}
        # Where observations hardly recur, the network runs on every sample: ten times as slow.
        recurring = layout_of(rules).tabulable
        steps, batch_size = (100_000_000, 65_536) if recurring else (10_000_000, 8192)
        return tuned | {"steps": steps, "batch_size": batch_size, "num_envs": 2048}


def _learner(matchup: Matchup, settings: PPOSettings, seed: int) -> Learner:
    from train.networks.on_policy import ActorCriticLearner  # late, as it brings in torch

    options = settings.model_dump(include={"n_epochs", "clip_range"})
    options["batch_size"] = min(settings.batch_size, settings.num_envs * settings.n_steps)
    return ActorCriticLearner("ppo", matchup, settings, seed, **options)


ALGORITHM = Algorithm("ppo", __doc__, PPOSettings, _learner)


def main(arguments: Sequence[str] | None = None) -> None:
    run_command(ALGORITHM, arguments)


if __name__ == "__main__":
    main()
