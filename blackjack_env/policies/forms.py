"""Adapts whatever a user brings into a policy that takes the engine's integer observations."""

import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blackjack_env.layout import Layout
from blackjack_env.policies.answers import are_probabilities, as_array, lacking
from blackjack_env.policies.encoder import Encoder
from blackjack_env.policies.protocols import (
    AnyPolicy,
    Flags,
    Masks,
    Observations,
    PolicyError,
    has_memory,
    name_of,
)
from blackjack_env.policies.tables import ArrayPolicy, DictPolicy, greedy
from blackjack_env.policies.text import RecurrentTextAgent, TextAgent

Converter = Callable[[Any, Encoder], AnyPolicy]

_TEXTS_A_CALL = 64
_converters: dict[type, Converter] = {}


def register_form(form: type, convert: Converter) -> None:
    """Teach `adapt` another library's models. `convert(model, encoder)` gives the policy."""
    _converters[form] = convert


def per_observation(function: Callable[..., Any]) -> "PerObservation":
    """A policy from `function(observation)` or `function(observation, mask)`.

    It is given one observation at a time, as the env gives it, and returns an action or the
    probability of each.
    """
    return PerObservation(function)


def adapt(policy: Any, encoder: Encoder) -> AnyPolicy:
    """The policy, in any form, as one that is shown what this encoder shows."""
    if "stable_baselines3" in sys.modules and hasattr(policy, "predict"):
        import_module("agents.sb3")  # which registers that library's models
    for form, convert in _converters.items():
        if isinstance(policy, form):
            policy = convert(policy, encoder)
    if isinstance(getattr(policy, "layout", None), Layout):
        _require_fit(policy, encoder.layout)
        return policy
    if has_memory(policy):
        if encoder.shows_text:
            return RecurrentTextAgent(policy, encoder)
        return policy if encoder.changes_nothing else _EncodedRecurrent(policy, encoder)
    plain = _as_function_of_a_batch(policy, encoder)
    if encoder.shows_text and not hasattr(plain, "lacks"):  # a table is looked up, not asked
        return TextAgent(plain, encoder, 1 if isinstance(plain, PerObservation) else _TEXTS_A_CALL)
    return plain if plain is policy and encoder.changes_nothing else _Encoded(plain, encoder)


@dataclass(frozen=True)
class PerObservation:
    function: Callable[..., Any]
    unbatch: Callable[[NDArray[Any]], list[Any]] = list

    @property
    def __name__(self) -> str:
        return name_of(self.function)

    def __call__(self, observations: NDArray[Any], masks: Masks) -> ArrayLike:
        columns: list[Any] = [self.unbatch(observations)]
        if _takes_masks(self.function, if_optional=False):
            columns.append(masks)
        answers = [as_array(answer).squeeze() for answer in map(self.function, *columns)]
        if len({answer.shape for answer in answers}) > 1:
            raise PolicyError("The function must always return an action, or always probabilities.")
        return np.array(answers)


@dataclass(frozen=True)
class _TorchModule:
    """A network from a batch of float observations to Q-values, logits or probabilities."""

    module: Any

    @property
    def __name__(self) -> str:
        return name_of(self.module)

    def __call__(self, observations: NDArray[Any], masks: Masks) -> ArrayLike:
        torch = sys.modules["torch"]
        like = next(self.module.parameters(), torch.zeros(0))
        modes = {part: part.training for part in self.module.modules()}
        try:
            with torch.no_grad():
                output = self.module.eval()(torch.as_tensor(observations).to(like))
        except RuntimeError as error:
            raise PolicyError(
                f"The network cannot take observations of shape {observations.shape[1:]}: {error}. "
                "Pass the env that it was trained on, in place of the rules."
            ) from error
        finally:
            for part, training in modes.items():
                part.training = training
        if isinstance(output, tuple | list | dict):
            raise PolicyError(
                "The network returns several things. Pass only its actor, or a function of "
                "(observations, masks) that returns actions or probabilities."
            )
        values = as_array(getattr(output, "probs", output))
        if values.shape != masks.shape or np.isnan(values).any() or are_probabilities(values).all():
            return values
        return greedy(values, masks)


class _Adapter:
    """Shows a policy the env's observations, while itself taking the engine's."""

    def __init__(self, policy: Any, encoder: Encoder) -> None:
        self._policy, self._encoder = policy, encoder
        self.layout = encoder.layout
        self.repeatable = getattr(policy, "repeatable", False)
        self.__name__ = name_of(policy)


class _Encoded(_Adapter):
    def __call__(self, observations: Observations, masks: Masks) -> ArrayLike:
        return self._policy(self._encoder.encode(np.asarray(observations)), masks)

    def lacks(self, observations: Observations) -> Flags:
        is_table = hasattr(self._policy, "lacks")
        return lacking(
            self._policy, self._encoder.encode(observations) if is_table else observations
        )


class _EncodedRecurrent(_Adapter):
    def step(self, observations: Observations, masks: Masks, memory: Any, starts: Flags) -> Any:
        return self._policy.step(self._encoder.encode(observations), masks, memory, starts)


def _as_function_of_a_batch(policy: Any, encoder: Encoder) -> Any:
    if isinstance(policy, Mapping):
        return DictPolicy(policy, encoder)
    if isinstance(policy, np.ndarray | list) or hasattr(policy, "requires_grad"):
        return ArrayPolicy(as_array(policy), encoder)
    if isinstance(policy, PerObservation):
        return replace(policy, unbatch=encoder.unbatch)
    if hasattr(policy, "predict") and hasattr(policy, "observation_space"):
        raise PolicyError("Pass the Stable-Baselines3 model itself, which knows its wrappers.")
    if isinstance(policy, type) or not callable(policy):
        raise PolicyError(_not_a_policy(policy))
    if _is_torch_module(policy):
        return policy if _takes_masks(policy.forward) else _TorchModule(policy)
    return policy if _takes_masks(policy) else PerObservation(policy, encoder.unbatch)


def _is_torch_module(policy: Any) -> bool:
    return "torch" in sys.modules and isinstance(policy, sys.modules["torch"].nn.Module)


def _takes_masks(function: Any, if_optional: bool = True) -> bool:
    """A second parameter with a default of its own, as in `epsilon=0.1`, is not for the masks."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # a built-in, such as a dict's __getitem__
        return False
    if any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters):
        return if_optional
    if len(parameters) < 2 or parameters[1].kind > inspect.Parameter.POSITIONAL_OR_KEYWORD:
        return False
    name, default = parameters[1].name, parameters[1].default
    return "mask" in name or default is inspect.Parameter.empty or (if_optional and default is None)


def _not_a_policy(thing: Any) -> str:
    if isinstance(thing, str):
        return f"Expected a policy, found {thing!r}. agents.loading.load_policy resolves names."
    if isinstance(thing, type):
        return f"{thing.__name__} is a class. Pass an instance of it: {thing.__name__}()."
    return (
        f"A {type(thing).__name__} is not a policy. Pass a function of (observations, masks), a "
        "dict or array such as its Q-table, a torch module, or per_observation(its method)."
    )


def _require_fit(policy: Any, layout: Layout) -> None:
    """Fields that only one side has may be left unread, but none may be read as another."""
    if any(had != given for had, given in zip(policy.layout.fields, layout.fields, strict=False)):
        raise PolicyError(
            f"{name_of(policy)} observes {', '.join(policy.layout.fields)}; these rules give "
            f"{', '.join(layout.fields)}. Make it for these rules."
        )
