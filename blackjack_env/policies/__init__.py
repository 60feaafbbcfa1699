"""What a policy is, and how one is asked and checked."""

from blackjack_env.policies.answers import (
    Masks,
    Observations,
    Policy,
    PolicyError,
    TablePolicy,
    action_chances,
    name_of,
)

__all__ = [
    "Masks",
    "Observations",
    "Policy",
    "PolicyError",
    "TablePolicy",
    "action_chances",
    "name_of",
]
