"""Reads a user's estimates of V or Q, in whichever form they are."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.errors import InputError
from blackjack_env.policies.answers import as_array
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.networks import Network
from blackjack_env.policies.tables import Lookup


def estimates_at(
    estimates: Any, shown: NDArray[Any], interface: Interface, sizes: tuple[int, ...] | None = None
) -> NDArray[np.float64]:
    """A number for each observation, or a row with one for each action. NaN is no estimate.

    `sizes` are those of the observations' fields, if they are not the env's own.
    """
    actions = interface.layout.actions
    if hasattr(estimates, "q_net") and hasattr(estimates, "get_vec_normalize_env"):
        if normaliser := estimates.get_vec_normalize_env():
            shown = normaliser.normalize_obs(shown)
        estimates = estimates.q_net
    if callable(estimates):
        trial = shown[:: len(shown) // 64 + 1]
        masks = np.ones((len(trial), actions), bool)
        found = Network(estimates, interface, "values", (trial, masks)).outputs(shown)
    elif isinstance(estimates, Mapping) or np.ndim(as_array(estimates)):
        table = _by_observation(estimates, sizes or interface.sizes or ())
        found = Lookup(table, interface, sizes)(shown)
    else:
        raise InputError(
            f"A {type(estimates).__name__} holds no values that can be read. Pass a dict, an "
            "array, a function of one observation, a torch module or a Stable-Baselines3 DQN."
        )
    if found.shape[1:] not in ((), (1,), (actions,)):
        raise InputError(f"Every estimate must be one number, or every one {actions} numbers.")
    return (found if found.shape[1:] == (actions,) else found.ravel()).astype(float)


def _by_observation(table: Any, sizes: tuple[int, ...]) -> Any:
    """Keys such as `(*observation, action)` become pairs, and an array loses its spare room."""
    if len(sizes) < 2:
        return table
    if isinstance(table, Mapping):
        are_flat = all(
            isinstance(key, tuple) and len(key) == len(sizes) + 1 and np.isscalar(value)
            for key, value in table.items()
        )
        return {(key[:-1], key[-1]): it for key, it in table.items()} if are_flat else table
    array = as_array(table)
    kept = array[tuple(map(slice, sizes[: array.ndim]))]
    return kept if kept.shape[1 : len(sizes)] == sizes[1:] else array
