"""The type of a policy, and the errors about one."""

import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from blackjack_env.arrays import Masks, Observations
from blackjack_env.errors import InputError

Policy = Callable[[Observations, Masks], ArrayLike]
"""`policy(observations, masks)` on a batch gives actions `(n,)` or probabilities `(n, actions)`.

It may also have these:
- `interface`: it was made for this env, and is shown that one's observations wherever it plays.
- `repeatable = True`: one observation always gets one answer, so this need not be checked.
- `counting`: it is shown a lasting shoe in this way, whatever the rules say.
- `lacks(observations)`: which of them it has no entry for.
"""


NOISE = 1e-4
"""How far rounding can move a network's outputs when the size of its batch changes."""


class PolicyError(InputError):
    """A policy raised, does not fit the env, or gave neither actions nor probabilities."""


class NoExactValue(PolicyError):
    """A policy samples its action or has memory, so it can only be simulated."""


class PolicyWarning(UserWarning):
    """A policy was scored as it plays, but that may not be what its author meant."""


def name_of(policy: Any) -> str:
    if isinstance(policy, str | os.PathLike):
        return os.fspath(policy)
    if isinstance(policy, Mapping | np.ndarray):
        return "table"
    return getattr(policy, "__name__", type(policy).__name__)


def quoted(error: BaseException) -> str:
    """Quote an exception as the end of a sentence, such as `KeyError: (21, 1, 1).`"""
    return f"{type(error).__name__}: {error}".rstrip(" .:\n") + "."


@contextmanager
def errors_named(name: str) -> Iterator[None]:
    """Puts the policy's name in front of an error that does not have it."""
    try:
        yield
    except InputError as error:
        named = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", str(error))
        if named and not isinstance(error, PolicyError):
            raise
        raise InputError(f"{name}: {error}") from error


@contextmanager
def without_policy_warnings() -> Iterator[None]:
    """For reports that show the shares of illegal moves and missing entries, and `caveat`."""
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore",
            ".* (of the policy's decisions|its policy of step|the replies that it gave)",
            PolicyWarning,
        )
        yield
