"""`python -m evaluate.chart`: a policy's strategy chart, or the learning curves of runs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from agents.runs.files import replacing
from blackjack_env import InputError
from evaluate.chart.strategy import StrategyChart
from evaluate.chart.text import chart_text
from evaluate.console.flags import Switch, flag, read_flags, short_errors
from evaluate.console.tables import show
from evaluate.matchup_flags import MatchupFlags, check_rival
from evaluate.sources import caveat, errors_named, with_note

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = (".png", ".svg", ".pdf")


@dataclass(frozen=True, kw_only=True)
class Flags(MatchupFlags):
    """Draw a policy's strategy chart beside best play, or the learning curves of runs."""

    policies: Annotated[tyro.conf.Positional[tuple[str, ...]], flag("POLICY...")] = ()
    """One policy, named as for python -m evaluate. Several runs give their learning curves."""
    curves: Switch = False
    """Plot learning curves, even of one run. With no run named: of all in runs/."""
    out: Annotated[Path | None, flag("FILE", aliases=["--png"])] = None
    """The picture to write: else strategy-POLICY.png, or learning-curves.png."""


@short_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    flags = read_flags(Flags, "python -m evaluate.chart", arguments)
    flags.check()
    if flags.out and flags.out.suffix.lower() not in _FORMATS:
        raise InputError(f"--out must end in one of {', '.join(_FORMATS)}, unlike {flags.out}.")
    if flags.curves or len(flags.policies) > 1:
        _plot_curves(flags)
    elif flags.policies:
        _chart_strategy(flags.policies[0], flags)
    else:
        raise InputError("Name a policy, such as latest or optimal, or ask for --curves.")


def _chart_strategy(name: str, flags: Flags) -> None:
    from evaluate.chart.picture import draw_chart  # late, as matplotlib is slow to import

    run = flags.run_of(name)
    matchup = flags.matchup(run)
    check_rival(matchup)
    with errors_named(name):
        chart = StrategyChart.of(matchup, flags.policy(name, matchup.rules, matchup.seat))
    title = with_note(name, caveat(name, run, matchup))
    show(chart_text(chart, title))
    stem = run.folder.resolve().name if run else f"{Path(name).name}-{matchup.rules.name}"
    usual = "strategy-" + re.sub(r"[^\w=.,-]+", "-", stem)[:200] + ".png"
    _save(draw_chart(chart, title), flags.out or Path(usual))


def _plot_curves(flags: Flags) -> None:
    from evaluate.chart.curves import curves_figure, curves_text, read_curves

    if flags.rules.given or flags.given_seat:
        raise InputError("Learning curves are as recorded in training. Drop the rules and seats.")
    curves = read_curves(flags.policies)
    show(curves_text(curves))
    _save(curves_figure(curves), flags.out or Path("learning-curves.png"))


def _save(figure: "Figure", path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            figure.savefig(draft)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Change --out.") from None
    print(f"\nSaved {path}")
