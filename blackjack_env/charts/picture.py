"""Draws a strategy chart as a picture. Lengths are in cells, and y increases downwards."""

from textwrap import wrap
from typing import Any

from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from blackjack_env.charts.cells import Cell, Panel
from blackjack_env.charts.chart import Chart, cost_and_share, mistake_lines, shade
from blackjack_env.charts.positions import ILLEGAL, MISSING, UNMET
from blackjack_env.matchup import Matchup
from blackjack_env.output.text_tables import two_digits
from blackjack_env.policies import Policy

_COLOURS = {
    **dict.fromkeys(["stick", "stand"], "#f9dfa0"),
    **dict.fromkeys(["twist", "hit"], "#bfddf2"),
    **dict.fromkeys(["double", "ace as 11"], "#a8dcb5"),
    **dict.fromkeys(["surrender", "ace as 1"], "#d5d8dc"),
    "split": "#d9c2ec",
    "decline": "#eceef0",
    "insure": "#f5b5c4",
    ILLEGAL.name: "#f7a072",
    **dict.fromkeys([MISSING.name, UNMET.name], "#f6f7f8"),
}
_NUMBER_COLOUR = "#cfe8e0"  # for a cell that shows a bet or a probability
_SHADES = ("#e9a9a2", "#fbc9c2", "#f08172", "#a50f1b")  # the first is only an outline
_INK, _FAINT_INK, _RED = "#1f2328", "#59636e", "#b3121f"
_INCHES_A_CELL = 0.26
_WIDTH, _GAP, _MARGIN = 38, 1.0, 0.8
_LETTER = 0.27  # the rough width of a letter
_TITLE_LETTERS = 72  # the most letters on one line of the title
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
    """Draw the policy's chart, with its mistakes marked and the costliest of them listed."""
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
    y = _draw_panels(canvas, chart, chart.by_chips, _draw_key(canvas, chart, y + 0.9))
    y = _draw_panels(canvas, chart, chart.hands, y)
    for panel in chart.by_count:  # one under the other, with their counts in line
        y = _draw_panel(canvas, chart, panel, 0, y, max(map(_indent, chart.by_count)))
    return canvas.finish(_WIDTH, _draw_mistakes(canvas, chart, y) - _GAP)


def _draw_key(canvas: Canvas, chart: Chart, y: float) -> float:
    entries: list[tuple[Cell | None, int, str]] = [(Cell(it), 0, it.name) for it in chart.moves]
    samples = {
        "wrong (best in corner)": (cell for cell in chart.cells if cell.wrong),
        "not always right": (cell for cell in chart.cells if cell.partly_wrong),
        "sometimes illegal": (cell for cell in chart.cells if cell.partly_illegal),
        "how often, in %": (Cell(it.move, it.percent) for it in chart.cells if it.percent),
    }
    entries += [(cell, 0, words) for words, cells in samples.items() if (cell := next(cells, None))]
    if any(cell.wrong for cell in chart.cells):
        for level, limit in enumerate(chart.shade_limits, 1):
            entries.append((None, level, f"costs {two_digits(limit)} or more"))
    x = 0.0
    for cell, level, words in entries:
        width = 1.8 + 0.24 * len(words)
        if x + width > _WIDTH or level == 1:
            x, y = 0, y + 1.2
        if cell:
            _draw_cell(canvas, cell, 0, x, y)
        else:
            canvas.box(x, y, 1, 1, facecolor=_SHADES[level], edgecolor="white")
        canvas.write(x + 1.2, y + 0.5, words, 8.5)
        x += width
    return y + 1.9


def _draw_panels(canvas: Canvas, chart: Chart, panels: list[Panel], y: float) -> float:
    """Draw the panels left to right, then down. Return the y at which they end."""
    x, bottom = 0.0, y
    for panel in panels:
        width = max(_indent(panel) + len(panel.columns), 0.29 * len(panel.title))
        if x + width > _WIDTH:
            x, y = 0, bottom
        bottom = max(bottom, _draw_panel(canvas, chart, panel, x, y, _indent(panel)))
        x += width + _GAP
    return bottom


