"""A released import path of `blackjack_env.envs.vector`."""

from blackjack_env.envs.vector import *  # noqa: F403
