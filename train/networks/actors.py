"""Draws a rollout's actions from the network, and turns the rollout into minibatches."""

from collections.abc import Callable

import numpy as np
import torch

from blackjack_env.arrays import Integers, Masks, Observations, Reals
from blackjack_env.compiled.jit import kernel
from blackjack_env.layout import Layout
from train.networks.cache import OutputCache
from train.networks.rollout import Minibatch

Network = Callable[[Observations, Masks], tuple[torch.Tensor, torch.Tensor]]
"""From observations and masks to values (n,) and log-probabilities (actions, n)."""


class Actor:
    """Runs the network on every sample."""

    def __init__(self, network: Network) -> None:
        self._network = network

    def start_rollout(self) -> None:
        self._steps: list[tuple[np.ndarray, ...]] = []

    def act(self, observations: Observations, masks: Masks, draws: Reals) -> tuple[Integers, Reals]:
        """An action for each table, from its uniform draw, and the value of its observation."""
        values, log_probs, thresholds = self._outputs(observations, masks)
        rows = np.arange(len(observations))
        actions = self._drawn(log_probs, thresholds, rows, draws)
        self._steps.append((observations, masks, actions, log_probs[rows, actions], values))
        return actions, values

    def greedy_ratios(self) -> Reals:
        """How many times likelier greedy play was to take each of the latest actions."""
        log_probs, rows, actions = self._latest
        chosen = log_probs[rows, actions]
        return (chosen == log_probs.max(axis=1)[rows]) * np.exp(-chosen)

    def samples(self, steps: int) -> list[np.ndarray]:
        """What it noted of these first steps, as columns with a row for each step and table."""
        return list(map(np.concatenate, zip(*self._steps[:steps], strict=True)))

    def minibatch(self, *columns: np.ndarray) -> Minibatch:
        """From some rows of `samples`, and then their advantages and returns."""
        observations, masks, *by_sample = columns
        count = len(observations)
        weights = np.full(count, 1 / count, np.float32)
        return Minibatch._make((observations, masks, np.arange(count), *by_sample, weights))

    def _drawn(self, log_probs: Reals, thresholds: Reals, rows: Integers, draws: Reals) -> Integers:
        actions = np.empty(len(rows), np.int64)
        _draw(thresholds, rows, draws, actions)
        self._latest = log_probs, rows, actions
        return actions

    @torch.no_grad()
    def _outputs(self, observations: Observations, masks: Masks) -> tuple[Reals, ...]:
        """Values, log-probabilities and cumulative probabilities, a row for each observation."""
        values, log_probs = self._network(observations, masks)
        sums = log_probs.exp().cumsum(dim=0)
        return values.numpy(), log_probs.numpy().T, (sums[:-1] / sums[-1]).numpy().T


class MergingActor(Actor):
    """Where observations recur: runs the network once for each, and merges like samples.

    Samples with the same observation, action and sign of advantage have the same probability
    ratio and are clipped alike. So their mean, weighted by their number, gives the same gradient.
    """

    def __init__(self, network: Network, layout: Layout) -> None:
        super().__init__(network)
        self._cache = OutputCache(self._outputs, layout)

    def start_rollout(self) -> None:
        super().start_rollout()
        self._cache.refresh()

    def act(self, observations: Observations, masks: Masks, draws: Reals) -> tuple[Integers, Reals]:
        rows = self._cache.rows(observations, masks)
        values, log_probs, thresholds = self._cache.outputs
        actions = self._drawn(log_probs, thresholds, rows, draws)
        self._steps.append((rows, actions))
        return actions, values.take(rows)

    def minibatch(self, *columns: np.ndarray) -> Minibatch:
        cache = self._cache
        values, log_probs, _ = cache.outputs
        totals = np.zeros((*log_probs.shape, 2, 3))
        _add_up(totals, *columns)
        rows, actions, signs = totals[..., 0].nonzero()
        counts, advantages, returns = totals[rows, actions, signs].T
        present, places = np.unique(rows, return_inverse=True)
        means = np.array([advantages / counts, returns / counts, counts / counts.sum()], np.float32)
        seen = cache.index.observations[present], cache.masks[present]
        return Minibatch(*seen, places, actions, log_probs[rows, actions], values[rows], *means)


@kernel
def _draw(thresholds: Reals, rows: Integers, draws: Reals, actions: Integers) -> None:
    for at, row in enumerate(rows):
        passed = 0
        for action in range(thresholds.shape[1]):
            passed += draws[at] >= thresholds[row, action]
        actions[at] = passed


@kernel
def _add_up(
    totals: np.ndarray, rows: Integers, actions: Integers, advantages: Reals, returns: Reals
) -> None:
    for at, row in enumerate(rows):
        action, sign = actions[at], int(advantages[at] > 0)
        totals[row, action, sign, 0] += 1
        totals[row, action, sign, 1] += advantages[at]
        totals[row, action, sign, 2] += returns[at]
