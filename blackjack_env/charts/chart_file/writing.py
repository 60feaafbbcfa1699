"""Writes a policy as a chart file that reads back as the same policy."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from blackjack_env.charts.chart import Chart
from blackjack_env.charts.chart_file import ChartPolicy, Integers, hands_by_section
from blackjack_env.charts.chart_file.labels import ANY_UPCARD, ChartHand, Section, card_name
from blackjack_env.charts.chart_file.reading import read_chart
from blackjack_env.charts.positions import moves_of
from blackjack_env.errors import InputError
from blackjack_env.layout import ACE, DOUBLE, SPLIT, STICK, SURRENDER, TEN, TWIST

_ANSWERS = {Section.NEW_ACE: ["1", "11"], Section.INSURANCE: ["N", "Y"]}


def chart_csv(chart: Chart) -> str:
    if chart.unmet_share:
        raise InputError("A chart file needs every hand, and some were never met. Save a picture.")
    if chart.matchup.rules.goal and chart.matchup.rules.bets:
        raise InputError("A chart file holds moves, and cannot hold bets. Save a picture.")
    if not chart.matchup.exact:
        raise InputError(
            "A chart file holds the play of one round that can be solved, with no count or bet. "
            "Save a picture, or chart the same rules with no penetration and no bets."
            if not chart.matchup.rules.solvable
            else "A chart file against an agent needs endless decks. Save a picture instead."
        )
    return _Writer(chart).text()


class _Writer:
    def __init__(self, chart: Chart) -> None:
        choice = chart.solution.masks.sum(axis=1) > 1
        probabilities = chart.assessment.chances[choice]
        if (probabilities.max(axis=1) < 1 - 1e-9).any():
            raise InputError("It mixes its moves, and a chart file holds one. Save a picture.")
        self._matchup, self._moves = chart.matchup, moves_of(chart.matchup)
        self._seen, self._masks = chart.solution.observations[choice], chart.solution.masks[choice]
        self._actions = probabilities.argmax(axis=1)
        self._weights = chart.assessment.visits[choice] + 1e-30
        self._upcards = chart.matchup.layout.column(self._seen, "dealer_upcard")

    def text(self) -> str:
        """Return the chart as CSV, with a row for each hand.

        If a move depends on more than the hand and the upcard, rows for the exceptions follow, with
        labels such as "hard 16 if twist_count=2".
        """
        upcards = [*range(2, TEN + 1), ACE] if self._upcards.any() else [ANY_UPCARD]
        lines = [",".join(["hand", *map(card_name, upcards)])]
        for hand, _, own in self._hands():
            codes = (self._code(hand, own[self._upcards[own] == upcard]) for upcard in upcards)
            lines.append(",".join([str(hand), *codes]))
        usual = ChartPolicy(read_chart("\n".join(lines)), self._matchup.rules, self._matchup.seat)
        differs = usual(self._seen, self._masks) != self._actions
        for hand, covered, own in self._hands():
            for conditions, actions in self._exceptions(covered, own[differs[own]]):
                cells = (self._letter(hand, actions[up]) if up in actions else "" for up in upcards)
                lines.append(",".join([f"{hand} if {conditions}", *cells]))
        return "\n".join(lines) + "\n"

    def _hands(self) -> Iterator[tuple[ChartHand, Integers, Integers]]:
        """Yield each row's hand, such as hard 16, and where to find it in `self._seen`.

        The first array indexes every observation with that hand. The second leaves out those that a
        chart lists under pairs: for hard 16, it leaves out 8,8.
        """
        sections = hands_by_section(self._matchup.layout, self._seen)
        del sections[Section.SURRENDER]
        for section, values in sections.items():
            is_own = (values >= 0) & ((section is Section.PAIR) | (sections[Section.PAIR] < 0))
            met = values[is_own].tolist() or [21] * (section is Section.SOFT)
            span = range(min(met), max(met) + 1) if met else []
            for value in sorted(span, key=lambda n: n == ACE):
                covered = np.flatnonzero(values == value)
                yield ChartHand(section, value), covered, covered[is_own[covered]]

    def _code(self, hand: ChartHand, rows: Integers) -> str:
        """Return the text of these observations' cell, such as "Dh" (double, or else hit)."""
        actions: list[int] = []
        while len(rows) and (not actions or actions[-1] in (DOUBLE, SURRENDER)):
            allowed = self._masks[rows].sum(axis=1)
            freest = rows[allowed == allowed.max()]
            actions.append(int(np.bincount(self._actions[freest], self._weights[freest]).argmax()))
            rows = rows[~self._masks[rows, actions[-1]]]
        if not actions and hand.section not in _ANSWERS:
            actions = [TWIST if hand.value < 12 else STICK]
        if actions == [DOUBLE]:  # it never needs a fallback, but readers expect one
            actions.append(TWIST)
        if hand.section is Section.PAIR and (actions[1:] == [STICK] or SPLIT not in self._actions):
            return "/".join(self._moves[action].name for action in actions)  # S could mean split
        return "".join(self._letter(hand, action) for action in actions).capitalize()

    def _letter(self, hand: ChartHand, action: int) -> str:
        return _ANSWERS.get(hand.section, [move.letter for move in self._moves])[action]

    def _exceptions(self, rows: Integers, wrong: Integers) -> Iterator[tuple[str, dict[int, int]]]:
        """Yield the extra rows that a hand needs, where its usual row gives another move.

        `rows` indexes all the hand's observations, and `wrong` those that the usual row gets wrong.
        Each result is a condition on as few fields as possible, such as "twist_count=2", and the
        action against each upcard.
        """
        if not len(wrong):
            return
        fields = self._matchup.layout.fields
        others = [at for at in range(len(fields)) if np.ptp(self._seen[rows, at])]
        others = [at for at in others if fields[at] != "dealer_upcard"]
        subsets = (list(it) for size in range(len(others)) for it in combinations(others, size + 1))
        chosen = next(it for it in subsets if self._tells_apart(it, rows, wrong))
        by_values: dict[tuple[int, ...], dict[int, int]] = defaultdict(dict)
        for row in wrong:
            values = tuple(self._seen[row, chosen].tolist())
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
        keys = np.column_stack([self._upcards, self._seen[:, columns]])
        alike = (keys[wrong, None] == keys[rows]).all(axis=2)
        return not (alike & (self._actions[wrong, None] != self._actions[rows])).any()
