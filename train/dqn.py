"""Train DQN to play blackjack."""

from collections.abc import Sequence

from blackjack_env.matchup import Matchup
from train.learner import Algorithm, Learner
from train.networks.settings import DQNSettings
from train.runner.command import run_command


def _learner(matchup: Matchup, settings: DQNSettings, seed: int) -> Learner:
    from train.networks.off_policy import DQNLearner  # late, as it brings in torch

    return DQNLearner(matchup, settings, seed)


ALGORITHM = Algorithm("dqn", __doc__, DQNSettings, _learner)


def main(arguments: Sequence[str] | None = None) -> None:
    run_command(ALGORITHM, arguments)


if __name__ == "__main__":
    main()
