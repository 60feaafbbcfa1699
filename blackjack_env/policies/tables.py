"""Plays a lookup table as a policy: the library's `TablePolicy`, or a user's dict or array."""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blackjack_env.arrays import Booleans, Floats, Masks, Observations
from blackjack_env.compiled.hashing import MISSING, ObservationIndex
from blackjack_env.layout import STICK, Layout
from blackjack_env.policies.answers import (
    GREEDY,
    PROBABILITIES,
    SAMPLED,
    are_probabilities,
    as_array,
    greedy,
    softmax,
)
from blackjack_env.policies.interface import Interface, keys_of
from blackjack_env.policies.protocols import PolicyError
from blackjack_env.rules import MAX_BETS

_TOTALS_IN_PLAY = 22  # an array need not have rows for bust hands
_COARSE_ROUNDING = 0.0501  # the largest error in a probability rounded to one decimal place
# The type names to remove from a printed key, such as np.int64 in "(np.int64(16), 10, False)".
_TYPE_NAME = re.compile(r"np\.\w+(?=\()|np\.|array|dtype=\w+|(?<=e)_")
_OTHER_SEPARATORS = re.compile(r"(?<=[\w.])\s+(?=\w)|(?<=\d)_")  # as in [16 10 0] and 16_10_0
_PASS_THE_ENV = 'Pass the env that it was made for, or its id, such as "Blackjack-v1".'


class TablePolicy:
    """A policy that looks up each observation in a list, and sticks if it is not listed.

    `answers` holds an action, or a row of action probabilities, for each listed observation.
    """

    repeatable = True

    def __init__(self, layout: Layout, observations: Observations, answers: ArrayLike) -> None:
        answers, self._index = np.asarray(answers), ObservationIndex(layout)
        sticks = [STICK] if answers.ndim == 1 else np.eye(1, layout.actions, STICK)
        self._rows = np.append(self._index.add(observations).argsort(), MISSING)
        self._answers = np.concatenate([answers, sticks])  # MISSING selects the last row
        self._sizes = np.array(layout.sizes, np.uint64)

    def __call__(self, observations: Observations, masks: Masks | None = None) -> NDArray[Any]:
        return self._answers.take(self.rows(observations), axis=0)

    def lacks(self, observations: Observations) -> Booleans:
        return self.rows(observations) == MISSING

    def rows(self, observations: Observations) -> NDArray[np.int64]:
        """Return the position of each observation in the list, or MISSING."""
        rows = self._rows.take(self._index.rows(observations))
        outside = np.asarray(observations, np.int64).view(np.uint64) >= self._sizes
        # An observation with a field out of range could get the same key as a valid one.
        return np.where(outside.any(axis=1), MISSING, rows) if outside.any() else rows


