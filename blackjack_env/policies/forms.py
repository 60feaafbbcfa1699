"""The forms that a policy may have, and `adapt`, which turns each into an `AdaptedPolicy`."""

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from numpy.typing import ArrayLike

from blackjack_env.policies.adapted import AdaptedPolicy
from blackjack_env.policies.answers import GREEDY
from blackjack_env.policies.functions import PerObservation, require_no_setting, takes_masks
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.jax_functions import uses_jax
from blackjack_env.policies.networks import Network, NetworkAsPolicy, is_module
from blackjack_env.policies.protocols import USE_LOAD_POLICY, PolicyError, name_of
from blackjack_env.policies.tables import UsersTable
from blackjack_env.sb3 import models as sb3

# What an agent's object often calls the part of it that acts. Used only for advice.
_ACTING_NAMES = ("policy", "act", "get_action", "select_action", "choose_action", "predict")


def adapt(policy: Any, interface: Interface, stochastic: bool = False) -> AdaptedPolicy:
    """Wrap a policy of any form so that it can play in the env that `interface` describes.

    A policy that does not say which env it was made for is assumed to be made for this one. With
    `stochastic`, actions are sampled from its logits and not chosen greedily.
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
    elif stochastic and (policy.read_as == GREEDY or (policy.is_fitted and not policy.read_as)):
        raise PolicyError(
            f"{policy.name} was loaded to play its best actions, so it has no logits to sample. "
            "Get it from load_policy or as_policy with stochastic=True."
        )
    return policy.carried_to(interface)


def shown_to(policy: Any, interface: Interface) -> Interface:
    """Return `interface`, changed to give the card-counting information that the policy wants.

    A policy can ask for one kind, such as the Hi-Lo count, with its attribute `counting`. This
    matters only if the shoe lasts for several rounds.
    """
    rules = interface.rules
    if not rules.penetration or getattr(policy, "counting", rules.counting) == rules.counting:
        return interface
    return replace(interface, rules=rules.replace(counting=policy.counting))


@dataclass(frozen=True)
class UnboundPolicy:
    """A policy that has no env yet. `make` makes it for whichever env it is scored in.

    When a user calls it directly, it plays in the env `usual`.
    """

    name: str
    make: Callable[[Interface], Any] = field(compare=False)
    usual: Interface | None

    def __call__(self, observations: ArrayLike, masks: ArrayLike | None = None) -> Any:
        return self._bound(observations, masks)

    @property
    def __name__(self) -> str:
        return self.name

    def __getattr__(self, name: str) -> Any:
        if name != "step" or self.usual is None:
            raise AttributeError(name)
        return self._bound.step

    @cached_property
    def _bound(self) -> AdaptedPolicy:
        if self.usual is None:
            raise PolicyError(
                f"{self.name} does not know its env, so it can be scored but not called. Give "
                "as_policy the rules or the env too."
            )
        return adapt(self, self.usual)


def per_observation(function: Callable[..., Any]) -> PerObservation:
    """Declare that a function takes one observation at a time, and not a batch.

    A function with one parameter is called in this way anyway. You need `per_observation` when
    the function also takes the observation's mask.

    Args:
        function: `function(observation)` or `function(observation, mask)`. The observation is as
            the env gives it, and the mask is True for each legal action. It returns an action, or
            the probability of each action.

    Returns:
        A policy that every scoring function accepts.

    Example:
        >>> policy = bj.per_observation(lambda obs, mask: obs[0] < 17 and mask[1])
        >>> round(bj.expected_return("twist", policy), 4)
        -0.0234
    """
    return PerObservation(function, takes_masks(function, if_any_number=False))


def with_memory(step: Callable[..., Any]) -> "WithMemory":
    """Declare a policy that remembers earlier observations, such as a recurrent network.

    Such a policy has no exact value, so score it with `simulate` or `shoe_regret`.

    Args:
        step: `step(observations, masks, memory, starts)`, which returns `(actions, memory)`. Row
            `i` of every batch comes from the same sub-env. `memory` is None at first, and after
            that whatever `step` last returned. `starts` is True where an episode has just begun.

    Returns:
        A policy that is given its memory back at each decision.

    Example:
        >>> @bj.with_memory
        ... def twists_once(observations, masks, memory, starts):
        ...     decisions = np.where(starts, 0, memory if memory is not None else 0)
        ...     return (decisions == 0) & masks[:, 1], decisions + 1
        >>> bj.simulate("twist", twists_once, rounds=100, seed=0).rounds
        100
    """
    return WithMemory(step)


class WithMemory:
    def __init__(self, step: Callable[..., Any]) -> None:
        self.step, self.__name__ = step, name_of(getattr(step, "__self__", step))


def require_policy(thing: Any) -> None:
    """Raise `PolicyError` if the object is not any kind of policy, and say what to pass instead."""
    if isinstance(thing, str | os.PathLike):
        found = os.fspath(thing)
        raise PolicyError(f"Expected a policy, found {found!r}. {USE_LOAD_POLICY.format(found)}")
    if isinstance(thing, type):
        raise PolicyError(f"{thing.__name__} is a class. Pass an instance: {thing.__name__}().")
    if callable(thing) or _is_table(thing) or sb3.is_model(thing) or _has_memory(thing):
        return
    fix = "Pass a function of one observation, a dict or array such as a Q-table, or a network."
    if names := [it for it in _ACTING_NAMES if inspect.getattr_static(thing, it, None) is not None]:
        fix = f"If its attribute {names[0]} chooses the actions, pass that."
    raise PolicyError(f"This {type(thing).__name__} is not a policy. {fix}")


def _adapted(thing: Any, interface: Interface, stochastic: bool) -> AdaptedPolicy:
    require_policy(thing)
    if sb3.is_model(thing):
        return sb3.model_policy(thing, interface, stochastic)
    policy = AdaptedPolicy(name_of(thing), thing, thing, interface)
    if _has_memory(thing):
        return replace(policy, function=thing.step, has_memory=True)
    if _is_table(thing):
        table = UsersTable(thing, interface, stochastic)
        return replace(policy, function=table, repeatable=True, read_as=table.read_as)
    if hasattr(thing, "predict") and hasattr(thing, "observation_space"):
        raise PolicyError("Pass the Stable-Baselines3 model itself, which knows its wrappers.")
    policy.repeatable = getattr(thing, "repeatable", False)
    if isinstance(thing, PerObservation):
        thing = replace(thing, interface=interface)
    require_no_setting(thing, interface)
    network = Network(thing, interface) if is_module(thing) else None
    if not network and (stochastic or uses_jax(thing, interface)):
        network = _as_network_of_logits(thing, interface)
    if network:
        played = NetworkAsPolicy(network, stochastic)
        return replace(
            policy,
            function=played,
            takes_one_observation=not network.takes_batches,
            outputs_vary=not network.is_repeatable,
            read_as=played.read_as,
        )
    if not isinstance(thing, PerObservation):
        if takes_masks(thing):
            return replace(policy, is_users_batch_function=True)
        thing = PerObservation(thing, False, interface)
    return replace(policy, function=thing, takes_one_observation=True)


def _as_network_of_logits(function: Any, interface: Interface) -> Network | None:
    """Return the function as a `Network`, or None if it should be played as a plain function.

    The result is None if the function raises, or if it takes one observation and returns an action.
    """
    if interface.shows_text or hasattr(function, "lacks"):
        return None
    try:
        network = Network(function, interface)
    except PolicyError as error:
        if error.__cause__:  # it raised, and will get better advice as a plain function
            return None
        raise
    if network.gives_actions and not network.takes_batches:
        return None
    if network.needs_batches_of_one and takes_masks(function, if_any_number=False):
        raise PolicyError(
            f"{name_of(function)} takes a batch, but its answer for one row depends on the rest of "
            "the batch. Make it treat each row by itself: use dim=-1, and eval mode for batch norm."
        )
    return network


def _is_table(thing: Any) -> bool:
    """Return True for a dict, a list, or an array of NumPy, torch or JAX."""
    return isinstance(thing, Mapping | list) or hasattr(type(thing), "__dlpack__")


def _has_memory(thing: Any) -> bool:
    """Return True if the object has a method `step(observations, masks, memory, starts)`.

    The name `step` is not enough, as many agents give that name to their learning update.
    """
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
