"""Reads the text of a chart file, and refuses one that lacks cells or could be read in two ways.

The upcards may run along the top or down the side, or each line may hold one cell.
"""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from html import unescape
from itertools import product, takewhile, zip_longest
from typing import NamedTuple
from unicodedata import normalize

from blackjack_env.charts.chart_file.labels import (
    ANY_UPCARD,
    EXPECTED,
    MOVES,
    ChartHand,
    Code,
    Section,
    card_name,
    letters,
    read_code,
    read_heading,
    read_label,
    read_upcards,
)
from blackjack_env.errors import InputError
from blackjack_env.layout import ACE, CARD_VALUES, SPLIT, STICK, TEN, TWIST

Line = list[str]

_TYPOGRAPHY = str.maketrans("\u2010\u2012\u2013\u2014\u2212\u2019│║", "-----'||")
_MARKUP = re.compile(r"</?[a-z][^<>]*>|(\*{1,3})([^*]+)\1")
_NOTE = re.compile(r"^(#|key|legend)|^\W*5\W*5\W*(treat |play )?as (a )?hard 10\W*$")
_MOST_LABEL_CELLS = 8
_ROLES = {  # what a column holds, judged by its name, in a file with one cell on each line
    "dealer": "dealer|up.?card|^up$|showing",
    "other": r"^ev|[ _]ev|prob|reward|count|(action|q|state|expected).?value",
    "action": "action|move|decision|play(?!er)|strategy|policy|best|optimal|recommend|fallback",
    "hand": "hand|player|total|sum|value|card|rank|type|kind|cat|group|table|soft|ace|pair|split",
}
_YES, _NO = {"true", "yes", "y", "1", "1.0"}, {"false", "no", "n", "0", "0.0"}


class GridRow(NamedTuple):
    place: str  # such as "line 3"
    heading: Section
    label: str
    cells: list[tuple[int, str]]  # the text under each upcard


def read_rows(text: str) -> Iterator[GridRow]:
    lines = normalize("NFKC", unescape(text)).lower().translate(_TYPOGRAPHY).splitlines()
    separator = max(",;\t| ", key=lambda separator: _fit(lines, separator))
    grid = _split(lines, separator)
    used = {at for cells in grid for at, cell in enumerate(cells) if cell}
    grid = [[cell for at, cell in enumerate(cells) if at in used] for cells in grid]
    if any(map(_is_whole_header, grid)):
        return _table(grid, "line", separator != " ")
    if max(map(len, grid), default=0) * len(grid) < 10 * len(text):  # so that transposing is quick
        columns = list(map(list, zip_longest(*grid, fillvalue="")))
        if any(map(_is_whole_header, columns)):
            return _table(columns, "column", True)
    for at, names in enumerate(grid):
        roles = [next((r for r in _ROLES if re.search(_ROLES[r], name)), "") for name in names]
        if roles.count("dealer") == roles.count("action") == 1 and "hand" in roles:
            return _data_frame(grid, at, roles)
    return _table(grid, "line", separator != " ")  # no layout fits, and this raises the error


def _split(lines: list[str], separator: str) -> list[Line]:
    if separator == " ":
        grid = [line.split() for line in lines]
    else:  # one line at a time, so that a stray quote in a title cannot swallow later lines
        grid = [next(csv.reader([it], delimiter=separator, skipinitialspace=True)) for it in lines]
    return [[" ".join(_MARKUP.sub(r"\2", cell).split()) for cell in cells] for cells in grid]


def _fit(lines: list[str], separator: str) -> float:
    """Score how likely it is that `separator` divides the columns. A higher score is likelier.

    The score counts the cells that come out as a move or a number. With a space, they count less.
    """
    cells = (letters(cell) for cells in _split(lines, separator) for cell in cells)
    return sum(cell in MOVES or cell.isdigit() for cell in cells) / (10 if separator == " " else 1)


def _header(cells: Line) -> dict[int, set[int]]:
    """If this line is a header, return the dealer's upcards by column index. Otherwise return {}.

    A header may name only a few upcards, as that of a surrender section often does.
    """
    columns = {at: upcards for at, cell in enumerate(cells) if (upcards := read_upcards(cell))}
    distinct = len(set(map(frozenset, columns.values())))
    ends_the_line = columns and min(columns) and not any(cells[max(columns) + 1 :])
    short = ends_the_line and 1 < distinct == len(columns) and not read_label(cells[0])
    return columns if distinct > 5 or short or [*columns.values()] == [{ANY_UPCARD}] else {}


def _is_whole_header(cells: Line) -> bool:
    upcards = set().union(*_header(cells).values())
    return (len(upcards) == TEN or upcards == {ANY_UPCARD}) and not _header_error(cells)


def _header_error(cells: Line) -> str | None:
    columns = _header(cells)
    for at, cell in enumerate(cells):
        if cell.isdigit() and at not in columns:
            return f"{cell} is not an upcard. The columns are 2 to 10 and A."
        if columns.get(at, {TEN}) != {TEN} and [*columns.values()].count(columns[at]) > 1:
            return f"The upcard {cell} has two columns. Put sections under each other."
    return None


