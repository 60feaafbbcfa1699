"""`Interface`: what a policy observes in an env, and what its actions mean there."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NoReturn

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete, Text, Tuple
from numpy.typing import NDArray

from blackjack_env import spaces
from blackjack_env.arrays import Masks, Observations
from blackjack_env.errors import InputError
from blackjack_env.game_graph.observations import every_observation
from blackjack_env.layout import Layout, Seat, layout_of
from blackjack_env.rules import Rules
from blackjack_env.text.encoding import TextEncoding

BLACKJACK_V1_FIELDS = ("hand_value", "dealer_upcard", "usable_ace")
_SAMPLE_SIZE = 67

AnyEncoding = spaces.Encoding | Literal["blackjack-v1"]
Wrappers = tuple[Any, ...]  # each has `observation()` and `observation_space`


@dataclass(frozen=True)
class Interface:
    """Describes what a policy observes in an env, and what its actions mean there.

    The rules and the seat (player or dealer) decide the observation's fields and the actions. The
    encoding and the wrappers decide the form in which the fields are shown. Who plays the other
    seat is not described here: see `Matchup`.
    """

    rules: Rules
    seat: Seat = "player"
    encoding: AnyEncoding = "multi-discrete"
    wrappers: Wrappers = ()
    """Observation wrappers, from the inside out."""
    dealer_is_agent: bool = False

    def __post_init__(self) -> None:
        layout_of(self.rules, self.seat)  # refuses a seat that these rules do not have

    @cached_property
    def layout(self) -> Layout:
        return layout_of(self.rules, self.seat)

    @property
    def native(self) -> "Interface":
        """The same game with *native* observations: the engine's integers, with no wrappers."""
        return replace(self, encoding="multi-discrete", wrappers=())

    @property
    def is_native(self) -> bool:
        """True if the engine's observations are shown unchanged."""
        return self.encoding in ("multi-discrete", "tuple") and not self.wrappers

    @cached_property
    def text(self) -> TextEncoding:
        return TextEncoding(self.rules, self.seat, self.dealer_is_agent)

    @cached_property
    def shows_text(self) -> bool:
        return self.encoding == "text" and isinstance(self.space, Text)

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
        """How many values each integer of an observation can take, or None for other spaces."""
        if isinstance(self.space, MultiDiscrete):
            return tuple(self.space.nvec.ravel().tolist())
        parts = self.space.spaces if isinstance(self.space, Tuple) else [self.space]
        sizes = tuple(int(part.n) for part in parts if isinstance(part, Discrete))
        return sizes if len(sizes) == len(parts) else None

    def encode(self, observations: Observations) -> NDArray[Any]:
        """Convert a batch of the engine's observations to what the env shows, one row for each."""
        if self.wrappers:
            each = self._inner.unbatch(self._inner.encode(observations))
            return np.array([self.wrappers[-1].observation(one) for one in each])
        if self.encoding in ("blackjack-v1", "tuple"):
            return self.shown_fields(observations)
        if self.encoding == "text":
            return np.array(self.text.encode(observations))
        return spaces.encode(observations, self.layout, self.encoding)

    def shown_fields(self, observations: Observations) -> Observations:
        """Select the fields that this env shows from a batch of the engine's observations."""
        return observations.take(self._columns, axis=1)

    def unbatch(self, shown: NDArray[Any]) -> list[Any]:
        """Split an encoded batch into observations of the type that the env returns."""
        if self._shows_tuples:
            return list(map(tuple, shown.tolist()))
        return shown.tolist() if shown.ndim == 1 else list(shown)

    def every_observation(self) -> tuple[Observations, Masks] | None:
        """Return every unencoded observation of this seat and its mask, or None if too many."""
        return every_observation(self.rules, self.seat)

    def sample(self) -> tuple[NDArray[Any], Masks]:
        """Return a fixed batch of varied observations as the env shows them, and their masks."""
        rng, layout, listed = np.random.default_rng(0), self.layout, None
        with suppress(InputError):  # the game is too large to list
            listed = self.every_observation()
        if listed:
            rows = rng.choice(len(listed[0]), _SAMPLE_SIZE)
            return self.encode(listed[0][rows]), listed[1][rows]
        observations = rng.integers(layout.sizes, size=(_SAMPLE_SIZE, len(layout.sizes)))
        observations[:, layout.fields.index("hand_value")] = rng.integers(4, 22, _SAMPLE_SIZE)
        return self.encode(observations), np.ones((_SAMPLE_SIZE, layout.actions), bool)

    def __str__(self) -> str:
        """Describe an observation, for error messages."""
        if self.is_native or (self.encoding == "blackjack-v1" and not self.wrappers):
            return f"the integers {', '.join(self.fields)}"
        return "the env's text" if self.shows_text else f"a member of {self.space}"

    @cached_property
    def _inner(self) -> "Interface":
        return replace(self, wrappers=self.wrappers[:-1])

    @cached_property
    def _shows_tuples(self) -> bool:
        return isinstance(self.space, Tuple)

    @cached_property
    def _columns(self) -> NDArray[np.int64]:
        return np.array([self.layout.fields.index(field) for field in self.fields])


@dataclass(frozen=True)
class UnknownWrapper:
    """Stands in for an observation wrapper that cannot be rebuilt, and raises if it is used.

    For example, a saved run keeps only the names of its env's wrappers.
    """

    reason: str

    def observation(self, observation: object = None) -> NoReturn:
        raise InputError(
            f"{self.reason}, so it is not known which observations this policy takes. Give its "
            "env, or that env's id, as the rules."
        )

    observation_space = property(observation)


def keys_of(shown: NDArray[Any]) -> list[tuple[Hashable, ...]]:
    """Turn each observation of an encoded batch into a key for a dict."""
    return list(map(tuple, shown.reshape(len(shown), -1).tolist()))
