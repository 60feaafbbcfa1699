"""A released import path of `agents.learned.sb3`."""

from agents.learned.sb3 import *  # noqa: F403
