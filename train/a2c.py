"""Train A2C to play blackjack."""

from collections.abc import Sequence

from blackjack_env.matchup import Matchup
from train.learner import Algorithm, Learner
from train.networks.settings import A2CSettings
from train.runner.command import run_command


def _learner(matchup: Matchup, settings: A2CSettings, seed: int) -> Learner:
    from train.networks.on_policy import A2CLearner  # late, as it brings in torch

    return A2CLearner(matchup, settings, seed)


ALGORITHM = Algorithm("a2c", __doc__, A2CSettings, _learner)


def main(arguments: Sequence[str] | None = None) -> None:
    run_command(ALGORITHM, arguments)


if __name__ == "__main__":
    main()
