"""The Gymnasium ids, and the envs with a special purpose.

The three main envs are in `blackjack_env.env`, `blackjack_env.vector` and `blackjack_env.aec`.
"""

import sys
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

import gymnasium

from blackjack_env.rules import NAMED_RULES

_BLACKJACK_V1 = "blackjack_env.envs.blackjack_v1:BlackjackV1StandIn"

# The env makes these checks itself, at less cost than two wrappers.
_UNWRAPPED: dict[str, Any] = {"order_enforce": False, "disable_env_checker": True}


class _StoredEntryPoint(ModuleType):
    """An alias for the module name that version 0.1 saved in Minari datasets, so that they load."""

    NAME = "blackjack_env.stand_in"

    @property
    def BlackjackV1StandIn(self) -> Any:
        return resolve_name(_BLACKJACK_V1)


def register_envs() -> None:
    """Register this package's envs with Gymnasium.

    Each preset gets two ids, such as `Twist-v0` and `TwistOneHot-v0`. The other ids are
    `Blackjack-v1` and `IntegerStates-v0`.
    """
    sys.modules[_StoredEntryPoint.NAME] = _StoredEntryPoint(_StoredEntryPoint.NAME)
    gymnasium.register("blackjack_env/Blackjack-v1", _BLACKJACK_V1, **_UNWRAPPED)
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
