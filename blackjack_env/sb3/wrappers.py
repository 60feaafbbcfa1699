"""Repeats what a model's wrappers do to an observation, or refuses a wrapper that it cannot."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Observations
from blackjack_env.policies.env_inspection import WATCHERS, library_class, maps_observations
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.protocols import PolicyError

# These change what a model learns from, but not how it then plays.
_FOR_TRAINING = ("TimeLimit", "TransformReward", "ClipReward", "NormalizeReward")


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

    interface: Interface
    stages: tuple[Stage, ...] = ()

    @classmethod
    def of(cls, interface: Interface, wrappers: list[Any]) -> "Preprocessing":
        stages: list[Stage] = []
        for wrapper in wrappers:
            if maps_observations(wrapper):
                if library_class(wrapper) == "NormalizeObservation":
                    wrapper = copy(wrapper)
                    wrapper.update_running_mean = False  # scoring must not move the statistics
                if stages:
                    stages.append(partial(_map_each, wrapper.observation))
                else:
                    interface = replace(interface, wrappers=(*interface.wrappers, wrapper))
            elif not _is_for_training(wrapper):
                stages.append(_stage(wrapper))
        return cls(interface, tuple(stages))

    @property
    def has_memory(self) -> bool:
        return any(isinstance(stage, FrameStack) for stage in self.stages)

    @property
    def has_wrappers(self) -> bool:
        return bool(self.interface.wrappers or self.stages)

    def apply(self, observations: Observations, frames: Any = None, starts: Any = None) -> Any:
        """Returns the network's input, and the frames to pass next time."""
        batch, frames = _by_key(self.interface.encode(observations)), dict(frames or {})
        for at, stage in enumerate(self.stages):
            if isinstance(stage, FrameStack):
                batch, frames[at] = stage.push(batch, frames.get(at), starts)
            else:
                batch = stage(batch)
        return batch, frames


def hidden_wrapper(processes: Any, interface: Interface) -> str | None:
    """The name of a wrapper inside a `SubprocVecEnv` that the interface does not have."""
    (description,) = processes.env_method("__str__", indices=0)  # as in <Monitor<BlackjackEnv...
    known = {*WATCHERS, *_FOR_TRAINING, *(type(it).__name__ for it in interface.wrappers)}
    names = takewhile(lambda name: not name.startswith("Blackjack"), description.split("<")[1:])
    return next((name for name in names if name not in known), None)


def _is_for_training(wrapper: Any) -> bool:
    plain, kind = gymnasium.RewardWrapper, type(wrapper)
    rewards = isinstance(wrapper, plain) and (kind.step, kind.reset) == (plain.step, plain.reset)
    return rewards or library_class(wrapper) in _FOR_TRAINING


def _stage(wrapper: Any) -> Stage:
    name, is_box = (
        library_class(wrapper),
        isinstance(wrapper.observation_space, gymnasium.spaces.Box),
    )
    if name == "VecNormalize":
        return wrapper.normalize_obs
    if name == "VecFrameStack" and is_box:
        return FrameStack(wrapper.stacked_obs.n_stack, 0, wrapper.stacked_obs.stack_dimension)
    if name == "FrameStackObservation" and is_box:
        repeats = wrapper.padding_type == "reset"
        return FrameStack(wrapper.stack_size, None if repeats else wrapper.padding_value)
    raise PolicyError(
        f"The model's env is wrapped in {type(wrapper).__name__}, which may change its "
        "observations, masks or actions in a way that cannot be repeated here. If it does not, "
        "give the model an env without it, by set_env. If it does, write a policy that does the "
        "same around model.predict."
    )


def _map_each(function: Callable[[Any], Any], batch: Any) -> Any:
    return _by_key(np.array([function(observation) for observation in batch]))


def _by_key(batch: NDArray[Any]) -> Any:
    """Stable-Baselines3 takes a batch of dicts as a dict of batches."""
    if batch.dtype != object:
        return batch
    return {key: np.array([observation[key] for observation in batch]) for key in batch[0]}
