"""The one interface that every policy has, and the checks on what it returns."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blackjack_env.compiled.hashing import ObservationIndex
from blackjack_env.errors import InputError
from blackjack_env.rules.layout import STICK, Layout

Observations = NDArray[np.int64]
Masks = NDArray[np.bool_]

Policy = Callable[[Observations, Masks], ArrayLike]
"""`policy(observations, masks)` on a batch gives actions `(n,)` or probabilities `(n, actions)`.

A policy keeps no state: the same observation always gets the same answer.
"""


class PolicyError(InputError):
    """A policy raised, or returned something that is neither actions nor probabilities."""


class TablePolicy:
    """Looks its action up. It answers 0 to an observation that it does not list."""

    def __init__(self, layout: Layout, observations: Observations, actions: ArrayLike) -> None:
        self._fields = layout.fields
        self._index = ObservationIndex(layout)
        rows = self._index.add(observations)
        self._actions = np.full(len(self._index) + 1, STICK)  # the last serves MISSING
        self._actions[rows] = actions

    def __call__(self, observations: Observations, masks: Masks | None = None) -> NDArray[np.int64]:
        observations = np.asarray(observations)
        if observations.shape[1:] != (len(self._fields),):
            raise PolicyError(
                f"Expected a batch of observations of {', '.join(self._fields)}, with shape "
                f"(n, {len(self._fields)}); found shape {observations.shape}."
            )
        return self._actions.take(self._index.rows(observations))


def name_of(policy: object) -> str:
    return getattr(policy, "__name__", type(policy).__name__)


def action_chances(policy: Policy, observations: Observations, masks: Masks) -> NDArray[np.float64]:
    """The chance of each action being played. As at the table, an illegal one counts as 0."""
    try:
        answer = np.asarray(policy(observations.copy(), masks.copy()))
    except InputError:
        raise
    except Exception as error:
        raise PolicyError(f"The policy raised {type(error).__name__}: {error}") from error
    if answer.dtype.kind not in "biuf" or answer.shape not in (masks.shape, masks.shape[:1]):
        raise PolicyError(
            f"The policy must return actions of shape {masks.shape[:1]} or probabilities of shape "
            f"{masks.shape}; it returned {answer.dtype} of shape {answer.shape}."
        )
    read = _from_actions if answer.ndim == 1 else _from_probabilities
    wanted = read(answer, observations, masks.shape[1])
    chances = wanted * masks
    chances[:, STICK] += (wanted - chances).sum(axis=1)
    return chances


def _from_actions(answer: NDArray[Any], seen: Observations, actions: int) -> NDArray[np.float64]:
    chances = answer[:, None] == np.arange(actions)
    _require(chances.any(axis=1), answer, seen, f"Actions are whole numbers below {actions}.")
    return chances.astype(np.float64)


def _from_probabilities(answer: NDArray[Any], seen: Observations, _: int) -> NDArray[np.float64]:
    chances = answer.astype(np.float64)
    sums = chances.sum(axis=1)
    valid = (chances >= 0).all(axis=1) & (abs(sums - 1) < 1e-4)
    _require(valid, answer, seen, "Probabilities must be 0 or more and add up to 1.")
    return chances / sums[:, None]


def _require(valid: Masks, answer: NDArray[Any], seen: Observations, rule: str) -> None:
    if not valid.all():
        at = valid.argmin()
        raise PolicyError(
            f"The policy returned {answer[at].tolist()} for observation {seen[at].tolist()}. {rule}"
        )
