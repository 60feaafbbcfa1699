"""Draws value estimates beside the exact surface, as in Sutton and Barto's figure 5.1."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from blackjack_env.policies.encoder import keys_of
from blackjack_env.solver import solve
from evaluate.chart.strategy.positions import moves_of
from evaluate.sources import game_name

if TYPE_CHECKING:
    from evaluate.chart.values import ValueComparison

Floats = NDArray[np.float64]


def draw_surfaces(comparison: "ValueComparison") -> Figure:
    """A point averages, by visits, the estimated observations of one total and upcard."""
    seen = _fields(comparison)
    across = "dealer_upcard" if seen["dealer_upcard"].any() else "twist_count"
    estimates, exact = (
        it.reshape(len(it), -1).T for it in (comparison.estimates, comparison.exact)
    )
    names = [f"Q of {it.name}" for it in moves_of(comparison.matchup)] if len(exact) > 1 else ["V"]
    playing = seen.get("question", 0) == 0
    rows = [
        (f"{name}, {hands} hands", action, chosen)
        for action, name in enumerate(names[: len(exact)])
        for soft, hands in enumerate(["hard", "soft"])
        if (chosen := playing & (seen["usable_ace"] == soft) & ~np.isnan(estimates[action])).any()
    ]
    figure = Figure((12, 1 + 3.4 * len(rows)), dpi=100, layout="constrained")
    figure.suptitle(f"{game_name(comparison.matchup)}\n{comparison}", parse_math=False, size=11)
    for number, (title, action, chosen) in enumerate(rows):
        at, weights = (seen["hand_value"][chosen], seen[across][chosen]), comparison.visits[chosen]
        mine, true = (_averaged(it[action][chosen], at, weights) for it in (estimates, exact))
        limits = min(mine.min(), true.min()), max(mine.max(), true.max()) + 1e-9
        for column, (label, heights) in enumerate([("estimate", mine), ("exact", true)], 1):
            axes = figure.add_subplot(len(rows), 3, 3 * number + column, projection="3d")
            _draw_surface(axes, heights, at, limits)
            _label(axes, f"{title}: {label}", across)
        axes = figure.add_subplot(len(rows), 3, 3 * number + 3)
        reach = max(abs(mine - true).max(), 1e-6)
        mesh = axes.pcolormesh(*_grid(at), mine - true, cmap="RdBu_r", vmin=-reach, vmax=reach)
        figure.colorbar(mesh, ax=axes)
        _label(axes, "estimate less exact", across)
    return figure


def _fields(comparison: "ValueComparison") -> dict[str, NDArray[np.int64]]:
    """The engine's own fields behind each of the env's observations."""
    matchup = comparison.matchup
    native = solve(matchup.native).observations
    behind = dict(zip(keys_of(matchup.encoder.encode(native)), native, strict=True))
    columns = np.array([behind[key] for key in keys_of(comparison.observations)]).T
    return dict(zip(matchup.layout.fields, columns, strict=True))


def _grid(at: tuple[Any, Any]) -> Any:
    totals, columns = (np.arange(values.min(), values.max() + 1) for values in at)
    return np.meshgrid(columns, totals)


def _averaged(values: Floats, at: tuple[Any, Any], visits: Floats) -> Any:
    sums, weights = np.zeros((2, *_grid(at)[0].shape))
    cells = tuple(index - index.min() for index in at)
    np.add.at(sums, cells, values * (visits + 1e-30))
    np.add.at(weights, cells, visits + 1e-30)
    return sums / np.ma.masked_equal(weights, 0)


def _draw_surface(
    axes: Any, heights: Any, at: tuple[Any, Any], limits: tuple[float, float]
) -> None:
    low, high = limits
    style = {"cmap": "viridis", "vmin": low, "vmax": high, "edgecolor": "white", "linewidth": 0.2}
    axes.plot_surface(*_grid(at), heights.filled(np.nan), **style)
    axes.set_zlim(low, high)
    axes.set_box_aspect(None, zoom=0.9)


def _label(axes: Any, title: str, across: str) -> None:
    meaning = "upcard (1 is an ace)" if across == "dealer_upcard" else "twists taken"
    axes.set(title=title, xlabel=meaning, ylabel="total")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
