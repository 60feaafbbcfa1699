"""A counter's indices: the counts from which he departs from basic strategy."""

import re
from collections.abc import Mapping
from math import isfinite
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Masks, Observations
from blackjack_env.baselines.basic import BasicStrategy, is_legal
from blackjack_env.errors import InputError
from blackjack_env.layout import ACE, DOUBLE, SPLIT, STICK, SURRENDER, TEN, TWIST, Layout

_MOVES = {"stick": STICK, "stand": STICK, "double": DOUBLE, "split": SPLIT, "surrender": SURRENDER}
_CARDS = {"a": ACE, "t": TEN} | {str(value): value for value in range(ACE, TEN + 1)}
_PLAY = re.compile(r"(\w+) (hard |soft )?(\d\d?|a|t) vs? (\w+)")


class Indices:
    """Reads plays such as `{"insure": 3, "stick 16 v 10": 0, "double soft 19 v 6": 1}`.

    A play is made from its count up. Below it, basic strategy does without that move.
    """

    def __init__(self, layout: Layout, indices: Mapping[str, float]) -> None:
        self._layout, self._basic = layout, BasicStrategy(layout)
        self.insure_from = np.inf
        # By move, usable ace, total (or pair) and upcard. NaN is neither reached nor missed.
        self._table = np.full((SURRENDER + 1, 2, 32, TEN + 1), np.nan)
        for play, count in indices.items():
            words = " ".join(str(play).lower().split())
            if not isinstance(count, Real) or not isfinite(count):
                raise InputError(f"The index of {play!r} must be a number, not {count!r}.")
            if words in ("insure", "insurance"):
                self.insure_from = float(count)
            else:
                self._table[_cell(words)] = count

    def moves(
        self, observations: Observations, masks: Masks, count: NDArray[np.int64]
    ) -> NDArray[np.int64]:
        """The first that applies of split, surrender, double, stick and basic strategy."""
        total, soft, upcard = observations[:, :3].T
        pair = self._layout.column(observations, "pair")
        index = self._table[:, soft, total, upcard]
        index[SPLIT] = self._table[SPLIT, 0, pair, upcard]
        legal = np.array([is_legal(masks, np.full(len(masks), move)) for move in range(len(index))])
        reached, missed = legal & (count >= index), count < index
        basic = self._basic(observations, (legal & ~missed).T)
        choices = {
            SPLIT: reached[SPLIT] | (basic == SPLIT),
            SURRENDER: reached[SURRENDER] | (basic == SURRENDER),
            DOUBLE: reached[DOUBLE],
            STICK: reached[STICK] & (basic != DOUBLE),
            TWIST: missed[STICK] & (basic == STICK) & legal[TWIST],
        }
        return np.select(list(choices.values()), list(choices), basic)


def _cell(play: str) -> tuple[int, int, int, int]:
    if found := _PLAY.fullmatch(play):
        word, kind, hand, upcard = found.groups()
        move, soft = _MOVES.get(word), kind == "soft "
        value = int(hand) if hand.isdigit() else _CARDS[hand]
        hands = range(12 if soft else 4, 22) if move != SPLIT else range(ACE, TEN + 1)
        if move is not None and upcard in _CARDS and value in hands:
            return move, int(soft and move != SPLIT), value, _CARDS[upcard]
    raise InputError(
        f"Cannot read the play {play!r}. Write it like 'insure', 'stick 16 v 10', "
        "'double soft 19 v 6', 'split 10 v 5' (a pair of tens) or 'surrender 15 v A'."
    )
