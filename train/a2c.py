"""Train A2C to play blackjack."""

from collections.abc import Sequence

from blackjack_env.matchup import Matchup
from train.learner import Algorithm, Learner, Steps
from train.networks.settings import ActorCriticSettings, Samples, Tables
from train.runner.command import run_command


class A2CSettings(ActorCriticSettings):
    steps: Steps = 10_000_000
    """Decisions to learn from."""
    num_envs: Tables = 2048
    """Tables played at once."""
    n_steps: Samples = 16
    """Steps at each table in a rollout."""


def _learner(matchup: Matchup, settings: A2CSettings, seed: int) -> Learner:
    from train.networks.on_policy import ActorCriticLearner  # late, as it brings in torch

    return ActorCriticLearner("a2c", matchup, settings, seed, use_rms_prop=False)


ALGORITHM = Algorithm("a2c", __doc__, A2CSettings, _learner)


def main(arguments: Sequence[str] | None = None) -> None:
    run_command(ALGORITHM, arguments)


if __name__ == "__main__":
    main()
