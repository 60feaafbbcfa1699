"""A released import path of `agents.learned.sb3_env`."""

from agents.learned.sb3_env import *  # noqa: F403
