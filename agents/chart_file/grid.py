"""Cuts a chart's text into cells, whichever separator it has and whichever way round it lies."""

import csv
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple
from unicodedata import normalize

from agents.chart_file.labels import card_name, read_upcard
from blackjack_env import InputError
from blackjack_env.layout import CARD_VALUES, TEN

ANY_UPCARD = 0
_FEWEST_UPCARDS = 6  # in a line that is meant as a header
_TYPOGRAPHY = str.maketrans("\u2010\u2013\u2014\u2212\u2019", "----'")


class Line(NamedTuple):
    place: str  # such as "line 3"
    cells: list[str]
    keeps_columns: bool = True
    """False where spaces separate the cells, so that an empty one leaves no trace."""


def split_cells(text: str) -> list[Line]:
    """The first way of cutting the text that has a whole header, or else part of one."""
    if "\0" in text:
        raise InputError("It is not UTF-8 text. Save it as CSV UTF-8.")
    grids = [grid for grid in _grids(text) if any(upcard_columns(line.cells) for line in grid)]
    if not grids:
        raise InputError("No line names the dealer's upcards, as hand,2,3,4,5,6,7,8,9,10,A does.")
    whole = (
        grid
        for grid in grids
        if any(upcard_columns(line.cells) and not header_fault(line.cells) for line in grid)
    )
    return next(whole, grids[0])


def upcard_columns(cells: list[str]) -> dict[int, int]:
    """The upcard of each column, if these cells are a header."""
    if cells[1:] == ["any"]:
        return {1: ANY_UPCARD}
    columns = {at: upcard for at, cell in enumerate(cells) if (upcard := read_upcard(cell))}
    return columns if len(set(columns.values())) >= _FEWEST_UPCARDS else {}


def header_fault(cells: list[str]) -> str | None:
    columns = upcard_columns(cells)
    upcards = list(columns.values())
    if upcards == [ANY_UPCARD]:
        return None
    for at in range(min(columns), len(cells)):
        if cells[at].isdigit() and at not in columns:
            return f"{cells[at]} is not an upcard. The columns are 2 to 10 and A."
    for upcard in CARD_VALUES:
        if upcard not in upcards:
            return f"There is no column for the upcard {card_name(upcard)}."
        if upcard != TEN and upcards.count(upcard) > 1:
            return f"The upcard {card_name(upcard)} has two columns. Put sections under each other."
    return None


def _grids(text: str) -> Iterator[list[Line]]:
    lines = normalize("NFKC", text).lower().translate(_TYPOGRAPHY).splitlines()
    for separator in ",;\t|":
        try:
            rows = [
                next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                for line in lines
            ]
        except csv.Error as error:
            raise InputError(f"It is not a chart: {error}.") from None
        yield [_tidy(f"line {number}", row) for number, row in enumerate(rows, 1)]
        if max(map(len, rows), default=0) * len(rows) < 10 * len(text):  # bounds the work
            columns = zip_longest(*rows, fillvalue="")
            yield [_tidy(f"column {number}", list(row)) for number, row in enumerate(columns, 1)]
    yield [Line(f"line {number}", line.split(), False) for number, line in enumerate(lines, 1)]


def _tidy(place: str, cells: list[str]) -> Line:
    cells = [" ".join(cell.split()) for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return Line(place, cells)
