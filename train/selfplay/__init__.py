"""`python -m train.selfplay`: the player and the dealer learn from playing each other."""

from train.selfplay.command import ALGORITHM, main

__all__ = ["ALGORITHM", "main"]
