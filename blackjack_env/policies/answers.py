"""Checks what a policy returns, and reads it as the probability of each action."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Booleans, Floats, Masks
from blackjack_env.layout import STICK
from blackjack_env.policies.protocols import PolicyError, PolicyWarning

# The ways to play a network or a Q-table that gives one number for each action.
GREEDY = "Q-values or logits, played greedily"
SAMPLED = "logits, sampled"
PROBABILITIES = "probabilities"

_ROUNDING = 0.00501  # the largest error in a probability that is rounded to two decimal places


class Answers(NamedTuple):
    """What a policy does at each of a batch of observations."""

    probabilities: Floats
    """The probability that each action is played. The env plays an illegal action as action 0."""
    illegal: Floats
    """The probability that the policy asks for an illegal action."""
    missing: Booleans
    """True where the policy is a lookup table with no entry for the observation."""


def read_answers(
    answer: NDArray[Any], seen: NDArray[Any], masks: Masks, missing: Booleans
) -> Answers:
    """Check a policy's actions or probabilities, and return what the env would play.

    The probability of any illegal action goes to action 0. `seen` holds the observations, which an
    error message quotes.
    """
    actions = masks.shape[1]
    if answer.ndim == 1:
        valid = (answer >= 0) & (answer < actions) & (answer == answer // 1)
        rule = f"Actions are whole numbers below {actions}."
        if actions == 2 and answer.dtype.kind == "f" and ((answer >= 0) & (answer <= 1)).all():
            rule += " If p is the probability of action 1, return [1 - p, p]."
        elif answer.dtype.kind == "f":
            rule += " A state's value, V, does not say which action to play, but Q-values do."
        _require(valid, answer, seen, rule)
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
    """Sample an action from each row of probabilities."""
    draws = rng.random(len(probabilities)) * row_sums(probabilities)
    reached, actions = np.zeros(len(draws)), np.zeros(len(draws), np.int64)
    for column in probabilities.T[:-1]:
        reached += column
        actions += reached <= draws
    return actions


def greedy(values: Floats, masks: Masks) -> NDArray[np.int64]:
    """Return each row's legal action with the highest value. A tie goes to the first action."""
    return np.where(masks, values, -np.inf).argmax(axis=1)


def softmax(logits: Floats, masks: Masks) -> Floats:
    """Return the softmax over the legal actions. If all their logits are -inf, choose stick."""
    logits = np.where(masks, logits, -np.inf)
    logits[(logits == -np.inf).all(axis=1), STICK] = 0
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / row_sums(weights)[:, None]


def row_sums(rows: NDArray[Any]) -> Floats:
    """Sum each row. This adds up the columns, as NumPy is slow to sum along a short axis."""
    return sum(rows.T, np.zeros(len(rows)))


def as_array(answer: Any) -> NDArray[Any]:
    """Convert to NumPy. A tensor, on any device, is copied as float64, int64 or booleans."""
    if isinstance(answer, list | tuple) and answer and hasattr(answer[-1], "requires_grad"):
        answer = [as_array(part) for part in answer]
    if not hasattr(answer, "requires_grad"):
        return np.asarray(answer)
    tensor = answer.detach().cpu()
    if tensor.is_floating_point():
        return np.array(tensor.double().numpy())  # NumPy has no bfloat16
    array = tensor.numpy()
    return np.array(array, np.int64 if array.dtype.kind in "iu" else None)


def are_probabilities(rows: NDArray[Any], rounding: float = _ROUNDING) -> Booleans:
    return (row_sums(rows < 0) == 0) & (abs(row_sums(rows) - 1) <= rounding * rows.shape[1])


def warn_of_replaced_moves(illegal_share: float, missing_share: float) -> None:
    """Warn the user if a policy made illegal moves, or met observations that its table lacks."""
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
