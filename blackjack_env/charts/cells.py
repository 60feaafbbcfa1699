"""The cells of a strategy chart, and the panels that they are arranged in.

A panel is one grid, such as "Hard, 1 twist". A cell is a place in that grid. Several observations
can fall in one cell, such as soft 18 against a 2 before and after a split. The cell shows the
likeliest of them, and keeps a list of those that are played or judged differently.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from blackjack_env.arrays import Integers, Masks
from blackjack_env.charts.positions import (
    ILLEGAL,
    MISSING,
    UNMET,
    AxisLabel,
    ChartPosition,
    PanelKind,
    Symbol,
    Symbols,
    full_name,
    last_twist_group,
    position_of,
    twists_in_words,
)
from blackjack_env.layout import BET, SPLIT, STICK
from blackjack_env.matchup import Matchup
from blackjack_env.rules import Rules
from blackjack_env.solver import Assessment, Solution

_NOTICEABLE = 0.01  # a move that is played less often than this gets no mark
_TIE = 1e-8  # the moves that an equilibrium mixes are equal only to its solver's tolerance

CellKey = tuple[AxisLabel, AxisLabel]
Rows = dict[CellKey, list[int]]  # the indices of the solution's observations that lie in each cell
Record = Mapping[tuple[int, ...], Sequence[int]]
"""The actions that a person took at each observation, with the latest last."""


@dataclass(frozen=True)
class Hand:
    """Compares the policy's move with the best move, at one observation.

    It also stands for the other observations in its chart cell that are played and judged alike.
    """

    row: int
    """Its index in the solution's observations."""
    name: str
    """The observation in words, such as "hard 16 v 10, 1 twist"."""
    move: Symbol
    """The policy's likeliest move, or a person's latest."""
    best: Symbol
    wrong: bool
    """True if `move` is worse than `best`."""
    percent: int | None
    """The percentage of the time that `move` is played, or None if that is 99% or more."""
    wrong_share: float
    """The probability that a wrong move is played."""
    illegal_share: float
    alike: int
    """How many other observations of the cell are played and judged in the same way."""
    share: float
    """The share of the cell's decisions that are made at this observation and those like it."""
    cost: float
    """The part of the regret that is due to this observation and those like it."""

    @property
    def correction(self) -> str:
        """What the policy should do instead, such as "stick, not twist"."""
        if self.move == MISSING:
            return f"{self.best.name}; it has no entry"
        if self.wrong:
            return f"{self.best.name}, not {self.move.name}"
        return f"{self.best.name} more often" if self.wrong_share else self.best.name


@dataclass(frozen=True)
class Cell:
    """One square of a strategy chart, such as hard 16 against a 10.

    Several observations can fall in one square. `hands` lists them, the likeliest first, and the
    square shows the move of the first.
    """

    move: Symbol
    percent: int | None = None
    hands: tuple[Hand, ...] = ()
    """Empty if the cell is not compared with best play, as for the bet at one true count."""

    @property
    def letter(self) -> str:
        """The move's letter, in lower case if other moves are played there too."""
        return self.move.letter if self.percent is None else self.move.letter.lower()

    @property
    def best(self) -> Symbol | None:
        """The best move, if the move shown is wrong."""
        return self.hands[0].best if self.wrong else None

    @property
    def wrong(self) -> bool:
        return bool(self.hands) and self.hands[0].wrong

    @property
    def partly_wrong(self) -> bool:
        """True if the move shown is right, but a wrong one is sometimes played in this cell."""
        share = sum(hand.share * hand.wrong_share for hand in self.hands)
        return not self.wrong and share >= _NOTICEABLE

    @property
    def partly_illegal(self) -> bool:
        share = sum(hand.share * hand.illegal_share for hand in self.hands)
        return self.move != ILLEGAL and share >= _NOTICEABLE

    @property
    def cost(self) -> float:
        return sum(hand.cost for hand in self.hands)


