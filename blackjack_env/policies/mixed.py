"""A mixed strategy: a table of each action's chance."""

import numpy as np
from numpy.typing import NDArray

from blackjack_env.layout import STICK, Layout
from blackjack_env.policies.protocols import Flags, Masks, Observations
from blackjack_env.policies.tables import TablePolicy


class MixedPolicy:
    """Looks up the chance of each action. It sticks at an observation that it does not list."""

    repeatable = True

    def __init__(
        self, layout: Layout, observations: Observations, chances: NDArray[np.float64]
    ) -> None:
        self.layout = layout
        self._rows = TablePolicy(layout, observations, 1 + np.arange(len(observations)))
        self._chances = np.concatenate([np.eye(1, layout.actions, STICK), chances])

    def __call__(
        self, observations: Observations, masks: Masks | None = None
    ) -> NDArray[np.float64]:
        return self._chances.take(self._rows(observations), axis=0)

    def lacks(self, observations: Observations) -> Flags:
        return self._rows.lacks(observations)
