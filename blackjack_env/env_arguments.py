"""Checks on the arguments of an env's `step` and `reset`."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.errors import InputError, suggestion, whole_number


def checked_action(action: Any, actions: int) -> int:
    if isinstance(action, (int, np.integer)) and 0 <= action < actions:
        return int(action)
    return int(checked_actions(action, (), actions).item())


def checked_actions(given: Any, shape: tuple[int, ...], actions: int) -> NDArray[np.int8]:
    """Return the actions as a new array of bytes, after checking that each is in the space."""
    array = np.asarray(given)
    if array.shape != shape:
        raise InputError(f"Expected actions of shape {shape}, found shape {array.shape}.")
    if array.dtype.kind not in "biu":
        found = repr(given) if array.ndim == 0 else f"an array of {array.dtype}"
        raise InputError(f"An action is an integer from 0 to {actions - 1}, not {found}.")
    for worst in (array.item(array.argmin()), array.item(array.argmax())):  # quicker than `min`
        if not 0 <= worst < actions:
            raise InputError(f"An action is an integer from 0 to {actions - 1}, not {worst}.")
    return np.array(array, np.int8, ndmin=1)


def checked_options(options: Mapping[str, Any] | None, *known: str) -> Mapping[str, Any]:
    for key in (options or {}).keys() - set(known):
        raise InputError(f"Unknown reset option {key!r}. {suggestion(str(key), known)}")
    return options or {}


def checked_stack(cards: Any, decks: int | None, limit: int) -> list[int]:
    """Check the reset option `cards`, the ranks to deal first, and return it as a list."""
    if not isinstance(cards, Iterable) or isinstance(cards, str):
        raise InputError(f"cards must be a list of ranks from 1 (ace) to 13 (king), not {cards!r}.")
    ranks = [whole_number("A stacked card (1 is an ace, 13 a king)", card, 1, 13) for card in cards]
    if len(ranks) > limit:
        raise InputError(f"At most {limit} cards can be stacked, not {len(ranks)}.")
    for rank, count in Counter(ranks).items():
        if decks and count > 4 * decks:
            raise InputError(f"The shoe holds {4 * decks} cards of rank {rank}, not {count}.")
    return ranks
