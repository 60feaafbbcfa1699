"""A policy's play, gathered into the cells and panels of a chart."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from blackjack_env.arrays import Masks
from blackjack_env.charts.positions import (
    ILLEGAL,
    MISSING,
    AxisLabel,
    PanelKind,
    Symbol,
    Symbols,
    last_twist_group,
    position_of,
    twists_in_words,
)
from blackjack_env.layout import STICK
from blackjack_env.matchup import Matchup
from blackjack_env.solver import Assessment, Solution

_NOTICEABLE = 0.01  # of the decisions in a cell
_TIE = 1e-8  # the moves that an equilibrium mixes are equal only to its solver's tolerance

CellKey = tuple[AxisLabel, AxisLabel]
Rows = dict[CellKey, list[int]]  # which of the solution's observations lie in each cell


@dataclass(frozen=True)
class Cell:
    """One or more observations. Each move here is the commonest of its kind among them."""

    move: Symbol
    rows: tuple[int, ...] = ()  # of the solution's observations: costliest, then likeliest first
    best: Symbol | None = None  # where the policy goes wrong
    wrong_move: Symbol | None = None
    wrong_share: float = 0
    cost: float = 0
    percent: int | None = None  # the probability of `move`, if the policy mixes its moves
    illegal_share: float = 0

    @property
    def letter(self) -> str:
        return self.move.letter if self.percent is None else self.move.letter.lower()

    @property
    def wrong(self) -> bool:
        return self.wrong_share >= 0.5

    @property
    def partly_wrong(self) -> bool:
        return _NOTICEABLE <= self.wrong_share < 0.5

    @property
    def partly_illegal(self) -> bool:
        return self.illegal_share >= _NOTICEABLE and self.move != ILLEGAL


@dataclass(frozen=True)
class Panel:
    name: str
    setting: str  # such as "1 twist"
    cells: dict[CellKey, Cell]
    symbols: Symbols = ()  # for each action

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
        """Such as "hard 16 v 10, 1 twist"."""
        return f"{key[0].words}{key[1].words}{self.setting and ', '}{self.setting}"


class PanelBuilder:
    """Compares a policy with best play at each observation, and groups these into panels."""

    def __init__(
        self, matchup: Matchup, best: Solution, assessment: Assessment, moves: Symbols, unmet: Masks
    ) -> None:
        self._rules, self._assessment, self._unmet = matchup.rules, assessment, unmet
        self.moves, self.best, self.best_visits = moves, best, best.assess(best.policy).visits
        values = best.action_values(best.observations)
        self._best_actions = values.argmax(axis=1)
        # Two more columns hold what is played as a stick without having been chosen as one.
        missing = assessment.missing * (1 - assessment.illegal)
        chosen = assessment.chances * (1 - assessment.missing[:, None])
        chosen[:, STICK] -= assessment.illegal * (1 - assessment.missing)
        self._probabilities = np.column_stack([chosen, assessment.illegal, missing])
        is_wrong = values < values.max(axis=1, keepdims=True) - _TIE
        played_wrongly = assessment.chances * is_wrong
        is_wrong = np.column_stack([is_wrong, is_wrong[:, STICK], played_wrongly.any(axis=1)])
        self._wrong = self._probabilities * is_wrong
        # Where the policy never goes, observations weigh as they do under best play, or alike.
        self._weights = assessment.visits + 1e-9 * self.best_visits + 1e-30
        fields = matchup.layout.fields
        self.positions = {
            row: position_of(dict(zip(fields, seen, strict=True)), matchup.rules, moves)
            for row, seen in enumerate(best.observations.tolist())
            if best.masks[row].sum() > 1
        }

    def panels(self) -> list[Panel]:
        groups: dict[tuple[int, str, int], Rows] = defaultdict(lambda: defaultdict(list))
        kinds = list(PanelKind)
        for row, position in self.positions.items():
            group = kinds.index(position.kind), position.situation, position.twists
            groups[group][position.row, position.column].append(row)
        return [
            panel
            for (kind, situation), keys in groupby(sorted(groups), lambda key: key[:2])
            for panel in self._by_twists(kinds[kind], situation, {k[2]: groups[k] for k in keys})
        ]

    def _by_twists(
        self, kind: PanelKind, situation: str, groups: dict[int, Rows]
    ) -> Iterator[Panel]:
        """A panel for each twist count, but one for neighbours that are played and marked alike."""
        spans: list[tuple[int, int, Rows]] = []
        for twists, rows in groups.items():
            if spans and self._agree(kind, spans[-1][2], rows):
                first, _, earlier = spans.pop()
                joined = {key: earlier.get(key, []) + rows.get(key, []) for key in earlier | rows}
                spans.append((first, twists, joined))
            else:
                spans.append((twists, twists, rows))
        for first, last, rows in spans:
            end = None if last == last_twist_group(self._rules) else last
            span = twists_in_words(first, end, self.moves)
            setting = ", ".join(filter(None, [span if len(spans) > 1 else "", situation]))
            cells = {key: self._cell(kind, rows[key]) for key in rows}
            yield Panel(kind.value, setting, cells, kind.symbols(self.moves))

    def _agree(self, kind: PanelKind, some: Rows, others: Rows) -> bool:
        for key in some.keys() & others.keys():
            met = (rows for rows in (some[key], others[key]) if not self._unmet[rows].all())
            cells = (self._cell(kind, rows) for rows in met)
            if len({(it.move, it.wrong and it.best, it.percent) for it in cells}) > 1:
                return False
        return True

    def _cell(self, kind: PanelKind, every_row: list[int]) -> Cell:
        costs = self._assessment.costs
        order = sorted(every_row, key=lambda row: (-costs[row].round(12), -self._weights[row]))
        if not (rows := [row for row in every_row if not self._unmet[row]]):
            return Cell(MISSING, tuple(order))
        symbols = dict(enumerate(kind.symbols(self.moves)))
        actions = self._assessment.chances.shape[1]
        symbols |= {actions: ILLEGAL, actions + 1: MISSING}
        shares = self._weights[rows] / self._weights[rows].sum()
        probabilities = shares @ self._probabilities[rows]
        wrong = shares[:, None] * self._wrong[rows]
        best = np.bincount(self._best_actions[rows], wrong.sum(axis=1)).argmax()
        mixes = shares @ self._probabilities[rows].max(axis=1) < 1 - _NOTICEABLE
        return Cell(
            move=symbols[int(probabilities.round(9).argmax())],
            rows=tuple(order),
            best=symbols[int(best)] if wrong.any() else None,
            wrong_move=symbols[int(wrong.sum(axis=0).argmax())] if wrong.any() else None,
            wrong_share=round(float(wrong.sum()), 9),
            cost=float(costs[every_row].sum()),
            percent=round(100 * probabilities.max()) if mixes else None,
            illegal_share=float(probabilities[actions]),
        )
