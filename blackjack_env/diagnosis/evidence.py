"""What the checks work from: the game's states, numbered, and the transitions that were played."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Booleans, Floats, Integers
from blackjack_env.diagnosis.recording import Recording, Steps, resets_by_a_step
from blackjack_env.engine.table.masks import masks_of
from blackjack_env.layout import ACTION_NAMES
from blackjack_env.matchup import Matchup
from blackjack_env.policies.interface import keys_of
from blackjack_env.solver import Assessment, Solution, solve
from blackjack_env.text import words

NONE = -1  # in place of the index of a transition

# In a run this long, any working learner has learned something.
_LONG_RUN_STEPS, _LONG_RUN_CALLS = 50_000, 500


class States:
    """Numbers the observations: the solver's first, in its order, and then any others met."""

    observations: NDArray[Any]
    native: Integers
    """The engine's own fields behind each observation. They are zeros if they cannot be known."""
    masks: Booleans
    """The legal actions. There are none where nobody decides, as at a bust hand."""

    def __init__(self, matchup: Matchup) -> None:
        self.matchup, self.interface = matchup, matchup.interface
        self.shows_fields = self.interface.sizes is not None and not self.interface.wrappers
        self.is_long_game = bool(matchup.rules.goal)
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
    def best(self) -> Solution:
        """The solution, for the checks that run only where there is one."""
        assert self.solution
        return self.solution

    @property
    def decides(self) -> Booleans:
        """Whether each state has an action to take."""
        return np.logical_or.reduce(self.masks, axis=1)

    def numbers_of(self, observations: NDArray[Any]) -> Integers:
        """Return the state of each observation. Those not met before get new numbers."""
        firsts, places = distinct_rows(observations)
        keys = _keys(observations[firsts])
        numbers = np.array([self._numbers.setdefault(key, len(self._numbers)) for key in keys], int)
        distinct, at = np.unique(numbers, return_index=True)
        self._add(observations[firsts[at[distinct >= len(self)]]])
        return numbers[places]

    def field(self, name: str) -> Integers:
        return self.matchup.layout.column(self.native, name)

    def padded(self, rows: NDArray[Any], filler: float = np.nan) -> Floats:
        """Pad an array that covers only the solver's states, to give every state a row."""
        rest = np.full((len(self) - len(rows), *rows.shape[1:]), filler)
        return np.concatenate([rows, rest])

    def hand(self, state: int) -> str:
        """Describe a state, as in "hard 16 against a Ten"."""
        total, shown = self.field("hand_value")[state], self.observations[state]
        if total > 21:
            return f"a bust hand of {total}"
        if self.native[state].any() and self.masks[state].any():
            return words.situation(self.native[state], self.matchup.rules, self.matchup.seat)
        return f"the state {shown.tolist()}" if shown.size <= 20 else "a state with no decision"

    def action(self, state: int, action: int) -> str:
        question = self.field("question")[state] * self.masks[state, action]
        if question or action < len(ACTION_NAMES):
            return words.action(question, action, self.matchup.rules)
        return f"action {action}"

    def move(self, state: int, action: int) -> str:
        """Describe a state and an action, as in "stick on hard 16 against a Ten"."""
        return f"{self.action(state, action)} on {self.hand(state)}"

    def greedy_actions(self, q: Floats) -> Integers:
        """Return each state's legal action with the highest value. NaN counts as the lowest."""
        scores = np.nan_to_num(q, nan=-1e300, neginf=-1e300)
        return np.where(self.masks[: len(q)], scores, -np.inf).argmax(axis=1)

    def assess(self, q: Floats) -> Assessment:
        """Measure the greedy policy of Q exactly."""
        return self.best.assess(self.greedy_actions(q[: len(self.best.masks)]))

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


class Grid(NamedTuple):
    """Steps as arrays with a row for each call of `step` and a column for each sub-env."""

    states: Integers
    actions: Integers
    rewards: Floats
    next_states: Integers
    terminated: Booleans
    truncated: Booleans
    """Whether a time limit or a call of `reset` cut the episode short after this step."""
    only_resets: Booleans
    """Whether the step only reset a sub-env whose episode had ended."""

    def rows(self, first: int, end: int | None = None) -> "Grid":
        return Grid._make(column[first:end] for column in self)

    def transitions(self) -> "Transitions":
        """Return every step in the order of play, those that only reset included."""
        index = np.arange(self.states.size)
        later = index + self.states.shape[1]
        successors = np.where(later < len(index), later, NONE)
        ends = (self.terminated | self.truncated | self.only_resets).ravel()
        follows, calls = np.where(ends, NONE, successors), index // self.states.shape[1]
        return Transitions._make([*map(np.ravel, self[:6]), follows, successors, calls])


