"""`python -m train.tabular`: Q-learning, Monte Carlo control and SARSA."""

from train.tabular.learner import ALGORITHM, main

__all__ = ["ALGORITHM", "main"]
