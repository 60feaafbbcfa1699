"""The encodings of an observation, and their Gymnasium spaces."""

import string
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import read_from_shared_memory
from numpy.typing import NDArray

from blackjack_env.errors import InputError, suggestion
from blackjack_env.layout import Layout

Encoding = Literal["multi-discrete", "one-hot", "tuple", "text"]
MOST_CHARACTERS = 4000  # of an observation as text


class _Text(spaces.Text):
    """Gymnasium's `Text` space, subclassed so that `_SharedTexts` affects only our own envs."""


@read_from_shared_memory.register(_Text)
class _SharedTexts(Sequence[str]):
    """A batch of text observations that is decoded from shared memory each time it is read.

    `AsyncVectorEnv` decodes its shared memory only once, and returns a copy of the result after
    each step. A plain tuple of strings would therefore never change.
    """

    def __init__(self, space: _Text, memory: Any, n: int = 1) -> None:
        self._read = partial(read_from_shared_memory.dispatch(spaces.Text), space, memory, n)

    def __getitem__(self, place: Any) -> Any:
        return self._read()[place]

    def __len__(self) -> int:
        return len(self._read())

    def __deepcopy__(self, _: Any) -> Any:
        return self._read()


def observation_space(layout: Layout, encoding: Encoding) -> spaces.Space[Any]:
    if encoding == "multi-discrete":
        return spaces.MultiDiscrete(list(layout.sizes))
    if encoding == "one-hot":
        return spaces.Box(0, 1, (sum(layout.sizes),), np.float32)
    if encoding == "tuple":
        return spaces.Tuple([spaces.Discrete(size) for size in layout.sizes])
    if encoding == "text":
        return _Text(MOST_CHARACTERS, charset=string.printable)
    known = get_args(Encoding)
    raise InputError(f"Unknown encoding {encoding!r}. {suggestion(str(encoding), known)}")


def encode(observations: NDArray[np.int64], layout: Layout, encoding: Encoding) -> Any:
    """Encode one observation or a batch, as Gymnasium lays it out in that encoding's space.

    Text is not made here, as it needs the rules too. See `TextEncoding`.
    """
    if encoding == "multi-discrete":
        return observations
    if encoding == "one-hot":
        return one_hot(observations, layout)
    return tuple(observations.tolist() if observations.ndim == 1 else observations.T)


def one_hot(observations: NDArray[np.int64], layout: Layout) -> NDArray[np.float32]:
    """Convert integer observations to the `"one-hot"` encoding.

    Each field becomes a run of zeros with a single one, and the runs are joined end to end.

    Args:
        observations: One integer observation, or a batch with a row for each.
        layout: The fields of the game, from `layout_of`.

    Returns:
        An array of float32, with a last axis as long as the sum of `layout.sizes`.

    Example:
        >>> from blackjack_env.layout import layout_of
        >>> from blackjack_env.spaces import one_hot
        >>> one_hot(np.array([[16, 0, 10, 0]]), layout_of(bj.Rules.preset("twist"))).shape
        (1, 49)
    """
    encoded = np.zeros((*observations.shape[:-1], sum(layout.sizes)), np.float32)
    np.put_along_axis(encoded, observations + np.cumsum([0, *layout.sizes[:-1]]), 1, axis=-1)
    return encoded
