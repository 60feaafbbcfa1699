"""What `train.tabular` learns, as a policy and as a file.

The table has a row for each hand and a cell for each action. A cell is one number, the action's
value. With a lasting shoe it is a straight line instead: the value from a fresh shoe, and a slope
for each thing that the observation tells of the cards left.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from agents.runs.files import replacing
from agents.runs.run import Run
from blackjack_env import InputError
from blackjack_env.compiled.hashing import ObservationIndex
from blackjack_env.policies import Masks, Observations
from blackjack_env.rules.layout import BET, MAX_TRUE_COUNT, Layout, cards_by_value, layout_of

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

TABLE_FILE = "table.npz"
FORMAT = 1
MAX_TABLE_BYTES = 500_000_000
MAX_COUNT = 30  # either way, of the count that sets the bet
ONE_DECK = cards_by_value(1)


class Reading:
    """Parts an observation into the hand, which picks a row, and what it tells of the shoe."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.of_shoe = np.array([f.startswith(("true_count", "unseen")) for f in layout.fields])
        self.width = 1 + int(self.of_shoe.sum())
        sizes = np.where(self.of_shoe, 1, layout.sizes).tolist()
        self.hand_layout = Layout(layout.fields, tuple(sizes), layout.actions)

    def hands(self, observations: Observations) -> Observations:
        return observations * ~self.of_shoe

    def features(self, observations: Observations) -> Floats:
        """A 1; then the true count, or each rank's surplus in an average unseen deck."""
        shoe = observations[:, self.of_shoe]
        if shoe.shape[1] == len(ONE_DECK):
            surplus = 52 * shoe / np.maximum(shoe.sum(axis=1, keepdims=True), 1) - ONE_DECK
        else:
            surplus = shoe - MAX_TRUE_COUNT
        return np.column_stack([np.ones(len(shoe)), surplus])


@dataclass(frozen=True, eq=False)
class ValueTable:
    """Takes the legal action of the highest value, and action 0 with a hand that it never met."""

    reading: Reading
    hands: Observations
    weights: Floats
    """By hand, action and feature."""
    tags: Floats
    """What each feature adds to the count."""
    ramp: Integers
    """The bet's action, for each count from -MAX_COUNT up."""

    def __call__(self, observations: Observations, masks: Masks) -> Integers:
        features = self.reading.features(observations)
        index, weights = self._lookup
        cells = weights.take(index.rows(self.reading.hands(observations)), axis=0)
        values = np.einsum("naf,nf->na", cells, features)
        moves = np.where(masks, values, -np.inf).argmax(axis=1)
        count = np.rint(features @ self.tags).clip(-MAX_COUNT, MAX_COUNT).astype(int)
        betting = self.reading.layout.column(observations, "question") == BET
        bets = np.minimum(self.ramp[count + MAX_COUNT], masks.sum(axis=1) - 1)
        return np.where(betting, bets, moves)

    @cached_property
    def _lookup(self) -> tuple[ObservationIndex, Floats]:
        index = ObservationIndex(self.reading.hand_layout)
        rows = index.add(self.hands)
        weights = np.zeros((len(index) + 1, *self.weights.shape[1:]))  # the last serves MISSING
        weights[rows] = self.weights
        return index, weights


def load_table(run: Run) -> ValueTable:
    """The policy of a tabular run."""
    reading = Reading(layout_of(run.config.rules, run.config.seat))
    return ValueTable(
        reading, **read_arrays(run.folder, reading, "hands", "weights", "tags", "ramp")
    )


def write_arrays(folder: Path, **arrays: Any) -> None:
    with replacing(folder / TABLE_FILE) as draft, draft.open("wb") as file:
        np.savez(file, format=FORMAT, **arrays)


def read_arrays(folder: Path, reading: Reading, *names: str) -> dict[str, NDArray[Any]]:
    """These arrays of a run's table file, checked against its game. Nothing is unpickled."""
    path = folder / TABLE_FILE
    if not path.is_file():
        raise InputError(f"{folder} has no {TABLE_FILE}. Restore it, or train again.")
    try:
        with ZipFile(path) as archive, np.load(path, allow_pickle=False) as saved:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_TABLE_BYTES:
                raise InputError(f"{path} holds over {MAX_TABLE_BYTES:,} bytes: too big a table.")
            if (version := int(saved["format"])) > FORMAT:
                raise InputError(f"{path} has format {version}, from a newer release. Upgrade.")
            rows = len(saved["hands"])
            return {name: _checked(name, saved[name], reading, rows) for name in names}
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy each have several of their own
        raise InputError(f"{path} is damaged ({error}). Restore it, or train again.") from None


def _checked(name: str, array: NDArray[Any], reading: Reading, rows: int) -> NDArray[Any]:
    layout, width, counts = reading.hand_layout, reading.width, 2 * MAX_COUNT + 1
    # A shape, and for whole numbers the bound that they stay below.
    expected: dict[str, tuple[tuple[int, ...], Any]] = {
        "hands": ((rows, len(layout.fields)), layout.sizes),
        "weights": ((rows, layout.actions, width), None),
        "tags": ((width,), None),
        "ramp": ((counts,), layout.actions),
        "steps": ((), np.inf),
        "sums": ((rows, layout.actions, width, width + 1), None),
        "results": ((counts, 3), None),
    }
    shape, bound = expected[name]
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}; this run's rules need {shape}")
    array = array.astype(np.float64 if bound is None else np.int64, casting="safe")
    if not np.all(np.isfinite(array) if bound is None else (array >= 0) & (array < bound)):
        raise ValueError(f"{name} has a value out of range")
    return array
