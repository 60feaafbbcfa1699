"""The one list of the package's own learners."""

from typing import NamedTuple


class Trainer(NamedTuple):
    """A learner, whose command is the module of its name in `train`."""

    loader: str
    """The function that makes a policy of a run, a seat and `stochastic`. It is imported late."""
    both_seats: bool = False
    """Whether it learns the player and the dealer at once, and so takes no seat or rival."""


TRAINERS = {
    "ppo": Trainer("agents.sb3.files:load_network"),
    "a2c": Trainer("agents.sb3.files:load_network"),
    "dqn": Trainer("agents.sb3.files:load_network"),
    "tabular": Trainer("agents.learned.tabular:load_table"),
    "recurrent": Trainer("agents.learned.recurrent:load_recurrent"),
    "selfplay": Trainer("agents.learned.selfplay:load_strategy", both_seats=True),
}
