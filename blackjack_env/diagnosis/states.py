"""Gives each observation a number, and knows what the rules say of it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Booleans, Floats, Integers
from blackjack_env.engine.table.masks import masks_of
from blackjack_env.layout import ACTION_NAMES
from blackjack_env.matchup import Matchup
from blackjack_env.policies.interface import keys_of
from blackjack_env.solver import Assessment, solve
from blackjack_env.text import words


class States:
    """The solver's observations come first, in its order, and then any others that were met."""

    observations: NDArray[Any]
    native: Integers
    """The engine's own fields behind each observation; zeros where they cannot be known."""
    masks: Booleans
    """The legal actions. There are none where nobody decides, as at a bust hand."""

    def __init__(self, matchup: Matchup) -> None:
        self.matchup, self.interface = matchup, matchup.interface
        self.shows_fields = self.interface.sizes is not None and not matchup.wrappers
        self.solution = best = solve(matchup) if matchup.exact else None
        if best:
            known = best.observations, best.native_observations, best.masks
        else:
            blank = np.zeros((1, len(matchup.layout.fields)), int)
            known = self.interface.encode(blank), blank, np.ones((1, matchup.layout.actions), bool)
        self.observations, self.native, self.masks = known
        self._numbers = {key: state for state, key in enumerate(_keys(self.observations))}

    def __len__(self) -> int:
        return len(self.observations)

    @property
    def decides(self) -> Booleans:
        """Whether there is an action to take."""
        return np.logical_or.reduce(self.masks, axis=1)

    def numbers_of(self, observations: NDArray[Any]) -> Integers:
        """The state of each observation. Those not met before get new numbers."""
        firsts, places = distinct_rows(observations)
        keys = _keys(observations[firsts])
        numbers = np.array([self._numbers.setdefault(key, len(self._numbers)) for key in keys], int)
        distinct, at = np.unique(numbers, return_index=True)
        self._add(observations[firsts[at[distinct >= len(self)]]])
        return numbers[places]

    def field(self, name: str) -> Integers:
        return self.matchup.layout.column(self.native, name)

    def hand(self, state: int) -> str:
        """Such as "hard 16 against a Ten"."""
        total, shown = self.field("hand_value")[state], self.observations[state]
        if total > 21:
            return f"a bust hand of {total}"
        if total and self.masks[state].any():
            return words.situation(self.native[state], self.matchup.rules, self.matchup.seat)
        return f"the state {shown.tolist()}" if shown.size <= 20 else "a state with no decision"

    def move(self, state: int, action: int) -> str:
        """Such as "stick on hard 16 against a Ten"."""
        question = self.field("question")[state] * self.masks[state, action]
        known = question or action < len(ACTION_NAMES)
        name = words.action(question, action, self.matchup.rules) if known else f"action {action}"
        return f"{name} on {self.hand(state)}"

    def assess(self, values: Floats) -> Assessment:
        """Taking the legal action of the highest value. NaN is no value."""
        assert self.solution
        masks = self.solution.masks
        scores = np.nan_to_num(values[: len(masks)], nan=-1e300, neginf=-1e300)
        return self.solution.assess(np.where(masks, scores, -np.inf).argmax(axis=1))

    def costliest_mistake(self, values: Floats) -> str:
        assert self.solution
        played = self.assess(values)
        state = int(played.costs.argmax())
        action = int(self.solution.action_values(self.observations[state]).argmax())
        best = words.action(self.field("question")[state], action, self.matchup.rules)
        return (
            f"The costliest mistake is to {self.move(state, played.chances[state].argmax())}, "
            f"where best play is to {best}. It loses {played.costs[state]:.4f} a round."
        )

    def regret(self, values: Floats) -> float | None:
        return self.assess(values).regret if self.solution else None

    def _add(self, shown: NDArray[Any]) -> None:
        shown = shown.astype(self.observations.dtype).reshape(-1, *self.observations.shape[1:])
        layout = self.matchup.layout
        native = np.zeros((len(shown), len(layout.fields)), int)
        masks = np.full((len(shown), layout.actions), self.solution is None)
        if self.shows_fields:
            native[:, list(map(layout.fields.index, self.interface.fields))] = shown
            masks &= masks_of(self.matchup.rules, native, self.matchup.seat) & (native[:, :1] <= 21)
        self.observations = np.concatenate([self.observations, shown])
        self.native, self.masks = np.vstack([self.native, native]), np.vstack([self.masks, masks])


def cell_of_largest(scores: Floats) -> tuple[int, int]:
    """Its state and its action."""
    return divmod(int(np.nanargmax(scores)), scores.shape[1])


def distinct_rows(rows: NDArray[Any]) -> tuple[Integers, Integers]:
    """Where each distinct row first stands, and which of those each row is.

    It sorts hashes, as `np.unique` takes seconds over a million rows.
    """
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.reshape(len(rows), int(np.prod(rows.shape[1:]))).T:
        hashes = (hashes + column.astype(np.float32).view(np.uint32)) * 0x9E3779B97F4A7C15
        hashes ^= hashes >> 32
    _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
    return firsts, places


def _keys(observations: NDArray[Any]) -> list[Any]:
    """A buffer may hold an observation in another type than the env's."""
    return keys_of(observations.astype(np.float32)) if len(observations) else []
