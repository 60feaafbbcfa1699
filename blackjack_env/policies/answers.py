"""Asks a policy about a batch of observations, and checks and reads what it returns."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.errors import InputError
from blackjack_env.layout import STICK
from blackjack_env.policies.protocols import (
    AnyPolicy,
    Flags,
    Floats,
    Masks,
    Observations,
    PolicyError,
    PolicyWarning,
    has_memory,
)

_ROUNDING = 0.01  # how far probabilities may miss a sum of 1: bfloat16 keeps under three digits


class Answers(NamedTuple):
    """What a policy does at each of a batch of observations."""

    chances: Floats
    """The chance of each action being played. As at the table, an illegal one is played as 0."""
    illegal: Floats
    """The chance that it asks for an illegal action."""
    missing: Flags
    """Whether it is a table that has no entry there."""

    @classmethod
    def none(cls, actions: int) -> "Answers":
        return cls(np.empty((0, actions)), np.empty(0), np.empty(0, bool))

    def followed_by(self, more: "Answers") -> "Answers":
        return Answers._make(map(np.concatenate, zip(self, more, strict=True)))


class Player:
    """Plays any policy at a batch of tables, and keeps its memory between decisions."""

    def __init__(self, policy: AnyPolicy, rng: np.random.Generator | None = None) -> None:
        self.policy = policy
        self._rng = rng or np.random.default_rng()
        self._has_memory = has_memory(policy)
        self._memory: Any = None

    def ask(self, observations: Observations, masks: Masks, starts: Flags | None = None) -> Answers:
        """One call to the policy. With memory, each table must be asked once for each decision."""
        policy: Any = self.policy
        masks = masks.astype(bool, copy=False)
        with _errors_explained():
            if self._has_memory:
                answer = self._step(observations.copy(), masks.copy(), np.array(starts, bool))
            else:
                answer = policy(observations.copy(), masks.copy())
            answer = as_array(answer)
        wanted = _read(answer, observations, masks.shape)
        chances = wanted * masks
        illegal = row_sums(wanted - chances)
        chances[:, STICK] += illegal
        return Answers(chances, illegal, lacking(policy, observations))

    def act(
        self, observations: Observations, masks: Masks, starts: Flags | None = None
    ) -> NDArray[np.int64]:
        """The action that it plays at each table."""
        return draw_actions(self.ask(observations, masks, starts).chances, self._rng)

    def _step(self, observations: Observations, masks: Masks, starts: Flags) -> Any:
        policy: Any = self.policy
        returned = policy.step(observations, masks, self._memory, starts)
        if not isinstance(returned, tuple) or len(returned) != 2:
            raise PolicyError("The policy's step must return two things: (actions, memory).")
        answer, self._memory = returned
        return answer


def draw_actions(chances: Floats, rng: np.random.Generator) -> NDArray[np.int64]:
    luck, reached = rng.random(len(chances)) * row_sums(chances), np.zeros(len(chances))
    actions = np.zeros(len(chances), np.int64)
    for column in chances.T[:-1]:
        reached += column
        actions += reached <= luck
    return actions


def row_sums(rows: NDArray[Any]) -> Floats:
    """Column by column, as NumPy is slow to sum along a short axis."""
    return sum(rows.T, np.zeros(len(rows)))


def lacking(policy: Any, observations: NDArray[Any]) -> Flags:
    if hasattr(policy, "lacks"):
        return policy.lacks(observations)
    return np.zeros(len(observations), bool)


def as_array(answer: Any) -> NDArray[Any]:
    """A torch tensor may be on another device or track gradients, so it goes through a list."""
    return np.asarray(answer.tolist() if hasattr(answer, "requires_grad") else answer)


def are_probabilities(rows: NDArray[Any]) -> Flags:
    return (row_sums(rows < 0) == 0) & (abs(row_sums(rows) - 1) < _ROUNDING)


def warn_of_faults(illegal_share: float, missing_share: float) -> None:
    """Tell the caller of `assess` or `simulate` what was done in the policy's place."""
    faults = {
        "are illegal moves, which are played as action 0 (see illegal_share)": illegal_share,
        "are at observations that its table lacks (see missing_share)": missing_share,
    }
    for fault, share in faults.items():
        if share > 0:
            message = f"{100 * share:.3g}% of the policy's decisions {fault}."
            warnings.warn(message, PolicyWarning, stacklevel=3)


@contextmanager
def _errors_explained() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise PolicyError(f"The policy raised {type(error).__name__}: {error}") from error


def _read(answer: NDArray[Any], seen: Observations, shape: tuple[int, ...]) -> Floats:
    """The chance that the policy asks for each action."""
    if answer.dtype.kind not in "biuf" or answer.shape not in (shape, shape[:1]):
        raise PolicyError(
            f"The policy must return actions of shape {shape[:1]} or probabilities of shape "
            f"{shape}; it returned {answer.dtype} of shape {answer.shape}. It is given a batch: "
            "wrap a function of one observation in per_observation."
        )
    if answer.ndim == 1:
        valid = (answer >= 0) & (answer < shape[1]) & (answer == answer // 1)
        _require(valid, answer, seen, f"Actions are whole numbers below {shape[1]}.")
        return np.eye(shape[1]).take(answer.astype(int), axis=0)
    rule = "Probabilities must be 0 or more and add up to 1. For Q-values, return their argmax."
    _require(are_probabilities(answer), answer, seen, rule)
    return answer / row_sums(answer)[:, None]


def _require(valid: Flags, answer: NDArray[Any], seen: Observations, rule: str) -> None:
    if not valid.all():
        at = valid.argmin()
        raise PolicyError(
            f"The policy returned {answer[at].tolist()} for observation {seen[at].tolist()}. {rule}"
        )
