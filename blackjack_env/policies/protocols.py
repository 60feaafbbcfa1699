"""The two interfaces of a policy, and the errors about one."""

import inspect
from collections.abc import Callable
from typing import Any, Protocol, TypeGuard

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blackjack_env.errors import InputError

Observations = NDArray[np.int64]
Masks = NDArray[np.bool_]
Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]

Policy = Callable[[Observations, Masks], ArrayLike]
"""`policy(observations, masks)` on a batch gives actions `(n,)` or probabilities `(n, actions)`.

It may also have these:
- `layout`: it takes this layout's integer observations, whatever the env's encoding.
- `repeatable = True`: one observation always gets one answer, so this need not be checked.
- `counting`: it is shown a lasting shoe in this way, whatever the rules say.
- `lacks(observations)`: which of them it has no entry for.
"""


class RecurrentPolicy(Protocol):
    """A policy with memory. Row `i` of every batch is the same table."""

    def step(
        self, observations: Observations, masks: Masks, memory: Any, starts: Flags
    ) -> tuple[ArrayLike, Any]:
        """Answer as a `Policy` does, and return the new memory.

        `memory` is None at first. `starts` marks the tables where an episode has just begun.
        """
        ...


AnyPolicy = Policy | RecurrentPolicy


class PolicyError(InputError):
    """A policy raised, or returned something that is neither actions nor probabilities."""


class NoExactValue(PolicyError):
    """A policy samples its action or has memory, so it can only be simulated."""


class PolicyWarning(UserWarning):
    """A policy was scored as it plays, but that may not be what its author meant."""


def has_memory(policy: Any) -> TypeGuard[RecurrentPolicy]:
    """An agent's `step` is often its learning update, so the parameters must match too."""
    step = getattr(policy, "step", None)
    if isinstance(policy, type) or not callable(step):
        return False
    names = list(inspect.signature(step).parameters)
    return any("start" in name for name in names) or (not callable(policy) and len(names) == 4)


def name_of(policy: object) -> str:
    return getattr(policy, "__name__", type(policy).__name__)
