"""Plays a Stable-Baselines3 model, repeating what its env's wrappers do to each observation.

This module imports neither Stable-Baselines3 nor torch: whoever has a model has imported both.
"""

import sys
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from blackjack_env.arrays import Booleans, Masks, Observations
from blackjack_env.layout import STICK
from blackjack_env.policies import env_inspection
from blackjack_env.policies.adapted import AdaptedPolicy
from blackjack_env.policies.answers import GREEDY, PROBABILITIES
from blackjack_env.policies.env_inspection import WATCHERS, library_class, maps_observations
from blackjack_env.policies.interface import Interface, keys_of
from blackjack_env.policies.protocols import PolicyError, name_of

_ROWS_AT_ONCE = 16_384
# These wrappers change what a model learns from, but not how it then plays.
_FOR_TRAINING = ("TimeLimit", "TransformReward", "ClipReward", "NormalizeReward")
_LOAD_WITH_ENV = (
    "Load it with an env that is wrapped as in training, such as "
    "PPO.load(path, env=VecNormalize.load(statistics, env))."
)


@dataclass
class NetworkPolicy:
    """Plays the `policy` network of a Stable-Baselines3 model, given unencoded observations."""

    network: Any
    preprocessing: "Preprocessing | None" = None
    stochastic: bool = False
    """True to return the probabilities that it explores with, and not its best action."""
    epsilon: float | None = None
    """The epsilon of a Q-network's epsilon-greedy play. None if the outputs are logits."""
    masked: bool = False
    """True to choose among the legal actions only, as a maskable network always does."""
    always_legal: bool = True
    """True to return action 0 for an illegal choice, which is how the env would play it."""

    @property
    def repeatable(self) -> bool:
        """False if there are wrappers, as a user's wrapper might add noise."""
        return not (self.preprocessing and self.preprocessing.has_wrappers)

    def __call__(self, observations: Observations, masks: Masks) -> NDArray[Any]:
        outputs = np.empty(np.shape(masks), np.float32)
        with sys.modules["torch"].no_grad():
            for start in range(0, len(outputs), _ROWS_AT_ONCE):
                rows = slice(start, start + _ROWS_AT_ONCE)
                outputs[rows] = self.outputs(observations[rows])
        return self._choose(outputs, masks)

    def remember(
        self, observations: Observations, masks: Masks, memory: Any, starts: Booleans
    ) -> tuple[NDArray[Any], Any]:
        """Return the actions and the new memory, for a model that stacks frames or has an LSTM."""
        assert self.preprocessing
        frames, state = memory or (None, None)
        inputs, frames = self.preprocessing.apply(observations, frames, starts)
        with sys.modules["torch"].no_grad():
            outputs, state = self._forward(inputs, state, starts)
        return self._choose(outputs.cpu().numpy(), masks), (frames, state)

    def outputs(self, observations: Observations) -> NDArray[np.float32]:
        """Return the network's Q-values or logits."""
        inputs = self.preprocessing.apply(observations)[0] if self.preprocessing else observations
        return self._forward(inputs)[0].cpu().numpy()

    def _forward(self, inputs: Any, state: Any = None, starts: Any = None) -> tuple[Any, Any]:
        network, torch = self.network, sys.modules["torch"]
        network.set_training_mode(False)
        batch = network.obs_to_tensor(inputs)[0]
        if lstm := getattr(network, "lstm_actor", None):
            blank = torch.zeros(lstm.num_layers, len(starts), lstm.hidden_size).to(network.device)
            restarts = torch.tensor(starts).to(blank)
            distribution, state = network.get_distribution(batch, state or (blank, blank), restarts)
            return distribution.distribution.logits, state
        if hasattr(network, "q_net"):
            return network.q_net(batch), None
        if hasattr(network, "quantile_net"):
            return network.quantile_net(batch).mean(dim=1), None
        if hasattr(network, "get_distribution"):
            return network.get_distribution(batch).distribution.logits, None
        return torch.eye(network.action_space.n)[network(batch)], None

    def _choose(self, outputs: NDArray[np.float32], masks: Masks) -> NDArray[Any]:
        if not np.isfinite(outputs).all():
            raise PolicyError("The network's outputs are not finite: its training diverged.")
        masks, actions = np.asarray(masks, bool), outputs.shape[1]
        if self.masked or _descends_from(self.network, "MaskableActorCriticPolicy"):
            outputs = np.where(masks, outputs, -np.inf)
        best = outputs.argmax(axis=1)
        if not self.stochastic:
            return np.where(self.always_legal & ~masks[np.arange(len(best)), best], STICK, best)
        if self.epsilon is None:
            wanted = sys.modules["torch"].from_numpy(outputs).double().softmax(dim=1).numpy()
        else:
            wanted = (1 - self.epsilon) * np.eye(actions)[best] + self.epsilon / actions
        illegal = wanted * (self.always_legal & ~masks)
        return wanted - illegal + np.outer(illegal.sum(axis=1), np.eye(actions)[STICK])


def is_model(thing: Any) -> bool:
    return _descends_from(thing, "BaseAlgorithm")


def knows_its_env(model: Any) -> bool:
    """Return True if the rules that the model was trained on can be read from its env.

    They cannot if it has no env (as after loading), if its env runs in other processes, or if the
    sub-envs have different rules.
    """
    core, *others = (layers[0] for layers in env_inspection.sub_envs_of(model.env))
    if core is None or library_class(core) == "SubprocVecEnv":
        return False
    return not any(env_inspection.game_difference(core, other) for other in others)


