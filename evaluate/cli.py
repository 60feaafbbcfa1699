"""A released import path of `evaluate.console.flags`."""

from evaluate.console.flags import *  # noqa: F403
