"""The .npz checkpoints of the tabular, recurrent and self-play learners."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blackjack_env import InputError
from blackjack_env.files import reading_arrays, write_arrays
from blackjack_env.runs.run import MAX_STEPS

FORMAT = 1


class Checkpoint(dict[str, NDArray[Any]]):
    """A checkpoint's arrays, with methods that return one after checking its shape and range."""

    @property
    def steps(self) -> int:
        return int(self.indices("steps", (), MAX_STEPS * 2))  # the last batch may run over

    def reals(
        self, name: str, shape: tuple[int, ...], low: float = -np.inf, high: float = np.inf
    ) -> NDArray[Any]:
        return self._checked(name, shape, np.float64, low, high)

    def indices(self, name: str, shape: tuple[int, ...], sizes: ArrayLike) -> NDArray[Any]:
        """Return the named array of integers, after checking that each is in `range(sizes)`."""
        return self._checked(name, shape, np.int64, 0, np.subtract(sizes, 1))

    def _checked(
        self, name: str, shape: tuple[int, ...], dtype: type, low: Any, high: Any
    ) -> NDArray[Any]:
        array: NDArray[Any] = self[name].astype(dtype, casting="safe")
        if array.shape != shape:
            raise ValueError(f"{name} has shape {array.shape}; this run needs {tuple(shape)}")
        if not np.all(np.isfinite(array) & (low <= array) & (array <= high)):
            raise ValueError(f"{name} has a value out of range")
        return array


def write_checkpoint(path: Path, **arrays: ArrayLike) -> None:
    write_arrays(path, format=FORMAT, **arrays)


@contextmanager
def reading_checkpoint(path: Path) -> Iterator[Checkpoint]:
    """Open a checkpoint. A failed check inside the `with` block is reported as a damaged file."""
    with reading_arrays(path) as arrays:
        if (version := int(arrays["format"])) > FORMAT:
            raise InputError(f"{path} has format {version}, from a newer release. Upgrade.")
        yield Checkpoint(arrays)
