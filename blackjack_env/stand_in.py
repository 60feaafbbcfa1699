"""A released import path of `blackjack_env.envs.stand_in`."""

from blackjack_env.envs.stand_in import *  # noqa: F403
