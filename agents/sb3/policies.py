"""A Stable-Baselines3 network behind this package's two policy interfaces."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from torch import Tensor

from agents.learned.sb3.lines import FastLines, SurplusLines
from agents.sb3.wrappers import Preprocessing
from blackjack_env import InputError
from blackjack_env.layout import STICK, Layout
from blackjack_env.policies import AnyPolicy, Masks, Observations

_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True)
class Choice:
    """How a network's outputs become its answer."""

    stochastic: bool = False
    """Give the probabilities that it explores with, in place of its best action."""
    epsilon: float | None = None
    """A Q-network's share of random actions. None where the outputs are logits."""
    masked: bool = False
    """Choose among the legal actions only."""
    always_legal: bool = True
    """Answer 0 for an illegal choice, as the table would play it."""

    def answer(self, outputs: NDArray[np.float32], masks: Masks) -> NDArray[Any]:
        if not np.isfinite(outputs).all():
            raise InputError("The network's outputs are not finite: its training diverged.")
        if self.masked:
            outputs = np.where(masks, outputs, -np.inf)
        best = outputs.argmax(axis=1)
        if not self.stochastic:
            replaced = self.always_legal & ~masks[np.arange(len(best)), best]
            return np.where(replaced, STICK, best)
        if self.epsilon is None:
            chances = torch.from_numpy(outputs).double().softmax(dim=1).numpy()
        else:
            actions = outputs.shape[1]
            chances = (1 - self.epsilon) * np.eye(actions)[best] + self.epsilon / actions
        if self.always_legal:
            illegal = np.where(masks, 0, chances)
            chances -= illegal
            chances[:, STICK] += illegal.sum(axis=1)
        return chances


def network_policy(network: Any, preprocessing: Preprocessing, **choice: Any) -> AnyPolicy:
    """The policy of `model.policy`. It has memory if the network or its wrappers do."""
    remembers = preprocessing.has_memory or isinstance(network, RecurrentActorCriticPolicy)
    choice.setdefault("masked", isinstance(network, MaskableActorCriticPolicy))
    kind = RecurrentNetworkPolicy if remembers else NetworkPolicy
    return kind(network, preprocessing, Choice(**choice))


@dataclass(frozen=True)
class _Network:
    network: Any
    preprocessing: Preprocessing
    choice: Choice

    @property
    def layout(self) -> Layout:
        return self.preprocessing.encoder.layout

    def _checked(self, observations: Observations) -> Observations:
        observations = np.ascontiguousarray(observations)
        if observations.shape[1:] != (len(self.layout.sizes),):
            raise InputError(
                f"This network takes a batch of shape (n, {len(self.layout.sizes)}); "
                f"found shape {observations.shape}."
            )
        return observations

    def _tensor(self, inputs: Any) -> Any:
        self.network.set_training_mode(False)
        return self.network.obs_to_tensor(inputs)[0]

    def _outputs(self, inputs: Any) -> Tensor:
        """Q-values or logits."""
        network, batch = self.network, self._tensor(inputs)
        if hasattr(network, "q_net"):
            return network.q_net(batch)
        if hasattr(network, "quantile_net"):
            return network.quantile_net(batch).mean(dim=1)
        if hasattr(network, "get_distribution"):
            return network.get_distribution(batch).distribution.logits
        return torch.nn.functional.one_hot(network(batch), self.layout.actions).float()


class NetworkPolicy(_Network):
    @property
    def repeatable(self) -> bool:
        return not self.preprocessing.has_wrappers  # a user's wrapper might add noise

    @torch.no_grad()
    def __call__(self, observations: Observations, masks: Masks) -> NDArray[Any]:
        observations, masks = self._checked(observations), np.asarray(masks, bool)
        outputs = np.empty(masks.shape, np.float32)
        for start in range(0, len(outputs), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            if self._fast_lines:
                outputs[rows] = self._fast_lines(observations[rows])[1].numpy().T
            else:
                inputs, _ = self.preprocessing.apply(observations[rows])
                outputs[rows] = self._outputs(inputs).cpu().numpy()
        return self.choice.answer(outputs, masks)

    @cached_property
    def _fast_lines(self) -> FastLines | None:
        has_lines = isinstance(self.network.features_extractor, SurplusLines)
        usable = has_lines and self.repeatable and self.network.device.type == "cpu"
        return FastLines(self.network, self.layout) if usable else None


class RecurrentNetworkPolicy(_Network):
    """Its memory is the stacked frames and the state of the LSTM."""

    @torch.no_grad()
    def step(
        self, observations: Observations, masks: Masks, memory: Any, starts: NDArray[np.bool_]
    ) -> tuple[NDArray[Any], Any]:
        frames, state = memory or (None, None)
        starts = np.asarray(starts, bool)
        inputs, frames = self.preprocessing.apply(self._checked(observations), frames, starts)
        if isinstance(self.network, RecurrentActorCriticPolicy):
            outputs, state = self._lstm_outputs(inputs, state, starts)
        else:
            outputs = self._outputs(inputs)
        return self.choice.answer(outputs.cpu().numpy(), np.asarray(masks, bool)), (frames, state)

    def _lstm_outputs(self, inputs: Any, state: Any, starts: Any) -> tuple[Tensor, Any]:
        network, lstm = self.network, self.network.lstm_actor
        if state is None:
            blank = torch.zeros(
                lstm.num_layers, len(starts), lstm.hidden_size, device=network.device
            )
            state = blank, blank
        restarts = torch.tensor(starts, dtype=torch.float32, device=network.device)
        distribution, state = network.get_distribution(self._tensor(inputs), state, restarts)
        return distribution.distribution.logits, state
