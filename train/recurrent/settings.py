"""The hyperparameters of `train.recurrent`. Reading them needs no torch."""

from math import log2
from typing import Annotated, Literal

from pydantic import Field

from blackjack_env import InputError
from blackjack_env.matchup import Matchup
from train.learner import Settings, Steps, Values

_STEPS_A_CARD = 0.45  # roughly
_STEPS_A_BATCH = 215_000
_FEWEST_BATCHES = 100

Width = Annotated[int, Field(ge=1, le=512)]


class RecurrentSettings(Settings):
    steps: Steps = 140_000_000
    """Decisions to learn from, bets included."""
    memory: Literal["learned", "none"] = "learned"
    """With none, the memory is wiped before every step: the baseline to beat."""
    memory_size: Width = 16
    """Numbers carried from one step to the next."""
    width: Width = 96
    """Units in each hidden layer of the network that values hands."""
    num_envs: Annotated[int, Field(ge=1, le=2**14)] = 2048
    """Shoes in a batch, played at once from the shuffle to the cut card."""
    minibatches: Annotated[int, Field(ge=1, le=1024)] = 8
    """Updates from each batch."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.007
    """Adam's largest step size, which falls in a line to 0."""
    slope_coef: Annotated[float, Field(ge=0, le=1e4)] = 70.0
    """The weight of what the cards drawn in a round show of each rank's worth."""
    temperature: Annotated[float, Field(ge=0, le=100)] = 0.3
    """Of the softmax that explores the moves, in bets. It falls in a line to a third of this."""

    @classmethod
    def defaults_for(cls, matchup: Matchup, chosen: Values) -> Values:
        """A shorter shoe gets fewer steps and more tables; a short run gets smaller batches."""
        rules, usual = matchup.rules, cls()
        cards = 52 * (rules.decks or 1) * (rules.penetration or 1)
        steps = chosen.get("steps") or {1: 15_000_000, 2: 30_000_000}.get(
            rules.decks or 1, usual.steps
        )
        tables = min(_STEPS_A_BATCH, steps / _FEWEST_BATCHES) / (_STEPS_A_CARD * max(cards, 26))
        return {"steps": steps, "num_envs": 2 ** round(log2(max(tables, 32)))}

    def check(self, matchup: Matchup) -> None:
        if self.num_envs < self.minibatches:
            raise InputError(f"--num-envs must be at least --minibatches, {self.minibatches}.")

    def bytes_needed(self, matchup: Matchup) -> dict[str, int]:
        steps = 52 * (matchup.rules.decks or 1) * self.num_envs  # a step for each card, at most
        return {
            "--num-envs": 200 * steps,
            "--memory-size, or raise --minibatches": 6
            * self.memory_size
            * steps
            // self.minibatches,
        }