def _indent(panel: Panel) -> float:
    return max(1.0, 0.3 + _LETTER * max(len(row.label) for row in panel.rows))


def _draw_panel(
    canvas: Canvas, chart: Chart, panel: Panel, x: float, y: float, indent: float
) -> float:
    canvas.write(x, y + 0.3, panel.title, weight="bold")
    lefts = {column: x + indent + at for at, column in enumerate(panel.columns)}
    tops = {row: y + 1.8 + at for at, row in enumerate(panel.rows)}
    for column, left in lefts.items():
        canvas.write(left + 0.5, y + 1.35, column.label, 8.5, ha="center", color=_FAINT_INK)
    for row, top in tops.items():
        canvas.write(x + indent - 0.2, top + 0.5, row.label, 8.5, ha="right", color=_FAINT_INK)
    for (row, column), cell in panel.cells.items():
        _draw_cell(canvas, cell, shade(chart, cell), lefts[column], tops[row])
    return y + 1.8 + len(tops) + _GAP


def _draw_cell(canvas: Canvas, cell: Cell, level: int, x: float, y: float) -> None:
    """Draw one cell. If its move is wrong, `level` (0 to 3) sets how dark a red it gets."""
    level *= cell.wrong
    colour = _SHADES[level] if level else _COLOURS.get(cell.move.name, _NUMBER_COLOUR)
    ink = "white" if colour == _SHADES[-1] else _INK
    canvas.box(x, y, 1, 1, facecolor=colour, edgecolor="white", linewidth=1)
    if cell.wrong and not level:
        canvas.box(x + 0.07, y + 0.07, 0.86, 0.86, fill=False, edgecolor=_SHADES[0])
    if cell.partly_wrong:
        canvas.box(x + 0.07, y + 0.07, 0.86, 0.86, fill=False, edgecolor=_RED, linestyle=":")
    if corner := "!" * cell.partly_illegal + (cell.best.letter if cell.best else ""):
        canvas.write(x + 0.88, y + 0.3, corner, 6, ha="right", color=ink if level else _RED)
    if cell.percent:
        canvas.write(x + 0.15, y + 0.33, cell.move.letter, 7.5, weight="bold", color=ink)
        canvas.write(x + 0.87, y + 0.73, str(cell.percent), 6, ha="right", color=ink)
    elif corner:
        size = 10 - 1.5 * len(cell.letter)
        canvas.write(x + 0.15, y + 0.6, cell.letter, size, weight="bold", color=ink)
    else:
        canvas.write(x + 0.5, y + 0.5, cell.letter, 9 if len(cell.letter) < 3 else 7, ha="center")


def _draw_mistakes(canvas: Canvas, chart: Chart, y: float) -> float:
    if not (mistakes := mistake_lines(chart, _MISTAKES)):
        return y
    second = 1 + _LETTER * max(18, *(len(where) for where, _, _ in mistakes))
    third = second + max(7, *(1 + _LETTER * len(what) for _, what, _ in mistakes))
    canvas.write(0, y + 0.3, "Costliest mistakes", weight="bold")
    canvas.write(second, y + 0.3, "Best play", weight="bold")
    canvas.write(third, y + 0.3, "Cost, and share of the regret", weight="bold")
    for where, what, cost in mistakes:
        y += 0.9
        canvas.write(0, y + 0.4, where)
        canvas.write(second, y + 0.4, what)
        amount, share = cost_and_share(chart, cost)
        canvas.write(third, y + 0.4, amount)
        canvas.write(third + 5.6, y + 0.4, share, ha="right")
        if what:  # the line that sums all other mistakes gets no bar, as it could dwarf the rest
            length = (_WIDTH - third - 6) * max(cost, 0) / mistakes[0][2]
            canvas.box(third + 6, y + 0.1, length, 0.6, facecolor=_RED)
    return y + 0.9 + _GAP
