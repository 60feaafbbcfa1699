"""Train DQN to play blackjack."""

from train.learner import Algorithm
from train.networks.off_policy_settings import DQNSettings
from train.runner.command import command

ALGORITHM = Algorithm("dqn", __doc__, DQNSettings, "train.networks.off_policy:DQNLearner")
main = command(ALGORITHM)

if __name__ == "__main__":
    main()
