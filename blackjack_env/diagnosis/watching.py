"""`watch`: wrappers that record what is played, and change nothing."""

from operator import attrgetter
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Tuple
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from blackjack_env.diagnosis.recording import RESET, Recording, Steps, matchup_of
from blackjack_env.errors import InputError

_MOST_WAITING = 40_000


def watch(env: Any) -> Any:
    """The same env, single or vector, which now records its steps for `diagnose`."""
    if isinstance(env, gymnasium.Env):
        return WatchedEnv(env)
    if isinstance(env, VectorEnv):
        return WatchedVectorEnv(env)
    if hasattr(env, "step_wait"):
        from blackjack_env.diagnosis.watching_sb3 import WatchedVecEnv  # late, as it imports torch

        return WatchedVecEnv(env)
    raise InputError(f'watch takes an env, such as gymnasium.make("Blackjack-v1"), not {env!r}.')


def recordings_in(env: Any) -> list[Recording]:
    """Those of the outermost watchers, under any wrappers."""
    attributes = getattr(env, "__dict__", {})
    if isinstance(env, WatchedEnv) or isinstance(attributes.get("recording"), Recording):
        return [env.recording]
    inner = [attributes[name] for name in ("env", "venv") if name in attributes]
    return [found for each in attributes.get("envs", inner) for found in recordings_in(each)]


def _passed_on(name: str) -> Any:
    """So that a learner that asks the env runs unchanged. `__getattr__` would slow every step."""
    return property(attrgetter(f"env.{name}"))


class _Watcher:
    only_watches = True
    action_masks, get_attr = _passed_on("action_masks"), _passed_on("get_attr")
    rules, observation_fields = _passed_on("rules"), _passed_on("observation_fields")
    P, initial_state_distrib = _passed_on("P"), _passed_on("initial_state_distrib")


class WatchedEnv(_Watcher, gymnasium.Wrapper[Any, Any, Any, Any]):
    """Steps wait in a flat list, as writing each into the arrays would slow the env by half."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        matchup, space = matchup_of(env), env.observation_space
        self._copy: Any = tuple if isinstance(space, Tuple) else np.array
        if space.shape and not matchup.wrappers:  # then it surely has the space's dtype
            self._copy = np.ndarray.tobytes
        self._recording, self._waiting = Recording(matchup), list[Any]()

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        self._waiting += self._copy(result[0]), RESET, 0.0, False, False
        if len(self._waiting) > _MOST_WAITING:
            self._write()
        return result

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, _ = result = self.env.step(action)
        self._waiting += self._copy(observation), action, reward, terminated, truncated
        if len(self._waiting) > _MOST_WAITING:
            self._write()
        return result

    @property
    def recording(self) -> Recording:
        self._write()
        return self._recording

    def _write(self) -> None:
        if not self._waiting:
            return
        seen: Any = self._waiting[::5]
        if isinstance(seen[0], bytes):
            seen = np.frombuffer(b"".join(seen), self.observation_space.dtype).reshape(
                len(seen), -1
            )
        kinds = enumerate([np.int8, np.float32, bool, bool], 1)
        columns = (np.fromiter(self._waiting[at::5], kind) for at, kind in kinds)
        self._recording.extend(Steps(np.asarray(seen), *columns))
        self._waiting.clear()


class WatchedVectorEnv(_Watcher, VectorWrapper):
    def __init__(self, env: VectorEnv) -> None:
        super().__init__(env)
        spends_a_step = AutoresetMode(env.metadata["autoreset_mode"]) is AutoresetMode.NEXT_STEP
        self.recording = Recording(matchup_of(env), (env.num_envs,), spends_a_step)

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        self.recording.add(result[0], RESET, 0.0, False, False)
        return result

    def step(self, actions: Any) -> Any:
        observations, rewards, terminated, truncated, _ = result = self.env.step(actions)
        self.recording.add(observations, actions, rewards, terminated, truncated)
        return result
