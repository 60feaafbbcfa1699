"""A released import path of `blackjack_env.rules.layout`."""

from blackjack_env.rules.layout import *  # noqa: F403
