"""Draws a round robin: blue where the player wins, red where the dealer does."""

from collections.abc import Sequence
from textwrap import fill

import numpy as np
from matplotlib.colors import AsinhNorm
from matplotlib.figure import Figure
from numpy.typing import NDArray

_LINEAR_UP_TO = 0.02  # beyond this return colours change slowly, so that random play drowns nothing
_LABEL_LETTERS = 40


def heat_map(
    title: str, players: Sequence[str], dealers: Sequence[str], returns: NDArray[np.float64]
) -> Figure:
    size = (max(3.5 + 0.72 * len(dealers), 7), 2.6 + 0.42 * len(players))
    figure = Figure(size, dpi=110, layout="constrained")
    axes = figure.subplots()
    limit = max(float(np.nanmax(abs(returns))), _LINEAR_UP_TO)
    shade = AsinhNorm(_LINEAR_UP_TO, -limit, limit)
    axes.pcolormesh(returns, cmap="RdBu", norm=shade, edgecolors="white", linewidth=1)
    for (row, column), value in np.ndenumerate(returns):
        if not np.isnan(value):
            ink = "white" if abs(shade(value) - 0.5) > 0.3 else "black"
            text = f"{value:+z.4f}".replace("-", "\N{MINUS SIGN}")
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=ink, size=9)
    axes.set_xticks(
        np.arange(len(dealers)) + 0.5,
        _short(dealers),
        parse_math=False,
        rotation=35,
        ha="right",
        rotation_mode="anchor",
    )
    axes.set_yticks(np.arange(len(players)) + 0.5, _short(players), parse_math=False)
    axes.set(xlabel="dealer", ylabel="player", frame_on=False)
    axes.tick_params(length=0)
    axes.invert_yaxis()
    key = "Blue: the player wins. Red: the dealer wins."
    figure.suptitle(f"{fill(title, 70)}\n{key}", parse_math=False)
    return figure


def _short(labels: Sequence[str]) -> list[str]:
    """A long path keeps its end, which tells runs apart."""
    return [
        name if len(name) <= _LABEL_LETTERS else "…" + name[-_LABEL_LETTERS:] for name in labels
    ]
