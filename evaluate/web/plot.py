"""Line plots for the page. A template draws them, so they share its colours and its text size."""

from collections.abc import Callable
from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from blackjack_env.arrays import Floats

_MOST_POINTS = 200  # on one line
_MOST_STEPS = 5  # between the labels of an axis
_TINY = 1e-5  # a log axis is linear below this, so that 0 has a place


class Axis(NamedTuple):
    label: str
    ticks: dict[str, float]
    """Each label, and how far along the axis it stands, from 0 to 100."""
    place: Callable[[ArrayLike], Floats]
    """Turns values into distances along the axis."""


class Plot(NamedTuple):
    x: Axis
    y: Axis
    lines: dict[str, str]
    """The CSS classes of each line, and its SVG points in a box of 100 by 100."""
    band: str = ""
    """The SVG points of an area to shade."""


def linear_axis(label: str, low: float, high: float, unit: str = "", least_step: float = 0) -> Axis:
    """Return an axis with round labels that covers `low` to `high`."""
    rough = max((high - low) / _MOST_STEPS, least_step) or 1
    step = next(it for n in (1, 2, 5, 10) if (it := n * 10 ** floor(log10(rough))) >= rough)
    first = floor(low / step)
    return _axis(label, step * np.arange(first, max(ceil(high / step), first + 1) + 1), unit)


def log_axis(label: str, low: float, high: float) -> Axis:
    """Return a logarithmic axis that covers `low` to `high`, which may be 0."""
    digits = (1, 2, 5) if high < 30 * low else (1,)
    ticks = np.array([0, *(n * 10.0**power for power in range(-5, 4) for n in digits)])
    first, last = np.searchsorted(ticks, max(low, 0), "right") - 1, np.searchsorted(ticks, high)
    ticks = ticks[first : max(last, first + 2) + 1]
    return _axis(label, ticks, "", lambda values: np.arcsinh(np.divide(values, _TINY / 2)))


def points(x: Axis, y: Axis, xs: ArrayLike, ys: ArrayLike) -> str:
    """Return a line's SVG points, with a long line thinned out."""
    pairs = np.column_stack([x.place(xs), 100 - y.place(ys)])
    shown = np.unique(np.linspace(0, len(pairs) - 1, _MOST_POINTS).round().astype(int))
    return " ".join(f"{across:.1f},{down:.1f}" for across, down in pairs[shown].tolist())


def _axis(
    label: str, ticks: Floats, unit: str, scale: Callable[[ArrayLike], Floats] = np.asarray
) -> Axis:
    def place(values: ArrayLike) -> Floats:
        return 100 * (scale(values) - scale(ticks[0])) / (scale(ticks[-1]) - scale(ticks[0]))

    return Axis(label, {_tick_label(it) + unit: float(place(it)) for it in ticks}, place)


def _tick_label(value: float) -> str:
    size, suffix = (1e6, "M") if value >= 1e6 else (1e3, "k") if value >= 1e3 else (1, "")
    text = np.format_float_positional(value / size + 0, 8, trim="-")
    return text.replace("-", "\N{MINUS SIGN}") + suffix
