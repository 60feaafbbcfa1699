"""The border: makes an `AdaptedPolicy` of whatever a user brings."""

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blackjack_env.arrays import Masks
from blackjack_env.policies.adapted import AdaptedPolicy
from blackjack_env.policies.answers import GREEDY, as_array
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.networks import Network, NetworkPolicy, is_module, takes_masks
from blackjack_env.policies.protocols import PolicyError, name_of
from blackjack_env.policies.tables import UsersTable
from blackjack_env.sb3 import models as sb3


def adapt(policy: Any, interface: Interface, stochastic: bool = False) -> AdaptedPolicy:
    """Make a policy in any form ready to play in this env.

    A policy that does not know its own env is taken to be made for this one. With `stochastic`,
    logits are sampled and not played greedily.
    """
    while isinstance(policy, UnboundPolicy):
        policy = policy.make(interface)
    if isinstance(policy, str):
        from blackjack_env.baselines.names import baseline  # late, as "optimal" needs the solver

        policy = baseline(policy, interface)
    interface = shown_to(policy, interface)
    if not isinstance(policy, AdaptedPolicy):
        declared = getattr(policy, "interface", None)
        own = declared if isinstance(declared, Interface) else interface
        policy = _adapted(policy, own, stochastic)
    elif stochastic and (policy.read_as or "").startswith(GREEDY):
        raise PolicyError(
            f"{policy.name} was loaded to play greedily. Pass stochastic=True to the load_policy "
            "or as_policy that made it."
        )
    return policy.carried_to(interface)


def shown_to(policy: Any, interface: Interface) -> Interface:
    """The same deals, showing of a lasting shoe what the policy's own `counting` asks for."""
    rules = interface.rules
    if not rules.penetration or getattr(policy, "counting", rules.counting) == rules.counting:
        return interface
    return replace(interface, rules=rules.replace(counting=policy.counting))


@dataclass(frozen=True)
class UnboundPolicy:
    """A policy that is made for whichever env it is used in. Called by itself, it is in `usual`."""

    name: str
    make: Callable[[Interface], Any] = field(compare=False)
    usual: Interface

    def __call__(self, observations: ArrayLike, masks: ArrayLike | None = None) -> Any:
        return self._bound(observations, masks)

    @property
    def __name__(self) -> str:
        return self.name

    def __getattr__(self, name: str) -> Any:
        if name != "step":
            raise AttributeError(name)
        return self._bound.step

    @cached_property
    def _bound(self) -> AdaptedPolicy:
        return adapt(self, self.usual)


def per_observation(function: Callable[..., Any]) -> "PerObservation":
    """A policy from `function(observation)` or `function(observation, mask)`.

    It is given one observation at a time, as the env gives it, and returns an action or the
    probability of each.
    """
    return PerObservation(function, takes_masks(function, if_any_number=False))


def with_memory(step: Callable[..., Any]) -> "WithMemory":
    """A policy from `step(observations, masks, memory, starts)`, which returns (actions, memory).

    Row `i` of every batch is the same table. `memory` is None at first, and `starts` marks the
    tables where an episode has just begun.
    """
    return WithMemory(step)


@dataclass
class PerObservation:
    function: Callable[..., Any]
    takes_mask: bool
    unbatch: Callable[[NDArray[Any]], list[Any]] = list

    def __post_init__(self) -> None:
        self.__name__ = name_of(self.function)
        self.repeatable = getattr(self.function, "repeatable", False)

    def __call__(self, observations: NDArray[Any], masks: Masks) -> ArrayLike:
        columns: list[Any] = [self.unbatch(observations), masks][: 1 + self.takes_mask]
        answers = [as_array(answer).squeeze() for answer in map(self.function, *columns)]
        if len({answer.shape for answer in answers}) > 1:
            raise PolicyError("The function must always return an action, or always probabilities.")
        return np.array(answers)


class WithMemory:
    def __init__(self, step: Callable[..., Any]) -> None:
        self.step, self.__name__ = step, name_of(getattr(step, "__self__", step))


def require_policy(thing: Any) -> None:
    """Refuses what is a policy in no env."""
    if isinstance(thing, str | os.PathLike):
        raise PolicyError(
            f"Expected a policy, found {thing!r}. agents.loading.load_policy opens runs and files."
        )
    if isinstance(thing, type):
        raise PolicyError(f"{thing.__name__} is a class. Pass an instance: {thing.__name__}().")
    if not (callable(thing) or _is_table(thing) or sb3.is_model(thing) or _has_memory(thing)):
        raise PolicyError(
            f"A {type(thing).__name__} is not a policy. Pass a function of (observations, masks), "
            "a dict or array such as its Q-table, a torch module, or per_observation(its method)."
        )


def _adapted(thing: Any, interface: Interface, stochastic: bool) -> AdaptedPolicy:
    require_policy(thing)
    if sb3.is_model(thing):
        return sb3.model_policy(thing, interface, stochastic)
    if _has_memory(thing):
        return AdaptedPolicy(name_of(thing), thing, thing.step, interface, has_memory=True)
    function = _as_function_of_a_batch(thing, interface, stochastic)
    one_at_a_time, read_as = isinstance(function, PerObservation), None
    if isinstance(function, NetworkPolicy | UsersTable):
        read_as = function.read_as
    if isinstance(function, NetworkPolicy) and not function.network.takes_batches:
        one_at_a_time = True
    return AdaptedPolicy(
        name_of(thing),
        thing,
        function,
        interface,
        takes_one_observation=one_at_a_time,
        repeatable=getattr(thing, "repeatable", False) or isinstance(function, UsersTable),
        read_as=read_as,
    )


def _as_function_of_a_batch(thing: Any, interface: Interface, stochastic: bool) -> Any:
    if _is_table(thing):
        return UsersTable(thing, interface, stochastic)
    if hasattr(thing, "predict") and hasattr(thing, "observation_space"):
        raise PolicyError("Pass the Stable-Baselines3 model itself, which knows its wrappers.")
    if isinstance(thing, PerObservation):
        thing = replace(thing, unbatch=interface.unbatch)
    if is_module(thing) or (stochastic and not interface.shows_text):
        network = Network(thing, interface)
        if is_module(thing) or not network.gives_actions:
            return NetworkPolicy(network, stochastic)
    return thing if takes_masks(thing) else PerObservation(thing, False, interface.unbatch)


def _is_table(thing: Any) -> bool:
    return isinstance(thing, Mapping | np.ndarray | list) or hasattr(thing, "requires_grad")


def _has_memory(thing: Any) -> bool:
    """A `step` that could take the four arguments may as well be an agent's learning update."""
    if isinstance(thing, WithMemory):
        return True
    try:
        names = list(inspect.signature(thing.step).bind(*range(4)).arguments)
    except (AttributeError, TypeError, ValueError):
        return False
    if names[2:] != ["memory", "starts"]:
        raise PolicyError(
            f"{name_of(thing)}.step({', '.join(names)}) may be its memory or its learning update. "
            "For memory, pass with_memory(agent.step), or name the last two memory and starts. "
            "Otherwise pass only the method that acts, as in per_observation(agent.act)."
        )
    return True