@dataclass(frozen=True)
class Panel:
    """One grid of a strategy chart, such as the hard totals after one twist."""

    name: str
    setting: str  # such as "1 twist"
    cells: dict[CellKey, Cell]
    symbols: Symbols = ()  # one for each action

    @property
    def title(self) -> str:
        return f"{self.name}, {self.setting}" if self.setting else self.name

    @property
    def rows(self) -> list[AxisLabel]:
        return sorted({row for row, _ in self.cells})

    @property
    def columns(self) -> list[AxisLabel]:
        return sorted({column for _, column in self.cells})

    def describe(self, key: CellKey) -> str:
        """Return a cell's place in words, such as "hard 16 v 10, 1 twist"."""
        return f"{key[0].words}{key[1].words}{self.setting and ', '}{self.setting}"


def met_without_a_split(solution: Solution, rules: Rules) -> Masks:
    """Return, for each of the solution's observations, whether it can occur before any split."""
    if rules.max_hands == 1:
        return np.ones(len(solution.masks), bool)
    unsplit = solution.masks & (np.arange(solution.masks.shape[1]) != SPLIT)
    return solution.assess(unsplit / unsplit.sum(axis=1, keepdims=True)).visits > 0


class PanelBuilder:
    """Compares a policy with best play at each observation, and arranges the results in grids.

    `latest` is given only when a person's play is charted. It holds the last action that the person
    took at each observation, or -1 if they never met it.
    """

    def __init__(
        self,
        matchup: Matchup,
        best: Solution,
        assessment: Assessment,
        moves: Symbols,
        latest: Integers | None = None,
    ) -> None:
        self._matchup, self._assessment = matchup, assessment
        self.moves, self.best, self.best_visits = moves, best, best.assess(best.policy).visits
        self._after_split = ~met_without_a_split(best, matchup.rules)
        values = best.action_values(best.observations)
        every_row, actions = np.arange(len(values)), values.shape[1]

        # An illegal move and a missing entry are played as a stick, but get columns of their own.
        missing = assessment.missing * (1 - assessment.illegal)
        chosen = assessment.chances * (1 - assessment.missing[:, None])
        chosen[:, STICK] -= assessment.illegal * (1 - assessment.missing)
        probabilities = np.column_stack([chosen, assessment.illegal, missing])
        self._other_symbols = {actions: ILLEGAL, actions + 1: MISSING, -1: UNMET}
        is_wrong = values < values.max(axis=1, keepdims=True) - _TIE
        default_is_wrong = (assessment.chances * is_wrong).any(axis=1)
        is_wrong = np.column_stack([is_wrong, is_wrong[:, STICK], default_is_wrong])

        self._shown = probabilities.round(9).argmax(axis=1) if latest is None else latest
        self._met = self._shown >= 0
        self._probability = np.where(self._met, probabilities[every_row, self._shown], 1)
        self._wrong = self._met & is_wrong[every_row, self._shown]
        self._wrong_share = (probabilities * is_wrong).sum(axis=1).round(9)
        ties_for_best = self._met & (self._shown < actions) & ~self._wrong
        self._best_action = np.where(ties_for_best, self._shown, values.argmax(axis=1))
        # Observations that the policy never reaches are ordered by how often best play meets them.
        self._weights = assessment.visits + 1e-9 * self.best_visits + 1e-30
        if latest is not None:
            self._weights = np.where(self._met, 1, 1e-9) + 1e-9 * self._weights
        # Observations of a cell that share this number are played and judged alike.
        ever_wrong = self._wrong_share >= _NOTICEABLE
        self._kind_of_play = (self._shown * actions + self._best_action) * 2 + ever_wrong
        self._at_any_chips = self._group_by_hand()
        self.positions: dict[int, ChartPosition] = {
            row: position_of(self._fields(row), matchup.rules, moves) for row in self._at_any_chips
        }

    def _group_by_hand(self) -> dict[int, list[int]]:
        """Group the observations that differ only in their chips and bet, as they share a cell.

        Only those that offer a choice of moves are included. Return each group as a list of indices
        into the solution's observations, keyed by the first of them.
        """
        layout, observations = self._matchup.layout, self.best.observations
        is_move = layout.column(observations, "question") != BET
        rows = np.flatnonzero(is_move & (self.best.masks.sum(axis=1) > 1))
        strides = layout.strides * [field not in ("chips", "bet") for field in layout.fields]
        return {group[0]: group for group in _groups(rows, observations[rows] @ strides)}

    def panels(self) -> list[Panel]:
        groups: dict[tuple[int, str, int], Rows] = defaultdict(lambda: defaultdict(list))
        kinds = list(PanelKind)
        for row, position in self.positions.items():
            group = kinds.index(position.kind), position.situation, position.twists
            groups[group][position.row, position.column] += self._at_any_chips[row]
        return [
            panel
            for (kind, situation), keys in groupby(sorted(groups), lambda key: key[:2])
            for panel in self._by_twists(kinds[kind], situation, {k[2]: groups[k] for k in keys})
        ]

    def _by_twists(
        self, kind: PanelKind, situation: str, groups: dict[int, Rows]
    ) -> Iterator[Panel]:
        """Yield a grid for each number of twists (cards drawn), merging any that look alike."""
        symbols = kind.symbols(self.moves)
        spans: list[tuple[int, int, Rows]] = []
        for twists, rows in groups.items():
            if spans and self._look_the_same(symbols, spans[-1][2], rows):
                first, _, earlier = spans.pop()
                joined = {key: earlier.get(key, []) + rows.get(key, []) for key in earlier | rows}
                spans.append((first, twists, joined))
            else:
                spans.append((twists, twists, rows))
        for first, last, rows in spans:
            end = None if last == last_twist_group(self._matchup.rules) else last
            span = twists_in_words(first, end, self.moves)
            setting = ", ".join(filter(None, [span if len(spans) > 1 else "", situation]))
            cells = {key: self.cell(symbols, rows[key]) for key in rows}
            yield Panel(kind.value, setting, cells, symbols)

    def _look_the_same(self, symbols: Symbols, some: Rows, others: Rows) -> bool:
        for key in some.keys() & others.keys():
            cells = (self.cell(symbols, rows) for rows in (some[key], others[key]))
            if len({(it.move, it.best, it.percent) for it in cells if it.move != UNMET}) > 1:
                return False
        return True

    def cell(self, symbols: Symbols, rows: list[int]) -> Cell:
        """Return the chart cell for the solution's observations at the indices `rows`.

        `symbols` has the letter and the name of each action.
        """
        alike, weight = _groups(np.array(rows), self._kind_of_play[rows]), self._weights[rows].sum()
        hands = [self._hand(symbols, group, weight) for group in alike]
        hands.sort(key=lambda hand: -hand.share)
        return Cell(hands[0].move, hands[0].percent, tuple(hands))

    def _hand(self, symbols: Symbols, rows: list[int], cell_weight: float) -> Hand:
        row = rows[self._weights[rows].argmax()]
        symbol_of, probability = dict(enumerate(symbols)) | self._other_symbols, self._probability
        is_mixed = probability[row] < 1 - _NOTICEABLE
        rules, after_split = self._matchup.rules, self._after_split[row]
        return Hand(
            row,
            full_name(self._fields(row), rules, self.moves, after_split),
            move=symbol_of[self._shown[row]],
            best=symbol_of[self._best_action[row]],
            wrong=bool(self._wrong[row]),
            percent=max(round(100 * probability[row]), 1) if is_mixed else None,
            wrong_share=float(self._wrong_share[row]),
            illegal_share=float(self._assessment.illegal[row]),
            alike=len(rows) - 1,
            share=float(self._weights[rows].sum() / cell_weight),
            cost=float(self._assessment.costs[rows].sum()),
        )

    def _fields(self, row: int) -> dict[str, int]:
        fields = self._matchup.layout.fields
        return dict(zip(fields, self.best.observations[row].tolist(), strict=True))


def _groups(rows: Integers, keys: Integers) -> list[list[int]]:
    """Split the rows into groups that have equal keys."""
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order])) + 1
    return [group.tolist() for group in np.split(rows[order], starts)]
