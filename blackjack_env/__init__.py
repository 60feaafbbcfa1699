"""Blackjack for reinforcement learning. Importing this registers the Gymnasium ids."""

from blackjack_env.episodes import collect_episodes
from blackjack_env.errors import InputError
from blackjack_env.policies import Policy, per_observation, with_memory
from blackjack_env.registration import register_envs
from blackjack_env.rules import Rules
from blackjack_env.simulation import Simulation, simulate
from blackjack_env.text_policy import text_agent

__all__ = [
    "InputError",
    "Policy",
    "Rules",
    "Simulation",
    "collect_episodes",
    "per_observation",
    "simulate",
    "text_agent",
    "with_memory",
]

register_envs()
