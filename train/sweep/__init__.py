"""`python -m train.sweep`: trains runs with many seeds and settings, and ranks them."""

from train.sweep.command import main

__all__ = ["main"]
