"""Bulk play: what a policy wins over millions of rounds."""

from blackjack_env.simulation.playing import MAX_ROUNDS, simulate
from blackjack_env.simulation.result import Simulation

__all__ = ["MAX_ROUNDS", "Simulation", "simulate"]
