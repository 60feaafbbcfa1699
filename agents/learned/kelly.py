"""Sizes a learner's bets by the Kelly criterion, from the learner's own estimates.

The *edge* is the expected winnings of a bet of 1. The Kelly bet is bankroll × edge / variance. The
bankroll is chosen to give the highest SCORE, which is 10⁶ × mean² / variance of a round's winnings.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Integers, Reals

_BANKROLLS = np.geomspace(1, 1e4, 300)  # in multiples of the largest bet
_QUANTILES = np.linspace(0.001, 0.999, 500)
# After this many rounds at one count, its own mean weighs as much as the trend across all counts.
_ROUNDS_TO_TRUST = 200_000


def nearest_bets(amounts: NDArray[Any], bets: NDArray[Any]) -> Integers:
    """Return the index of the bet on offer that is nearest to each amount."""
    return np.searchsorted((bets[:-1] + bets[1:]) / 2, amounts)


def best_bankroll(
    edges: NDArray[Any], bets: NDArray[Any], rounds: Any = 1, variances: Any = 1
) -> float:
    """Return the bankroll that makes Kelly betting win the most for its risk (the highest SCORE).

    A Kelly bet is bankroll × edge / variance, rounded to the nearest of `bets`. An edge is the
    expected winnings of a bet of 1, and `rounds` says how often each of the `edges` occurs.
    """
    bankrolls, shares = bets[-1] * _BANKROLLS, np.ones(len(edges)) * rounds
    made = bets[nearest_bets(bankrolls[:, None] * edges / variances, bets)]
    deviations = np.sqrt(made**2 @ (shares * variances)).clip(min=1e-9)  # 0 if it never plays
    ratios = (made @ (shares * edges) / deviations).round(9)
    # A whole range of bankrolls may make the same bets. Its middle is the safest choice.
    best = bankrolls[ratios == ratios.max()]
    return float(best[len(best) // 2])


def quantiles(edges: NDArray[Any]) -> NDArray[Any]:
    """Return 500 evenly spaced quantiles of `edges`, as a short summary of a long array."""
    return np.quantile(edges, _QUANTILES)


def best_ramp(results: Reals, bets: tuple[int, ...]) -> Integers:
    """Return the bet to make at each card count, as an index into `bets`.

    `results` has a row for each count: the rounds played, the sum of their winnings per unit bet,
    and the sum of the squares of those winnings.
    """
    rounds, sizes = results[:, 0], np.array(bets)
    if not rounds.any():
        return np.zeros(len(results), np.int64)
    edges, squares = (_smoothed_means(rounds, results[:, power], 2 - power) for power in (1, 2))
    bankroll = best_bankroll(edges, sizes, rounds / rounds.sum(), squares)
    return nearest_bets(bankroll * edges / squares, sizes)


def _smoothed_means(rounds: Reals, totals: Reals, degree: int) -> Reals:
    """Return `totals / rounds` for each card count, smoothed to reduce the noise of rare counts.

    A polynomial of this `degree` is fitted across the counts. The fewer rounds a count has, the
    further its mean is pulled towards the polynomial.
    """
    powers = np.vander(np.arange(len(rounds)) - len(rounds) // 2, degree + 1)
    trend = powers @ np.linalg.lstsq(powers.T * rounds @ powers, powers.T @ totals)[0]
    return (totals + _ROUNDS_TO_TRUST * trend) / (rounds + _ROUNDS_TO_TRUST)
