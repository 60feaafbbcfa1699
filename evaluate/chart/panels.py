"""A policy's play, gathered into the cells and panels of a chart."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from blackjack_env import Policy, Rules
from blackjack_env.rules.layout import Seat, layout_of
from blackjack_env.solver import Solution
from blackjack_env.solver.problem import TIE
from evaluate.chart.positions import (
    Hands,
    Heading,
    Move,
    last_twist_group,
    place_of,
    twists_in_words,
)

_NOTICEABLE = 0.01  # of the decisions in a cell

Spot = tuple[Heading, Heading]
Rows = dict[Spot, list[int]]  # which of the solution's observations lie in each cell


@dataclass(frozen=True)
class Cell:
    """One or more observations. Its moves are the commonest among them."""

    move: Move
    best: Move | None = None  # what is best where it goes wrong
    wrong_share: float = 0
    cost: float = 0
    by_chance: bool = False

    @property
    def letter(self) -> str:
        return self.move.letter.lower() if self.by_chance else self.move.letter

    @property
    def wrong(self) -> bool:
        return self.wrong_share >= 0.5

    @property
    def verdict(self) -> tuple[Move, Move | None]:
        return self.move, self.best if self.wrong else None

    @property
    def partly_wrong(self) -> bool:
        return _NOTICEABLE <= self.wrong_share < 0.5


@dataclass(frozen=True)
class Panel:
    name: str
    setting: str  # such as "1 twist"
    cells: dict[Spot, Cell]

    @property
    def title(self) -> str:
        return f"{self.name}, {self.setting}" if self.setting else self.name

    @property
    def rows(self) -> list[Heading]:
        return sorted({row for row, _ in self.cells})

    @property
    def columns(self) -> list[Heading]:
        return sorted({column for _, column in self.cells})

    def describe(self, spot: Spot) -> str:
        """Such as "hard 16 v 10, 1 twist"."""
        return f"{spot[0].words}{spot[1].words}{self.setting and ', '}{self.setting}"


class Play:
    """A policy beside best play, observation by observation."""

    def __init__(self, rules: Rules, seat: Seat, best: Solution, policy: Policy) -> None:
        self.assessment = best.assess(policy)
        self._rules = rules
        self._worth = best.action_values(best.observations)
        is_best = self._worth >= self._worth.max(axis=1, keepdims=True) - TIE
        self._wrong = (self.assessment.chances * ~is_best).sum(axis=1)
        # Where the policy never goes, observations weigh as they do under best play, or alike.
        self._weights = self.assessment.visits + 1e-9 * best.assess(best.policy).visits + 1e-30
        fields = layout_of(rules, seat).fields
        self.places = {
            row: place_of(dict(zip(fields, best.observations[row].tolist(), strict=True)), rules)
            for row in np.flatnonzero(best.masks.sum(axis=1) > 1).tolist()
        }

    def panels(self) -> list[Panel]:
        groups: dict[tuple[int, str, int], Rows] = defaultdict(lambda: defaultdict(list))
        kinds = list(Hands)
        for row, place in self.places.items():
            group = kinds.index(place.hands), place.situation, place.twists
            groups[group][place.row, place.column].append(row)
        return [
            panel
            for (kind, situation), keys in groupby(sorted(groups), lambda key: key[:2])
            for panel in self._by_twists(kinds[kind], situation, {k[2]: groups[k] for k in keys})
        ]

    def _by_twists(self, hands: Hands, situation: str, groups: dict[int, Rows]) -> Iterator[Panel]:
        """A panel for each twist count, but one for neighbours that are played and marked alike."""
        spans: list[tuple[int, int, Rows]] = []
        for twists, rows in groups.items():
            if spans and self._agree(hands, spans[-1][2], rows):
                first, _, earlier = spans.pop()
                joined = {
                    spot: earlier.get(spot, []) + rows.get(spot, []) for spot in earlier | rows
                }
                spans.append((first, twists, joined))
            else:
                spans.append((twists, twists, rows))
        for first, last, rows in spans:
            span = twists_in_words(first, None if last == last_twist_group(self._rules) else last)
            setting = ", ".join(filter(None, [span if len(spans) > 1 else "", situation]))
            cells = {spot: self._cell(hands, rows[spot]) for spot in rows}
            yield Panel(hands.value, setting, cells)

    def _agree(self, hands: Hands, some: Rows, others: Rows) -> bool:
        shared = some.keys() & others.keys()
        pairs = ((self._cell(hands, some[at]), self._cell(hands, others[at])) for at in shared)
        return all(one.verdict == other.verdict for one, other in pairs)

    def _cell(self, hands: Hands, rows: list[int]) -> Cell:
        shares = self._weights[rows] / self._weights[rows].sum()
        chances, wrong = self.assessment.chances[rows], shares * self._wrong[rows]
        best = np.bincount(self._worth[rows].argmax(axis=1), wrong).argmax()
        return Cell(
            move=hands.moves[(shares @ chances).argmax()],
            best=hands.moves[best] if wrong.any() else None,
            wrong_share=round(float(wrong.sum()), 9),
            cost=float(self.assessment.costs[rows].sum()),
            by_chance=bool(shares @ chances.max(axis=1) < 1 - _NOTICEABLE),
        )
