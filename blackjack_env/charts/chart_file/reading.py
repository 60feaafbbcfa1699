"""Makes a chart of its rows, and refuses one that has holes or could be read in two ways."""

from collections import Counter, defaultdict
from itertools import product, takewhile

from blackjack_env.charts.chart_file.codes import EXPECTED, Code, letters, read_code
from blackjack_env.charts.chart_file.grid import GridRow, read_rows
from blackjack_env.charts.chart_file.labels import (
    ANY_UPCARD,
    ChartHand,
    Section,
    card_name,
    read_label,
)
from blackjack_env.errors import InputError
from blackjack_env.layout import ACE, CARD_VALUES, SPLIT, STICK, TEN, TWIST

Cells = dict[ChartHand, dict[int, Code]]
"""For each hand, its code against each upcard."""

_NEVER_SPLIT = {5, TEN}  # many charts leave these pairs out
_FULL_SECTIONS = (Section.HARD, Section.SOFT, Section.PAIR)  # the others may have empty cells


def read_chart(text: str) -> Cells:
    chart: Cells = defaultdict(dict)
    written = []
    for row in _without_title(list(read_rows(text))):
        if not (hands := read_label(row.label, row.heading)):
            raise InputError(
                f"{row.place}: {row.label[:40]!r} is not a hand in the {row.heading} section. "
                "Write labels such as hard 12, 5-8, 17+, soft 18, A,7, pair 8 or 8,8."
            )
        for hand, (upcard, cell) in product(hands, row.cells):
            where = f"{row.place}: {hand} v {card_name(upcard)}"
            if code := read_code(cell, hand.section):
                written.append((where, hand, letters(cell), code))
                if chart[hand].setdefault(upcard, code) != code:
                    raise InputError(
                        f"{where} is given twice, with different moves. Say which rows are hard, "
                        "soft and pairs, and play 10, J, Q and K alike."
                    )
            elif cell or (hand.section in _FULL_SECTIONS and not hand.conditions):
                cause = f"has the unknown code {cell[:40]!r}" if cell else "is empty"
                raise InputError(f"{where} {cause}. Write {EXPECTED[hand.section]}.")
    _require_clear_codes([it for it in written if it[1].section in _FULL_SECTIONS])
    _require_no_holes(chart)
    return dict(chart)


def _without_title(rows: list[GridRow]) -> list[GridRow]:
    """What stands above the first rows is only a title, unless they fit it as a heading."""
    first = list(takewhile(lambda row: row.heading is rows[0].heading, rows))
    hands = [read_label(row.label, row.heading) for row in first]
    cells = [cell for row in first[:1] for _, cell in row.cells if cell]
    if all(hands) and all(read_code(cell, hands[0][0].section) for cell in cells):
        return rows
    return [row._replace(heading=Section.HARD) for row in first] + rows[len(first) :]


def _require_clear_codes(written: list[tuple[str, ChartHand, str, Code]]) -> None:
    """Some charts mean another move by a letter. The rest of the chart shows whether it may."""
    played = {action for *_, code in written for action in code.actions}
    sticks = Counter(text for _, _, text, code in written if code.actions == (STICK,))
    for where, (section, value, _), text, _ in written:
        pair = value if section is Section.PAIR else None
        doubts = {
            ("s", "stand, split or surrender"): 2 * sticks["s"] <= sticks.total(),
            ("s", "stand or split"): pair == ACE and TWIST in played and SPLIT not in played,
            ("d", "double or draw"): TWIST not in played,
            ("r", "surrender or stand"): STICK not in played,
            ("ds", "double/stand, or split if a double may follow"): pair in (2, 3, 4, 6),
            ("rs", "surrender/stand or surrender/split"): pair == 8,
        }
        for (doubtful, moves), applies in doubts.items():
            if applies and text == doubtful:
                raise InputError(f"{where}: {text.upper()} could mean {moves}. Write it in words.")


def _require_no_holes(chart: Cells) -> None:
    for section in _FULL_SECTIONS:
        given = {hand.value for hand in chart if hand.section is section and not hand.conditions}
        if section is Section.PAIR:
            needed = given and given | (set(CARD_VALUES) - _NEVER_SPLIT)
        elif given:
            needed = set(range(min(given), max(given) + 1))
        else:
            raise InputError(f"It has no {section} hands. Add rows such as {section} 17.")
        for hand in (ChartHand(section, value) for value in sorted(needed)):
            if hand not in chart:
                raise InputError(f"There is no row for {hand}. Add it.")
            if ANY_UPCARD not in chart[hand] and (holes := set(CARD_VALUES) - set(chart[hand])):
                raise InputError(f"{hand} has no column for the upcard {card_name(min(holes))}.")
