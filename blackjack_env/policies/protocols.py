"""The type of a policy, and the errors and warnings about one."""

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
"""The type of a policy in its fastest form: `policy(observations, masks)`, called on a batch.

`observations` has a row for each of `n` decisions, and `masks` is True where an action is legal.
The policy returns `n` actions, or probabilities of shape `(n, actions)`. Its answer for one row
must not depend on the other rows. Set `policy.repeatable = True` to promise that this is so, and
that the policy never samples. Neither is then tested.

Example:
    >>> def stick_on_17(observations, masks):
    ...     return (observations[:, 0] < 17) & masks[:, 1]
    >>> round(bj.expected_return("twist", stick_on_17), 4)
    -0.0234
"""
# The project's own policies may also have these attributes:
# - `interface`: the env that it was made for. In any env, it gets observations in that env's form.
# - `counting`: the card-counting information that it observes, whatever the rules say.
# - `lacks(observations)`: which of the observations it has no entry for.

NOISE = 1e-4
"""How far rounding can move a network's outputs when the size of its batch changes."""

USE_LOAD_POLICY = "For a run or a file, pass load_policy({!r}), from agents.loading."
STOP_DROPOUT = "If it calls F.dropout, give that the argument training=self.training."


class PolicyError(InputError):
    """Raised when a policy fails, does not fit the env, or gives no actions or probabilities."""


class NoExactValue(PolicyError):
    """Raised when a policy samples its action or has memory, so that it can only be simulated."""


class PolicyWarning(UserWarning):
    """Warns that a policy was scored, but may not be playing as its author intended."""


def name_of(policy: Any) -> str:
    if isinstance(policy, str | os.PathLike):
        return os.fspath(policy)
    if isinstance(policy, Mapping | np.ndarray):
        return "table"
    return getattr(policy, "__name__", type(policy).__name__)


def quoted(error: BaseException) -> str:
    """Quote an exception as the end of a sentence, such as `KeyError: (21, 1, 1).`"""
    return " ".join(f"{type(error).__name__}: {error}".split()).rstrip(".:") + "."


@contextmanager
def errors_named(name: str) -> Iterator[None]:
    """Put the policy's name in front of the message of an `InputError` raised in this block.

    An error that already has the name is left alone, unless it is a `PolicyError`.
    """
    try:
        yield
    except InputError as error:
        named = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", str(error))
        if named and not isinstance(error, PolicyError):
            raise
        raise InputError(f"{name}: {error}") from error


@contextmanager
def without_policy_warnings() -> Iterator[None]:
    """Silence the warnings whose facts the caller will report itself, such as illegal moves."""
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore",
            ".* (of the policy's decisions|its policy of step|the replies that it gave)",
            PolicyWarning,
        )
        yield
