"""A rollout: how its actions are drawn, and how it is handed to an update."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from sb3_contrib.common.maskable.buffers import MaskableRolloutBufferSamples

from blackjack_env.compiled.hashing import ObservationIndex
from blackjack_env.policies import Masks, Observations
from blackjack_env.rules.layout import Layout

Floats = NDArray[np.float32]
Network = Callable[[Observations, Masks], tuple[torch.Tensor, torch.Tensor]]
"""From observations and masks to values and the log-probability of each action."""


class Step(NamedTuple):
    """One step at every table; or, stacked, a whole rollout."""

    observations: Observations
    masks: Masks
    actions: NDArray[np.int64]
    values: Floats
    log_probs: Floats
    rewards: Floats
    ended: NDArray[np.bool_]


class Actor:
    """Draws actions from the network, which it asks about each observation once an update."""

    def __init__(self, network: Network, layout: Layout) -> None:
        self._network = network
        self._index = ObservationIndex(layout) if layout.tabulable else None
        self._masks = np.empty((0, layout.actions), bool)

    def refresh(self) -> None:
        if self._index:
            self._answers = self._ask(self._index.observations, self._masks)

    def act(
        self, observations: Observations, masks: Masks, chance: np.random.Generator
    ) -> tuple[NDArray[np.int64], Floats, Floats]:
        """An action for each table, the value of its observation, and its log-probability."""
        rows = self._look_up(observations, masks)
        values, log_probs, thresholds = self._answers
        draws = chance.random(len(rows), np.float32)
        actions = (draws >= thresholds.take(rows, axis=1)).sum(axis=0, dtype=np.int8).astype(int)
        return actions, values.take(rows), log_probs.take(actions * len(values) + rows)

    def _look_up(self, observations: Observations, masks: Masks) -> NDArray[np.int64]:
        if self._index is None:
            self._answers = self._ask(observations, masks)
            return np.arange(len(observations))
        rows, known = self._index.add(observations), len(self._masks)
        if len(self._index) > known:
            self._masks = np.resize(self._masks, (len(self._index), masks.shape[1]))
            self._masks[rows] = masks
            new = self._ask(self._index.observations[known:], self._masks[known:])
            self._answers = _joined(self._answers, new) if known else new
        return rows

    @torch.no_grad()
    def _ask(self, observations: Observations, masks: Masks) -> tuple[Floats, ...]:
        values, log_probs = self._network(observations, masks)
        by_action = log_probs.T.contiguous()
        sums = by_action.exp().cumsum(dim=0)
        return values.numpy(), by_action.numpy(), (sums[:-1] / sums[-1]).numpy()


class Rollout:
    """Stands in for Stable-Baselines3's rollout buffer, and never copies a minibatch."""

    def __init__(self, steps: list[Step], last_values: Floats, gae_lambda: float) -> None:
        played = Step(*map(np.concatenate, zip(*steps, strict=True)))
        advantages = _advantages(steps, last_values, gae_lambda)
        self.values, self.returns = played.values, played.values + advantages
        columns = {
            "observations": played.observations,
            "actions": played.actions,
            "old_values": played.values,
            "old_log_prob": played.log_probs,
            "advantages": advantages,
            "returns": self.returns,
            "action_masks": played.masks,
        }
        self._columns = {name: torch.from_numpy(column) for name, column in columns.items()}

    def get(self, batch_size: int | None = None) -> Iterator[MaskableRolloutBufferSamples]:
        """Neighbouring samples come from separate tables, so they need no shuffling."""
        size = batch_size or len(self.values)
        for start in range(0, len(self.values), size):
            yield MaskableRolloutBufferSamples(
                **{name: column[start : start + size] for name, column in self._columns.items()}
            )


def _advantages(steps: list[Step], last_values: Floats, gae_lambda: float) -> Floats:
    """Generalised advantage estimates, undiscounted."""
    advantages = []
    ahead: NDArray[np.floating] = last_values
    for step in reversed(steps):
        advantages.append(step.rewards + ahead * ~step.ended - step.values)
        ahead = step.values + gae_lambda * advantages[-1]
    return np.concatenate(advantages[::-1])


def _joined(old: tuple[Floats, ...], new: tuple[Floats, ...]) -> tuple[Floats, ...]:
    return tuple(np.concatenate(pair, axis=-1) for pair in zip(old, new, strict=True))
