"""A network for a lasting shoe: hidden layers read the hand alone, and give each output a line."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, create_mlp
from torch import Tensor, nn

from agents.learned.counting import HandIndex, shoe_terms
from agents.learned.line_gradients import LineValues
from blackjack_env.arrays import Integers, Observations, Reals
from blackjack_env.layout import TEN, Layout

_TERM_SCALE = 0.1  # a card moves a value by about 1%, so the slopes should learn gently


class SurplusLines(BaseFeaturesExtractor):
    """The features are each hidden unit times each term. The stock linear heads do the rest.

    Saved models name this class, so it stays in this module.
    """

    def __init__(
        self,
        space: spaces.MultiDiscrete,
        widths: list[int],
        first_count: int,
        counts: int = TEN,
        activation: type[nn.Module] = nn.ReLU,
    ) -> None:
        self.sizes = space.nvec.tolist()
        self.shoe_fields = np.arange(first_count, first_count + counts)
        inputs = sum(np.delete(self.sizes, self.shoe_fields).tolist())
        super().__init__(space, (1 + counts) * [inputs, *widths][-1])
        self.layers = nn.Sequential(*create_mlp(inputs, 0, widths, activation))

    def forward(self, encoded: Tensor) -> Tensor:
        fields = encoded.split(self.sizes, dim=1)
        hand = [field for at, field in enumerate(fields) if at not in self.shoe_fields]
        hidden = self.layers(torch.cat(hand, dim=1))
        observations = torch.stack([field.argmax(dim=1) for field in fields], dim=1).cpu().numpy()
        terms = torch.from_numpy(_terms(observations, self.shoe_fields)).to(hidden.device)
        return (terms[:, :, None] * hidden[:, None, :]).flatten(1)


def lines_options(layout: Layout, widths: list[int], activation: type[nn.Module]) -> dict[str, Any]:
    """The `policy_kwargs` of an actor and a critic that each have their own `SurplusLines`."""
    fields = HandIndex(layout).shoe_fields.tolist()
    shape = {"widths": widths, "first_count": fields[0], "counts": len(fields)}
    return {
        "net_arch": [],
        "share_features_extractor": False,
        "features_extractor_class": SurplusLines,
        "features_extractor_kwargs": shape | {"activation": activation},
    }


class FastLines:
    """The outputs of such a network, with its layers run once for each hand."""

    def __init__(self, network: Any, layout: Layout) -> None:
        self._network, self._index = network, HandIndex(layout)
        self._weights = list(network.parameters())
        self._kept, self._kept_for = torch.empty(0), np.empty(0)

    def __call__(self, observations: Observations) -> tuple[Tensor, Tensor]:
        """Values of shape (n,), and logits of shape (actions, n)."""
        rows = self._index.add(observations)
        lines = self._lines() if torch.is_grad_enabled() else self._kept_lines()
        outputs = LineValues.apply(lines, rows, _terms(observations, self._index.shoe_fields))
        return outputs[0], outputs[1:]

    def _kept_lines(self) -> Tensor:
        """They are kept for as long as the weights stay, and no new hand is met."""
        weights = np.concatenate([weight.numpy(force=True).ravel() for weight in self._weights])
        if len(self._kept) != len(self._index) or not np.array_equal(weights, self._kept_for):
            self._kept, self._kept_for = self._lines(), weights
        return self._kept

    def _lines(self) -> Tensor:
        network, encoded = self._network, torch.from_numpy(self._index.encoded())
        critic = _by_term(network.value_net, network.vf_features_extractor.layers(encoded))
        actor = _by_term(network.action_net, network.pi_features_extractor.layers(encoded))
        return torch.cat([critic, actor], dim=1)


def _by_term(head: nn.Linear, hidden: Tensor) -> Tensor:
    """For each hand and output, the weight of each term."""
    biases = nn.functional.pad(head.bias[:, None], (0, head.in_features // hidden.shape[1] - 1))
    weights = hidden @ head.weight.view(-1, hidden.shape[1]).T
    return weights.view(len(hidden), *biases.shape) + biases


def _terms(observations: Observations, shoe_fields: Integers) -> Reals:
    terms = np.empty((len(observations), 1 + len(shoe_fields)), np.float32)
    shoe_terms(observations, shoe_fields, terms)[:, 1:] *= _TERM_SCALE
    return terms
