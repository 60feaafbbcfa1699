"""A rollout, its advantages, and the minibatches that are made of it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Masks, Observations
from blackjack_env.compiled.jit import kernel

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
Booleans = NDArray[np.bool_]


class Minibatch(NamedTuple):
    """Weighted samples. Each refers to one of `observations` and its mask, by its row."""

    observations: Observations
    masks: Masks
    rows: Integers
    actions: Integers
    log_probs: Floats
    values: Floats
    """Like `log_probs`, as they were when the samples were played."""
    advantages: Floats
    returns: Floats
    weights: Floats
    """These add up to 1."""


def estimate_advantages(
    rewards: Floats, ends: Booleans, values: Floats, gamma: float, gae_lambda: float
) -> Floats:
    """Generalised advantage estimates, by step and table.

    `values` has one step more than the others: that of the observations which come next.
    """
    advantages, ahead = np.empty_like(rewards), values[-1].copy()
    decays = np.float32(gamma), np.float32(gae_lambda)
    _fill_advantages(rewards, ends, values, *decays, ahead, advantages)
    return advantages


@kernel
def _fill_advantages(
    rewards: Floats, ends: Booleans, values: Floats, gamma: Any, decay: Any, ahead: Any, out: Floats
) -> None:
    for step in range(len(rewards) - 1, -1, -1):
        for table in range(len(ahead)):
            later = np.float32(0) if ends[step, table] else gamma * ahead[table]
            out[step, table] = rewards[step, table] + later - values[step, table]
            ahead[table] = values[step, table] + decay * out[step, table]
