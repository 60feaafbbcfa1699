"""Train A2C to play blackjack."""

from train.learner import Algorithm
from train.networks.on_policy_settings import A2CSettings
from train.runner.command import command

ALGORITHM = Algorithm("a2c", __doc__, A2CSettings, "train.networks.on_policy:A2CLearner")
main = command(ALGORITHM)

if __name__ == "__main__":
    main()
