"""Actors sample a rollout's actions from the network, and turn its samples into minibatches.

`Actor` does this in the plain way. `MergingActor` gives the same gradients far more quickly.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from blackjack_env.arrays import Integers, Masks, Observations, Reals
from blackjack_env.compiled.jit import kernel
from blackjack_env.layout import Layout
from train.networks.learner import OutputCache

Network = Callable[[Observations, Masks], tuple[Tensor, Tensor]]
"""Maps n observations and masks to values, of shape (n,), and log-probabilities (actions, n)."""

Rollout = list[np.ndarray]
"""Arrays with a row for each sample: what the actor recorded, then the advantages and returns."""


class Minibatch(NamedTuple):
    """The samples for one gradient step, each with a weight.

    Samples can share an observation: sample i was played at `observations[rows[i]]`.
    """

    observations: Observations
    masks: Masks
    rows: Tensor
    actions: Tensor
    old_log_probs: Tensor
    """Each action's log-probability when it was played."""
    old_values: Tensor
    """The critic's values when the samples were played."""
    advantages: Tensor
    returns: Tensor
    weights: Tensor
    """Each sample's share of the minibatch. These add up to 1."""

    def mean(self, per_sample: Tensor) -> Tensor:
        """Return the weighted mean over the samples."""
        return per_sample @ self.weights


class Actor:
    """Samples a rollout's actions from the policy network, and records them for the update.

    This is the plain version, which runs the network on every observation, even a repeated one.
    """

    def __init__(self, network: Network) -> None:
        self._network = network

    def start_rollout(self) -> None:
        self._steps: list[tuple[np.ndarray, ...]] = []

    def act(self, observations: Observations, masks: Masks, draws: Reals) -> tuple[Integers, Reals]:
        """Sample an action for each env, and return the actions and the critic's state values.

        `draws` holds a uniform random number for each env, which decides its action.
        """
        values, log_probs, thresholds = self._outputs(observations, masks)
        rows = np.arange(len(observations))
        actions = self._sample(log_probs, thresholds, rows, draws)
        self._steps.append((observations, masks, actions, log_probs[rows, actions], values))
        return actions, values

    def greedy_ratios(self) -> Reals:
        """Return each env's importance ratio for the action that it has just taken.

        That is the action's probability under the greedy policy, divided by its probability under
        the sampling policy.
        """
        log_probs, rows, actions = self._latest
        chosen = log_probs[rows, actions]
        return (chosen == log_probs.max(axis=1)[rows]) * np.exp(-chosen)

    def samples(self, steps: int) -> list[np.ndarray]:
        """Return what was recorded in the rollout's first `steps` steps, a row for each sample."""
        return list(map(np.concatenate, zip(*self._steps[:steps], strict=True)))

    def minibatch(self, *columns: np.ndarray) -> Minibatch:
        """Make a minibatch from some rows of a `Rollout`."""
        observations, masks, *by_sample = columns
        count = len(observations)
        weights = np.full(count, 1 / count, np.float32)
        tensors = map(torch.from_numpy, (np.arange(count), *by_sample, weights))
        return Minibatch(observations, masks, *tensors)

    def _sample(
        self, log_probs: Reals, thresholds: Reals, rows: Integers, draws: Reals
    ) -> Integers:
        actions = np.empty(len(rows), np.int64)
        _pick_actions(thresholds, rows, draws, actions)
        self._latest = log_probs, rows, actions
        return actions

    @torch.no_grad()
    def _outputs(self, observations: Observations, masks: Masks) -> tuple[Reals, ...]:
        """Return the values, log-probabilities and cumulative probabilities, by observation."""
        values, log_probs = self._network(observations, masks)
        sums = log_probs.exp().cumsum(dim=0)
        return values.numpy(), log_probs.numpy().T, (sums[:-1] / sums[-1]).numpy().T


class MergingActor(Actor):
    """A faster `Actor`, which runs the network once for each distinct observation.

    It also merges samples with the same observation, action and sign of advantage. They have the
    same probability ratio, and PPO clips them alike. So their mean, weighted by their number, has
    the same gradient.

    With `keep`, each rollout starts by running the network on all the observations met so far. That
    is quicker if they are few. Otherwise each rollout starts with an empty cache.
    """

    def __init__(self, network: Network, layout: Layout, keep: bool = True) -> None:
        super().__init__(network)
        self._layout, self._keep = layout, keep
        self._cache = OutputCache(self._outputs, layout)

    def start_rollout(self) -> None:
        super().start_rollout()
        if self._keep:
            self._cache.refresh()
        else:
            self._cache = OutputCache(self._outputs, self._layout)

    def act(self, observations: Observations, masks: Masks, draws: Reals) -> tuple[Integers, Reals]:
        rows = self._cache.rows(observations, masks)
        values, log_probs, thresholds = self._cache.outputs
        actions = self._sample(log_probs, thresholds, rows, draws)
        self._steps.append((rows, actions))
        return actions, values.take(rows)

    def minibatch(self, *columns: np.ndarray) -> Minibatch:
        cache = self._cache
        values, log_probs, _ = cache.outputs
        totals = np.zeros((*log_probs.shape, 2, 3))
        _add_up_alike_samples(totals, *columns)
        rows, actions, signs = totals[..., 0].nonzero()
        counts, advantages, returns = totals[rows, actions, signs].T
        present, positions = np.unique(rows, return_inverse=True)
        means = np.array([advantages / counts, returns / counts, counts / counts.sum()], np.float32)
        by_sample = positions, actions, log_probs[rows, actions], values[rows], *means
        tensors = map(torch.from_numpy, by_sample)
        return Minibatch(cache.index.observations[present], cache.masks[present], *tensors)


@kernel
def _pick_actions(thresholds: Reals, rows: Integers, draws: Reals, actions: Integers) -> None:
    """Sample each action, by finding where its draw falls among the cumulative probabilities."""
    for at, row in enumerate(rows):
        passed = 0
        for action in range(thresholds.shape[1]):
            passed += draws[at] >= thresholds[row, action]
        actions[at] = passed


@kernel
def _add_up_alike_samples(
    totals: np.ndarray, rows: Integers, actions: Integers, advantages: Reals, returns: Reals
) -> None:
    """Group the samples by observation, action and sign of advantage, and add up each group.

    `totals[row, action, sign]` gets the group's size, its sum of advantages and its sum of returns.
    """
    for at, row in enumerate(rows):
        action, sign = actions[at], int(advantages[at] > 0)
        totals[row, action, sign, 0] += 1
        totals[row, action, sign, 1] += advantages[at]
        totals[row, action, sign, 2] += returns[at]
