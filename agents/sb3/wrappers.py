"""Repeats what a model's wrappers do to an observation, or refuses a wrapper that it cannot."""

from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.utils.env_checker import data_equivalence
from numpy.typing import NDArray
from stable_baselines3.common import vec_env
from stable_baselines3.common.monitor import Monitor

from blackjack_env import InputError
from blackjack_env.policies import Observations
from blackjack_env.policies.encoder import Encoder

# These change no observation and no action.
TRANSPARENT = (
    *(Monitor, vec_env.VecMonitor, vec_env.VecCheckNan, vec_env.VecVideoRecorder),
    *(wrappers.OrderEnforcing, wrappers.PassiveEnvChecker, wrappers.TimeLimit),
    *(wrappers.RecordEpisodeStatistics, wrappers.RecordVideo, wrappers.HumanRendering),
    *(wrappers.TransformReward, wrappers.ClipReward, wrappers.NormalizeReward),
)
_TRIAL_STEPS = 2000


@dataclass(frozen=True)
class FrameStack:
    """The last `size` observations of an episode, the oldest first."""

    size: int
    padding: Any
    """What stands for a frame before the episode's first. None repeats the first."""
    axis: int | None = None
    """The axis that the frames are joined along. None gives them one of their own."""

    def push(self, batch: Any, frames: Any, starts: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        """Returns what the network is shown, and the frames to pass next time."""
        padding = np.broadcast_to(batch if self.padding is None else self.padding, batch.shape)
        stacked = np.stack(
            [padding] * (self.size - 1) + [batch], dtype=batch.dtype, casting="unsafe"
        )
        if frames is not None:
            stacked[:-1, ~starts] = frames[1:, ~starts]
        joined = stacked.swapaxes(0, 1) if self.axis is None else np.concatenate(stacked, self.axis)
        return joined, stacked


Stage = FrameStack | Callable[[Any], Any]


@dataclass(frozen=True)
class Preprocessing:
    """The way from the engine's observations to a network's input."""

    encoder: Encoder
    stages: tuple[Stage, ...] = ()

    @property
    def has_wrappers(self) -> bool:
        return bool(self.encoder.wrappers or self.stages)

    @property
    def has_memory(self) -> bool:
        return any(isinstance(stage, FrameStack) for stage in self.stages)

    def apply(self, observations: Observations, frames: Any = None, starts: Any = None) -> Any:
        """Returns the network's input, and the frames to pass next time."""
        batch, frames = _by_key(self.encoder.encode(observations)), dict(frames or {})
        for at, stage in enumerate(self.stages):
            if isinstance(stage, FrameStack):
                batch, frames[at] = stage.push(batch, frames.get(at), starts)
            else:
                batch = stage(batch)
        return batch, frames

    def through(self, wrapper: Any) -> "Preprocessing":
        """This, followed by one more wrapper."""
        if type(wrapper) in TRANSPARENT:
            return self
        if _maps_observations(wrapper):
            if isinstance(wrapper, wrappers.NormalizeObservation):
                wrapper = copy(wrapper)
                wrapper.update_running_mean = False  # scoring must not move the statistics
            if self.stages:
                return self._then(partial(_map_each, wrapper.observation))
            return Preprocessing(replace(self.encoder, wrappers=(*self.encoder.wrappers, wrapper)))
        if type(wrapper) is vec_env.VecNormalize:
            return self._then(wrapper.normalize_obs)
        if stack := _frame_stack(wrapper):
            return self._then(stack)
        if isinstance(wrapper, gymnasium.Wrapper) and _changes_nothing_in_a_trial(wrapper):
            return self
        raise InputError(
            f"The model's env is wrapped in {type(wrapper).__name__}, which may change its "
            "observations or actions in a way that cannot be repeated here. Write a policy that "
            "does the same around model.predict, or give the model an env without it by set_env."
        )

    def _then(self, stage: Stage) -> "Preprocessing":
        return Preprocessing(self.encoder, (*self.stages, stage))


def layers_of(env: Any) -> list[Any]:
    """The innermost env that can be reached, and then its wrappers from the inside out."""
    if isinstance(env, vec_env.VecEnvWrapper):
        return [*layers_of(env.venv), env]
    if isinstance(env, vec_env.DummyVecEnv):
        return layers_of(env.envs[0])
    return [*layers_of(env.env), env] if isinstance(env, gymnasium.Wrapper) else [env]


def _maps_observations(wrapper: Any) -> bool:
    plain, kind = gymnasium.ObservationWrapper, type(wrapper)
    return isinstance(wrapper, plain) and (kind.step, kind.reset) == (plain.step, plain.reset)


def _map_each(function: Callable[[Any], Any], batch: Any) -> Any:
    return _by_key(np.array([function(observation) for observation in batch]))


def _by_key(batch: NDArray[Any]) -> Any:
    """Stable-Baselines3 takes a batch of dicts as a dict of batches."""
    if batch.dtype != object:
        return batch
    return {key: np.array([observation[key] for observation in batch]) for key in batch[0]}


def _frame_stack(wrapper: Any) -> FrameStack | None:
    if not isinstance(wrapper.observation_space, gymnasium.spaces.Box):
        return None
    if type(wrapper) is vec_env.VecFrameStack:
        stack = wrapper.stacked_obs
        return FrameStack(stack.n_stack, 0, stack.stack_dimension)
    if type(wrapper) is wrappers.FrameStackObservation:
        repeats = wrapper.padding_type == "reset"
        return FrameStack(wrapper.stack_size, None if repeats else wrapper.padding_value)
    return None


class _Tap(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Notes the actions that go in, and the last observation that comes out."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self.env, name)

    def reset(self, **options: Any) -> Any:
        self.shown, info = self.env.reset(**options)
        self.actions: list[Any] = []
        return deepcopy(self.shown), info

    def step(self, action: Any) -> Any:
        self.actions.append(action)
        self.shown, *rest = self.env.step(action)
        return deepcopy(self.shown), *rest


def _changes_nothing_in_a_trial(wrapper: Any) -> bool:
    """Plays a copy of a user's own wrapper, to see if it passes everything on as it is."""
    try:
        trial = deepcopy(wrapper)
    except TypeError:  # it holds an open file, say
        return False
    tap = trial.env = _Tap(trial.env)
    observation, _ = trial.reset(seed=0)
    sent: list[int] = []
    for action in np.random.default_rng(0).integers(trial.action_space.n, size=_TRIAL_STEPS):
        same_masks = not hasattr(trial, "action_masks") or _has_the_true_masks(trial)
        if not (same_masks and sent == tap.actions and data_equivalence(observation, tap.shown)):
            return False
        observation, _, terminated, truncated, _ = trial.step(action)
        sent.append(action)
        if (terminated or truncated) and sent == tap.actions:
            observation, sent = trial.reset()[0], []
    return True


def _has_the_true_masks(wrapper: Any) -> bool:
    true_masks = getattr(wrapper.unwrapped, "action_masks", lambda: True)
    return bool(np.all(np.asarray(wrapper.action_masks(), bool) == true_masks()))
