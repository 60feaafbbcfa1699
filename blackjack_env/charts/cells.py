"""Where each observation belongs on a strategy chart: its panel, row and column."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from itertools import groupby
from typing import NamedTuple

import numpy as np

from blackjack_env.arrays import Masks
from blackjack_env.layout import ACE, ACE_VALUE, ACTION_NAMES, INSURE, STICK, TWIST
from blackjack_env.matchup import Matchup
from blackjack_env.rules import Rules
from blackjack_env.solver import Assessment, Solution

_MOST_TWIST_COLUMNS = 4


class Symbol(NamedTuple):
    """What a cell shows for an action."""

    letter: str
    name: str


Symbols = tuple[Symbol, ...]

TWIST_MOVES = tuple(map(Symbol, "STDPR", ACTION_NAMES))
CASINO_MOVES = (Symbol("S", "stand"), Symbol("H", "hit"), *TWIST_MOVES[2:])
ACE_ANSWERS = (Symbol("1", "ace as 1"), Symbol("11", "ace as 11"))
INSURANCE_ANSWERS = (Symbol("N", "decline"), Symbol("I", "insure"))
ILLEGAL, MISSING = Symbol("X", "an illegal move"), Symbol("?", "no entry")


class PanelKind(Enum):
    """The kinds of panel, in the order that they are drawn."""

    HARD = "Hard"
    PAIRS = "Pairs"
    SOFT = "Soft"
    ACES = "A new ace"
    INSURANCE = "Insurance"

    def symbols(self, moves: Symbols) -> Symbols:
        """For each action. `moves` are those of ordinary play."""
        answers = {PanelKind.ACES: ACE_ANSWERS, PanelKind.INSURANCE: INSURANCE_ANSWERS}
        return answers.get(self, moves)


class AxisLabel(NamedTuple):
    """Of a row or a column: its place in the order, its label, and its words in a sentence."""

    order: int
    label: str
    words: str


class ChartPosition(NamedTuple):
    kind: PanelKind
    situation: str  # what else, apart from the twists taken, sets its panel apart
    twists: int  # `last_twist_group` also stands for any more
    row: AxisLabel
    column: AxisLabel


def moves_of(matchup: Matchup) -> Symbols:
    """The letters that this game's players know."""
    casino = matchup.rules.has_casino_moves or matchup.encoding == "blackjack-v1"
    return CASINO_MOVES if casino else TWIST_MOVES


def position_of(seen: dict[str, int], rules: Rules, moves: Symbols) -> ChartPosition:
    """The position of one observation, given by the names of its fields."""
    kind, row = _row(seen)
    twists = min(seen["twist_count"], last_twist_group(rules))
    return ChartPosition(kind, _situation(seen), twists, row, _column(seen, rules, moves))


def last_twist_group(rules: Rules) -> int:
    """The twists from which on hands share a panel."""
    if rules.dealer_shows == "none" and not rules.dealer_announces:
        return 0  # they are the columns instead
    return max(3 if rules.max_twists or rules.dealer_takes_turns else 1, _short_of_charlie(rules))


def column_meaning(matchup: Matchup) -> str:
    rules, twists = matchup.rules, f"{moves_of(matchup)[TWIST].name}s"
    if matchup.seat == "dealer":
        return "the dealer's own upcard"
    if rules.dealer_shows != "none":
        return "the dealer's upcard" if rules.dealer_shows == "first" else "the dealer's total"
    return "the dealer's twists (s: he has stuck)" if rules.dealer_announces else f"{twists} taken"


def twists_in_words(first: int, last: int | None, moves: Symbols) -> str:
    """Such as "no twists" or "1+ hits". `last` is None where the span has no end."""
    span = f"{first}+" if last is None else f"{first}-{last}" if first < last else first or "no"
    return f"{span} {moves[TWIST].name}{'s' * (span != 1)}"


def _short_of_charlie(rules: Rules) -> int:
    """The twists of a hand that needs one more card for a Charlie; 0 where there is none."""
    return rules.in_force.get("charlie", 3) - 3


def _row(seen: dict[str, int]) -> tuple[PanelKind, AxisLabel]:
    total, question = seen["hand_value"], seen.get("question")
    if question == INSURE:
        return PanelKind.INSURANCE, AxisLabel(0, "", "insurance")
    if question == ACE_VALUE:
        return PanelKind.ACES, AxisLabel(total, f"{total}/{total + 10}", f"{total} or {total + 10}")
    if seen.get("pair"):
        order, card = _card(seen["pair"])
        return PanelKind.PAIRS, AxisLabel(order, f"{card},{card}", f"{card},{card}")
    kind = PanelKind.SOFT if seen["usable_ace"] else PanelKind.HARD
    return kind, AxisLabel(total, str(total), f"{kind.value.lower()} {total}")


def _column(seen: dict[str, int], rules: Rules, moves: Symbols) -> AxisLabel:
    if total := seen.get("dealer_value"):
        return AxisLabel(total, str(total), f" v {total}")
    if seen["dealer_upcard"]:
        order, card = _card(seen["dealer_upcard"])
        return AxisLabel(order, card, f" {'showing' if 'player_stuck' in seen else 'v'} {card}")
    if "dealer_twists" in seen:
        twists, stuck = seen["dealer_twists"], seen["dealer_stuck"]
        return AxisLabel(2 * twists + stuck, f"{twists}{'s' * stuck}", f", {_play('dealer', seen)}")
    most = max(_MOST_TWIST_COLUMNS, _short_of_charlie(rules))
    twists = min(seen["twist_count"], most)
    last = None if twists == most else twists
    words = twists_in_words(twists, last, moves)
    return AxisLabel(twists, f"{twists}{'+' * (last is None)}", f", {words}")


def _situation(seen: dict[str, int]) -> str:
    parts = []
    if "dealer_value" in seen:
        parts.append("dealer soft" if seen["dealer_usable_ace"] else "dealer hard")
    if seen["dealer_upcard"] and seen.get("dealer_stuck"):
        parts.append("dealer stuck")
    if "player_stuck" in seen:
        parts.append(_play("player", seen) if seen["player_stuck"] else "player in")
    return ", ".join(parts)


def _play(who: str, seen: dict[str, int]) -> str:
    twists = seen[f"{who}_twists"]
    if seen[f"{who}_stuck"]:
        return f"{who} stuck after {twists}"
    return f"dealer in after {twists}" if twists else "dealer yet to move"


def _card(value: int) -> tuple[int, str]:
    return (11, "A") if value == ACE else (value, str(value))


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
