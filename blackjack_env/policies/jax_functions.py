"""Checks on a user's JAX function. JAX is never imported here: its users have imported it."""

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
    """Tell whether a function returns JAX arrays. It is called only if JAX has been imported."""
    if (jax := sys.modules.get("jax")) and not interface.shows_text:
        shown, masks = (it[:1] for it in interface.sample())
        one = interface.unbatch(shown)[0]
        for arguments in [(shown, masks)] * takes_masks(function) + [(one,), (shown,)]:
            with suppress(Exception):
                outputs = jax.tree.leaves(function(*arguments))
                return any(isinstance(output, jax.Array) for output in outputs)
    return False


def require_no_fixed_key(function: Any, ask: Callable[[], Any], outputs: Floats | None) -> None:
    """Refuse a function that samples with the same key in every call, and so seems deterministic.

    `ask` calls the function, and has returned `outputs`, or None if the call failed. JAX has two
    ways to turn a key into random numbers. Changing from one to the other gives a second draw.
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
