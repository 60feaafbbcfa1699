"""A batch holds few distinct observations, so a network need only run once for each."""

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.hashing import ObservationIndex
from blackjack_env.policies import Observations
from blackjack_env.rules.layout import Layout

Rows = NDArray[np.int64]


class Distinct:
    def __init__(self, layout: Layout) -> None:
        self._index = ObservationIndex(layout) if layout.tabulable else None

    def __call__(self, observations: Observations) -> tuple[Rows, Rows]:
        """One sample of each distinct observation, and which of those each sample is like."""
        samples = np.arange(len(observations))
        if self._index is None:
            return samples, samples
        rows = self._index.add(observations)
        sample_of_row = np.full(len(self._index), -1)
        sample_of_row[rows] = samples
        present = sample_of_row >= 0
        return sample_of_row[present], (present.cumsum() - 1).take(rows)
