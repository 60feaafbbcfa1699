"""Basic strategy: the printed chart for `vegas`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Masks, Observations
from blackjack_env.baselines.simple import with_plain_answers
from blackjack_env.layout import DOUBLE, SPLIT, STICK, SURRENDER, TWIST, Layout

# The standard chart for six decks, the dealer standing on soft 17, doubling after a split and late
# surrender, as tabulated in github.com/hhoppe/blackjack. Columns are the upcards 2 to 10, then the
# ace. H twist, S stick, D double, P split, U surrender; a small letter is the fallback.
HARD = {
    9: "H  Dh Dh Dh Dh H  H  H  H  H",
    10: "Dh Dh Dh Dh Dh Dh Dh Dh H  H",
    11: "Dh Dh Dh Dh Dh Dh Dh Dh Dh H",
    12: "H  H  S  S  S  H  H  H  H  H",
    13: "S  S  S  S  S  H  H  H  H  H",
    14: "S  S  S  S  S  H  H  H  H  H",
    15: "S  S  S  S  S  H  H  H  Uh H",
    16: "S  S  S  S  S  H  H  Uh Uh Uh",
}
SOFT = {
    13: "H  H  H  Dh Dh H  H  H  H  H",
    14: "H  H  H  Dh Dh H  H  H  H  H",
    15: "H  H  Dh Dh Dh H  H  H  H  H",
    16: "H  H  Dh Dh Dh H  H  H  H  H",
    17: "H  Dh Dh Dh Dh H  H  H  H  H",
    18: "S  Ds Ds Ds Ds S  S  H  H  H",
}
PAIRS = {  # a dash means that the pair is played by its total
    1: "P  P  P  P  P  P  P  P  P  P",
    2: "P  P  P  P  P  P  -  -  -  -",
    3: "P  P  P  P  P  P  -  -  -  -",
    4: "-  -  -  P  P  -  -  -  -  -",
    6: "P  P  P  P  P  -  -  -  -  -",
    7: "P  P  P  P  P  P  -  -  -  -",
    8: "P  P  P  P  P  P  P  P  P  P",
    9: "P  P  P  P  P  -  P  P  -  -",
}
_UPCARDS = [*range(2, 11), 1]
_LETTERS = {"S": STICK, "H": TWIST, "D": DOUBLE, "P": SPLIT, "U": SURRENDER}


def _moves_by_total() -> NDArray[np.int64]:
    """Return the chart's first choice and its fallback, indexed by usable ace, total and upcard."""
    moves = np.full((2, 32, 11, 2), STICK)
    for soft, rows in enumerate((HARD, SOFT)):
        moves[soft, : min(rows)] = TWIST
        for total, row in rows.items():
            cells = row.upper().split()
            moves[soft, total, _UPCARDS] = [
                (_LETTERS[cell[0]], _LETTERS[cell[-1]]) for cell in cells
            ]
    return moves


def _splits_by_pair() -> NDArray[np.bool_]:
    splits = np.zeros((11, 11), bool)
    for pair, row in PAIRS.items():
        splits[pair, _UPCARDS] = [cell == "P" for cell in row.split()]
    return splits


_MOVES, _SPLITS = _moves_by_total(), _splits_by_pair()


@dataclass(frozen=True)
class BasicStrategy:
    """A policy that follows the standard basic strategy chart, as far as the rules allow.

    It makes the smallest bet, and never takes insurance.
    """

    repeatable = True

    layout: Layout
    bet: int = 0  # as an action

    def __call__(self, observations: Observations, masks: Masks) -> NDArray[np.int64]:
        total, soft, upcard = observations[:, :3].T
        first, fallback = _MOVES[soft, total, upcard].T
        moves = np.where(is_legal(masks, first), first, fallback * is_legal(masks, fallback))
        splits = _SPLITS[self.layout.column(observations, "pair"), upcard]
        moves[splits & is_legal(masks, np.full(len(masks), SPLIT))] = SPLIT
        return with_plain_answers(self.layout, observations, moves, self.bet)


def is_legal(masks: Masks, moves: NDArray[np.int64]) -> Masks:
    """Return whether each move is legal. A move outside the action space is not."""
    return (masks.astype(bool) & (moves[:, None] == np.arange(masks.shape[1]))).any(axis=1)
