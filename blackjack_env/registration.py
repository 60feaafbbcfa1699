"""The Gymnasium ids: `Twist-v0` and `TwistOneHot-v0`, and likewise for every preset."""

from typing import Any

import gymnasium

from blackjack_env.rules.presets import NAMED_RULES

# The env makes these checks itself, at less cost than two wrappers.
_UNWRAPPED: dict[str, Any] = {"order_enforce": False, "disable_env_checker": True}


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
