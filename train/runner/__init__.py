"""What turns a learner into a run: `train` for the package's own, and `Recorder` for yours."""

from train.runner.api import train
from train.runner.recorder import Recorder
from train.runner.result import Result

__all__ = ["Recorder", "Result", "train"]
