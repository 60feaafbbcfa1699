"""The Q-table that `train.tabular` learns: how it is played, and how it is loaded.

The Q-table has a row for each hand and a cell for each action. A cell holds the action's value. If
the shoe lasts several rounds, a cell instead holds the weights of a linear function of the shoe.
agents/learned/counting.py explains those weights, and the *terms* that they multiply.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from agents.learned.checkpoints import Checkpoint, reading_checkpoint
from agents.learned.counting import HandIndex, line_values, shoe_terms
from blackjack_env import InputError
from blackjack_env.arrays import Integers, Masks, Observations, Reals
from blackjack_env.layout import BET, Layout, Seat, layout_of
from blackjack_env.runs.run import Run

Q_TABLE_FILE = "table.npz"
MAX_COUNT = 30  # the count that sets the bet is clipped to ± this


@dataclass(frozen=True, eq=False)
class QTablePolicy:
    """A Q-table as a policy: it plays the legal action with the highest value.

    With a hand that it never met in training, it plays action 0.
    """

    layout: Layout
    hands: Observations
    weights: Reals
    """The Q-table, of shape (hands, actions, terms). With one term, a weight is a Q-value."""
    tags: Reals
    """The weights that turn the numbers describing the shoe into a card count."""
    ramp: Integers
    """The index of the bet to make at each count, from -MAX_COUNT up."""
    epsilon: float = 0.0
    """The probability of a random legal move. Above 0, the policy returns probabilities."""

    repeatable = True

    def __call__(self, observations: Observations, masks: Masks) -> Integers | Reals:
        values, count = self._values(observations)
        moves = np.where(masks, values, -np.inf).argmax(axis=1)
        level = np.rint(count).clip(-MAX_COUNT, MAX_COUNT).astype(int)
        # In a game played to a goal, a bet is picked by its value, like a move.
        uses_ramp = "chips" not in self.layout.fields
        betting = uses_ramp & (self.layout.column(observations, "question") == BET)
        bets = np.minimum(self.ramp[level + MAX_COUNT], masks.sum(axis=1) - 1)
        actions = np.where(betting, bets, moves)
        return self._probabilities(actions, masks, ~betting) if self.epsilon else actions

    def state_values(self, observations: Observations, masks: Masks) -> Reals:
        """Return the Q-table's estimate of each state's value under this policy."""
        values, _ = self._values(observations)
        moves = np.where(masks, values, -np.inf).argmax(axis=1)
        return (self._probabilities(moves, masks, np.ones(len(moves), bool)) * values).sum(axis=1)

    def _values(self, observations: Observations) -> tuple[Reals, Reals]:
        """Return each observation's action values, and the card count that decides its bet."""
        index, weights = self._lookup
        terms = np.empty((len(observations), len(self.tags)))
        shoe_terms(observations, index.shoe_fields, terms)
        return line_values(weights, index.rows(observations), terms).T, terms @ self.tags

    def _probabilities(self, actions: Integers, masks: Masks, explores: Masks) -> Reals:
        epsilon = self.epsilon * explores[:, None]
        at_random = masks / masks.sum(axis=1, keepdims=True)
        return (1 - epsilon) * np.eye(self.layout.actions)[actions] + epsilon * at_random

    @cached_property
    def _lookup(self) -> tuple[HandIndex, Reals]:
        index = HandIndex(self.layout)
        rows = index.add(self.hands)
        weights = np.zeros((len(index) + 1, *self.weights.shape[1:]))  # the last is for new hands
        weights[rows] = self.weights
        return index, weights


def load_table(run: Run, seat: Seat, stochastic: bool) -> QTablePolicy:
    """Load a tabular run's greedy policy. With `stochastic`, load SARSA's ε-greedy policy."""
    settings = run.config.settings
    epsilon = settings.get("epsilon") if str(settings.get("method")).endswith("sarsa") else None
    if stochastic and not (isinstance(epsilon, int | float) and 0 <= epsilon <= 1):
        raise InputError(
            f"{run.folder} gives only its best actions. Load it without stochastic, or train "
            "with the method sarsa."
        )
    with reading_checkpoint(run.folder / Q_TABLE_FILE) as saved:
        table = saved_q_table(saved, layout_of(run.config.rules, seat))
    return replace(table, epsilon=(epsilon or 0.0) * stochastic)


def saved_q_table(saved: Checkpoint, layout: Layout) -> QTablePolicy:
    index, rows = HandIndex(layout), len(saved["hands"])
    width = 1 + len(index.shoe_fields)
    return QTablePolicy(
        layout,
        saved.indices("hands", (rows, len(layout.fields)), index.layout.sizes),
        saved.reals("weights", (rows, layout.actions, width)),
        saved.reals("tags", (width,)),
        saved.indices("ramp", (2 * MAX_COUNT + 1,), layout.actions),
    )
