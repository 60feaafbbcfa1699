"""Turns the engine's integer observations into those that an env shows."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete, Text, Tuple
from numpy.typing import NDArray

from blackjack_env import spaces
from blackjack_env.layout import Layout
from blackjack_env.policies.protocols import Observations
from blackjack_env.text.encoding import TextEncoding

BLACKJACK_V1_FIELDS = ("hand_value", "dealer_upcard", "usable_ace")

AnyEncoding = spaces.Encoding | Literal["blackjack-v1"]
Wrappers = tuple[Any, ...]  # each has `observation()` and `observation_space`


@dataclass(frozen=True)
class Encoder:
    """An env's encoding, followed by its observation wrappers from the inside out."""

    layout: Layout
    encoding: AnyEncoding = "multi-discrete"
    wrappers: Wrappers = ()
    text: TextEncoding | None = None  # with the encoding "text"

    @property
    def changes_nothing(self) -> bool:
        """Whether a batch stays as it is."""
        return self.encoding in ("multi-discrete", "tuple") and not self.wrappers

    @property
    def shows_text(self) -> bool:
        return self.text is not None and isinstance(self.space, Text)

    @property
    def fields(self) -> tuple[str, ...]:
        return BLACKJACK_V1_FIELDS if self.encoding == "blackjack-v1" else self.layout.fields

    @cached_property
    def space(self) -> gymnasium.Space[Any]:
        if self.wrappers:
            return self.wrappers[-1].observation_space
        if self.encoding == "blackjack-v1":
            return Tuple([Discrete(self.layout.sizes[at]) for at in self._columns])
        return spaces.observation_space(self.layout, self.encoding)

    @cached_property
    def sizes(self) -> tuple[int, ...] | None:
        """The shape of an array that observations can index, if they are whole numbers."""
        if isinstance(self.space, MultiDiscrete):
            return tuple(self.space.nvec.ravel().tolist())
        parts = self.space.spaces if isinstance(self.space, Tuple) else [self.space]
        sizes = tuple(int(part.n) for part in parts if isinstance(part, Discrete))
        return sizes if len(sizes) == len(parts) else None

    def encode(self, observations: Observations) -> NDArray[Any]:
        """A batch, with a row for each observation."""
        if self.wrappers:
            inner = replace(self, wrappers=self.wrappers[:-1])
            each = inner.unbatch(inner.encode(observations))
            return np.array([self.wrappers[-1].observation(one) for one in each])
        if self.encoding in ("blackjack-v1", "tuple"):
            return observations[:, self._columns]
        if self.text:
            return np.array(self.text.encode(observations))
        return spaces.encode(observations, self.layout, self.encoding)

    def unbatch(self, encoded: NDArray[Any]) -> list[Any]:
        """The rows of an encoded batch, each of the type that the env returns."""
        if isinstance(self.space, Tuple):
            return list(map(tuple, encoded.tolist()))
        return encoded.tolist() if encoded.ndim == 1 else list(encoded)

    def __str__(self) -> str:
        """What an observation is, for error messages."""
        if self.changes_nothing or (self.encoding == "blackjack-v1" and not self.wrappers):
            return f"the integers {', '.join(self.fields)}"
        return "the env's text" if self.shows_text else f"a member of {self.space}"

    @property
    def _columns(self) -> list[int]:
        return list(map(self.layout.fields.index, self.fields))


def keys_of(encoded: NDArray[Any]) -> list[tuple[Hashable, ...]]:
    """Each observation of an encoded batch as a key for a dict."""
    return list(map(tuple, encoded.reshape(len(encoded), -1).tolist()))
