"""Policies that look their answer up: in a dict, an array or a list of observations."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blackjack_env.compiled.hashing import MISSING, ObservationIndex
from blackjack_env.layout import STICK, Layout
from blackjack_env.policies.answers import are_probabilities, as_array
from blackjack_env.policies.encoder import Encoder, keys_of
from blackjack_env.policies.protocols import Flags, Floats, Masks, Observations, PolicyError

_TOTALS_IN_PLAY = 22  # an array need not have rows for bust hands
_PASS_THE_ENV = 'Pass the env that it was made for, or its id, such as "Blackjack-v1".'


class TablePolicy:
    """An action for each of a list of observations. It answers 0 to any other."""

    repeatable = True

    def __init__(self, layout: Layout, observations: Observations, actions: ArrayLike) -> None:
        self.layout = layout
        self._index = ObservationIndex(layout)
        rows = self._index.add(observations)
        self._actions = np.full(len(self._index) + 1, STICK)  # the last serves MISSING
        self._actions[rows] = actions

    def __call__(self, observations: Observations, masks: Masks | None = None) -> NDArray[np.int64]:
        observations, fields = np.asarray(observations), self.layout.fields
        if observations.shape[1:] != (len(fields),):
            raise PolicyError(
                f"Expected a batch of observations of {', '.join(fields)}, with shape "
                f"(n, {len(fields)}); found shape {observations.shape}."
            )
        return self._actions.take(self._index.rows(observations))

    def lacks(self, observations: Observations) -> Flags:
        return self._index.rows(observations) == MISSING


class DictPolicy:
    """A dict from observations to entries. A `defaultdict` is read without being added to.

    It may also be keyed by `(observation, action)`, or hold a dict of actions for each.
    """

    repeatable = True

    def __init__(self, table: Mapping[Any, Any], encoder: Encoder) -> None:
        actions = encoder.layout.actions
        default = factory() if (factory := getattr(table, "default_factory", None)) else None
        if table and all(map(_is_pair, table)):
            table, default = _nested(table, actions, default), None
        self._rows = {_checked_key(key, encoder): row for row, key in enumerate(table)}
        entries = [_entry(value, actions) for value in table.values()]
        blank = np.zeros_like(entries[0]) if entries else np.array(STICK)
        if default is not None and np.shape(_entry(default, actions)) == blank.shape:
            blank = _entry(default, actions)
        if len({entry.shape for entry in entries}) > 1:
            raise PolicyError("A table's entries must be all actions, or all rows of one length.")
        self._entries = _Entries(np.array([*entries, blank]), actions)  # the last serves MISSING

    def __call__(self, observations: NDArray[Any], masks: Masks | None = None) -> NDArray[Any]:
        return self._entries.answer(self._find(observations), masks)

    def lacks(self, observations: NDArray[Any]) -> Flags:
        rows = self._find(observations)
        return (rows == MISSING) | self._entries.blank[rows]

    def _find(self, observations: NDArray[Any]) -> NDArray[np.int64]:
        return np.array([self._rows.get(key, MISSING) for key in keys_of(np.asarray(observations))])


class ArrayPolicy:
    """An array indexed by the fields of the observation, with one more axis for rows of values."""

    repeatable = True

    def __init__(self, table: NDArray[Any], encoder: Encoder) -> None:
        sizes, actions = encoder.sizes, encoder.layout.actions
        if sizes is None:
            raise PolicyError(f"An array cannot be indexed by {encoder}. Use a dict or a function.")
        self._shape = table.shape[: len(sizes)]
        least = _TOTALS_IN_PLAY if len(sizes) > 1 else sizes[0]
        if not (len(table.shape) and least <= len(table) and self._shape[1:] == sizes[1:]):
            raise PolicyError(
                f"An observation here is {encoder}, so an array must have the shape {sizes} for "
                f"actions or {(*sizes, actions)} for Q-values, not {table.shape}. {_PASS_THE_ENV}"
            )
        self._entries = _Entries(table.reshape(-1, *table.shape[len(sizes) :]), actions)

    def __call__(self, observations: Observations, masks: Masks | None = None) -> NDArray[Any]:
        return self._entries.answer(self._find(observations), masks)

    def lacks(self, observations: Observations) -> Flags:
        return self._entries.blank[self._find(observations)]

    def _find(self, observations: Observations) -> Any:
        return np.ravel_multi_index(observations.reshape(len(observations), -1).T, self._shape)


class _Entries:
    """A table's contents: actions, or rows of probabilities, or rows of Q-values. NaN is blank."""

    def __init__(self, entries: NDArray[Any], actions: int) -> None:
        if entries.dtype.kind not in "biuf" or entries.shape[1:] not in ((), (actions,)):
            raise PolicyError(
                f"A table's entry must be an action's number, or {actions} Q-values or "
                f"probabilities, not {entries[0].tolist()!r}."
            )
        unknown = np.isnan(entries)
        self.blank: Flags = unknown.reshape(len(entries), -1).all(axis=1)
        self._entries = np.where(unknown, STICK if entries.ndim == 1 else -np.inf, entries)
        self._greedy = entries.ndim == 2
        if self._greedy:
            rows = np.where(unknown, 0.0, entries)
            filled = np.count_nonzero(rows, axis=1) > 0
            if filled.any() and are_probabilities(rows[filled]).all():
                rows[~filled, STICK] = 1
                self._entries, self._greedy, self.blank = rows, False, ~filled

    def answer(self, rows: NDArray[np.int64], masks: Masks | None) -> NDArray[Any]:
        return greedy(self._entries[rows], masks) if self._greedy else self._entries[rows]


def greedy(values: Floats, masks: Masks | None) -> NDArray[np.int64]:
    """The legal action of the highest value; the first, if several tie."""
    return np.where(True if masks is None else masks, values, -np.inf).argmax(axis=1)


def _is_pair(key: Any) -> bool:
    return isinstance(key, tuple) and len(key) == 2 and isinstance(key[0], tuple)


def _nested(table: Mapping[Any, Any], actions: int, default: Any) -> dict[Any, Any]:
    nested: dict[Any, Any] = {}
    unlisted = {} if default is None else dict.fromkeys(range(actions), default)
    for (observation, action), value in table.items():
        nested.setdefault(observation, dict(unlisted))[action] = value
    return nested


def _entry(value: Any, actions: int) -> NDArray[Any]:
    if not isinstance(value, Mapping):
        return as_array(value)
    for action in value.keys() - range(actions):
        raise PolicyError(f"A table's actions are whole numbers below {actions}, not {action!r}.")
    default = factory() if (factory := getattr(value, "default_factory", None)) else np.nan
    return np.array([value.get(action, default) for action in range(actions)])


def _checked_key(key: Any, encoder: Encoder) -> tuple[Any, ...]:
    parts = tuple(key) if isinstance(key, tuple) else (key,)
    if encoder.sizes:
        fits = len(parts) == len(encoder.sizes) and all(
            part in range(size) for part, size in zip(parts, encoder.sizes, strict=True)
        )
    else:
        fits = len(parts) == np.prod(encoder.space.shape or 1)
    if not fits:
        raise PolicyError(
            f"The table has the key {key!r}, but an observation here is {encoder}. {_PASS_THE_ENV}"
        )
    return parts
