"""Draws what a memory has learned: its count, and its bets through one shoe."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike

RANK_NAMES = ("ace", *"23456789", "ten")
_LEARNED, _EXACT, _HI_LO = "#d55e00", "#0072b2", "#b4b9bf"


def memory_figure(
    title: str, counts: dict[str, ArrayLike], edges: ArrayLike, bets: ArrayLike
) -> Figure:
    """`counts` has three labelled rows of tags: the learned, the exact and Hi-Lo's."""
    figure = Figure(figsize=(12, 4.8), dpi=110, layout="constrained")
    figure.suptitle(title, weight="bold", parse_math=False)
    axes = figure.subplot_mosaic([["tags", "edge"], ["tags", "bet"]], height_ratios=[2, 1])
    _draw_tags(axes["tags"], counts)
    _draw_shoe(axes["edge"], axes["bet"], edges, bets)
    for panel in axes.values():
        panel.spines[["top", "right"]].set_visible(False)
    return figure


def _draw_tags(axes: Axes, counts: dict[str, ArrayLike]) -> None:
    places = np.arange(len(RANK_NAMES))
    bars = zip((-0.27, 0, 0.27), (_LEARNED, _EXACT, _HI_LO), counts.items(), strict=True)
    for shift, colour, (label, tags) in bars:
        scale = np.sqrt(np.mean(np.square(tags))) or 1
        axes.bar(places + shift, np.divide(tags, scale), 0.27, color=colour, label=label)
    axes.axhline(0, color="black", linewidth=0.6)
    axes.set_xticks(places, RANK_NAMES)
    axes.set(title="How a card seen moves the bet", ylabel="each scaled to a root mean square of 1")
    axes.legend(frameon=False, loc="lower center")


def _draw_shoe(edge: Axes, bet: Axes, edges: ArrayLike, bets: ArrayLike) -> None:
    rounds = np.arange(1, np.size(bets) + 1)
    edge.axhline(0, color="black", linewidth=0.6)
    edge.plot(rounds, edges, ".-", color=_EXACT)
    edge.set(title="The first shoe in which it made its largest bet", ylabel="exact edge")
    edge.yaxis.set_major_formatter(PercentFormatter(1))
    edge.tick_params(labelbottom=False)
    bet.sharex(edge)
    bet.bar(rounds, bets, color=_LEARNED)
    bet.set(xlabel="round", ylabel="its bet")
    for axis in (bet.xaxis, bet.yaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True))
