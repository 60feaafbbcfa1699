"""Train a network with a learned memory to count cards, from the cards revealed and the rewards."""

from train.learner import Algorithm
from train.recurrent.settings import RecurrentSettings
from train.runner.command import command

ALGORITHM = Algorithm(
    "recurrent",
    __doc__,
    RecurrentSettings,
    "train.recurrent.learner:RecurrentLearner",
    "memory-hard",
)
main = command(ALGORITHM)
