"""The network of `--network lines`, for a lasting shoe.

Its hidden layers read the hand alone. Each output is then a *line*: a linear function of the terms
that describe the shoe, which agents/learned/counting.py defines.
"""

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
    """A feature extractor that makes a network's outputs linear in the state of the shoe.

    The hidden layers see only the hand. Each of their outputs is then multiplied by each number
    that describes the shoe, such as the true count.

    Saved models store this class's path, so it must keep its name and stay in this module.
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
    """Return the `policy_kwargs` that give the actor and the critic a `SurplusLines` each."""
    fields = HandIndex(layout).shoe_fields.tolist()
    shape = {"widths": widths, "first_count": fields[0], "counts": len(fields)}
    return {
        "net_arch": [],
        "share_features_extractor": False,
        "features_extractor_class": SurplusLines,
        "features_extractor_kwargs": shape | {"activation": activation},
    }


class FastLines:
    """Computes the outputs of a `SurplusLines` network, running its layers once for each hand."""

    def __init__(self, network: Any, layout: Layout) -> None:
        self._network, self._index = network, HandIndex(layout)
        self._weights = list(network.parameters())
        self._cached, self._cached_weights = torch.empty(0), np.empty(0)

    def __call__(self, observations: Observations) -> tuple[Tensor, Tensor]:
        """Return the values, of shape (n,), and the logits, of shape (actions, n)."""
        rows = self._index.add(observations)
        lines = self._lines() if torch.is_grad_enabled() else self._cached_lines()
        outputs = LineValues.apply(lines, rows, _terms(observations, self._index.shoe_fields))
        return outputs[0], outputs[1:]

    def _cached_lines(self) -> Tensor:
        """Return the result of `_lines`, recomputed only if the weights change or a hand is new."""
        weights = np.concatenate([weight.numpy(force=True).ravel() for weight in self._weights])
        if len(self._cached) != len(self._index) or not np.array_equal(
            weights, self._cached_weights
        ):
            self._cached, self._cached_weights = self._lines(), weights
        return self._cached

    def _lines(self) -> Tensor:
        network, encoded = self._network, torch.from_numpy(self._index.encoded())
        critic = _by_term(network.value_net, network.vf_features_extractor.layers(encoded))
        actor = _by_term(network.action_net, network.pi_features_extractor.layers(encoded))
        return torch.cat([critic, actor], dim=1)


def _by_term(head: nn.Linear, hidden: Tensor) -> Tensor:
    """Return the output layer `head` as a linear function of the shoe, for each hand.

    `hidden` has a row of hidden units for each hand. The result has the shape (hands, outputs,
    terms), where a term is one of the numbers that describe the shoe.
    """
    biases = nn.functional.pad(head.bias[:, None], (0, head.in_features // hidden.shape[1] - 1))
    weights = hidden @ head.weight.view(-1, hidden.shape[1]).T
    return weights.view(len(hidden), *biases.shape) + biases


def _terms(observations: Observations, shoe_fields: Integers) -> Reals:
    terms = np.empty((len(observations), 1 + len(shoe_fields)), np.float32)
    shoe_terms(observations, shoe_fields, terms)[:, 1:] *= _TERM_SCALE
    return terms
