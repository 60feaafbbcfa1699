"""`python -m train.tabular`: Q-learning and Monte Carlo control."""

from train.tabular.learner import ALGORITHM, main

__all__ = ["ALGORITHM", "main"]
