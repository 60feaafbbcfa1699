"""The learning curves of several runs, together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter
from numpy.typing import NDArray
from rich.console import RenderableType

from agents.loading import find_run, matchup_of
from agents.runs.curve import read_curve
from agents.runs.run import RUNS, Run
from blackjack_env import InputError
from blackjack_env.matchup import Matchup
from evaluate.console.tables import grid, heading
from evaluate.leaderboard.entries import Candidate, candidates_from, excusing, runs_under
from evaluate.leaderboard.seeds import recipe_names
from evaluate.metrics import Z_95

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1f2328")
_DASHES = ("-", "--", ":", "-.")
_TINY_REGRET = 1e-5  # the axis is linear below this, so that zero has a place


class Curve(NamedTuple):
    """Regret by step; or where no exact value exists, the simulated mean and its 95% reach."""

    run: Run
    steps: NDArray[np.float64]
    values: NDArray[np.float64]
    reach: NDArray[np.float64]


Curves = dict[Matchup, list[Curve]]


def read_curves(names: Sequence[str]) -> Curves:
    curves: Curves = defaultdict(list)
    for candidate in candidates_from([(name, name) for name in names]) or runs_under(RUNS):
        with excusing(candidate):
            curve = _read(candidate)
            curves[matchup_of(curve.run)].append(curve)
    if not curves:
        raise InputError("There is no run with a learning curve. Train one: python -m train.ppo.")
    return curves


def curves_text(curves: Curves) -> Iterator[RenderableType]:
    for matchup, group in curves.items():
        figure = "regret" if matchup.exact else "simulated mean"
        lines = [
            [str(run.folder), f"{steps[-1]:,.0f}", f"{values[0]:z.6f}", f"{values[-1]:z.6f}"]
            for run, steps, values, _ in group
        ]
        yield heading(f"{matchup!s}: {figure}")
        yield grid(["run", "steps", "at first", "at last"], lines)


def curves_figure(curves: Curves) -> Figure:
    figure = Figure((9, 4.6 * len(curves)), dpi=120, layout="constrained")
    for place, (matchup, group) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(len(curves), 1, place)
        _draw_lines(axes, group)
        _dress(axes, matchup, group)
    return figure


def _read(candidate: Candidate) -> Curve:
    if not (run := find_run(candidate.source)):
        raise InputError("It is not a run folder. For a strategy chart, name one policy alone.")
    exact = matchup_of(run).exact
    tag = "exact/regret" if exact else "simulated/mean"
    if not (points := [point for point in read_curve(run.folder) if tag in point]):
        raise InputError("It has no learning curve yet.")
    rows = [
        (p["step"], p[tag], 0 if exact else p.get("simulated/standard_error", 0)) for p in points
    ]
    steps, values, errors = np.array(rows).T
    return Curve(run, steps, values, Z_95 * errors)


def _draw_lines(axes: Axes, curves: list[Curve]) -> None:
    """Runs that differ only by seed share a colour and a line of the key."""
    recipes: dict[str, list[Curve]] = defaultdict(list)
    for name, curve in zip(recipe_names([curve.run for curve in curves]), curves, strict=True):
        recipes[name].append(curve)
    lines, labels = [], []
    for number, (name, seeds) in enumerate(recipes.items()):
        dashes, colour = divmod(number, len(_COLOURS))
        for _, steps, values, reach in seeds:
            (line,) = axes.plot(steps, values, _DASHES[dashes % len(_DASHES)], c=_COLOURS[colour])
            axes.fill_between(steps, values - reach, values + reach, fc=_COLOURS[colour], alpha=0.2)
        lines.append(line)
        labels.append(f"{name} ({len(seeds)} runs)" if seeds[1:] else str(seeds[0].run.folder))
    for text in axes.legend(lines, labels, frameon=False).get_texts():
        text.set_parse_math(False)


def _dress(axes: Axes, matchup: Matchup, curves: list[Curve]) -> None:
    axes.set_title(str(matchup), loc="left", weight="bold", parse_math=False)
    axes.set_xlabel("decisions learned from")
    axes.grid(color="#e6e8eb")
    axes.spines[["top", "right"]].set_visible(False)
    lengths = [curve.steps[-1] for curve in curves if curve.steps[-1]]
    if lengths and max(lengths) > 20 * min(lengths):
        axes.set_xscale("log", nonpositive="mask")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if matchup.exact:
        axes.set_ylabel("exact regret a round")
        axes.set_yscale("symlog", linthresh=_TINY_REGRET, linscale=0.5)
    else:
        axes.set_ylabel("simulated mean a round, with its 95% interval")
        axes.set_yscale("symlog", linthresh=0.1, linscale=2)
        axes.axhline(0, color="#59636e", linewidth=0.8)
    axes.yaxis.set_major_formatter(
        FuncFormatter(lambda y, _: np.format_float_positional(y, 8, trim="-"))
    )
