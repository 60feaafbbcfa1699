"""A hash table from observations to row numbers, which compiled code can read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Integers
from blackjack_env.compiled.jit import Kernel, inlined
from blackjack_env.layout import Layout

MISSING = -1
_ROW_BITS = 24  # a slot holds MISSING, or a row number in these low bits and its key above them
_SLOTS_PER_ROW = 4
_ROWS_IN_A_STEP = 10  # looking up this many rows takes as long as one step of a game


class ObservationIndex:
    """Gives each distinct observation a row number.

    The game must have few enough observations for that, which `Layout.tabulable` tells.
    """

    def __init__(self, layout: Layout) -> None:
        self.strides = layout.strides
        self.observations = np.empty((0, len(layout.fields)), np.int64)
        self.slots = np.full(1024, MISSING, np.int64)

    def __len__(self) -> int:
        return len(self.observations)

    def rows(self, observations: Integers) -> Integers:
        """Return the row of each observation, or MISSING."""
        rows = np.empty(len(observations), np.int64)
        find = _find_rows.for_steps(len(rows) / _ROWS_IN_A_STEP)
        find(self.slots, self.strides, np.require(observations, np.int64, ["C", "W"]), rows)
        return rows

    def add(self, observations: Integers) -> Integers:
        """Return the row of each observation, after making rows for the new ones."""
        rows = self.rows(observations)
        missing = np.flatnonzero(rows == MISSING)
        if len(missing):
            keys = observations[missing] @ self.strides
            _, firsts, ranks = np.unique(keys, return_index=True, return_inverse=True)
            rows[missing] = len(self) + ranks
            self._append(observations[missing[firsts]])
        return rows

    def _append(self, new: Integers) -> None:
        placed = len(self)
        self.observations = np.concatenate([self.observations, new], dtype=np.int64)
        if len(self) * _SLOTS_PER_ROW > len(self.slots):
            self.slots = np.full(1 << (len(self) * _SLOTS_PER_ROW).bit_length(), MISSING, np.int64)
            placed = 0
        place = _place_rows.for_steps((len(self) - placed) / _ROWS_IN_A_STEP)
        place(self.slots, self.strides, np.ascontiguousarray(self.observations), placed)


@inlined
def key_of(strides: Integers, observation: NDArray[Any]) -> int:
    """Return the observation's key: `observation @ strides`, an integer that identifies it."""
    key = 0
    for field in range(len(strides)):
        key += strides[field] * observation[field]
    return key


@inlined
def find_row(slots: Integers, key: int) -> int:
    """Look up an observation's key in the hash table `slots`, and return its row or MISSING."""
    entry = slots[_slot_of(slots, key)]
    return MISSING if entry == MISSING else entry & ((1 << _ROW_BITS) - 1)


@inlined
def _slot_of(slots: Integers, key: int) -> int:
    """Return the index in the hash table `slots` that holds this key, or where it would go."""
    slot = (key * 0x61C8865 >> 17) & (len(slots) - 1)
    while slots[slot] >> _ROW_BITS != key and slots[slot] != MISSING:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@Kernel
def _find_rows(slots: Integers, strides: Integers, observations: Integers, rows: Integers) -> None:
    for at in range(len(rows)):
        rows[at] = find_row(slots, key_of(strides, observations[at]))


@Kernel
def _place_rows(slots: Integers, strides: Integers, observations: Integers, first: int) -> None:
    for row in range(first, len(observations)):
        key = key_of(strides, observations[row])
        slots[_slot_of(slots, key)] = key << _ROW_BITS | row
