"""The type of a policy, and the errors about one."""

from collections.abc import Callable
from typing import Any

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


class PolicyError(InputError):
    """A policy raised, does not fit the env, or gave neither actions nor probabilities."""


class NoExactValue(PolicyError):
    """A policy samples its action or has memory, so it can only be simulated."""


class PolicyWarning(UserWarning):
    """A policy was scored as it plays, but that may not be what its author meant."""


def name_of(policy: Any) -> str:
    return getattr(policy, "__name__", type(policy).__name__)
