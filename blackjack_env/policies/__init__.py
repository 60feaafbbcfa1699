"""What a policy is, the forms that one can take, and how one is asked and checked."""

from blackjack_env.policies.answers import Answers, Player
from blackjack_env.policies.forms import per_observation, register_form
from blackjack_env.policies.protocols import (
    AnyPolicy,
    Masks,
    NoExactValue,
    Observations,
    Policy,
    PolicyError,
    PolicyWarning,
    RecurrentPolicy,
    has_memory,
    name_of,
)
from blackjack_env.policies.tables import TablePolicy
from blackjack_env.policies.tabulation import tabulate

__all__ = [
    "Answers",
    "AnyPolicy",
    "Masks",
    "NoExactValue",
    "Observations",
    "Player",
    "Policy",
    "PolicyError",
    "PolicyWarning",
    "RecurrentPolicy",
    "TablePolicy",
    "has_memory",
    "name_of",
    "per_observation",
    "register_form",
    "tabulate",
]
