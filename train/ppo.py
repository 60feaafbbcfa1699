"""Train PPO to play blackjack: plain PPO where there are two actions, else MaskablePPO."""

from collections.abc import Sequence

from blackjack_env.matchup import Matchup
from train.learner import Algorithm, Learner
from train.networks.settings import PPOSettings
from train.runner.command import run_command


def _learner(matchup: Matchup, settings: PPOSettings, seed: int) -> Learner:
    from train.networks.on_policy import PPOLearner  # late, as it brings in torch

    return PPOLearner(matchup, settings, seed)


ALGORITHM = Algorithm("ppo", __doc__, PPOSettings, _learner)


def main(arguments: Sequence[str] | None = None) -> None:
    run_command(ALGORITHM, arguments)


if __name__ == "__main__":
    main()