def _table(grid: list[Line], unit: str, aligned: bool) -> Iterator[GridRow]:
    """Yield each row of moves in a grid of cells, skipping titles, legends and prose.

    `unit` is the word for a row in error messages: "line" or "column". `aligned` is False if the
    cells were separated by spaces, in which case an empty cell cannot be seen.
    """
    heading, header, corner = Section.HARD, dict[int, set[int]](), list[str]()
    for number, cells in enumerate(grid, 1):
        place, text = f"{unit} {number}", " ".join(filter(None, cells))
        if columns := _header(cells):
            if error := _header_error(cells):
                raise InputError(f"{place}: {error}")
            corner = cells[: min(columns)]
            header = {at - len(corner): upcards for at, upcards in columns.items()}
            heading = read_heading(" ".join(corner)) or heading
            continue
        width = max(header, default=0) + 1
        label, rest = _label_and_rest(cells, corner if aligned else [], width)
        moves, first = [cell for cell in cells if read_code(cell)], next(filter(None, cells), "")
        other_table = not moves and len(cells) < width and heading is not Section.SURRENDER
        is_row = len(set(moves)) < len(moves) > 6 or (header and moves and re.search(r"\d", first))
        is_note = len(cells) < 2 or other_table or _NOTE.search(text)
        if is_note or not (is_row or (header and label)):
            heading = read_heading(text) or heading
            continue
        if not header:
            raise InputError(f"{place}: These moves come before a line of upcards. Add one.")
        if any(map(read_code, rest[width : width + 1])) or (0 < len(rest) < width and not aligned):
            raise InputError(f"{place}: {label} has {len(rest)} cells under a header of {width}.")
        heading = read_heading(first) or heading  # a merged cell is on its first row only
        label, rest = label or first, rest + [""] * width
        yield GridRow(place, heading, label, [(up, rest[at]) for at in header for up in header[at]])
    if not header:
        raise InputError("No line names the dealer's upcards. Save it as CSV, headed hand,2,...,A.")


def _label_and_rest(cells: Line, corner: Line, width: int) -> tuple[str, Line]:
    """Split a line into its label and its moves.

    A label can fill several cells, as an unquoted A,7 does, and it may follow a row number.
    """
    named = [at for at, name in enumerate(corner) if not re.fullmatch("|#|index|unnamed.*", name)]
    numbered = named and "".join(cells[: named[0]]).isdigit()
    shortest, filled = max(len(corner), 1), max([at for at, c in enumerate(cells, 1) if c] or [0])
    further = enumerate(cells[shortest : shortest + _MOST_LABEL_CELLS], shortest + 1)
    ends = [shortest, *(end for end, it in further if it == "t" or (it and not read_code(it)))]
    for start in [named[0], 0] if numbered else [0]:
        for end in sorted(ends, key=lambda end: abs(filled - end - width)):
            label = " ".join(filter(None, cells[start:end]))
            if read_label(label) or read_label(label, Section.PAIR):
                return label, cells[end:filled]
    return "", []


def _data_frame(grid: list[Line], top: int, roles: list[str]) -> Iterator[GridRow]:
    """Read a file that lists one hand, upcard and move on each line, as a data frame does.

    `top` is the index of the header line, and `roles` says what each column holds. A yes-or-no
    column adds a word to the hand's label: True under `usable_ace` adds "soft".
    """
    names, dealer, action = grid[top], roles.index("dealer"), roles.index("action")
    below = enumerate(grid[top + 1 :], top + 2)
    lines = {number: cells for number, cells in below if re.search(r"\w", "".join(cells[1:]))}
    for number, cells in lines.items():
        if len(cells) != len(names) or not read_upcards(cells[dealer]):
            raise InputError(f"line {number}: It needs {len(names)} cells, one of them an upcard.")
    words: dict[int, dict[str, str]] = {at: {} for at, role in enumerate(roles) if role == "hand"}
    for at in words:
        if {cells[at] for cells in lines.values()} <= _YES | _NO:
            word = "pair" if re.search("pair|split", names[at]) else names[at]
            word = "soft" if re.search("soft|ace", word) else word
            words[at] = dict.fromkeys(_YES, word) | dict.fromkeys(_NO, "")
    for number, cells in lines.items():
        label = " ".join(words[at].get(cells[at], cells[at]) for at in words)
        upcards = read_upcards(cells[dealer])
        yield GridRow(
            f"line {number}", Section.HARD, label, [(up, cells[action]) for up in upcards]
        )


Cells = dict[ChartHand, dict[int, Code]]
"""A whole chart: `cells[hand][upcard]` says what to do with that hand against that upcard."""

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
    """Ignore the file's first heading if it is only a title that looks like a section's name.

    That is so if the rows under it cannot belong to that section. They are then read as hard
    totals.
    """
    first = list(takewhile(lambda row: row.heading is rows[0].heading, rows))
    hands = [read_label(row.label, row.heading) for row in first]
    cells = [cell for row in first[:1] for _, cell in row.cells if cell]
    if all(hands) and all(read_code(cell, hands[0][0].section) for cell in cells):
        return rows
    return [row._replace(heading=Section.HARD) for row in first] + rows[len(first) :]


def _require_clear_codes(written: list[tuple[str, ChartHand, str, Code]]) -> None:
    """Raise `InputError` if a cell's letters could mean either of two moves in this chart.

    For example, S could mean split in a chart that writes ST for stand.
    """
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
