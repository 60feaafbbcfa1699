"""The observations that a seat can meet, as an env shows them."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blackjack_env.arrays import Booleans, Floats, Integers, Masks, Observations
from blackjack_env.compiled.hashing import MISSING
from blackjack_env.errors import InputError
from blackjack_env.game_graph.observations import GoalObservations, ObservationList
from blackjack_env.layout import STICK
from blackjack_env.policies.interface import Interface, keys_of


class ObservationRows:
    """Gives a row to each distinct observation that an env shows.

    The *native* observations are the engine's own integers. Most envs show each of them in a way
    of its own, but `Blackjack-v1` and some wrappers show several alike, and those share a row.
    """

    def __init__(self, interface: Interface, native: ObservationList | GoalObservations) -> None:
        self.interface, self.native = interface, native
        self.merges = bool(interface.wrappers) or interface.encoding == "blackjack-v1"

    @cached_property
    def observations(self) -> NDArray[Any]:
        if self.interface.is_native:
            return self.native.observations
        return self._merged[0] if self.merges else self.interface.encode(self.native.observations)

    @cached_property
    def native_observations(self) -> Observations:
        return self.native.observations[self._merged[1] if self.merges else ...]

    @cached_property
    def masks(self) -> Masks:
        return self.total(self.native.masks) > 0 if self.merges else self.native.masks

    def of(self, observation: ArrayLike) -> Integers:
        """Return the row of an observation, or of each in a batch. Raise if one is unknown."""
        given, shape = np.asarray(observation), self._example.shape
        leading = given.shape[: given.ndim - len(shape)]
        whole = given.dtype.kind in "biu" or self._example.dtype.kind != "i"
        if given.shape != leading + shape or not whole:
            raise InputError(f"An observation is {self.interface}, not {given}.")
        batch = given.reshape(-1, *shape)
        rows = self.find(batch)
        if (rows == MISSING).any():
            unknown = batch[rows == MISSING][0].tolist()
            if shape == (len(self.interface.fields),):
                unknown = dict(zip(self.interface.fields, unknown, strict=True))
            rules = self.interface.rules
            raise InputError(f"No decision under {rules} has the observation {unknown}.")
        return rows.reshape(leading)[()]

    def find(self, batch: NDArray[Any]) -> Integers:
        """Return the row of each observation in a batch, or MISSING."""
        if self.interface.is_native:
            return self.native.rows(batch.astype(np.int64, copy=False))
        if self.merges or self.interface.encoding != "one-hot":
            return np.array([self._row_of_key.get(key, MISSING) for key in keys_of(batch)], int)
        runs = np.split(batch, np.cumsum(self.interface.layout.sizes[:-1]), axis=1)
        decoded = np.column_stack([run.argmax(axis=1) for run in runs])
        is_one_hot = (self.interface.encode(decoded) == batch).all(axis=1)
        return np.where(is_one_hot, self.native.rows(decoded), MISSING)

    def total(self, numbers: NDArray[Any]) -> Floats:
        """Convert numbers given per engine observation to sums per observation that the env shows.

        The two differ only if the env shows several of the engine's observations as the same one.
        """
        if not self.merges:
            return numbers
        totals = np.zeros((len(self.observations), *numbers.shape[1:]))
        np.add.at(totals, self._merged[2], numbers)
        return totals

    def mean(self, numbers: Floats, visits: Floats) -> Floats:
        """Convert numbers given per engine observation to means per observation that the env shows.

        Each mean is weighted by `visits`.
        """
        if not self.merges:
            return numbers
        rows = self._merged[2]
        weights = np.where(self.total(visits)[rows] > 0, visits, 1)
        shares = weights / self.total(weights)[rows]
        return self.total((numbers.T * shares).T)

    def action_values(self, visits: Floats, gains: Floats) -> Floats:
        """Return Q, by dividing `gains` (visits × action values) by `visits`.

        An illegal action gets -inf. `gains` may be overwritten.
        """
        if self.merges:  # an action that is legal in some of a row's hands sticks in the others
            gains = self.total(np.where(self.native.masks, gains, gains[:, :1]))
        visits = self.total(visits)
        gains /= np.where(visits, visits, 1)[:, None]
        gains[~self.masks] = -np.inf
        return gains

    @cached_property
    def _merged(self) -> tuple[NDArray[Any], Integers, Integers]:
        """The result of grouping the engine's observations by how the env shows them.

        It holds the distinct shown observations, the index of one engine observation for each of
        those, and the index of the shown observation for each engine observation.
        """
        shown = self.interface.encode(self.native.observations)
        _, firsts, rows = np.unique(shown, return_index=True, return_inverse=True, axis=0)
        return shown[firsts], firsts, rows.ravel()

    @cached_property
    def _example(self) -> NDArray[Any]:
        """An array of the shape and type of one observation."""
        if self.merges or self.interface.shows_text:
            return np.asarray(self.observations[0])
        return self.interface.encode(np.zeros((1, len(self.interface.fields)), np.int64))[0]

    @cached_property
    def _row_of_key(self) -> dict[Any, int]:
        return {key: row for row, key in enumerate(keys_of(self.observations))}


class BestPlay:
    """The optimal policy, as a lookup from observation to action. It sticks at any unknown one."""

    repeatable = True

    def __init__(self, rows: ObservationRows, actions: Integers) -> None:
        self._rows, self._actions = rows, actions

    def __call__(self, observations: NDArray[Any], masks: Masks | None = None) -> Integers:
        rows = self._rows.find(observations)
        return np.where(rows == MISSING, STICK, self._actions[rows]).astype(np.int64)

    def lacks(self, observations: NDArray[Any]) -> Booleans:
        return self._rows.find(observations) == MISSING
