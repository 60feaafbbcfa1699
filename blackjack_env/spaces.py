"""A released import path of `blackjack_env.envs.spaces`."""

from blackjack_env.envs.spaces import *  # noqa: F403
