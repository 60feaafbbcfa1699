"""The gradient of `counting.line_values`.

It has a file of its own so that the tabular learner need not import torch.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from agents.learned.counting import line_values
from blackjack_env.arrays import Integers, Reals
from blackjack_env.compiled.jit import kernel


class LineValues(torch.autograd.Function):
    """Wraps the NumPy function `line_values`, so that torch can backpropagate to its weights."""

    @staticmethod
    def forward(context: Any, lines: Tensor, rows: Integers, terms: Reals) -> Tensor:
        context.inputs = lines.shape, rows, terms
        return torch.from_numpy(line_values(lines.detach().numpy(), rows, terms))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        shape, rows, terms = context.inputs
        sums = np.zeros(shape, np.float32)
        _accumulate(sums, rows, terms, gradients[0].contiguous().numpy())
        return torch.from_numpy(sums), None, None


@kernel
def _accumulate(sums: Reals, rows: Integers, terms: Reals, gradients: Reals) -> None:
    for sample, row in enumerate(rows):
        for output in range(len(gradients)):
            gradient = gradients[output, sample]
            for term in range(terms.shape[1]):
                sums[row, output, term] += gradient * terms[sample, term]