class Lookup:
    """Looks up observations in a user's dict or array, and gives NaN where there is no entry.

    A dict may also be keyed by `(observation, action)`, or hold a dict of actions for each
    observation. Its keys may be strings such as "(16, 10, 0)", as they are in JSON. Reading a
    `defaultdict` adds nothing to it. `sizes` is how many values each field of an observation can
    take, if that differs from the env's.
    """

    def __init__(self, table: Any, interface: Interface, sizes: tuple[int, ...] | None = None):
        self._interface, self._sizes = interface, sizes or interface.sizes
        self._actions = interface.layout.actions
        self._rows: dict[Any, int] | None = None
        self.default: Any = None
        """The entry for an unlisted observation, if the table is a `defaultdict`."""
        entries = self._of_dict(table) if isinstance(table, Mapping) else self._of_array(table)
        if entries.dtype.kind not in "biuf" or entries.shape[1:] not in ((), (self._actions,)):
            raise PolicyError(
                f"A table's entry must be an action's number, or {self._actions} Q-values or "
                f"probabilities, not {np.asarray(entries[0]).tolist()!r}."
            )
        self.entries: Floats = np.concatenate([entries, np.full((1, *entries.shape[1:]), np.nan)])

    def __call__(self, shown: NDArray[Any]) -> Floats:
        return self.entries[self.rows(shown)]

    def rows(self, shown: NDArray[Any]) -> NDArray[np.int64]:
        """Return each observation's row of `entries`. MISSING selects the last row, of NaN."""
        if self._rows is not None:
            return np.array([self._rows.get(key, MISSING) for key in keys_of(shown)], int)
        index = shown.reshape(len(shown), -1)
        rows = np.ravel_multi_index(tuple(index.T), self._shape, mode="clip")
        return np.where((index < self._shape).all(axis=1), rows, MISSING)

    def _of_array(self, table: Any) -> NDArray[Any]:
        array, sizes, shown = as_array(table), self._sizes, self._interface
        if array.dtype == object:  # None marks a missing entry
            with suppress(TypeError, ValueError):
                array = array.astype(float)
        if sizes is None:
            raise PolicyError(f"An array cannot be indexed by {shown}. Use a dict or a function.")
        self._shape = array.shape[: len(sizes)]
        least = _TOTALS_IN_PLAY if len(sizes) > 1 else sizes[0]
        if not (array.ndim and least <= len(array) and self._shape[1:] == sizes[1:]):
            raise PolicyError(
                f"An observation here is {shown}, so an array must have the shape {sizes} for "
                f"actions or {(*sizes, self._actions)} for Q-values, not {array.shape}. "
                f"{_PASS_THE_ENV} Or key it by observation: for Sutton and Barto's, "
                "{(t + 12, up + 1, ace): q[t, up, ace] for t, up, ace in np.ndindex(10, 10, 2)}."
            )
        return array.reshape(-1, *array.shape[len(sizes) :])

    def _of_dict(self, table: Mapping[Any, Any]) -> NDArray[Any]:
        default = _default_of(table)
        if any(isinstance(key, str) and key.endswith("weight") for key in table):
            raise PolicyError(
                "This dict holds a network's weights. Make the network, call its load_state_dict "
                "with them, and pass the network."
            )
        if not self._interface.shows_text:
            table = with_parsed_keys(table)
        table = {key: value for key, value in table.items() if value is not None}
        if table and all(map(self._is_pair, table)):
            table, default = _nested(table, range(self._actions), default), None
        self._rows = {self._checked(key): row for row, key in enumerate(table)}
        entries = [self._entry(value) for value in table.values()]
        self.default = None if default is None else self._entry(default)
        if len({entry.shape for entry in entries}) > 1:
            raise PolicyError("A table's entries must be all actions, or all rows of one length.")
        return np.array(entries) if entries else np.empty((0, *np.shape(self.default)))

    def _is_pair(self, key: Any) -> bool:
        numbered = self._sizes is not None and len(self._sizes) == 1
        return isinstance(key, tuple) and len(key) == 2 and (numbered or np.ndim(key[0]) > 0)

    def _entry(self, value: Any) -> NDArray[Any]:
        if not isinstance(value, Mapping):
            if isinstance(value, list | tuple):
                value = [np.nan if number is None else number for number in value]
            return as_array(value).squeeze()
        default = np.nan if (default := _default_of(value)) is None else default
        value = {key: it for key, it in with_parsed_keys(value).items() if it is not None}
        for key in value.keys() - range(self._actions):
            raise PolicyError(f"A table's actions are numbers below {self._actions}, not {key!r}.")
        return np.array([value.get(action, default) for action in range(self._actions)])

    def _checked(self, key: Any) -> tuple[Any, ...]:
        parts = tuple(key) if isinstance(key, tuple) else (key,)
        if self._sizes:
            fits = len(parts) == len(self._sizes) and all(
                part in range(size) for part, size in zip(parts, self._sizes, strict=True)
            )
        else:
            fits = len(parts) == np.prod(self._interface.space.shape or 1)
        if not fits:
            raise PolicyError(
                f"The table has the key {key!r}, but an observation here is {self._interface}. "
                + self._fix_for(parts)
            )
        return parts

    def _fix_for(self, key: tuple[Any, ...]) -> str:
        """Return a sentence on how to fix a dict whose key is not an observation of this env."""
        sizes, fields = self._sizes or (), self._interface.fields
        if self._interface.wrappers or len(sizes) != len(fields):
            return _PASS_THE_ENV
        if len(key) == len(sizes):
            at = [part in range(size) for part, size in zip(key, sizes, strict=True)].index(False)
            ace = " An ace is 1." * (fields[at] == "dealer_upcard")
            return (
                f"{fields[at]} is a whole number from 0 to {sizes[at] - 1}, not {key[at]!r}.{ace} "
                "Write the keys in this order, or pass the env that the table was made for."
            )
        if len(key) == len(sizes) + 1 and key[-1] in range(self._actions):
            return (
                "If it was made for another env, pass that env. If each key ends in an action, "
                "pass: {(key[:-1], key[-1]): value for key, value in table.items()}"
            )
        return _PASS_THE_ENV