def model_policy(
    model: Any, used_in: Interface | None, stochastic: bool = False, always_legal: bool = False
) -> AdaptedPolicy:
    """Return a Stable-Baselines3 model as a policy for the env that it was trained in.

    If that env is not known, the model is assumed to be made for `used_in`.
    """
    env_inspection.require_same_wrappers(each_env := env_inspection.sub_envs_of(model.env))
    core, *wrappers = each_env[0]
    if knows_its_env(model):
        interface = env_inspection.interface_of(core, [])
    else:
        assert used_in
        interface = _fitting(core or model, used_in)
        is_running = library_class(core) == "SubprocVecEnv" and not core.closed
        if is_running and (name := _hidden_wrapper(core, interface)):
            raise PolicyError(
                f"The model's env is wrapped in {name}, in another process. Save the model. "
                + _LOAD_WITH_ENV
            )
        if not wrappers:
            _require_no_lost_normalisation(vars(model), interface)
    seen = Preprocessing.of(interface, wrappers)
    epsilon = getattr(model, "exploration_rate", None)
    policy = NetworkPolicy(model.policy, seen, stochastic, epsilon, always_legal=always_legal)
    remembers = seen.has_memory or hasattr(model.policy, "lstm_actor")
    return AdaptedPolicy(
        name_of(model),
        policy,  # and not the model, whose env may not pickle
        policy.remember if remembers else policy,
        interface.native,
        has_memory=remembers,
        repeatable=policy.repeatable,
        is_fitted=True,
        read_as=PROBABILITIES if stochastic else GREEDY,
    )


def _descends_from(thing: Any, name: str) -> bool:
    return name in map(library_class, type(thing).__mro__)


def _fitting(holder: Any, env: Interface) -> Interface:
    """Return `env` with whichever encoding gives the observation and action spaces of `holder`.

    `holder` is a model or its env. Raise `PolicyError` if no encoding matches.
    """
    own, actions = (holder.observation_space, holder.action_space), env.layout.actions
    for interface in (env, env.native, replace(env.native, encoding="one-hot")):
        if own == (interface.space, spaces.Discrete(actions)):
            return interface
    raise PolicyError(
        f"The model observes {own[0]} and acts in {own[1]}; here an observation is a member of "
        f"{env.space}, with {actions} actions. Give the rules that it was trained on, or if it "
        "was trained through wrappers, its env."
    )


def _require_no_lost_normalisation(saved: Mapping[str, Any], interface: Interface) -> None:
    """Raise `PolicyError` if a model was trained with `VecNormalize` but loaded without it.

    `saved` holds the model's attributes. Training with `VecNormalize` sets `_last_original_obs`,
    but DQN sets that in any case. So the test is whether `_last_obs`, the last observations of
    training, could have come from the plain env.
    """
    last = saved.get("_last_obs")
    if last is None or not isinstance(interface.space, spaces.Box):
        return
    if not interface.wrappers:
        is_plain = bool(np.isin(last, (0, 1)).all())
    elif not (is_plain := saved.get("_last_original_obs") is None) and (
        listed := interface.every_observation()
    ):
        is_plain = set(keys_of(last)) <= set(
            keys_of(interface.encode(listed[0]).astype(last.dtype))
        )
    if not is_plain:
        raise PolicyError(
            "The model was trained on observations that VecNormalize or another wrapper had "
            f"changed, and would be misread without it. {_LOAD_WITH_ENV}"
        )


@dataclass(frozen=True)
class FrameStack:
    """Stacks the last `size` observations (frames) of an episode into one input, oldest first."""

    size: int
    padding: Any
    """The frame that fills the stack at the start of an episode. None repeats the first frame."""
    axis: int | None = None
    """The axis along which the frames are joined. None stacks them on a new axis."""

    def push(self, batch: Any, frames: Any, starts: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        """Add a batch of new observations to the earlier `frames`, and drop the oldest.

        The stack starts afresh where `starts` is True. Return the network's input, and the frames
        to pass next time.
        """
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
    """Converts the engine's observations to a network's input, as its env's wrappers did."""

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
        """Return the network's input, and the stacked frames to pass as `frames` next time."""
        batch, frames = _by_key(self.interface.encode(observations)), dict(frames or {})
        for at, stage in enumerate(self.stages):
            if isinstance(stage, FrameStack):
                batch, frames[at] = stage.push(batch, frames.get(at), starts)
            else:
                batch = stage(batch)
        return batch, frames


def _hidden_wrapper(processes: Any, interface: Interface) -> str | None:
    """Return the name of an unexpected wrapper inside a `SubprocVecEnv`, or None.

    A wrapper is expected if `interface` has it too, or if it has no effect on how a model plays.
    """
    known = {*WATCHERS, *_FOR_TRAINING, *(type(it).__name__ for it in interface.wrappers)}
    for description in processes.env_method("__str__"):  # such as <Monitor<BlackjackEnv...
        names = takewhile(lambda it: not it.startswith("Blackjack"), description.split("<")[1:])
        for name in names:
            if name not in known:
                return name
    return None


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
    """Turn a batch of dicts into the dict of batches that Stable-Baselines3 takes."""
    if batch.dtype != object:
        return batch
    return {key: np.array([observation[key] for observation in batch]) for key in batch[0]}
