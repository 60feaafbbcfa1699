"""Sizes a learner's bets from its own estimates of the edge."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_BANKROLLS = np.geomspace(1e4, 1, 300)  # in largest bets; the largest first, to win ties
_QUANTILES = np.linspace(0.001, 0.999, 500)


def best_bankroll(edges: NDArray[Any], bets: NDArray[Any]) -> float:
    """The bankroll at which Kelly's bets, rounded to those on offer, have the highest SCORE.

    Kelly's bet is the bankroll times the edge, if a unit's variance is taken as 1.
    """
    typical, bankrolls = np.quantile(edges, _QUANTILES), bets[-1] * _BANKROLLS
    made = bets[np.searchsorted((bets[:-1] + bets[1:]) / 2, bankrolls[:, None] * typical)]
    deviations = np.linalg.norm(made, axis=1).clip(min=1e-9)  # 0 if it sits every round out
    return float(bankrolls[(made @ typical / deviations).argmax()])
