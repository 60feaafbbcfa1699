"""Tells noise from bias: noise differs from hand to hand, and bias is shared by similar hands."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Floats
from blackjack_env.layout import ACTION_NAMES, PLAY, Layout
from blackjack_env.text import words

_STANDARD_ERRORS = 4
_FEWEST_VALUES = 50
_LISTED = 3


class Bias(NamedTuple):
    rms: float
    """The part of the RMS error that similar hands share; 0 unless it stands out of the noise."""
    noise: float
    largest: tuple[str, ...]
    """Such as "hard 20 (stick) is 0.21 too low"."""
    can_tell: bool = True

    def in_words(self) -> str:
        if not self.can_tell:
            return ""
        if not self.rms:
            return "The errors look like noise, as similar hands do not err alike."
        verdict = "mostly bias" if self.rms > self.noise else "mostly noise"
        sizes = f"bias {self.rms:.4f}, noise {self.noise:.4f}"
        return f"The errors are {verdict} ({sizes}):\n{'; '.join(self.largest)}."


def bias_of(errors: Floats, weights: Floats, native: NDArray[np.int64], layout: Layout) -> Bias:
    """Errors and weights have a row for each observation, and a column for V or for each action.

    Hands are similar if they differ only in what lies beside their total, such as the upcard.
    """
    playing = layout.column(native, "question") == PLAY
    rows, actions = np.nonzero(np.isfinite(errors) & (weights > 0) & playing[:, None])
    if len(rows) < _FEWEST_VALUES or abs(errors[rows, actions]).max() < 1e-9:
        return Bias(0.0, 0.0, (), can_tell=False)
    hands = [layout.column(native[rows], field) for field in ("hand_value", "usable_ace")]
    kinds, kind_of = np.unique(np.column_stack([*hands, actions]), axis=0, return_inverse=True)
    error, weight = errors[rows, actions], weights[rows, actions] / weights[rows, actions].sum()

    def total(terms: Floats) -> Floats:
        return np.bincount(kind_of.ravel(), terms).astype(float)

    def over_pairs(terms: Floats) -> Floats:
        """The sum of the products of two different hands' terms, in which noise cancels."""
        return total(terms) ** 2 - total(terms**2)

    scale = total(weight) / np.maximum(over_pairs(weight), 1e-300) * (over_pairs(weight) > 1e-15)
    shared = scale * over_pairs(weight * error)
    by_chance = np.sqrt(abs(2 * scale**2 @ over_pairs((weight * error) ** 2)))
    mean_square = float(weight @ error**2)
    if shared.sum() <= _STANDARD_ERRORS * by_chance:
        return Bias(0.0, mean_square**0.5, ())
    means, largest = total(weight * error) / total(weight), []
    for kind in np.argsort(-shared)[: min(_LISTED, np.sum(shared > 0.1 * shared.max()))]:
        value, soft, action = kinds[kind].tolist()
        hand = words.own_hand({"hand_value": value, "usable_ace": soft})
        move = f" ({ACTION_NAMES[action]})" if errors.shape[1] > 1 else ""
        side = "high" if means[kind] > 0 else "low"
        largest.append(f"{hand}{move} is {abs(means[kind]):.2g} too {side}")
    square = min(float(shared.sum()), mean_square)
    return Bias(square**0.5, (mean_square - square) ** 0.5, tuple(largest))
