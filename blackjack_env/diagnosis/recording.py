"""The steps that a watched env has taken, kept in a fixed amount of memory."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from blackjack_env.errors import InputError
from blackjack_env.matchup import Matchup, as_matchup

RESET = -1  # in place of an action

_MOST_STEPS = 2**20
_MOST_BYTES = 2**26  # for the observations
_FEWEST_ROWS = 16


class Steps(NamedTuple):
    """A row for each call of `step` or `reset`, and a column for each table."""

    observations: NDArray[Any]
    actions: NDArray[np.int8]
    rewards: NDArray[np.float32]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]


class Recording:
    """When it is full, its first half stays and its second half holds the latest steps."""

    def __init__(
        self, matchup: Matchup, tables: tuple[int, ...] = (), spends_a_step: bool = True
    ) -> None:
        self.matchup = matchup
        self.spends_a_step = spends_a_step  # on the reset, if stepped after an episode's end
        space, self._tables = matchup.interface.space, int(np.prod(tables))
        shape, dtype = _storage(space)
        steps = min(_MOST_STEPS, _MOST_BYTES // (dtype.itemsize * int(np.prod(shape))))
        self._rows = max(steps // self._tables // 2 * 2, _FEWEST_ROWS)
        self._kept_tables = max(steps // self._rows, 1)
        self._observations = np.zeros((self._rows, *tables, *shape), dtype)
        self._actions, self._rewards, self._terminated, self._truncated = (
            np.zeros((self._rows, *tables), kind) for kind in (np.int8, np.float32, bool, bool)
        )
        self._by_field = bool(tables) and isinstance(space, spaces.Tuple)
        self._added = 0

    def add(self, *step: Any) -> None:
        """One row of `Steps`."""
        self._write(self._place(self._added), *step)
        self._added += 1

    def extend(self, steps: Steps) -> None:
        times = self._added + np.arange(len(steps.actions))
        self._write(self._place(times), *steps)
        self._added += len(times)

    @property
    def is_whole(self) -> bool:
        return self._added <= self._rows and self._kept_tables == self._tables

    def steps(self) -> Steps:
        half = self._rows // 2
        resumed = max(half, self._added - half)
        rows = self._place(np.r_[: min(half, self._added), resumed : self._added].astype(int))
        shape = self._rows, self._tables, *self._observations.shape[self._actions.ndim :]
        columns = self._actions, self._rewards, self._terminated, self._truncated
        steps = Steps(
            self._observations.reshape(shape)[rows, : self._kept_tables],
            *(column.reshape(shape[:2])[rows, : self._kept_tables] for column in columns),
        )
        # What went before these is not known.
        steps.actions[:1] = steps.actions[half : half + (resumed > half)] = RESET
        return steps

    def _place(self, time: Any) -> Any:
        half = self._rows // 2
        return time % half + half * (time >= half)

    def _write(
        self, row: Any, observation: Any, action: Any, reward: Any, terminated: Any, truncated: Any
    ) -> None:
        self._observations[row] = np.transpose(observation) if self._by_field else observation
        self._actions[row] = action
        self._rewards[row] = reward
        self._terminated[row] = terminated
        self._truncated[row] = truncated


def matchup_of(env: Any) -> Matchup:
    try:
        return as_matchup(env)
    except InputError as error:
        if isinstance(env, str):
            raise
        raise InputError(
            f"The game of this {type(env).__name__} is not known. Watch one of this package's envs "
            "or Gymnasium's Blackjack-v1, in this process. Put any wrapper that changes the game "
            "around the watched env, and call `diagnose(watched, q)`."
        ) from error


def _storage(space: spaces.Space[Any]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """The shape of one observation, and the smallest type that holds it."""
    parts = space.spaces if isinstance(space, spaces.Tuple) else [space]
    if any(part.shape is None for part in parts):
        raise InputError(f"watch needs observations that are numbers, not {type(space).__name__}.")
    shape = (len(parts),) if isinstance(space, spaces.Tuple) else space.shape or ()
    if not all(np.issubdtype(part.dtype, np.integer) for part in parts):
        return shape, np.dtype(np.float32)
    box = isinstance(space, spaces.Box)
    return shape, np.dtype(np.int16 if not box or abs(space.high).max() < 2**15 else np.int64)  # type: ignore[attr-defined]
