"""The strategy chart as text. It can be read without its colours."""

from collections.abc import Iterator
from itertools import groupby, zip_longest
from textwrap import fill

from rich.console import RenderableType
from rich.text import Text

from blackjack_env.charts.cells import Cell, Panel
from blackjack_env.charts.chart import Chart, cost_and_share, mistake_lines, shade
from blackjack_env.output.text_tables import WIDTH, grid, heading, paragraph

_COLOURS = {"S": "yellow", "T": "cyan", "H": "cyan", "D": "green", "P": "magenta"}
_SHADES = ("dim red", "red", "bold red", "bold reverse red")
_GAP = 3
_MISTAKES = 10
_NAME_WIDTH = 38


def chart_text(chart: Chart) -> Iterator[RenderableType]:
    yield heading(chart.title)
    yield from map(paragraph, chart.summary)
    yield paragraph(chart.axes)
    yield paragraph(_key(chart))
    yield from _side_by_side([_lines(chart, panel, fold=False) for panel in chart.by_chips])
    yield from _side_by_side([_lines(chart, panel, fold=True) for panel in chart.hands])
    yield from _side_by_side([_lines(chart, panel, fold=False) for panel in chart.by_count])
    yield Text()
    if mistakes := mistake_lines(chart, _MISTAKES):
        lines = [
            [fill(where, _NAME_WIDTH), what, *cost_and_share(chart, cost)]
            for where, what, cost in mistakes
        ]
        lines.append(["the regret", "", *cost_and_share(chart, chart.regret)])
        yield grid(["Costliest mistakes", "best play", "cost", "share"], lines, words=2)
    else:
        yield paragraph("No mistakes.")


def _key(chart: Chart) -> str:
    entries = [f"{move.letter} {move.name}" for move in chart.moves]
    marks = {
        "* differs from best play": any(cell.wrong for cell in chart.cells),
        "~ not always right": any(cell.partly_wrong for cell in chart.cells),
        "! illegal some of the time": any(cell.partly_illegal for cell in chart.cells),
        "s60 is S with probability 60%": any(cell.percent for cell in chart.cells),
    }
    return ", ".join(entries + [mark for mark, used in marks.items() if used]) + "."


def _lines(chart: Chart, panel: Panel, fold: bool) -> list[Text]:
    """Return one grid of the chart as lines of text.

    With `fold`, neighbouring totals that are played alike share a line, labelled as in "13-16".
    """
    columns = panel.columns
    texts = [*map(_cell_text, panel.cells.values()), *(column.label for column in columns)]
    width = 1 + max(2, *map(len, texts))
    rows = [
        (row.label, Text().join(_cell(chart, panel.cells.get((row, c)), width) for c in columns))
        for row in panel.rows
    ]
    if fold and all(label.isdigit() for label, _ in rows):
        alike = [list(group) for _, group in groupby(rows, lambda row: row[1].plain)]
        rows = [("-".join(dict.fromkeys([run[0][0], run[-1][0]])), run[0][1]) for run in alike]
    rows.insert(0, ("", Text("".join(column.label.ljust(width) for column in columns), "dim")))
    indent = max(len(label) for label, _ in rows)
    body = [Text.assemble((label.rjust(indent), "dim"), "  ", cells) for label, cells in rows]
    return [Text(), Text(panel.title, "bold"), *body]


def _cell(chart: Chart, cell: Cell | None, width: int) -> Text:
    if cell is None:
        return Text(" " * width)
    style = _SHADES[shade(chart, cell)] if cell.wrong else _COLOURS.get(cell.move.letter, "")
    return Text.assemble((_cell_text(cell), style), " " * (width - len(_cell_text(cell))))


def _cell_text(cell: Cell) -> str:
    percent = f"{':' * cell.letter.isdigit()}{cell.percent}" if cell.percent else ""
    mark = "*" if cell.wrong else "~" * cell.partly_wrong
    return cell.letter + percent + mark + "!" * cell.partly_illegal


def _side_by_side(blocks: list[list[Text]]) -> Iterator[Text]:
    band: list[Text] = []
    for block in blocks:
        used = max(map(len, band), default=-_GAP) + _GAP
        if used + max(map(len, block)) > WIDTH:
            yield from band
            band, used = [], 0
        pairs = zip_longest(band, block, fillvalue=Text())
        band = [Text.assemble(left, " " * (used - len(left)), right) for left, right in pairs]
    yield from band
