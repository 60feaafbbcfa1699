"""The Gymnasium ids, and the envs with a special purpose.

The three main envs are in `blackjack_env.env`, `blackjack_env.vector` and `blackjack_env.aec`.
"""

import sys
from typing import Any

import gymnasium

from blackjack_env.envs import blackjack_v1
from blackjack_env.rules.presets import NAMED_RULES

# The env makes these checks itself, at less cost than two wrappers.
_UNWRAPPED: dict[str, Any] = {"order_enforce": False, "disable_env_checker": True}


def register_envs() -> None:
    """Register `Twist-v0` and `TwistOneHot-v0`, the same two for every preset, and two others."""
    # A stored Minari dataset names its env by module, and those of version 0.1 have this name.
    sys.modules["blackjack_env.stand_in"] = blackjack_v1
    gymnasium.register(
        "blackjack_env/Blackjack-v1",
        "blackjack_env.envs.blackjack_v1:BlackjackV1StandIn",
        **_UNWRAPPED,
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
