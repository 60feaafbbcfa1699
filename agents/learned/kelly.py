"""Sizes a learner's bets from its own estimates of the edge."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Integers, Reals

_BANKROLLS = np.geomspace(1, 1e4, 300)  # in largest bets
_QUANTILES = np.linspace(0.001, 0.999, 500)


def nearest_bets(amounts: NDArray[Any], bets: NDArray[Any]) -> Integers:
    """The index of the bet on offer that is nearest to each amount."""
    return np.searchsorted((bets[:-1] + bets[1:]) / 2, amounts)


def best_bankroll(
    edges: NDArray[Any], bets: NDArray[Any], rounds: Any = 1, variances: Any = 1
) -> float:
    """The bankroll at which Kelly's bets, rounded to those on offer, have the highest SCORE.

    Kelly's bet is the bankroll times edge / variance. Each edge stands for a number of `rounds`.
    """
    bankrolls, shares = bets[-1] * _BANKROLLS, np.ones(len(edges)) * rounds
    made = bets[nearest_bets(bankrolls[:, None] * edges / variances, bets)]
    deviations = np.sqrt(made**2 @ (shares * variances)).clip(min=1e-9)  # 0 if it never plays
    ratios = (made @ (shares * edges) / deviations).round(9)
    # With few counts, a range of bankrolls makes the same bets. At its ends two bets are tied.
    best = bankrolls[ratios == ratios.max()]
    return float(best[len(best) // 2])


def typical(edges: NDArray[Any]) -> NDArray[Any]:
    """A few edges that stand for many."""
    return np.quantile(edges, _QUANTILES)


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
