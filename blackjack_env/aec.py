"""A released import path of `blackjack_env.envs.aec`."""

from blackjack_env.envs.aec import *  # noqa: F403
