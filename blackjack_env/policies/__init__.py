"""Policies: the forms that users bring, how they are checked, and how they are asked to play."""

from blackjack_env.policies.adapted import AdaptedPolicy
from blackjack_env.policies.answers import Answers
from blackjack_env.policies.forms import UnboundPolicy, adapt, per_observation, with_memory
from blackjack_env.policies.playing import Player, tabulate
from blackjack_env.policies.protocols import (
    NoExactValue,
    Policy,
    PolicyError,
    PolicyWarning,
    name_of,
)
from blackjack_env.policies.tables import TablePolicy

__all__ = [
    "AdaptedPolicy",
    "Answers",
    "NoExactValue",
    "Player",
    "Policy",
    "PolicyError",
    "PolicyWarning",
    "TablePolicy",
    "UnboundPolicy",
    "adapt",
    "name_of",
    "per_observation",
    "tabulate",
    "with_memory",
]
