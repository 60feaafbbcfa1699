"""What `train.tabular` learns, as a policy and as a file.

The table has a row for each hand and a cell for each action. A cell is one number, the action's
value. With a lasting shoe it is a straight line instead: the value from a fresh shoe, and a slope
for each thing that the observation tells of the cards left.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agents.runs.files import reading_arrays, write_arrays
from agents.runs.run import Run
from blackjack_env import InputError
from blackjack_env.compiled.hashing import ObservationIndex
from blackjack_env.layout import BET, MAX_TRUE_COUNT, Layout, cards_by_value, layout_of
from blackjack_env.policies import Masks, Observations

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

TABLE_FILE = "table.npz"
FORMAT = 1
MAX_COUNT = 30  # either way, of the count that sets the bet
ONE_DECK = cards_by_value(1)


class FeatureMap:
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

    feature_map: FeatureMap
    hands: Observations
    weights: Floats
    """By hand, action and feature."""
    tags: Floats
    """What each feature adds to the count."""
    ramp: Integers
    """The bet's action, for each count from -MAX_COUNT up."""
    epsilon: float = 0.0
    """Above 0, it returns probabilities, with this chance of a random legal move."""

    repeatable = True

    @property
    def layout(self) -> Layout:
        return self.feature_map.layout

    def __call__(self, observations: Observations, masks: Masks) -> Integers | Floats:
        features = self.feature_map.features(observations)
        moves = np.where(masks, self._values(observations, features), -np.inf).argmax(axis=1)
        count = np.rint(features @ self.tags).clip(-MAX_COUNT, MAX_COUNT).astype(int)
        betting = self.layout.column(observations, "question") == BET
        bets = np.minimum(self.ramp[count + MAX_COUNT], masks.sum(axis=1) - 1)
        actions = np.where(betting, bets, moves)
        return self._chances(actions, masks, ~betting) if self.epsilon else actions

    def state_values(self, observations: Observations, masks: Masks) -> Floats:
        """What the table expects its own moves to win."""
        values = self._values(observations, self.feature_map.features(observations))
        moves = np.where(masks, values, -np.inf).argmax(axis=1)
        return (self._chances(moves, masks, np.ones(len(moves), bool)) * values).sum(axis=1)

    def _values(self, observations: Observations, features: Floats) -> Floats:
        index, weights = self._lookup
        cells = weights.take(index.rows(self.feature_map.hands(observations)), axis=0)
        return np.einsum("naf,nf->na", cells, features)

    def _chances(self, actions: Integers, masks: Masks, explores: Masks) -> Floats:
        epsilon = self.epsilon * explores[:, None]
        at_random = masks / masks.sum(axis=1, keepdims=True)
        return (1 - epsilon) * np.eye(self.layout.actions)[actions] + epsilon * at_random

    @cached_property
    def _lookup(self) -> tuple[ObservationIndex, Floats]:
        index = ObservationIndex(self.feature_map.hand_layout)
        rows = index.add(self.hands)
        weights = np.zeros((len(index) + 1, *self.weights.shape[1:]))  # the last serves MISSING
        weights[rows] = self.weights
        return index, weights


def load_table(run: Run, stochastic: bool = False) -> ValueTable:
    """The policy of a tabular run: its best moves, or the epsilon-greedy one that SARSA played."""
    settings = run.config.settings
    epsilon = settings.get("epsilon") if str(settings.get("method")).endswith("sarsa") else None
    if stochastic and not (isinstance(epsilon, int | float) and 0 <= epsilon <= 1):
        raise InputError(
            f"{run.folder} gives only its best actions. Load it without stochastic, or train "
            "with --method sarsa."
        )
    feature_map = FeatureMap(layout_of(run.config.rules, run.config.seat))
    arrays = read_table(run.folder, feature_map, "hands", "weights", "tags", "ramp")
    return ValueTable(feature_map, **arrays, epsilon=(epsilon or 0.0) * stochastic)


def write_table(folder: Path, **arrays: Any) -> None:
    write_arrays(folder / TABLE_FILE, format=FORMAT, **arrays)


def read_table(folder: Path, feature_map: FeatureMap, *names: str) -> dict[str, NDArray[Any]]:
    """These arrays of a run's table file, checked against its game."""
    with reading_arrays(path := folder / TABLE_FILE) as saved:
        if (version := int(saved["format"])) > FORMAT:
            raise InputError(f"{path} has format {version}, from a newer release. Upgrade.")
        rows = len(saved["hands"])
        return {name: _checked(name, saved[name], feature_map, rows) for name in names}


def _checked(name: str, array: NDArray[Any], feature_map: FeatureMap, rows: int) -> NDArray[Any]:
    layout, width, counts = feature_map.hand_layout, feature_map.width, 2 * MAX_COUNT + 1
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
