"""The steps that a watched env has played, kept in a fixed amount of memory."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import NDArray

from blackjack_env.errors import InputError
from blackjack_env.matchup import Matchup, as_matchup
from blackjack_env.policies.env_inspection import interface_of, layers_of, library_class

_MOST_STEPS = 2**20
_MOST_BYTES = 2**27  # for the observations
_BLOCKS = 64  # in a full recording
_MOST_SEEDS = 100_000

# These change what a learner is paid or when an episode is cut, but not the game.
_FOR_TRAINING = ("TimeLimit", "TransformReward", "ClipReward", "NormalizeReward", "VecNormalize")


class Steps(NamedTuple):
    """Recorded steps. Each array has a row for each call of `step`, and a column per sub-env."""

    observations: NDArray[Any]
    actions: NDArray[np.int8]
    rewards: NDArray[np.float32]
    next_observations: NDArray[Any]
    """At an episode's end this is its final observation, whatever the autoreset mode."""
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    after_reset: NDArray[np.bool_]
    """Whether `reset` was called for the sub-env since its previous step."""


class Recording:
    """Stores the steps that one watched env has played, in a bounded amount of memory.

    When it is full it drops steps from the middle, and so keeps the start and the end of the run.
    """

    def __init__(self, env: Any, sub_envs: int = 1, resets_by_a_step: bool = False) -> None:
        self.matchup = matchup_of(env, is_being_watched=True)
        self.sub_envs, self.resets_by_a_step = sub_envs, resets_by_a_step
        self.shape, self.dtype = _storage(self.matchup)
        size = 2 * self.dtype.itemsize * int(np.prod(self.shape))
        capacity = min(_MOST_STEPS, _MOST_BYTES // size) // sub_envs
        self._rows_per_block = max(capacity // _BLOCKS, 1)
        self._most_rows = max(capacity, 16)
        self._blocks: list[Steps] = []
        self._waiting: list[tuple[Any, ...]] = []
        self._seeds: set[Any] = set()
        self.calls = 0
        """How often `step` was called. It is up to date after `steps()`."""
        self.gap: int | None = None
        """The first row after the steps that were dropped, if any were."""
        self.repeated_deals = 0
        """How many episodes began with a seed that an earlier `reset` had been given."""

    def add(self, *step: Any) -> None:
        """Record one call of `step`, given as a value for each field of `Steps`.

        Calls are gathered in a list and converted in blocks, as filling arrays one by one is slow.
        """
        self._waiting.append(step)
        if len(self._waiting) >= self._rows_per_block:
            self._store_waiting()

    def note_seed(self, seed: Any, episodes: int = 1) -> None:
        key = tuple(seed) if isinstance(seed, Iterable) else seed
        if key in self._seeds:
            self.repeated_deals += episodes
        elif len(self._seeds) < _MOST_SEEDS:
            self._seeds.add(key)

    def steps(self) -> Steps | None:
        """Return all the steps that are kept, or None if `step` was never called."""
        self._store_waiting()
        if not self._blocks:
            return None
        return Steps(*map(np.concatenate, zip(*self._blocks, strict=True)))

    def _store_waiting(self) -> None:
        if not self._waiting:
            return
        rows, self._waiting = self._waiting, []
        types: tuple[Any, ...] = self.dtype, np.int8, np.float32, self.dtype, bool, bool, bool
        shapes = self.shape, (), (), self.shape, (), (), ()
        columns = zip(zip(*rows, strict=True), types, shapes, strict=True)
        self._blocks.append(
            Steps(
                *(
                    np.array(column, dtype).reshape(len(rows), self.sub_envs, *shape)
                    for column, dtype, shape in columns
                )
            )
        )
        self.calls += len(rows)
        ends = np.cumsum([len(block.actions) for block in self._blocks])
        middle = int(np.searchsorted(ends, self._most_rows // 2))
        if ends[-1] > self._most_rows and middle + 2 < len(self._blocks):
            self.gap = int(ends[middle])
            del self._blocks[middle + 1]


class BatchRecorder:
    """Adds a vector env's steps to a `Recording`, keeping each observation for the next step."""

    def __init__(self, recording: Recording) -> None:
        self._recording, self._current = recording, np.empty(0)
        self._none_reset = self._was_reset = np.zeros(recording.sub_envs, bool)

    def reset(self, observations: Any, seed: Any = None, mask: Any = True) -> None:
        self._current, self._was_reset = self._copy(observations), self._was_reset | mask
        if seed is not None:
            self._recording.note_seed(seed, int(np.sum(self._none_reset | mask)))

    def step(self, actions: Any, result: tuple[Any, ...], final_observations: Any = ()) -> None:
        """Record one step of all the sub-envs, from its observations, rewards and two done flags.

        If the env resets a sub-env in the step that ends its episode, `final_observations` must
        hold the last observations of those episodes.
        """
        observations, rewards, terminated, truncated = result
        before, self._current = self._current, self._copy(observations)
        after = self._current
        if len(final_observations):
            after = after.copy()
            after[terminated | truncated] = final_observations
        if len(before):
            actions = np.asarray(actions).astype(np.int8).ravel()
            flags = terminated.copy(), truncated.copy(), self._was_reset
            self._recording.add(before, actions, rewards.copy(), after, *flags)
        self._was_reset = self._none_reset

    def _copy(self, observations: Any) -> NDArray[Any]:
        rows = np.array(observations, self._recording.dtype)
        return rows.T if isinstance(observations, tuple) else rows


def resets_by_a_step(env: Any) -> bool:
    """Return True for a vector env that spends the step after an episode's end on resetting."""
    mode = env.metadata.get("autoreset_mode") if isinstance(env, VectorEnv) else None
    return mode is not None and AutoresetMode(mode) is AutoresetMode.NEXT_STEP


def recordings_in(env: Any) -> list[Recording]:
    """Return the recordings that `watch` has made of this env, or of this list of envs.

    They are looked for through any wrappers, and in the sub-envs of a vector env.
    """
    attributes = getattr(env, "__dict__", {})
    if isinstance(attributes.get("recording"), Recording):
        return [env.recording]
    wrapped = [attributes[name] for name in ("env", "venv") if name in attributes]
    inner = env if isinstance(env, list) else attributes.get("envs", wrapped)
    return [found for each in inner for found in recordings_in(each)]


def matchup_of(env: Any, is_being_watched: bool = False) -> Matchup:
    """Return the game that an env plays, ignoring training wrappers such as `TimeLimit`.

    With `is_being_watched`, a wrapper that changes rewards is refused, because a recording must
    hold the game's own rewards.
    """
    env = env[0] if isinstance(env, list) and env else env
    if not hasattr(env, "step"):
        return as_matchup(env)
    core, *wrappers = layers_of(env)
    ignored = _FOR_TRAINING[:1] if is_being_watched else _FOR_TRAINING
    try:
        shown = interface_of(core, [it for it in wrappers if library_class(it) not in ignored])
    except InputError as error:
        raise InputError(
            f"The game of this {type(env).__name__} is not known. Watch one of this package's envs "
            "or Gymnasium's Blackjack-v1, in this process. Put any wrapper that changes the game "
            "around the watched env, and call `diagnose(watched, q)`."
        ) from error
    rival = core.matchup.rival if shown.dealer_is_agent else None
    return Matchup(shown, rival)


def _storage(matchup: Matchup) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """Return the shape of one observation, and the smallest type that holds it."""
    space = matchup.interface.space
    parts = space.spaces if isinstance(space, spaces.Tuple) else [space]
    if any(part.shape is None for part in parts):
        raise InputError(f"watch needs observations that are numbers, not {type(space).__name__}.")
    shape = (len(parts),) if isinstance(space, spaces.Tuple) else space.shape or ()
    if matchup.interface.encoding == "one-hot" and not matchup.interface.wrappers:
        return shape, np.dtype(np.int8)
    if not all(np.issubdtype(part.dtype, np.integer) for part in parts):
        return shape, np.dtype(np.float32)
    largest = abs(space.high).max() if isinstance(space, spaces.Box) else 0
    largest = max(largest, *(matchup.interface.sizes or (0,)))
    return shape, np.min_scalar_type(-int(largest) - 1)
