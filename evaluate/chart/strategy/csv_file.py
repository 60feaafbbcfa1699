"""Writes a policy as a chart file that reads back as the same policy."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agents.chart_file.labels import ANY_UPCARD, VALUES, Hand, Section, card_name
from agents.chart_file.policy import ChartPolicy, Integers, hands_by_section
from agents.chart_file.reading import read_chart
from blackjack_env import InputError
from blackjack_env.layout import ACE, DOUBLE, SPLIT, STICK, SURRENDER, TEN, TWIST
from evaluate.chart.strategy.chart import Chart
from evaluate.chart.strategy.positions import moves_of

_SECTIONS = (Section.HARD, Section.SOFT, Section.PAIR, Section.NEW_ACE, Section.INSURANCE)
_ANSWERS = {Section.NEW_ACE: ["1", "11"], Section.INSURANCE: ["N", "Y"]}


class _Row(NamedTuple):
    label: str
    cells: dict[int, str]  # by upcard


def chart_csv(chart: Chart) -> str:
    """The usual rows, then an `if` row wherever the move depends on more than they can say."""
    if not chart.matchup.exact:
        raise InputError(
            "A chart file holds the play of one round that can be solved, with no count or bet. "
            "Save a picture, or add --penetration none --bets none."
            if not chart.matchup.rules.solvable
            else "A chart file of a duel needs --decks endless. Or save a picture."
        )
    decisions = _Decisions(chart)
    usual = decisions.as_csv(list(decisions.usual_rows()))
    return usual + decisions.as_csv(list(decisions.exceptions(usual)), header=False)


class _Decisions:
    """The policy's action at every observation that offers a choice."""

    def __init__(self, chart: Chart) -> None:
        matchup, best, assessment = chart.matchup, chart.solution, chart.assessment
        self._moves = moves_of(matchup)
        choice = best.masks.sum(axis=1) > 1
        if (assessment.chances[choice].max(axis=1) < 1 - 1e-9).any():
            raise InputError("It mixes its moves, and a chart file holds one. Save a picture.")
        self._matchup, layout = matchup, matchup.layout
        self._observations, self._masks = best.observations[choice], best.masks[choice]
        self._actions = assessment.chances[choice].argmax(axis=1)
        self._weights = assessment.visits[choice] + 1e-30
        self._upcards = layout.column(self._observations, "dealer_upcard")
        self._columns = [*range(2, TEN + 1), ACE] if self._upcards.any() else [ANY_UPCARD]
        self._hands = hands_by_section(layout, self._observations)

    def as_csv(self, rows: list[_Row], header: bool = True) -> str:
        lines = [["hand", *map(card_name, self._columns)]] if header else []
        lines += [[label, *(cells.get(at, "") for at in self._columns)] for label, cells in rows]
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(lines)
        return text.getvalue()

    def usual_rows(self) -> Iterator[_Row]:
        for section, hand, rows in self._rows():
            if section is not Section.PAIR:
                rows = rows[self._hands[Section.PAIR][rows] < 0]
            cells = {at: rows[self._upcards[rows] == at] for at in self._columns}
            codes = {at: self._code(section, hand, cell) for at, cell in cells.items()}
            yield _Row(str(Hand(section, hand)), codes)

    def exceptions(self, usual: str) -> Iterator[_Row]:
        chart = ChartPolicy(read_chart(usual), self._matchup.rules, self._matchup.seat)
        differs = chart(self._observations, self._masks) != self._actions
        for section, hand, rows in self._rows():
            own = rows if section is Section.PAIR else rows[self._hands[Section.PAIR][rows] < 0]
            if differs[own].any():
                for conditions, cells in self._exceptions(rows, own[differs[own]]):
                    letters = {at: self._letter(section, action) for at, action in cells.items()}
                    yield _Row(f"{Hand(section, hand)} if {conditions}", letters)

    def _rows(self) -> Iterator[tuple[Section, int, Integers]]:
        """Each row of the chart, with the observations that it covers."""
        for section in _SECTIONS:
            hands = self._hands[section]
            own = (section is Section.PAIR) | (self._hands[Section.PAIR] < 0)
            if len(met := hands[own & (hands >= 0)]):
                span = [hand for hand in VALUES[section] if met.min() <= hand <= met.max()]
                for hand in sorted(span, key=lambda hand: hand == ACE):
                    yield section, hand, np.flatnonzero(hands == hand)
            elif section is Section.SOFT:
                yield section, 21, np.flatnonzero(hands == 21)

    def _code(self, section: Section, hand: int, rows: Integers) -> str:
        """The commonest action where most is allowed, then what is played where it is not."""
        actions: list[int] = []
        while len(rows) and (not actions or actions[-1] in (DOUBLE, SURRENDER)):
            allowed = self._masks[rows].sum(axis=1)
            freest = rows[allowed == allowed.max()]
            actions.append(int(np.bincount(self._actions[freest], self._weights[freest]).argmax()))
            rows = rows[~self._masks[rows, actions[-1]]]
        if not actions and section not in _ANSWERS:
            actions = [TWIST if hand < 12 else STICK]
        if actions == [DOUBLE]:  # it never needs a fallback, but readers expect one
            actions.append(TWIST)
        if section is Section.PAIR and (actions[1:] == [STICK] or SPLIT not in self._actions):
            return "/".join(self._moves[action].name for action in actions)  # S could mean split
        return "".join(self._letter(section, action) for action in actions).capitalize()

    def _letter(self, section: Section, action: int) -> str:
        return _ANSWERS[section][action] if section in _ANSWERS else self._moves[action].letter

    def _exceptions(self, rows: Integers, wrong: Integers) -> Iterator[tuple[str, dict[int, int]]]:
        """Conditions on the fewest fields that tell the wrongly played observations apart."""
        fields = self._matchup.layout.fields
        others = [at for at in range(len(fields)) if np.ptp(self._observations[rows, at])]
        others = [at for at in others if fields[at] != "dealer_upcard"]
        subsets = (list(it) for size in range(len(others)) for it in combinations(others, size + 1))
        chosen = next(it for it in subsets if self._tells_apart(it, rows, wrong))
        by_values: dict[tuple[int, ...], dict[int, int]] = defaultdict(dict)
        for row in wrong:
            values = tuple(self._observations[row, chosen].tolist())
            by_values[values][int(self._upcards[row])] = int(self._actions[row])
        for (first, *rest), cells in sorted(by_values.items()):
            if by_values.get((first - 1, *rest)) == cells:
                continue  # it is part of the span before it
            last = first
            while by_values.get((last + 1, *rest)) == cells:
                last += 1
            spans = [first if first == last else f"{first}-{last}", *rest]
            conditions = (f"{fields[at]}={span}" for at, span in zip(chosen, spans, strict=True))
            yield " ".join(conditions), cells

    def _tells_apart(self, columns: list[int], rows: Integers, wrong: Integers) -> bool:
        def keys(some: Integers) -> NDArray[np.int64]:
            return np.column_stack([self._upcards[some], self._observations[some][:, columns]])

        alike = (keys(wrong)[:, None] == keys(rows)).all(axis=2)
        return not (alike & (self._actions[wrong, None] != self._actions[rows])).any()
