"""The learning curves of runs. Runs that differ only by seed are drawn as a median and a band."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from rich.console import RenderableType

from blackjack_env.arrays import Floats
from blackjack_env.errors import InputError
from blackjack_env.matchup import Matchup
from blackjack_env.output.export import as_csv
from blackjack_env.output.saving import FilePath, save_figure, save_text
from blackjack_env.output.text_tables import grid, heading
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.protocols import errors_named
from blackjack_env.runs.curve import read_curve
from blackjack_env.runs.run import RUNS, Run, find_run, is_run, run_folders
from blackjack_env.runs.scorer import Z_95
from blackjack_env.runs.seeds import pooling_notes, recipe_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Scale = Literal["linear", "log"]

_SIMULATED = "simulated/mean"
_METRICS = {  # a run is plotted by the first of these that it has
    "exact/exploitability": "exact exploitability",
    "exact/regret": "exact regret",
    _SIMULATED: "simulated mean",
}
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1f2328")
_DASHES = ("-", "--", ":", "-.")
_FEWEST_TICKS = 3
_TINY_REGRET = 1e-5  # the log axis is linear below this, so that zero has a place


class Curve(NamedTuple):
    """One learning curve, with a shaded band from `low` to `high`.

    For one run that was scored by simulation, the band is the 95% confidence interval. For the
    median of several runs, it goes from the 25th to the 75th percentile.
    """

    runs: list[Run]
    steps: Floats
    values: Floats
    low: Floats
    high: Floats


class Plot(NamedTuple):
    """The game and the metric of one plot. Curves with the same `Plot` are drawn together."""

    matchup: Matchup
    tag: str
    rival_digest: str | None
    """A hash of the opponent's policy, which tells apart two opponents with the same name."""

    @property
    def is_exact(self) -> bool:
        return self.tag != _SIMULATED

    @property
    def metric(self) -> str:
        """The label of the vertical axis."""
        return _METRICS[self.tag] + " a round" * (not self.matchup.rules.goal)


Curves = dict[Plot, list[Curve]]


def learning_curves(
    runs: FilePath | Iterable[FilePath] = (),
    *,
    each_seed: bool = False,
    x_scale: Scale | None = None,
    y_scale: Scale = "log",
) -> "Figure":
    """Plot the regret of training runs against their steps, with one plot for each game.

    Runs that differ only by seed are drawn as their median, with the middle half as a band.

    Args:
        runs: A run's folder, a folder of runs, or several of either. By default it is `runs/`.
        each_seed: Whether to draw a line for every run, in place of the median.
        x_scale: `"linear"` or `"log"`. By default it is log if the runs differ much in length.
        y_scale: `"linear"` or `"log"`. The log scale is linear near zero, so that 0 can be drawn.

    Returns:
        A matplotlib figure, which `savefig` saves.

    Example:
        >>> with bj.Recorder("mine", "twist") as recorder:
        ...     for step, total in enumerate([20, 19, 17]):
        ...         _ = recorder.record(step, f"stick-on-{total}")
        >>> bj.learning_curves("runs").savefig("curves.png")
    """
    listed = runs if isinstance(runs, Iterable) and not isinstance(runs, str) else [runs]
    return _figure(read_curves(list(map(str, listed))), each_seed, x_scale, y_scale)


def read_curves(names: Sequence[str]) -> Curves:
    curves: Curves = defaultdict(list)
    for name in names or [str(RUNS)]:
        inside = [] if is_run(name) else sorted(map(str, run_folders(Path(name))))
        for each in inside or ([name] if names else []):
            try:
                with errors_named(each):
                    plot, curve = _read(each)
                curves[plot].append(curve)
            except InputError as error:
                if not inside:
                    raise
                print(f"Left out: {error}", file=sys.stderr)
    if not curves:
        raise InputError("There is no run with a learning curve. Train one: python -m train.ppo.")
    for group in curves.values():
        for note in pooling_notes([curve.runs[0] for curve in group]):
            print(note, file=sys.stderr)
    return curves


def curves_text(curves: Curves) -> Iterator[RenderableType]:
    for (matchup, tag, _), group in curves.items():
        lines = [
            [str(run.folder), f"{steps[-1]:,.0f}", f"{values[0]:z.6f}", f"{values[-1]:z.6f}"]
            for (run,), steps, values, *_ in group
        ]
        yield heading(f"{matchup!s}: {_METRICS[tag]}")
        yield grid(["run", "steps", "at first", "at last"], lines)


def save_curves(
    curves: Curves, path: FilePath, each_seed: bool, x_scale: Scale | None, y_scale: Scale
) -> None:
    if Path(path).suffix.lower() != ".csv":
        return save_figure(_figure(curves, each_seed, x_scale, y_scale), path)
    records = [
        {"game": str(matchup), "figure": tag, "runs": len(curve.runs)}
        | {"name": label if curve.runs[1:] else str(curve.runs[0].folder), "step": int(step)}
        | {"value": value, "low": low, "high": high}
        for (matchup, tag, _), group in curves.items()
        for label, lines in _by_label(group, each_seed).items()
        for curve in lines
        for step, value, low, high in np.column_stack(curve[1:]).tolist()
    ]
    save_text(as_csv(records), path)


