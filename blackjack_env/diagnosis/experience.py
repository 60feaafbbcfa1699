"""Transitions in the order of play: those that `watch` saw, or those that a learner stored."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Booleans, Floats, Integers
from blackjack_env.diagnosis.recording import RESET, Recording
from blackjack_env.diagnosis.states import States, distinct_rows
from blackjack_env.errors import InputError
from blackjack_env.policies.answers import as_array

NONE = -1  # in place of the transition that follows

_FORMS = (
    "transitions= takes (states, actions, rewards, next_states, dones), each with a row for each "
    "transition, or a Stable-Baselines3 replay buffer. For a list of transitions, pass zip(*list)."
)


class Transitions(NamedTuple):
    """States are the numbers that `States` gives."""

    states: Integers
    actions: Integers
    rewards: Floats
    next_states: Integers
    dones: Booleans
    follows: Integers
    """The place of the episode's next transition, or NONE."""

    def only(self, kept: NDArray[Any]) -> "Transitions":
        """Those at the places, or with the flags, in `kept`."""
        places = np.full(len(self.states) + 1, NONE)  # the last serves NONE
        places[:-1][kept] = np.arange(len(self.states[kept]))
        chosen = Transitions(*(column[kept] for column in self))
        return chosen._replace(follows=places[chosen.follows])

    def totals(self, shape: tuple[int, ...], terms: NDArray[Any] | None = None) -> Floats:
        """For each state and action, the sum of its transitions' terms, or else their number."""
        cells = self.states * shape[1] + self.actions
        return np.bincount(cells, terms, shape[0] * shape[1]).reshape(shape).astype(float)


def watched(recordings: list[Recording], states: States) -> tuple[Transitions, Booleans]:
    """Every step, and whether it is one in which a vector env only resets."""
    tables, resets = [], []
    for recording in recordings:
        observations, actions, rewards, terminated, truncated = recording.steps()
        flat = observations.reshape(actions.size, *observations.shape[2:])
        firsts, places = distinct_rows(flat)
        shown = flat[firsts]
        inner = recording.matchup.interface
        for wrapper in states.matchup.wrappers[len(inner.wrappers) :]:  # those around the watcher
            shown = np.array([wrapper.observation(each) for each in inner.unbatch(shown)])
            inner = replace(inner, wrappers=(*inner.wrappers, wrapper))
        seen = states.numbers_of(shown)[places].reshape(actions.shape)
        after_an_end = np.roll(terminated | truncated, 1, axis=0) & recording.spends_a_step
        tables.append([np.roll(seen, 1, axis=0), actions, rewards, seen, terminated])
        resets.append(after_an_end)
    if not recordings:
        return _in_order(*np.zeros((5, 0, 1))), np.zeros(0, bool)
    rows = min(map(len, resets))
    columns = [np.hstack([part[:rows] for part in parts]) for parts in zip(*tables, strict=True)]
    steps, reset = _in_order(*columns), np.hstack([part[:rows] for part in resets]).ravel()
    stepped = steps.actions != RESET
    return steps.only(stepped), reset[stepped]


def stored(given: Any, states: States) -> Transitions | None:
    """From five arrays or a replay buffer. None if a state has another size than an observation."""
    count, width = states.matchup.layout.actions, states.observations[0].size
    try:
        columns = _from_replay_buffer(given) if hasattr(given, "buffer_size") else given
        before, actions, rewards, after, dones = (as_array(it).astype(float) for it in columns)
        shape = len(actions), actions.size // max(len(actions), 1) or 1
        actions, rewards, dones = (it.reshape(shape) for it in (actions, rewards, dones))
        own_width = before.size // actions.size if actions.size else width
        before, after = (it.reshape(actions.size, own_width) for it in (before, after))
    except (AttributeError, TypeError, ValueError):
        raise InputError(_FORMS) from None
    if own_width != width:
        return None
    if not np.isin(actions, range(count)).all() or not np.isin(dones, (0, 1)).all():
        raise InputError(f"An action is 0 to {count - 1}, and a done is 0 or 1. {_FORMS}")
    before, after = (states.numbers_of(np.nan_to_num(it)).reshape(shape) for it in (before, after))
    return _in_order(before, actions, rewards, after, dones)


def _from_replay_buffer(buffer: Any) -> list[NDArray[Any]]:
    rows = np.r_[buffer.pos : buffer.size(), : buffer.pos]
    if buffer.optimize_memory_usage:  # then the next row holds the next observation
        rows = rows[buffer.full :]
        after = buffer.observations[(rows + 1) % buffer.buffer_size]
    else:
        after = buffer.next_observations[rows]
    actions, dones = buffer.actions[rows, :, 0], (buffer.dones * (1 - buffer.timeouts))[rows]
    return [buffer.observations[rows], actions, buffer.rewards[rows], after, dones]


def _in_order(*columns: NDArray[Any]) -> Transitions:
    """From arrays with a row for each step and a column for each table."""
    kinds: list[Any] = [int, int, float, int, bool]
    states, actions, rewards, next_states, dones = (
        column.astype(kind).ravel() for column, kind in zip(columns, kinds, strict=True)
    )
    later = np.arange(len(states)) + columns[0].shape[1]
    goes_on = ~dones & (later < len(states)) & (states.take(later, mode="clip") == next_states)
    return Transitions(states, actions, rewards, next_states, dones, np.where(goes_on, later, NONE))
