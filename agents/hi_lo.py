"""A released import path of `agents.scripted.hi_lo`."""

from agents.scripted.hi_lo import *  # noqa: F403
