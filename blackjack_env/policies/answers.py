"""Checks what a policy returns, and reads it as the probability of each action."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Booleans, Floats, Masks
from blackjack_env.layout import STICK
from blackjack_env.policies.protocols import PolicyError, PolicyWarning

# The ways to read a network or a table that has a number for each action.
GREEDY = "Q-values or logits, played greedily"
SAMPLED = "logits, sampled"
PROBABILITIES = "probabilities"

_ROUNDING = 0.00501  # of a probability that is written to two places


class Answers(NamedTuple):
    """What a policy does at each of a batch of observations."""

    probabilities: Floats
    """The probability that each action is played. As at the table, an illegal one becomes 0."""
    illegal: Floats
    """The probability that it asks for an illegal action."""
    missing: Booleans
    """Whether it is a table that has no entry there."""


def read_answers(
    answer: NDArray[Any], seen: NDArray[Any], masks: Masks, missing: Booleans
) -> Answers:
    actions = masks.shape[1]
    if answer.ndim == 1:
        valid = (answer >= 0) & (answer < actions) & (answer == answer // 1)
        _require(valid, answer, seen, f"Actions are whole numbers below {actions}.")
        wanted = np.eye(actions).take(answer.astype(int), axis=0)
    else:
        rule = (
            "Probabilities must be 0 or more and add up to 1. For Q-values, return their argmax. "
            "To sample logits, pass stochastic=True or return their softmax."
        )
        _require(are_probabilities(answer), answer, seen, rule)
        wanted = answer / row_sums(answer)[:, None]
    played = wanted * masks
    illegal = row_sums(wanted - played)
    played[:, STICK] += illegal
    return Answers(played, illegal, missing)


def draw_actions(probabilities: Floats, rng: np.random.Generator) -> NDArray[np.int64]:
    luck = rng.random(len(probabilities)) * row_sums(probabilities)
    reached, actions = np.zeros(len(luck)), np.zeros(len(luck), np.int64)
    for column in probabilities.T[:-1]:
        reached += column
        actions += reached <= luck
    return actions


def greedy(values: Floats, masks: Masks) -> NDArray[np.int64]:
    """The legal action of the highest value; the first, if several tie."""
    return np.where(masks, values, -np.inf).argmax(axis=1)


def softmax(logits: Floats, masks: Masks) -> Floats:
    """Return the softmax over the legal actions. A row with no finite logit sticks."""
    logits = np.where(masks, logits, -np.inf)
    logits[(logits == -np.inf).all(axis=1), STICK] = 0
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / row_sums(weights)[:, None]


def row_sums(rows: NDArray[Any]) -> Floats:
    """Column by column, as NumPy is slow to sum along a short axis."""
    return sum(rows.T, np.zeros(len(rows)))


def as_array(answer: Any) -> NDArray[Any]:
    """A torch tensor may be on another device or track gradients, so it goes through a list."""
    if isinstance(answer, list | tuple) and answer and hasattr(answer[-1], "requires_grad"):
        answer = [as_array(part) for part in answer]
    return np.asarray(answer.tolist() if hasattr(answer, "requires_grad") else answer)


def are_probabilities(rows: NDArray[Any], rounding: float = _ROUNDING) -> Booleans:
    return (row_sums(rows < 0) == 0) & (abs(row_sums(rows) - 1) <= rounding * rows.shape[1])


def warn_of_replaced_moves(illegal_share: float, missing_share: float) -> None:
    """Tell the caller of `assess` or `simulate` what was done in the policy's place."""
    shares = {
        "are illegal moves, which are played as action 0 (see illegal_share)": illegal_share,
        "are at observations that its table lacks (see missing_share)": missing_share,
    }
    for what, share in shares.items():
        if share > 0:
            message = f"{100 * share:.3g}% of the policy's decisions {what}."
            warnings.warn(message, PolicyWarning, stacklevel=3)


def _require(valid: Booleans, answer: NDArray[Any], seen: NDArray[Any], rule: str) -> None:
    if not valid.all():
        at = valid.argmin()
        raise PolicyError(
            f"The policy returned {answer[at].tolist()} for observation {seen[at].tolist()}. {rule}"
        )
