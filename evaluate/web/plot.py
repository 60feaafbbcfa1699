"""Line plots for the page. A template draws them, so they share its colours and its text size."""

from collections.abc import Callable
from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from blackjack_env.arrays import Floats

_MOST_STEPS = 6  # the most gaps between labels that an axis should have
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


def count_axis(label: str, end: float) -> Axis:
    """Return an axis for a count, such as the rounds, that runs from 0 to exactly `end`."""
    end, step = max(end, 1), _round_step(end, least=1)
    return _axis(label, np.arange(0, end + 1, step, dtype=np.float64), end=end)


def linear_axis(label: str, low: float, high: float, unit: str = "", least_step: float = 0) -> Axis:
    """Return an axis that covers `low` to `high`, and ends on round labels."""
    step = _round_step(high - low, least_step)
    first = floor(low / step)
    last = max(ceil(high / step), first + 1)
    return _axis(label, np.array([step * n for n in range(first, last + 1)], float), unit)


def log_axis(label: str, low: float, high: float) -> Axis:
    """Return a logarithmic axis that covers `low` to `high`, which may be 0."""
    digits = (1, 2, 5) if high < 30 * low else (1,)
    ticks = np.array([0, *(n * 10.0**power for power in range(-5, 4) for n in digits)])
    first, last = np.searchsorted(ticks, max(low, 0), "right") - 1, np.searchsorted(ticks, high)
    ticks = ticks[first : max(last, first + 2) + 1]
    return _axis(label, ticks, "", lambda values: np.arcsinh(np.divide(values, _TINY / 2)))


def points(x: Axis, y: Axis, xs: ArrayLike, ys: ArrayLike) -> str:
    """Convert the data `xs` and `ys` to the `points` text of an SVG line on these axes."""
    pairs = np.column_stack([x.place(xs), 100 - y.place(ys)]).tolist()
    return " ".join(f"{across:.1f},{down:.1f}" for across, down in pairs)


def _round_step(span: float, least: float) -> float:
    """Return a round distance between an axis's labels: 1, 2 or 5 times a power of ten."""
    rough = max(span / _MOST_STEPS, least) or 1
    return next(step for n in (1, 2, 5, 10) if (step := n * 10 ** floor(log10(rough))) >= rough)


def _axis(
    label: str,
    ticks: Floats,
    unit: str = "",
    scale: Callable[[ArrayLike], Floats] = np.asarray,
    end: float | None = None,
) -> Axis:
    first, last = scale(ticks[0]), scale(end or ticks[-1])

    def place(values: ArrayLike) -> Floats:
        return 100 * (scale(values) - first) / (last - first)

    return Axis(label, {_tick_label(it) + unit: float(place(it)) for it in ticks}, place)


def _tick_label(value: float) -> str:
    size, suffix = (1e6, "M") if value >= 1e6 else (1e3, "k") if value >= 1e3 else (1, "")
    text = np.format_float_positional(value / size + 0, 8, trim="-")
    return text.replace("-", "\N{MINUS SIGN}") + suffix
