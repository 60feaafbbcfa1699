"""Sizes bets by the edge and the variance that were met at each count."""

import numpy as np

from agents.learned.tabular import Floats, Integers

# A count met this often has its own edge trusted as much as the trend across all counts.
_ROUNDS_TO_TRUST = 200_000
_BANKROLLS = np.geomspace(1e6, 1, 600)  # in smallest bets; the largest first, to win ties


def best_ramp(results: Floats, bets: tuple[int, ...]) -> Integers:
    """The bet's action at each count, from its rounds, winnings and squared winnings per unit.

    Kelly's bet is the bankroll times edge / variance. Of all bankrolls, this takes the one whose
    bets, rounded to those on offer, give the highest SCORE.
    """
    rounds, sizes = results[:, 0], np.array(bets)
    if not rounds.any():
        return np.zeros(len(results), np.int64)
    edges, squares = (_steadied(rounds, results[:, power], 2 - power) for power in (1, 2))
    kelly = sizes[sizes > 0][0] * _BANKROLLS[:, None] * edges / squares
    ramps = np.searchsorted((sizes[:-1] + sizes[1:]) / 2, kelly)
    shares = rounds / rounds.sum()
    means = sizes[ramps] @ (shares * edges)
    deviations = np.sqrt(sizes[ramps] ** 2 @ (shares * squares))
    return ramps[(means / np.maximum(deviations, 1e-12)).round(9).argmax()]


def _steadied(rounds: Floats, totals: Floats, degree: int) -> Floats:
    """The mean at each count, drawn towards a level or a line where the rounds are few."""
    powers = np.vander(np.arange(len(rounds)) - len(rounds) // 2, degree + 1)
    trend = powers @ np.linalg.lstsq(powers.T * rounds @ powers, powers.T @ totals)[0]
    return (totals + _ROUNDS_TO_TRUST * trend) / (rounds + _ROUNDS_TO_TRUST)
