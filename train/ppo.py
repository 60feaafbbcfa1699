"""Train PPO to play blackjack: plain PPO where there are two actions, else MaskablePPO."""

from train.learner import Algorithm
from train.networks.on_policy_settings import PPOSettings
from train.runner.command import command

ALGORITHM = Algorithm("ppo", __doc__, PPOSettings, "train.networks.on_policy:PPOLearner")
main = command(ALGORITHM)

if __name__ == "__main__":
    main()
