"""Sizes bets by the edge and the variance that were met at each count."""

import numpy as np

from agents.learned.kelly import best_bankroll, nearest_bets
from blackjack_env.arrays import Integers, Reals

# A count met this often has its own edge trusted as much as the trend across all counts.
_ROUNDS_TO_TRUST = 200_000


def best_ramp(results: Reals, bets: tuple[int, ...]) -> Integers:
    """The bet's action at each count, from its rounds, winnings and squared winnings per unit."""
    rounds, sizes = results[:, 0], np.array(bets)
    if not rounds.any():
        return np.zeros(len(results), np.int64)
    edges, squares = (_steadied(rounds, results[:, power], 2 - power) for power in (1, 2))
    bankroll = best_bankroll(edges, sizes, rounds / rounds.sum(), squares)
    return nearest_bets(bankroll * edges / squares, sizes)


def _steadied(rounds: Reals, totals: Reals, degree: int) -> Reals:
    """The mean at each count, drawn towards a level or a line where the rounds are few."""
    powers = np.vander(np.arange(len(rounds)) - len(rounds) // 2, degree + 1)
    trend = powers @ np.linalg.lstsq(powers.T * rounds @ powers, powers.T @ totals)[0]
    return (totals + _ROUNDS_TO_TRUST * trend) / (rounds + _ROUNDS_TO_TRUST)
