"""Reads a chart's rows. Lines that are neither a header nor a row, such as titles, are skipped."""

from collections import defaultdict
from collections.abc import Iterator

from agents.chart_file.codes import EXPECTED, Code, read_code
from agents.chart_file.grid import Line, header_fault, split_cells, upcard_columns
from agents.chart_file.labels import (
    Label,
    Section,
    card_name,
    hand_name,
    read_heading,
    read_label,
)
from blackjack_env import InputError
from blackjack_env.layout import CARD_VALUES, TEN

Chart = dict[Label, dict[int, Code]]
"""For each hand, its code against each upcard. Every label here is of one hand."""

MAX_LINES = 10_000
_MOST_LABEL_CELLS = 8
_NEVER_SPLIT = {5, TEN}  # many charts leave these pairs out
_FULL_SECTIONS = (Section.HARD, Section.SOFT, Section.PAIR)  # the others may have empty cells


def read_chart(text: str) -> Chart:
    if len(text.splitlines()) > MAX_LINES:
        raise InputError(f"It has over {MAX_LINES:,} lines: too many for a chart.")
    reader = _Reader()
    for line in split_cells(text):
        try:
            reader.read(line)
        except InputError as error:
            raise InputError(f"{line.place}: {error}") from None
    _require_no_holes(reader.chart)
    return dict(reader.chart)


class _Reader:
    def __init__(self) -> None:
        self.chart: Chart = defaultdict(dict)
        self._section = Section.HARD
        self._header: list[str] = []  # from its first upcard on
        self._indent = 0

    def read(self, line: Line) -> None:
        cells = line.cells
        if not any(cells) or cells[0].startswith("#"):
            return
        if columns := upcard_columns(cells):
            if fault := header_fault(cells):
                raise InputError(fault)
            self._indent, self._header = min(columns), cells[min(columns) :]
            self._note_heading(cells[: self._indent])
        elif self._header and (row := self._split_row(line)):
            self._add(*row, line.keeps_columns)
        else:
            self._refuse_if_a_row(cells)
            self._note_heading(cells)

    def _note_heading(self, cells: list[str]) -> None:
        self._section = read_heading(" ".join(filter(None, cells))) or self._section

    def _split_row(self, line: Line) -> tuple[Label, list[str]] | None:
        """A label can fill several cells, as an unquoted A,7 does. The rest should be a row."""
        shortest = max(self._indent, 1) if line.keeps_columns else 1
        splits = [
            (label, line.cells[end:])
            for end in range(shortest, shortest + _MOST_LABEL_CELLS)
            if end == shortest or any(line.cells[end - 1 : end])
            if (label := read_label(" ".join(filter(None, line.cells[:end])), self._section))
        ]
        if splits and (named := read_heading(next(filter(None, line.cells)))):
            self._section = named  # a merged cell beside the totals is written only once
        return min(splits, key=lambda split: abs(len(split[1]) - len(self._header)), default=None)

    def _add(self, label: Label, cells: list[str], keeps_columns: bool) -> None:
        name, width = hand_name(label.section, label.hands[0]), len(self._header)
        extra = any(read_code(cell, label.section) for cell in cells[width : width + 1])
        if extra or (len(cells) < width and not keeps_columns):
            raise InputError(f"{name} has {len(cells)} cells under a header of {width}.")
        for upcard, code in self._codes(label, cells + [""] * width):
            for hand in label.hands:
                row = self.chart[label._replace(hands=range(hand, hand + 1))]
                if row.setdefault(upcard, code) != code:
                    raise InputError(
                        f"{hand_name(label.section, hand)} v {card_name(upcard)} is given twice, "
                        "with different moves. Say which rows are hard, soft and pairs, and "
                        "play 10, J, Q and K alike."
                    )

    def _codes(self, label: Label, cells: list[str]) -> Iterator[tuple[int, Code]]:
        section = label.section
        for at, upcard in upcard_columns(["", *self._header]).items():
            text = cells[at - 1]
            if code := read_code(text, section):
                yield upcard, code
            elif text or (section in _FULL_SECTIONS and not label.conditions):
                fault = f"has the unknown code {text[:40]!r}" if text else "is empty"
                raise InputError(
                    f"{hand_name(section, label.hands[0])} v {card_name(upcard)} {fault}. "
                    f"Write {EXPECTED[section]}."
                )

    def _refuse_if_a_row(self, cells: list[str]) -> None:
        first, *rest = filter(None, cells)
        is_key = first.startswith(("key", "legend")) or read_code(first, Section.PAIR)
        codes = sum(bool(read_code(cell, Section.PAIR)) for cell in rest)
        fewest = 1 if self._header == ["any"] else 7
        if codes < fewest or (is_key and len(set(rest)) == len(rest)):
            return
        if not self._header:
            raise InputError("These moves come before the line of upcards. Put that line first.")
        raise InputError(
            f"{first[:40]!r} is not a hand in the {self._section} section. Write labels such as "
            "hard 12, 5-8, 17+, soft 18, A,7, pair 8 or 8,8."
        )


def _require_no_holes(chart: Chart) -> None:
    for section in _FULL_SECTIONS:
        given = {it.hands[0] for it in chart if it.section is section and not it.conditions}
        if section is Section.PAIR:
            needed = set(CARD_VALUES) - _NEVER_SPLIT if given else set()
        elif given:
            needed = set(range(min(given), max(given)))
        else:
            raise InputError(f"It has no {section} hands. Add rows such as {section} 17.")
        if holes := needed - given:
            raise InputError(f"There is no row for {hand_name(section, min(holes))}. Add it.")