class Transitions(NamedTuple):
    """Steps in the order of play, with an entry for each in every array."""

    states: Integers
    actions: Integers
    rewards: Floats
    next_states: Integers
    dones: Booleans
    """Whether the episode terminated. A time limit does not count."""
    truncated: Booleans
    follows: Integers
    """The index of the same episode's next transition, or NONE."""
    successors: Integers
    """The index of the same sub-env's next transition, in whichever episode, or NONE."""
    calls: Integers
    """The call of `step` that played it."""

    def only(self, kept: Any) -> "Transitions":
        """Return the transitions that an index, a slice or a mask selects."""
        places = np.full(len(self.states) + 1, NONE)  # the last entry maps NONE to itself
        places[:-1][kept] = np.arange(len(self.states[kept]))
        chosen = Transitions(*(column[kept] for column in self))
        # A successor that is left out, such as a reset step, is replaced by its own successor.
        nearest, beyond = places[chosen.successors], np.append(self.successors, NONE)
        successors = np.where(nearest == NONE, places[beyond[chosen.successors]], nearest)
        return chosen._replace(follows=places[chosen.follows], successors=successors)

    def totals(self, shape: tuple[int, ...], terms: NDArray[Any] | None = None) -> Floats:
        """For each state and action, sum its transitions' terms, or else count them."""
        cells = self.states * shape[1] + self.actions
        return np.bincount(cells, terms, shape[0] * shape[1]).reshape(shape).astype(float)

    def model(self, shape: tuple[int, ...]) -> "EmpiricalModel":
        from scipy.sparse import csr_array  # late, as it is slow to import

        counts, cells = self.totals(shape), self.states * shape[1] + self.actions
        shares = ~self.dones / counts.ravel()[cells]
        leads_to = csr_array((shares, (cells, self.next_states)), (counts.size, shape[0]))
        return EmpiricalModel(
            counts, self.totals(shape, self.rewards) / np.maximum(counts, 1), leads_to
        )


class EmpiricalModel(NamedTuple):
    """A model of the game, estimated from transitions. Its arrays are by state and action."""

    counts: Floats
    rewards: Floats
    """The mean reward."""
    leads_to: Any
    """A sparse matrix: the share of each state and action's tries that led to each state."""

    def next_values(self, state_values: Floats) -> Floats:
        """Return the mean value of the next state, which is 0 after an episode's end."""
        return (self.leads_to @ state_values).reshape(self.counts.shape)


