"""A rollout, its advantages, and the minibatches that are made of it."""

from typing import Any, NamedTuple

import numpy as np

from blackjack_env.arrays import Booleans, Integers, Masks, Observations, Reals
from blackjack_env.compiled.jit import kernel


class Minibatch(NamedTuple):
    """Weighted samples. Each refers to one of `observations` and its mask, by its row."""

    observations: Observations
    masks: Masks
    rows: Integers
    actions: Integers
    log_probs: Reals
    values: Reals
    """Like `log_probs`, as they were when the samples were played."""
    advantages: Reals
    returns: Reals
    weights: Reals
    """These add up to 1."""


def estimate_advantages(
    rewards: Reals, ends: Booleans, values: Reals, gamma: float, gae_lambda: float
) -> Reals:
    """Generalised advantage estimates, by step and table.

    `values` has one step more than the others: that of the observations which come next.
    """
    advantages, ahead = np.empty_like(rewards), values[-1].copy()
    decays = np.float32(gamma), np.float32(gae_lambda)
    _fill_advantages(rewards, ends, values, *decays, ahead, advantages)
    return advantages


@kernel
def _fill_advantages(
    rewards: Reals, ends: Booleans, values: Reals, gamma: Any, decay: Any, ahead: Any, out: Reals
) -> None:
    for step in range(len(rewards) - 1, -1, -1):
        for table in range(len(ahead)):
            later = np.float32(0) if ends[step, table] else gamma * ahead[table]
            out[step, table] = rewards[step, table] + later - values[step, table]
            ahead[table] = values[step, table] + decay * out[step, table]
