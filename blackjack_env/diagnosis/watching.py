"""`watch`: wrappers that record the steps that an env plays, and change nothing."""

from operator import attrgetter
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv, VectorWrapper

from blackjack_env.diagnosis.recording import BatchRecorder, Recording, resets_by_a_step
from blackjack_env.errors import InputError


def watch(env: Any) -> Any:
    """Return the same env, wrapped so that it records its steps for `diagnose`.

    The wrapper follows time limits, every autoreset mode and partial resets. It keeps the first
    and the latest half a million steps. Put any wrapper that changes rewards around it.

    Args:
        env: One of this package's envs or Gymnasium's `Blackjack-v1`. It may be a single env, a
            Gymnasium vector env or a Stable-Baselines3 `VecEnv`, in any encoding but text.

    Returns:
        An env of the same kind, which plays exactly as `env` does.

    Example:
        >>> envs = bj.watch(gymnasium.make_vec("blackjack_env/Twist-v0", 8))
        >>> observations, info = envs.reset(seed=0)
        >>> observations.shape
        (8, 4)
    """
    if isinstance(env, gymnasium.Env):
        return WatchedEnv(env)
    if isinstance(env, VectorEnv):
        return WatchedVectorEnv(env)
    if hasattr(env, "step_wait"):
        from blackjack_env.diagnosis.watching_sb3 import WatchedVecEnv  # late, as it imports torch

        return WatchedVecEnv(env)
    raise InputError(f'watch takes an env, such as gymnasium.make("Blackjack-v1"), not {env!r}.')


class _Watcher:
    """A base class for `watch`'s wrappers, which forwards the env attributes that learners use.

    They are listed one by one, as a `__getattr__` would slow every step.
    """

    only_watches = True
    action_masks = property(attrgetter("env.action_masks"))
    get_attr = property(attrgetter("env.get_attr"))
    rules = property(attrgetter("env.rules"))
    observation_fields = property(attrgetter("env.observation_fields"))
    P = property(attrgetter("env.P"))
    initial_state_distrib = property(attrgetter("env.initial_state_distrib"))


class WatchedEnv(_Watcher, gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        RecordConstructorArgs.__init__(self)  # so that `check_env` can make it again from its spec
        gymnasium.Wrapper.__init__(self, env)
        self.recording = Recording(env)
        self._copy: Any = tuple if isinstance(env.observation_space, spaces.Tuple) else np.array
        self._current: Any = None
        self._was_reset = False

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        self._current, self._was_reset = self._copy(result[0]), True
        if seed is not None:
            self.recording.note_seed(seed)
        return result

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, _ = result = self.env.step(action)
        before, self._current = self._current, self._copy(observation)
        if before is not None:  # None if the episode began before it was watched
            self.recording.add(
                before, int(action), reward, self._current, terminated, truncated, self._was_reset
            )
        self._was_reset = False
        return result


class WatchedVectorEnv(_Watcher, VectorWrapper):
    autoreset_mode = property(attrgetter("env.autoreset_mode"))  # TorchRL reads it

    def __init__(self, env: VectorEnv) -> None:
        super().__init__(env)
        self.recording = Recording(env, env.num_envs, resets_by_a_step(env))
        self._recorder = BatchRecorder(self.recording)

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        mask = (options or {}).get("reset_mask", True)  # first, as Gymnasium's envs remove it
        result = self.env.reset(seed=seed, options=options)
        self._recorder.reset(result[0], seed, mask)
        return result

    def step(self, actions: Any) -> Any:
        result = self.env.step(actions)
        info: Any = result[4]
        finals = ()
        if isinstance(info, list):
            finals = tuple(each["final_obs"] for each in info if "final_obs" in each)
        elif "final_obs" in info:
            chosen = info["final_obs"][info["_final_obs"]]
            finals = chosen.tolist() if chosen.dtype == object else chosen
        self._recorder.step(actions, result[:4], finals)
        return result
