"""Checks a user's JAX function. It never imports JAX: a user with such a function already has."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from blackjack_env.arrays import Floats
from blackjack_env.policies.functions import takes_masks
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.protocols import NOISE, PolicyError, name_of


def uses_jax(function: Any, interface: Interface) -> bool:
    """Return True if the function returns JAX arrays. It is tried only if JAX is imported."""
    if (jax := sys.modules.get("jax")) and not interface.shows_text:
        shown, masks = (it[:1] for it in interface.sample())
        one = interface.unbatch(shown)[0]
        for arguments in [(shown, masks)] * takes_masks(function) + [(one,), (shown,)]:
            with suppress(Exception):
                outputs = jax.tree.leaves(function(*arguments))
                return any(isinstance(output, jax.Array) for output in outputs)
    return False


def require_no_fixed_key(function: Any, ask: Callable[[], Any], outputs: Floats | None) -> None:
    """Raise `PolicyError` if a function samples with the same random key in every call.

    Such a function looks deterministic, and would be scored on a single random draw. To detect it,
    switch JAX to its other way of turning a key into random numbers, and see whether the outputs
    change. `ask` calls the function. `outputs` is its earlier result, or None if that call failed.
    """
    jax: Any = sys.modules.get("jax")
    if outputs is None or not hasattr(jax, "threefry_partitionable"):
        return
    with jax.threefry_partitionable(not jax.config.jax_threefry_partitionable):
        others = ask()
        if others is None or np.allclose(others, outputs, NOISE, NOISE, equal_nan=True):
            return
        if np.array_equal(others, ask()):  # otherwise it does make a new draw in each call
            raise PolicyError(
                f"{name_of(function)} samples with the same random key every time, so it would be "
                "scored on one draw only. Turn off any dropout, and return the logits and not a "
                "sampled action. To score sampling from those logits, pass stochastic=True."
            )
