"""A released import path of `agents.runs.curve`."""

from agents.runs.curve import *  # noqa: F403
