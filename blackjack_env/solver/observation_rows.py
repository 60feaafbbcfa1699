"""The observations that a seat can meet, as an env shows them."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blackjack_env.arrays import Floats, Integers, Masks, Observations
from blackjack_env.compiled.hashing import MISSING, ObservationIndex
from blackjack_env.errors import InputError
from blackjack_env.policies.interface import Interface, keys_of
from blackjack_env.solver.decision_process import DecisionProcess


class ObservationRows:
    """Has a row for each distinct observation. `Blackjack-v1` shows several native ones alike."""

    def __init__(self, interface: Interface, native: Observations, masks: Masks) -> None:
        self.interface = interface
        self.observations: NDArray[Any] = native
        self.masks, self.native_observations = masks, native
        self._row_of_native = np.arange(len(native))
        if not interface.is_native:
            shown = interface.encode(native)
            _, firsts, rows = np.unique(shown, return_index=True, return_inverse=True, axis=0)
            self.observations, self._row_of_native = shown[firsts], rows.ravel()
            self.masks, self.native_observations = self.total(masks) > 0, native[firsts]

    def of(self, observation: ArrayLike) -> Integers:
        """The row of one observation, or those of a batch."""
        given, shape = np.asarray(observation), self.observations.shape[1:]
        leading = given.shape[: given.ndim - len(shape)]
        whole = given.dtype.kind in "biu" or self.observations.dtype.kind != "i"
        if given.shape != leading + shape or not whole:
            raise InputError(f"An observation is {self.interface}, not {given}.")
        batch = given.reshape(-1, *shape)
        rows = self._find(batch)
        if (rows == MISSING).any():
            unknown = batch[rows == MISSING][0].tolist()
            if shape == (len(self.interface.fields),):
                unknown = dict(zip(self.interface.fields, unknown, strict=True))
            rules = self.interface.rules
            raise InputError(f"No decision under {rules} has the observation {unknown}.")
        return rows.reshape(leading)[()]

    def total(self, numbers: NDArray[Any]) -> Floats:
        """Numbers for each native observation, summed for each row."""
        totals = np.zeros((len(self.observations), *numbers.shape[1:]))
        np.add.at(totals, self._row_of_native, numbers)
        return totals

    def mean(self, numbers: Floats, visits: Floats) -> Floats:
        """Numbers for each native observation, averaged by visits for each row."""
        if self.interface.is_native:
            return numbers
        weights = np.where(self.total(visits)[self._row_of_native] > 0, visits, 1)
        shares = weights / self.total(weights)[self._row_of_native]
        return self.total((numbers.T * shares).T)

    def action_values(
        self, process: DecisionProcess, probabilities: Floats, discount: float = 1
    ) -> Floats:
        """Q of the policy with these probabilities, for each row; -inf for an illegal action."""
        visits, gains = process.with_trembles(probabilities, discount)
        visits, gains = self.total(visits), self.total(np.where(process.masks, gains, gains[:, :1]))
        return np.where(self.masks, gains / np.where(visits, visits, 1)[:, None], -np.inf)

    def _find(self, batch: NDArray[Any]) -> Integers:
        if not self.interface.is_native:
            return np.array([self._row_of_key.get(key, MISSING) for key in keys_of(batch)], int)
        index, rows = self._index
        found = index.rows(batch)
        outside = ((batch < 0) | (batch >= self.interface.layout.sizes)).any(axis=1)
        return np.where(outside | (found == MISSING), MISSING, rows[found])

    @cached_property
    def _row_of_key(self) -> dict[Any, int]:
        return {key: row for row, key in enumerate(keys_of(self.observations))}

    @cached_property
    def _index(self) -> tuple[ObservationIndex, Integers]:
        index = ObservationIndex(self.interface.layout)
        return index, index.add(self.observations).argsort()
