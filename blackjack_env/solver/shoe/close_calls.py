"""Tells the decisions whose best move is plain from the close ones, which must be solved."""

from functools import lru_cache

import numpy as np

from blackjack_env.arrays import Floats, Integers
from blackjack_env.layout import PLAY, TEN
from blackjack_env.rules import Rules
from blackjack_env.solver.shoe.induction import shoe_solver
from blackjack_env.solver.shoe.unseen import drift, full_shoe
from blackjack_env.solver.shoe.values import Decisions

CLOSE = -1
_MARGIN = 20.0  # in units of `_curvature`


class LinearValues:
    """Follows each action's value along a straight line from the full shoe."""

    def __init__(self, rules: Rules) -> None:
        self._solver, self._full = shoe_solver(rules, True), full_shoe(rules)
        self._lines: dict[int, Floats] = {}  # by observation: each action's value at each corner

    def plain_moves(self, decisions: Decisions) -> Integers:
        """The best move where it leads by more than the line can be out; elsewhere CLOSE."""
        moves, playing = np.full(len(decisions.unseen), CLOSE), decisions.question == PLAY
        if playing.any():
            values, unseen = self._estimate(decisions.only(playing)), decisions.unseen[playing]
            second, best = np.sort(values)[:, -2:].T
            plain = best - second > _MARGIN * self._curvature(unseen)
            moves[playing] = np.where(plain, values.argmax(axis=1), CLOSE)
        return moves

    def _estimate(self, decisions: Decisions) -> Floats:
        layout = self._solver.layout
        seen = np.column_stack([decisions.field(name) for name in layout.fields])
        keys, firsts, rows = np.unique(
            seen @ layout.strides, return_index=True, return_inverse=True
        )
        new = [at for at, key in enumerate(keys.tolist()) if key not in self._lines]
        self._lines.update(zip(keys[new].tolist(), self._fit(seen[firsts[new]]), strict=True))
        lines = np.array([self._lines[key] for key in keys.tolist()])[rows]
        # The shoe as a mixture of the ten that each lack one card.
        mixture = self._full / self._full.sum()
        mixture = mixture - (self._full.sum() - 1) * drift(self._full, decisions.unseen)
        values = np.einsum("nr,nra->na", mixture, np.nan_to_num(lines, neginf=0))
        return np.where(np.isfinite(lines[:, 0]), values, -np.inf)

    def _fit(self, seen: Integers) -> Floats:
        """For each observation, the actions' values with one ace, two, ... ten removed."""
        unsplit = np.column_stack([seen, np.tile([1, 0], (len(seen), 1))]).repeat(TEN, axis=0)
        shoes = np.tile(self._full - np.eye(TEN, dtype=int), (len(seen), 1))
        values = self._solver.action_values(unsplit, shoes)
        return values.reshape(len(seen), TEN, self._solver.layout.actions)

    def _curvature(self, unseen: Integers) -> Floats:
        """The size of the terms that a line leaves out."""
        shortness = 1 / unseen.sum(axis=1) - 1 / self._full.sum()
        return (drift(self._full, unseen) ** 2).sum(axis=1) + shortness / 4


@lru_cache(maxsize=8)
def linear_values(rules: Rules) -> LinearValues:
    return LinearValues(rules)
