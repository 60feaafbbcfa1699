"""`python -m train.sweep`: many seeds and settings."""

from train.sweep.command import main

__all__ = ["main"]
