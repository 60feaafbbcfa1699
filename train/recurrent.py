"""Train a network with a learned memory to count cards, from the cards revealed and the rewards."""

from collections.abc import Sequence

from blackjack_env.matchup import Matchup
from train.learner import Algorithm, Learner
from train.memory.settings import RecurrentSettings
from train.runner.command import run_command


def _learner(matchup: Matchup, settings: RecurrentSettings, seed: int) -> Learner:
    from train.memory.learner import RecurrentLearner  # late, as it brings in torch

    return RecurrentLearner(matchup, settings, seed)


ALGORITHM = Algorithm("recurrent", __doc__, RecurrentSettings, _learner, rules="memory-hard")


def main(arguments: Sequence[str] | None = None) -> None:
    run_command(ALGORITHM, arguments)


if __name__ == "__main__":
    main()
