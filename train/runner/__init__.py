"""What turns a learner into a run: `train` for the package's own, and `Recorder` for yours."""

from train.runner.api import train
from train.runner.log import Result
from train.runner.recorder import Recorder

__all__ = ["Recorder", "Result", "train"]
