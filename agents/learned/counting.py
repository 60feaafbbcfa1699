"""How our learners use a card count: a hand's value is linear in the state of the shoe.

The shoe is described by a few numbers, its *terms*. The first is always 1. Then comes either the
true count, or each rank's *surplus*: how many more cards of that rank than usual there are in 52 of
the unseen cards. A *line* is a weight for each term, and its value is the weighted sum. Because one
line covers every shoe, what is learned from common shoes carries over to rare ones.
"""

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Integers, Observations, Reals
from blackjack_env.compiled.hashing import ObservationIndex
from blackjack_env.compiled.jit import inlined, kernel
from blackjack_env.layout import MAX_TRUE_COUNT, TEN, Layout
from blackjack_env.spaces import one_hot


class HandIndex(ObservationIndex):
    """Numbers the distinct hands, so that each can have a row in an array such as a Q-table.

    Observations that differ only in what they say about the shoe, such as the count, share a row.
    """

    def __init__(self, layout: Layout) -> None:
        of_shoe = [
            field.startswith(("true_count", "unseen", "revealed")) for field in layout.fields
        ]
        self._of_hand = np.logical_not(of_shoe)
        sizes = np.where(of_shoe, 1, layout.sizes).tolist()
        self.layout = Layout(layout.fields, tuple(sizes), layout.actions)
        self.shoe_fields = np.flatnonzero(of_shoe)
        super().__init__(self.layout)
        self.strides = self.strides * self._of_hand
        self._encoded = np.empty((0, np.dot(layout.sizes, self._of_hand)), np.float32)

    @property
    def hands(self) -> Observations:
        """The observation of each row, with the fields that describe the shoe set to 0."""
        return self.observations * self._of_hand

    def encoded(self) -> NDArray[np.float32]:
        """Return each row's hand in one-hot encoding, leaving out the shoe's fields."""
        if len(self._encoded) < len(self):
            new = one_hot(self.hands[len(self._encoded) :], self.layout)
            new = new.compress(self._of_hand.repeat(self.layout.sizes), axis=1)
            self._encoded = np.concatenate([self._encoded, new])
        return self._encoded


def shoe_terms(observations: Observations, shoe_fields: Integers, out: Reals) -> Reals:
    """Write the numbers that describe each observation's shoe into a row of `out`, and return it.

    These numbers are the shoe's *terms*: a 1, and then the true count or a number for each rank.
    """
    _write_all_terms(np.ascontiguousarray(observations), shoe_fields, out)
    return out


def line_values(lines: Reals, rows: Integers, terms: Reals) -> Reals:
    """Evaluate linear functions of the shoe, and return an array of shape (outputs, samples).

    Sample i gives `lines[rows[i]] @ terms[i]`: the weights of its hand, times the numbers that
    describe its shoe.
    """
    values = np.empty((lines.shape[1], len(rows)), lines.dtype)
    _evaluate(lines, rows, terms, values)
    return values


@inlined
def write_terms(observation: Integers, shoe_fields: Integers, terms: Reals) -> None:
    """Fill `terms` with the numbers that describe the shoe in one observation.

    The first is always 1. Then comes the true count, or else each rank's surplus: how many more
    cards of that rank than usual there are in 52 of the unseen cards.
    """
    terms[0] = 1
    if len(shoe_fields) == 1:
        terms[1] = observation[shoe_fields[0]] - MAX_TRUE_COUNT
    elif len(shoe_fields):
        unseen = 0
        for field in shoe_fields:
            unseen += observation[field]
        per_deck = 52 / max(unseen, 1)
        for rank, field in enumerate(shoe_fields):
            terms[1 + rank] = observation[field] * per_deck - (16 if 1 + rank == TEN else 4)


@kernel
def _write_all_terms(observations: Observations, shoe_fields: Integers, terms: Reals) -> None:
    for sample in range(len(terms)):
        write_terms(observations[sample], shoe_fields, terms[sample])


@kernel
def _evaluate(lines: Reals, rows: Integers, terms: Reals, values: Reals) -> None:
    for sample, row in enumerate(rows):
        for output in range(len(values)):
            total = lines[row, output, 0] * terms[sample, 0]
            for term in range(1, terms.shape[1]):
                total += lines[row, output, term] * terms[sample, term]
            values[output, sample] = total
