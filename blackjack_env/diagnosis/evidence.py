"""The data that the checks work from: the game's numbered states, and the steps played."""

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

NONE = -1  # the index that means "there is no such transition"

# In a run this long, any working learner has learned something.
_LONG_RUN_STEPS, _LONG_RUN_CALLS = 50_000, 500


class States:
    """Gives each distinct observation a state number, by which arrays can be indexed.

    The solver's observations come first, in the solver's order. Any others that turn up in play,
    such as bust hands, are numbered after them.
    """

    observations: NDArray[Any]
    native: Integers
    """Each observation as the engine's integers, before any encoding, or zeros if unknown."""
    masks: Booleans
    """The legal actions of each state. A final state, such as a bust hand, has none."""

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
        """The game's exact solution. Use it only in checks that run when there is one."""
        assert self.solution
        return self.solution

    @property
    def decides(self) -> Booleans:
        """Whether each state has an action to take."""
        return np.logical_or.reduce(self.masks, axis=1)

    def numbers_of(self, observations: NDArray[Any]) -> Integers:
        """Return the state number of each observation, giving new numbers to any not met before."""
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
        """Score the greedy policy of these Q-values exactly."""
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
    """Recorded steps, as arrays with a row per call of `step` and a column per sub-env."""

    states: Integers
    actions: Integers
    rewards: Floats
    next_states: Integers
    terminated: Booleans
    truncated: Booleans
    """Whether a time limit or a call of `reset` cut the episode short after this step."""
    only_resets: Booleans
    """Whether the step was no move, as a vector env spent it on resetting a finished sub-env."""

    def rows(self, first: int, end: int | None = None) -> "Grid":
        return Grid._make(column[first:end] for column in self)

    def transitions(self) -> "Transitions":
        """Flatten the grid into one sequence in the order of play, reset steps included."""
        index = np.arange(self.states.size)
        later = index + self.states.shape[1]
        successors = np.where(later < len(index), later, NONE)
        ends = (self.terminated | self.truncated | self.only_resets).ravel()
        follows, calls = np.where(ends, NONE, successors), index // self.states.shape[1]
        return Transitions._make([*map(np.ravel, self[:6]), follows, successors, calls])


class Transitions(NamedTuple):
    """A sequence of steps (state, action, reward, next state, ...), with an array for each part.

    The steps are in the order in which they were played.
    """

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
    """The number of the call of `step` that played the transition."""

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
        """Return an array that counts the transitions from each state with each action.

        If `terms` gives a number for each transition, such as its reward, sum those instead.
        """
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
    """The game's mean rewards and transition probabilities, as estimated from the steps played.

    `counts` and `rewards` have a row for each state and a column for each action.
    """

    counts: Floats
    rewards: Floats
    """The mean reward."""
    leads_to: Any
    """A sparse matrix of P(next state | state, action), with a row for each state-action pair."""

    def next_values(self, state_values: Floats) -> Floats:
        """Return the expected value of the next state, for each state and action.

        A step that ends the episode counts as 0.
        """
        return (self.leads_to @ state_values).reshape(self.counts.shape)


class Evidence:
    """The steps that a learner played, with the counts and the model that the checks need.

    Make it only once `states` has numbered every observation, as its arrays have a row for each.
    """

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
    """Join the recordings of all the watched envs into one `Grid`, with a column per sub-env.

    Longer recordings are cut to the length of the shortest.
    """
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
    """Insert a reset step after each episode in the recording of one sub-env.

    A vector env spends a call of `step` on that reset, but a sub-env that is watched by itself does
    not record it. Without these steps, its rows would not line up with the learner's arrays.
    """
    ended = (grid.terminated | grid.truncated)[:, 0]
    at = np.flatnonzero(ended)
    openings = grid.states.take(at + 1, axis=0, mode="clip")
    added: Any = grid.next_states[at], 0, 0, openings, False, False, True
    return Grid(*(np.insert(it, at + 1, new, axis=0) for it, new in zip(grid, added, strict=True)))


def cell_of_largest(scores: Floats) -> tuple[int, int]:
    """Return the state and the action with the largest score."""
    return divmod(int(np.nan_to_num(scores, nan=-np.inf).argmax()), scores.shape[1])


def distinct_rows(rows: NDArray[Any]) -> tuple[Integers, Integers]:
    """Return `(firsts, places)`: where each distinct row first occurs, and which one each row is.

    So `rows[firsts][places]` equals `rows`. Hashes of the rows are sorted, as `np.unique` takes
    seconds over a million rows.
    """
    flat = np.ascontiguousarray(rows).reshape(len(rows), int(np.prod(rows.shape[1:])))
    as_bytes, hashes = flat.view(np.uint8), np.zeros(len(rows), np.uint64)
    for column in np.pad(as_bytes, [(0, 0), (0, -as_bytes.shape[1] % 8)]).view(np.uint64).T:
        hashes = (hashes + column) * 0x9E3779B97F4A7C15
        hashes ^= hashes >> 32
    _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
    return firsts, places


def weighted_rms(errors: Floats, weights: Floats) -> float:
    """Return the weighted root mean square of the errors, ignoring any with a weight of 0."""
    counted = weights > 0
    return float(np.sqrt(np.average(errors[counted] ** 2, weights=weights[counted])))


def correlation(first: Floats, second: Floats, weights: Floats) -> float:
    """Return the weighted correlation of two arrays, or 0 if either of them is constant."""
    counted = weights > 0
    first, second = first[counted].clip(-1e9, 1e9), second[counted]  # Q may have run away
    if len(first) < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    (own, shared), (_, other) = np.cov(first, second, aweights=weights[counted])
    return float(shared / np.sqrt(own * other))


def _keys(observations: NDArray[Any]) -> list[Any]:
    """Return a dict key for each observation, the same whether it is stored as ints or floats."""
    return keys_of(observations.astype(np.float32)) if len(observations) else []
