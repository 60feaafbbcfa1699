"""The strategy chart as a picture, drawn in units of one cell, with y running down."""

from textwrap import wrap
from typing import Any

from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from blackjack_env.charts.cells import ILLEGAL, MISSING, Cell, Panel
from blackjack_env.charts.chart import Chart
from blackjack_env.matchup import Matchup
from blackjack_env.policies import Policy

_COLOURS = {
    **dict.fromkeys(["stick", "stand"], "#f9dfa0"),
    **dict.fromkeys(["twist", "hit"], "#bfddf2"),
    **dict.fromkeys(["double", "ace as 11"], "#a8dcb5"),
    **dict.fromkeys(["surrender", "ace as 1"], "#d5d8dc"),
    "split": "#d9c2ec",
    "decline": "#eceef0",
    "insure": "#f5b5c4",
    "bet": "#cfe8e0",
    ILLEGAL.name: "#f7a072",
    MISSING.name: "#f6f7f8",
}
_INK, _FAINT_INK, _RED = "#1f2328", "#59636e", "#b3121f"
_INCHES_A_CELL = 0.26
_WIDTH, _GAP, _MARGIN = 38, 1.0, 0.8
_LETTER = 0.27  # the width of one, roughly
_TITLE_LETTERS = 72  # on a line
_MISTAKES = 7


class Canvas:
    def __init__(self) -> None:
        self._figure = Figure(dpi=110, facecolor="white")
        self._axes = self._figure.add_axes((0, 0, 1, 1))
        self._axes.set_axis_off()
        self._boxes: list[Rectangle] = []

    def write(self, x: float, y: float, text: str, size: float = 9, **style: Any) -> None:
        style = {"color": _INK, "va": "center_baseline"} | style
        self._axes.text(x, y, text, size=size, parse_math=False, **style)

    def box(self, x: float, y: float, width: float, height: float, **style: Any) -> None:
        self._boxes.append(Rectangle((x, y), width, height, **style))

    def finish(self, width: float, height: float) -> Figure:
        self._boxes.sort(key=lambda box: not box.get_fill())  # outlines go on top
        self._axes.add_collection(PatchCollection(self._boxes, match_original=True))
        self._axes.set(xlim=(-_MARGIN, width + _MARGIN), ylim=(height + _MARGIN, -_MARGIN))
        self._figure.set_size_inches(
            (width + 2 * _MARGIN) * _INCHES_A_CELL, (height + 2 * _MARGIN) * _INCHES_A_CELL
        )
        return self._figure


def strategy_figure(matchup: Matchup, policy: Policy) -> Figure:
    """The policy's chart, with what differs from best play marked and its costliest mistakes."""
    return draw_chart(Chart.of(matchup, matchup.adapt(policy)))


def draw_chart(chart: Chart) -> Figure:
    canvas = Canvas()
    y = 0.4
    for line in wrap(chart.title, _TITLE_LETTERS):
        canvas.write(0, y, line, 14, weight="bold")
        y += 1.1
    for sentence in chart.summary:
        canvas.write(0, y + 0.1, sentence, 10)
        y += 0.9
    canvas.write(0, y + 0.1, chart.axes, color=_FAINT_INK)
    y = _draw_panels(canvas, chart.hands, _draw_key(canvas, chart, y + 0.9))
    for panel in chart.by_count:  # one under the other, with their counts in line
        y = _draw_panel(canvas, panel, 0, y, max(map(_indent, chart.by_count)))
    return canvas.finish(_WIDTH, _draw_mistakes(canvas, chart, y) - _GAP)


def _draw_key(canvas: Canvas, chart: Chart, y: float) -> float:
    entries = [(Cell(move), move.name) for move in chart.moves]
    samples = {
        "wrong (best in corner)": (cell for cell in chart.cells if cell.wrong),
        "partly wrong": (cell for cell in chart.cells if cell.partly_wrong),
        "partly illegal": (cell for cell in chart.cells if cell.partly_illegal),
        "its probability in %": (
            Cell(it.move, percent=it.percent) for it in chart.cells if it.percent
        ),
    }
    entries += [(cell, words) for words, cells in samples.items() if (cell := next(cells, None))]
    x = 0.0
    for cell, words in entries:
        width = 1.7 + 0.225 * len(words)
        if x + width > _WIDTH:
            x, y = 0, y + 1.2
        _draw_cell(canvas, cell, x, y)
        canvas.write(x + 1.2, y + 0.5, words, 8.5)
        x += width
    return y + 1.9


