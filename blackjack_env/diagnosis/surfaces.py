"""Draws value estimates beside the exact surface, as in Sutton and Barto's figure 5.1."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from blackjack_env.arrays import Floats
from blackjack_env.layout import ACTION_NAMES, PLAY


def draw_surfaces(
    title: str, fields: dict[str, Any], estimates: Floats, exact: Floats, visits: Floats
) -> Figure:
    """The values have a column for V or for each action. A point averages its hands by visits."""
    across = "dealer_upcard" if fields["dealer_upcard"].any() else "twist_count"
    meaning = "upcard (1 is an ace)" if across == "dealer_upcard" else "twists taken"
    names = [f"Q of {name}" for name in ACTION_NAMES] if exact.shape[1] > 1 else ["V"]
    known = ~np.isnan(estimates.T) & (fields.get("question", PLAY) == PLAY)
    rows = [
        (f"{names[action]}, {hands} hands", action, chosen)
        for action in range(len(known))
        for soft, hands in enumerate(["hard", "soft"])
        if (chosen := known[action] & (fields["usable_ace"] == soft)).any()
    ]
    figure = Figure((12, 1.4 + 3.4 * len(rows)), dpi=100, layout="constrained")
    figure.suptitle(title, parse_math=False, size=11)
    for row, (name, action, chosen) in enumerate(rows):
        places = fields[across][chosen], fields["hand_value"][chosen]
        grid = np.meshgrid(*(np.arange(it.min(), it.max() + 1) for it in places))
        mine, true = (
            _averaged(it[chosen, action], places, visits[chosen]) for it in (estimates, exact)
        )
        low, high = min(mine.min(), true.min()), max(mine.max(), true.max()) + 1e-9
        for column, (label, heights) in enumerate([("estimate", mine), ("exact", true)], 1):
            axes: Any = figure.add_subplot(len(rows), 3, 3 * row + column, projection="3d")
            style = {"cmap": "viridis", "edgecolor": "white", "linewidth": 0.2}
            axes.plot_surface(*grid, heights.filled(np.nan), vmin=low, vmax=high, **style)
            axes.set_zlim(low, high)
            axes.set_box_aspect(None, zoom=0.9)
            _label(axes, f"{name}: {label}", meaning)
        axes = figure.add_subplot(len(rows), 3, 3 * row + 3)
        reach = max(abs(mine - true).max(), 1e-6)
        figure.colorbar(axes.pcolormesh(*grid, mine - true, cmap="RdBu_r", vmin=-reach, vmax=reach))
        _label(axes, "estimate less exact", meaning)
    return figure


def _averaged(values: Floats, places: tuple[Any, Any], visits: Floats) -> Any:
    cells = tuple(index - index.min() for index in reversed(places))
    sums, weights = np.zeros((2, *(index.max() + 1 for index in cells)))
    np.add.at(sums, cells, values * (visits + 1e-30))
    np.add.at(weights, cells, visits + 1e-30)
    return sums / np.ma.masked_equal(weights, 0)


def _label(axes: Any, title: str, across: str) -> None:
    axes.set(title=title, xlabel=across, ylabel="total")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator(5, integer=True))