def _figure(curves: Curves, each_seed: bool, x_scale: Scale | None, y_scale: Scale) -> "Figure":
    from matplotlib.figure import Figure  # late, as matplotlib is slow to import

    if {x_scale or "log", y_scale} - {"linear", "log"}:
        raise InputError("x_scale and y_scale must be 'linear' or 'log'.")
    figure = Figure((9, 4.6 * len(curves)), dpi=120, layout="constrained")
    for place, (plot, group) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(len(curves), 1, place)
        _draw_lines(axes, _by_label(group, each_seed))
        lengths = [curve.steps[-1] for curve in group if curve.steps[-1]]
        unequal = lengths and max(lengths) > 20 * min(lengths)
        _style_axes(axes, plot, x_scale or ("log" if unequal else "linear"), y_scale)
    return figure


def _read(name: FilePath) -> tuple[Plot, Curve]:
    if not (run := find_run(name)):
        raise InputError("It is not a run folder. For a strategy chart, name one policy alone.")
    points = read_curve(run.folder)
    if not (tag := next((tag for tag in _METRICS if any(tag in it for it in points)), None)):
        raise InputError("It has no learning curve yet.")
    rows = [(p["step"], p[tag], p.get("simulated/standard_error", 0)) for p in points if tag in p]
    steps, values, errors = np.array(rows).T
    reach = Z_95 * errors if tag == _SIMULATED else 0
    config = run.config
    matchup = Matchup(Interface(config.rules, config.seat), config.rival)
    plot = Plot(matchup, tag, config.rival_digest)
    return plot, Curve([run], steps, values, values - reach, values + reach)


def _by_label(curves: list[Curve], each_seed: bool) -> dict[str, list[Curve]]:
    """Group the curves by their label in the legend, and return the lines to draw for each.

    Runs that differ only by seed become one median line, unless `each_seed` is set. An unfinished
    run gets a label of its own, as it would cut the median short.
    """
    recipes: dict[str, dict[object, Curve]] = defaultdict(dict)
    for name, curve in zip(recipe_names([it.runs[0] for it in curves]), curves, strict=True):
        (run,) = curve.runs
        if run.finished:
            recipes[name][run.config.seed] = curve  # a repeated seed counts once
        else:
            recipes[f"{run.folder} (unfinished)"][None] = curve
    labelled = {}
    for name, by_seed in recipes.items():
        seeds = list(by_seed.values())
        if len(seeds) == 1:
            labelled[name if None in by_seed else str(seeds[0].runs[0].folder)] = seeds
        elif each_seed:
            labelled[f"{name} ({len(seeds)} runs)"] = seeds
        else:
            labelled[f"{name} (median and middle half of {len(seeds)} runs)"] = [_median(seeds)]
    return labelled


def _median(curves: list[Curve]) -> Curve:
    """Return the median of several learning curves, over the range of steps that they all cover.

    Each curve is interpolated, as the runs may have been scored at different steps.
    """
    steps = np.unique(np.concatenate([curve.steps for curve in curves]))
    first, last = max(it.steps[0] for it in curves), min(it.steps[-1] for it in curves)
    steps = steps[(first <= steps) & (steps <= last)]
    values = [np.interp(steps, curve.steps, curve.values) for curve in curves]
    runs = [run for curve in curves for run in curve.runs]
    return Curve(runs, steps, *np.percentile(values, [50, 25, 75], axis=0))


def _draw_lines(axes: "Axes", labelled: dict[str, list[Curve]]) -> None:
    handles = []
    for number, curves in enumerate(labelled.values()):
        dashes, colour = divmod(number, len(_COLOURS))
        for _, steps, values, low, high in curves:
            (line,) = axes.plot(steps, values, _DASHES[dashes % len(_DASHES)], c=_COLOURS[colour])
            axes.fill_between(steps, low, high, fc=_COLOURS[colour], alpha=0.2)
        handles.append(line)
    for text in axes.legend(handles, list(labelled), frameon=False).get_texts():
        text.set_parse_math(False)


def _style_axes(axes: "Axes", plot: Plot, x_scale: Scale, y_scale: Scale) -> None:
    from matplotlib.ticker import EngFormatter, Locator, MaxNLocator, SymmetricalLogLocator

    simulated = not plot.is_exact
    axes.set_title(str(plot.matchup), loc="left", weight="bold", parse_math=False)
    axes.set(xlabel="decisions learned from", ylabel=plot.metric)
    axes.grid(color="#e6e8eb")
    axes.spines[["top", "right"]].set_visible(False)
    if x_scale == "log":
        axes.set_xscale("log", nonpositive="mask")
    if y_scale == "log":
        linear_up_to, stretch = (0.1, 2) if simulated else (_TINY_REGRET, 0.5)
        axes.set_yscale("symlog", linthresh=linear_up_to, linscale=stretch)
    axes.autoscale_view()  # the margins were worked out for a linear axis
    if y_scale == "log":
        # A short run spans less than a decade, where powers of ten would leave one label or none.
        (low, high), scale = axes.get_ylim(), axes.yaxis.get_transform()
        locator: Locator
        for locator in (SymmetricalLogLocator(scale, subs) for subs in ([1], [1, 2, 5])):
            if sum(low <= tick <= high for tick in locator.tick_values(low, high)) >= _FEWEST_TICKS:
                break
        else:
            locator = MaxNLocator(5, steps=[1, 2, 5, 10])
        axes.yaxis.set_major_locator(locator)
    if simulated:
        axes.axhline(0, color="#59636e", linewidth=0.8)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter(lambda y, _: np.format_float_positional(y, 8, trim="-"))