class UsersTable:
    """Plays a dict or array of actions, probabilities or Q-values.

    A row of zeros counts as a missing entry, since a learner has probably never updated it.
    """

    def __init__(self, table: Any, interface: Interface, stochastic: bool = False) -> None:
        self._lookup = lookup = Lookup(table, interface)
        entries = lookup.entries.copy()
        if entries.ndim == 1:
            self._unlearned = np.isnan(entries)
        else:
            self._unlearned = (np.isnan(entries) | (entries == 0)).all(axis=1)
        if lookup.default is not None and lookup.default.shape == entries.shape[1:]:
            entries[MISSING] = lookup.default
        self._are_values = entries.ndim == 2 and not self._holds_probabilities(interface)
        self.read_as = None if entries.ndim == 1 else PROBABILITIES
        if entries.ndim == 1:
            entries[np.isnan(entries)] = STICK
            entries = entries.astype(int) if np.isin(entries, range(MAX_BETS)).all() else entries
        elif self._are_values:
            self.read_as = SAMPLED if stochastic else GREEDY
            if stochastic:  # logits of zero are a policy, the uniform one
                self._unlearned = np.asarray(np.isnan(entries).all(axis=1))
            entries[np.isnan(entries)] = -np.inf
        else:
            entries[np.isnan(entries)] = 0
            entries[self._unlearned & ~are_probabilities(entries)] = np.eye(entries.shape[1])[STICK]
        self._entries = entries

    def __call__(self, shown: NDArray[Any], masks: Masks) -> NDArray[Any]:
        entries = self._entries[self._lookup.rows(shown)]
        if not self._are_values:
            return entries
        return (greedy if self.read_as == GREEDY else softmax)(entries, masks)

    def lacks(self, shown: NDArray[Any]) -> Booleans:
        return self._unlearned[self._lookup.rows(shown)]

    def _holds_probabilities(self, interface: Interface) -> bool:
        """Return True if the rows are probabilities, and False if they are Q-values.

        If the whole table leaves that unclear, only the rows that can occur in play are judged. If
        it is still unclear, raise `PolicyError`.
        """
        learned = np.flatnonzero(~self._unlearned)
        entries = self._lookup.entries
        rows = np.where(np.isnan(entries), 0, entries)
        with np.errstate(invalid="ignore"):
            exact, near = are_probabilities(rows), are_probabilities(rows, _COARSE_ROUNDING)
        infinite = (rows == np.inf).any(axis=1) | (rows == -np.inf).all(axis=1)
        in_doubt = infinite.any() or (near.any() and not exact[learned].all())
        if in_doubt and (listed := interface.every_observation()):
            learned = np.intersect1d(learned, self._lookup.rows(interface.encode(listed[0])))
        for row in entries[learned[infinite[learned]]][:1]:
            raise PolicyError(f"The table holds {row.tolist()}: its learning has diverged.")
        if exact[learned].all():
            return len(learned) > 0
        telling = learned[rows[learned].min(axis=1) < rows[learned].max(axis=1)]
        if len(telling) and near[telling].mean() >= 0.5:
            raise PolicyError(
                "The table could hold probabilities or Q-values: most rows add up to about 1, but "
                f"{entries[learned[~exact[learned]][0]].tolist()} does not. Divide each row by its "
                "sum, or for Q-values pass each row's argmax."
            )
        return False


def with_parsed_keys(table: Mapping[Any, Any]) -> dict[Any, Any]:
    """Turn printed keys, such as `"(16, 10, 0)"`, back into observations and actions."""
    parsed = {parse_key(key) if isinstance(key, str) else key: it for key, it in table.items()}
    if len(parsed) < len(table):
        raise PolicyError("Two of the table's keys are the same observation. Keep one.")
    return parsed


def parse_key(printed: str) -> Any:
    """Turn a string such as "(16, 10, 0)" back into an observation, an action or a pair of both."""
    literal = _OTHER_SEPARATORS.sub(",", _TYPE_NAME.sub("", printed.strip()))
    try:
        return _whole_numbers(ast.literal_eval(literal))
    except (ValueError, TypeError, SyntaxError, OverflowError):
        raise PolicyError(
            f'The key {printed!r} is not an observation, such as "(16, 10, 0)", or an action\'s '
            "number."
        ) from None


def _whole_numbers(key: Any) -> Any:
    if not isinstance(key, tuple | list):
        return int(key) if key == int(key) else key
    return _whole_numbers(key[0]) if len(key) == 1 else tuple(map(_whole_numbers, key))


def _default_of(table: Mapping[Any, Any]) -> Any:
    return factory() if (factory := getattr(table, "default_factory", None)) else None


def _nested(table: Mapping[Any, Any], actions: range, default: Any) -> dict[Any, Any]:
    nested: dict[Any, Any] = {}
    unlisted = {} if default is None else dict.fromkeys(actions, default)
    for (observation, action), value in table.items():
        nested.setdefault(observation, dict(unlisted))[action] = value
    return nested
