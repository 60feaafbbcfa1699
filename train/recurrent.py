"""Train a network with a learned memory to count cards, from the cards revealed and the rewards."""

from train.learner import Algorithm
from train.memory.settings import RecurrentSettings
from train.runner.command import command

ALGORITHM = Algorithm(
    "recurrent", __doc__, RecurrentSettings, "train.memory.learner:RecurrentLearner", "memory-hard"
)
main = command(ALGORITHM)

if __name__ == "__main__":
    main()
