"""A released import path of `blackjack_env.envs.single`."""

from blackjack_env.envs.single import *  # noqa: F403
