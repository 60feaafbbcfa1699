"""The training loop, the flags and the run folder that all the trainers share."""

from train.runner.api import train
from train.runner.loop import Result

__all__ = ["Result", "train"]
