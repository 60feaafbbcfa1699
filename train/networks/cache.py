"""A game has few distinct observations, so between two updates a network runs once for each."""

from collections.abc import Callable

import numpy as np

from blackjack_env.arrays import Integers, Masks, Observations
from blackjack_env.compiled.hashing import ObservationIndex
from blackjack_env.layout import Layout

Outputs = tuple[np.ndarray, ...]


class OutputCache:
    """`outputs` and `masks` have a row for each observation in `index`."""

    def __init__(self, network: Callable[[Observations, Masks], Outputs], layout: Layout) -> None:
        self._network = network
        self.index = ObservationIndex(layout)
        self.masks = np.empty((0, layout.actions), bool)
        self.refresh()

    def refresh(self) -> None:
        self.outputs = self._network(self.index.observations, self.masks)

    def rows(self, observations: Observations, masks: Masks) -> Integers:
        """The row of each observation. The network is asked about the new ones."""
        rows, known = self.index.add(observations), len(self.masks)
        if len(self.index) > known:
            self.masks = np.resize(self.masks, (len(self.index), masks.shape[1]))
            is_new = rows >= known
            self.masks[rows[is_new]] = masks[is_new]
            new = self._network(self.index.observations[known:], self.masks[known:])
            self.outputs = tuple(map(np.concatenate, zip(self.outputs, new, strict=True)))
        return rows

    def distinct(self, rows: Integers) -> tuple[Observations, Integers]:
        """The distinct observations at these rows, and each row's place among them."""
        present = np.zeros(len(self.index), bool)
        present[rows] = True
        return self.index.observations[present], (present.cumsum() - 1).take(rows)