class Evidence:
    """The steps that were played. Build it once every state has its number."""

    def __init__(self, states: States, grid: Grid, recordings: list[Recording]) -> None:
        self.states, self.grid, self.shape = states, grid, states.masks.shape
        self.with_resets = grid.transitions()
        self.played = self.with_resets.only(~grid.only_resets.ravel())
        self.counts = self.played.totals(self.shape)
        self.steps, self.episodes = len(self.played.states), int(self.played.dones.sum())
        self.is_whole = all(recording.gap is None for recording in recordings)
        calls = max((recording.calls for recording in recordings), default=0)
        self.is_long_run = self.steps >= _LONG_RUN_STEPS and calls >= _LONG_RUN_CALLS

    @cached_property
    def recent_counts(self) -> Floats:
        """How often each state and action was played in the last quarter of the steps."""
        return self.played.only(slice(self.steps * 3 // 4, None)).totals(self.shape)

    @cached_property
    def model(self) -> EmpiricalModel:
        return self.played.model(self.shape)


def watched_grid(env: Any, recordings: list[Recording], states: States) -> Grid:
    """Return the steps of all the recordings side by side, cut to the same length."""
    grids = []
    for recording in recordings:
        if (steps := recording.steps()) is not None:
            grid = _grid_of(recording, steps, states)
            is_sub_env = len(recordings) == getattr(env, "num_envs", 0) and resets_by_a_step(env)
            grids.append(grid if recording.resets_by_a_step or not is_sub_env else _padded(grid))
    if not grids:
        return Grid(*(np.zeros((0, 1), kind) for kind in (int, int, float, int, bool, bool, bool)))
    rows = min(len(grid.states) for grid in grids)
    is_whole = all(recording.gap is None for recording in recordings)
    kept = (grid.rows(0, rows) if is_whole else grid.rows(-rows) for grid in grids)
    return Grid(*map(np.hstack, zip(*kept, strict=True)))


def _grid_of(recording: Recording, steps: Steps, states: States) -> Grid:
    def numbered(observations: NDArray[Any]) -> Integers:
        flat = observations.reshape(steps.actions.size, *recording.shape)
        firsts, places = distinct_rows(flat)
        shown, inner = flat[firsts], recording.matchup.interface
        shown = shown.astype(inner.space.dtype or int)
        for wrapper in states.interface.wrappers[len(inner.wrappers) :]:  # those around the watcher
            shown = np.array([wrapper.observation(each) for each in inner.unbatch(shown)])
            inner = replace(inner, wrappers=(*inner.wrappers, wrapper))
        return states.numbers_of(shown)[places].reshape(steps.actions.shape)

    before, after = numbered(steps.observations), numbered(steps.next_observations)
    only_resets, truncated = np.zeros((2, *before.shape), bool)
    if recording.resets_by_a_step:
        only_resets[1:] = (steps.terminated | steps.truncated)[:-1] & ~steps.after_reset[1:]
    # A single env plays on past its time limit if it is not reset, and then nothing was cut.
    plays_on = (after[:-1] == before[1:]) & (recording.sub_envs == 1) & ~only_resets[1:]
    truncated[:-1] = (steps.truncated[:-1] & ~plays_on) | steps.after_reset[1:]
    truncated[-1] = steps.truncated[-1]
    if recording.gap is not None:  # it may have been a reset step, so it is left out as one
        only_resets[recording.gap] = True
    truncated &= ~steps.terminated & ~only_resets
    actions, rewards = steps.actions.astype(int), steps.rewards.astype(float)
    return Grid(before, actions, rewards, after, steps.terminated, truncated, only_resets)


def _padded(grid: Grid) -> Grid:
    """Insert the steps that a vector env spends on resetting this sub-env."""
    ended = (grid.terminated | grid.truncated)[:, 0]
    at = np.flatnonzero(ended)
    openings = grid.states.take(at + 1, axis=0, mode="clip")
    added: Any = grid.next_states[at], 0, 0, openings, False, False, True
    return Grid(*(np.insert(it, at + 1, new, axis=0) for it, new in zip(grid, added, strict=True)))


def cell_of_largest(scores: Floats) -> tuple[int, int]:
    """Return the state and the action with the largest score."""
    return divmod(int(np.nan_to_num(scores, nan=-np.inf).argmax()), scores.shape[1])


def distinct_rows(rows: NDArray[Any]) -> tuple[Integers, Integers]:
    """Return the first index of each distinct row, and for every row which distinct row it is.

    It sorts hashes, as `np.unique` takes seconds over a million rows.
    """
    flat = np.ascontiguousarray(rows).reshape(len(rows), int(np.prod(rows.shape[1:])))
    as_bytes, hashes = flat.view(np.uint8), np.zeros(len(rows), np.uint64)
    for column in np.pad(as_bytes, [(0, 0), (0, -as_bytes.shape[1] % 8)]).view(np.uint64).T:
        hashes = (hashes + column) * 0x9E3779B97F4A7C15
        hashes ^= hashes >> 32
    _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
    return firsts, places


def weighted_rms(errors: Floats, weights: Floats) -> float:
    """Return the root mean square of the errors whose weight is not 0."""
    counted = weights > 0
    return float(np.sqrt(np.average(errors[counted] ** 2, weights=weights[counted])))


def correlation(first: Floats, second: Floats, weights: Floats) -> float:
    """Return the correlation of the entries whose weight is not 0. It is 0 for a constant."""
    counted = weights > 0
    first, second = first[counted].clip(-1e9, 1e9), second[counted]  # Q may have run away
    if len(first) < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    (own, shared), (_, other) = np.cov(first, second, aweights=weights[counted])
    return float(shared / np.sqrt(own * other))


def _keys(observations: NDArray[Any]) -> list[Any]:
    """Return keys that ignore the type of the numbers, which a buffer may have changed."""
    return keys_of(observations.astype(np.float32)) if len(observations) else []
