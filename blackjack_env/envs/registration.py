"""The Gymnasium ids: `Twist-v0` and `TwistOneHot-v0`, and likewise for every preset."""

import os
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from blackjack_env.rules import Rules
from blackjack_env.rules.presets import NAMED_RULES

# The env makes these checks itself, at less cost than two wrappers.
_UNWRAPPED: dict[str, Any] = {"order_enforce": False, "disable_env_checker": True}


class JsonSpec:
    """Keeps an env's `spec` fit for `to_json`: rules as their fields, paths and modes as text."""

    _spec: EnvSpec | None = None

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec and replace(spec, kwargs={k: _plain(v) for k, v in spec.kwargs.items()})


def _plain(keyword: Any) -> Any:
    if isinstance(keyword, Rules):
        return keyword.model_dump(mode="json")
    if isinstance(keyword, os.PathLike):
        return str(Path(keyword).absolute())
    return keyword.value if isinstance(keyword, Enum) else keyword


def register_envs() -> None:
    gymnasium.register(
        "blackjack_env/Blackjack-v1", "blackjack_env.stand_in:BlackjackV1StandIn", **_UNWRAPPED
    )
    integer_states = "blackjack_env.envs.integer_states:IntegerStatesEnv"
    gymnasium.register("blackjack_env/IntegerStates-v0", integer_states, **_UNWRAPPED)
    for preset in NAMED_RULES:
        for suffix, encoding in (("", "multi-discrete"), ("OneHot", "one-hot")):
            gymnasium.register(
                f"blackjack_env/{preset.title().replace('-', '')}{suffix}-v0",
                entry_point="blackjack_env.env:BlackjackEnv",
                vector_entry_point="blackjack_env.vector:BlackjackVectorEnv",
                kwargs={"rules": preset, "encoding": encoding},
                **_UNWRAPPED,
            )
