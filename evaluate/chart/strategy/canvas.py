"""Draws a chart's cells with matplotlib, in units of one cell, with y running down."""

from typing import Any

from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

INK, FAINT_INK = "#1f2328", "#59636e"
_INCHES_A_CELL = 0.26
_MARGIN = 0.8


class Canvas:
    def __init__(self) -> None:
        self._figure = Figure(dpi=110, facecolor="white")
        self._axes = self._figure.add_axes((0, 0, 1, 1))
        self._axes.set_axis_off()
        self._boxes: list[Rectangle] = []

    def write(self, x: float, y: float, text: str, size: float = 9, **style: Any) -> None:
        style = {"color": INK, "va": "center_baseline"} | style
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
