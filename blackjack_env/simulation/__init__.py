"""Bulk play: what a policy wins over millions of rounds."""

from blackjack_env.simulation.figures import Simulation
from blackjack_env.simulation.playing import MAX_ROUNDS, simulate

__all__ = ["MAX_ROUNDS", "Simulation", "simulate"]
