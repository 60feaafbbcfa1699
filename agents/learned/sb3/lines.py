"""A network for `counting="unseen"`: its outputs are linear in the make-up of the shoe.

Hidden layers read the hand alone, and give each output an intercept and a slope for each card
value's surplus. Common shoes thus teach the rare ones, and the layers run once for each hand.
"""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, create_mlp
from torch import Tensor, nn

from blackjack_env.compiled.hashing import ObservationIndex
from blackjack_env.compiled.jit import kernel
from blackjack_env.layout import TEN, Layout, cards_by_value
from blackjack_env.policies import Observations
from blackjack_env.spaces import one_hot

TERMS = 1 + TEN  # a constant, and each card value's surplus
_SURPLUS_SCALE = 0.1  # a card moves a value by about 1%, so the slopes should learn gently
_DECK = cards_by_value(1).astype(np.float32)

Floats = NDArray[np.float32]


class SurplusLines(BaseFeaturesExtractor):
    """The features are each hidden unit times each term. The stock linear heads do the rest."""

    def __init__(
        self,
        space: spaces.MultiDiscrete,
        widths: list[int],
        first_count: int,
        activation: type[nn.Module] = nn.ReLU,
    ) -> None:
        self.sizes = space.nvec.tolist()
        self.count_fields = list(range(first_count, first_count + TEN))
        self.hand_fields = [at for at in range(len(self.sizes)) if at not in self.count_fields]
        inputs = sum(self.sizes[at] for at in self.hand_fields)
        super().__init__(space, TERMS * [inputs, *widths][-1])
        self.layers = nn.Sequential(*create_mlp(inputs, 0, widths, activation))

    def forward(self, encoded: Tensor) -> Tensor:
        fields = encoded.split(self.sizes, dim=1)
        hidden = self.layers(torch.cat([fields[at] for at in self.hand_fields], dim=1))
        counts = torch.stack([fields[at].argmax(dim=1) for at in self.count_fields], dim=1)
        terms = torch.from_numpy(_terms(counts.cpu().numpy())).to(hidden.device)
        return (terms[:, :, None] * hidden[:, None, :]).flatten(1)


def lines_options(layout: Layout, widths: list[int], activation: type[nn.Module]) -> dict[str, Any]:
    """The `policy_kwargs` of an actor and a critic that each have their own `SurplusLines`."""
    return {
        "net_arch": [],
        "share_features_extractor": False,
        "features_extractor_class": SurplusLines,
        "features_extractor_kwargs": {
            "widths": widths,
            "activation": activation,
            "first_count": layout.fields.index("unseen_1"),
        },
    }


class FastLines:
    """The outputs of such a network, without building its features for each sample."""

    def __init__(self, network: Any, layout: Layout) -> None:
        self._network = network
        extractor = network.pi_features_extractor
        self._hand_fields, first = extractor.hand_fields, extractor.count_fields[0]
        self._counts = slice(first, first + TEN)
        fields, sizes = (
            tuple(each[at] for at in self._hand_fields) for each in (layout.fields, layout.sizes)
        )
        self._hand_layout = Layout(fields, sizes, layout.actions)
        self._hands = ObservationIndex(self._hand_layout)
        self._weights = list(network.parameters())
        self._kept, self._kept_for = torch.empty(0), np.empty(0)

    def __call__(self, observations: Observations) -> tuple[Tensor, Tensor]:
        """Values of shape (n,), and logits of shape (actions, n)."""
        rows = self._hands.add(observations.take(self._hand_fields, axis=1))
        if torch.is_grad_enabled():
            hands, rows = distinct(self._hands, rows)
            coefficients = self._coefficients(hands)
        else:
            coefficients = self._known_coefficients()
        outputs = _Lines.apply(coefficients, rows, _terms(observations[:, self._counts]))
        return outputs[0], outputs[1:]

    def _known_coefficients(self) -> Tensor:
        """Those of every hand met so far, which are kept for as long as the weights stay."""
        weights = np.concatenate([weight.numpy(force=True).ravel() for weight in self._weights])
        if len(self._kept) != len(self._hands) or not np.array_equal(weights, self._kept_for):
            self._kept, self._kept_for = self._coefficients(self._hands.observations), weights
        return self._kept

    def _coefficients(self, hands: Observations) -> Tensor:
        network, encoded = self._network, torch.from_numpy(one_hot(hands, self._hand_layout))
        critic = _by_term(network.value_net, network.vf_features_extractor.layers(encoded))
        actor = _by_term(network.action_net, network.pi_features_extractor.layers(encoded))
        return torch.cat([critic, actor], dim=1)


def distinct(index: ObservationIndex, rows: NDArray[np.int64]) -> tuple[Observations, Any]:
    """The distinct observations at these rows, and each row's place among them."""
    present = np.zeros(len(index), bool)
    present[rows] = True
    return index.observations[present], (present.cumsum() - 1).take(rows)


def _by_term(head: nn.Linear, hidden: Tensor) -> Tensor:
    """For each hand and output, the weight of each term."""
    biases = nn.functional.pad(head.bias[:, None], (0, TERMS - 1))
    weights = hidden @ head.weight.view(-1, hidden.shape[1]).T
    return weights.view(len(hidden), *biases.shape) + biases


def _terms(counts: NDArray[np.int64]) -> Floats:
    terms = np.empty((len(counts), TERMS), np.float32)
    _write_terms(counts, terms)
    return terms


class _Lines(torch.autograd.Function):
    """`(coefficients[rows] @ terms).T`, without a copy of the coefficients for each sample."""

    @staticmethod
    def forward(context: Any, coefficients: Tensor, rows: Any, terms: Floats) -> Tensor:
        context.inputs = coefficients.shape, rows, terms
        outputs = np.empty((coefficients.shape[1], len(rows)), np.float32)
        _evaluate(coefficients.detach().numpy(), rows, terms, outputs)
        return torch.from_numpy(outputs)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        shape, rows, terms = context.inputs
        sums = np.zeros(shape, np.float32)
        _accumulate(sums, rows, terms, gradients[0].contiguous().numpy())
        return torch.from_numpy(sums), None, None


@kernel
def _write_terms(counts: NDArray[np.int64], terms: Floats) -> None:
    """A surplus is how many more cards of a value than usual there are in each unseen deck."""
    for sample in range(len(counts)):
        unseen = 0
        for value in range(TEN):
            unseen += counts[sample, value]
        per_deck = 52 / max(unseen, 1)
        terms[sample, 0] = 1
        for value in range(TEN):
            surplus = counts[sample, value] * per_deck - _DECK[value]
            terms[sample, 1 + value] = surplus * _SURPLUS_SCALE


@kernel
def _evaluate(coefficients: Floats, rows: Any, terms: Floats, outputs: Floats) -> None:
    for sample, row in enumerate(rows):
        for output in range(len(outputs)):
            total = np.float32(0)
            for term in range(TERMS):
                total += coefficients[row, output, term] * terms[sample, term]
            outputs[output, sample] = total


@kernel
def _accumulate(sums: Floats, rows: Any, terms: Floats, gradients: Floats) -> None:
    for sample, row in enumerate(rows):
        for output in range(len(gradients)):
            gradient = gradients[output, sample]
            for term in range(TERMS):
                sums[row, output, term] += gradient * terms[sample, term]