def _draw_panels(canvas: Canvas, panels: list[Panel], y: float) -> float:
    """Left to right, then down. Returns where the next thing can start."""
    x, bottom = 0.0, y
    for panel in panels:
        width = max(_indent(panel) + len(panel.columns), 0.29 * len(panel.title))
        if x + width > _WIDTH:
            x, y = 0, bottom
        bottom = max(bottom, _draw_panel(canvas, panel, x, y, _indent(panel)))
        x += width + _GAP
    return bottom


def _indent(panel: Panel) -> float:
    return max(1.0, 0.3 + _LETTER * max(len(row.label) for row in panel.rows))


def _draw_panel(canvas: Canvas, panel: Panel, x: float, y: float, indent: float) -> float:
    canvas.write(x, y + 0.3, panel.title, weight="bold")
    lefts = {column: x + indent + at for at, column in enumerate(panel.columns)}
    tops = {row: y + 1.8 + at for at, row in enumerate(panel.rows)}
    for column, left in lefts.items():
        canvas.write(left + 0.5, y + 1.35, column.label, 8.5, ha="center", color=_FAINT_INK)
    for row, top in tops.items():
        canvas.write(x + indent - 0.2, top + 0.5, row.label, 8.5, ha="right", color=_FAINT_INK)
    for (row, column), cell in panel.cells.items():
        _draw_cell(canvas, cell, lefts[column], tops[row])
    return y + 1.8 + len(tops) + _GAP


def _draw_cell(canvas: Canvas, cell: Cell, x: float, y: float) -> None:
    canvas.box(x, y, 1, 1, facecolor=_COLOURS[cell.move.name], edgecolor="white", linewidth=1)
    if cell.wrong or cell.partly_wrong:
        line = {"linewidth": 1.5} if cell.wrong else {"linewidth": 1, "linestyle": (0, (1.5, 1.5))}
        canvas.box(x + 0.07, y + 0.07, 0.86, 0.86, fill=False, edgecolor=_RED, **line)
    corner = cell.best.letter if cell.wrong and cell.best else ""
    if corner := "!" * cell.partly_illegal + corner:
        canvas.write(x + 0.86, y + 0.3, corner, 6, ha="right", weight="bold", color=_RED)
    if cell.percent:
        canvas.write(x + 0.15, y + 0.33, cell.move.letter, 7.5, weight="bold")
        canvas.write(x + 0.87, y + 0.73, str(cell.percent), 6, ha="right")
    elif corner:
        canvas.write(x + 0.15, y + 0.6, cell.letter, 10 - 1.5 * len(cell.letter), weight="bold")
    else:
        canvas.write(x + 0.5, y + 0.5, cell.letter, ha="center")


def _draw_mistakes(canvas: Canvas, chart: Chart, y: float) -> float:
    if not (mistakes := chart.mistakes(_MISTAKES)):
        return y
    second = 1 + _LETTER * max(18, *(len(mistake.where) for mistake in mistakes))
    third = second + max(7, *(1 + _LETTER * len(mistake.correction) for mistake in mistakes))
    canvas.write(0, y + 0.3, "Costliest mistakes", weight="bold")
    canvas.write(second, y + 0.3, "Best play", weight="bold")
    canvas.write(third, y + 0.3, "Cost a round, and share of the regret", weight="bold")
    for where, what, cost in mistakes:
        y += 0.9
        canvas.write(0, y + 0.4, where)
        canvas.write(second, y + 0.4, what)
        amount, share = chart.cost_and_share(cost)
        canvas.write(third, y + 0.4, amount)
        canvas.write(third + 5.6, y + 0.4, share, ha="right")
        if what:  # the others together would dwarf them
            length = (_WIDTH - third - 6) * max(cost, 0) / mistakes[0].cost
            canvas.box(third + 6, y + 0.1, length, 0.6, facecolor=_RED)
    return y + 0.9 + _GAP
