"""`python -m evaluate.chart`: a policy's strategy chart, or the learning curves of runs."""

import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated
from zlib import crc32

import tyro

from blackjack_env import InputError
from blackjack_env.charts.text import chart_text
from blackjack_env.matchup import Matchup
from blackjack_env.output.saving import PICTURES, file_format
from blackjack_env.output.text_tables import show
from blackjack_env.runs.learning_curves import Scale, curves_text, read_curves, save_curves
from evaluate.cli import Switch, flag, read_flags, short_errors
from evaluate.named_chart import chart_of
from evaluate.scoring import MatchupFlags

_MAX_NAME_BYTES = 180


@dataclass(frozen=True, kw_only=True)
class ChartFlags(MatchupFlags):
    """Draw a policy's strategy chart beside best play, or the learning curves of runs."""

    policies: Annotated[tyro.conf.Positional[tuple[str, ...]], flag("POLICY...")] = ()
    """One policy, named as for python -m evaluate. Several runs give their learning curves."""
    out: Annotated[Path | None, flag("FILE")] = None
    """A .png, .svg, .pdf or .csv. Default: strategy-POLICY-RULES.png or learning-curves.png."""
    scores: Annotated[Path | None, flag("PATH")] = None
    """The score file to read the policy `human` from. Default: the one in your data folder."""
    curves: Switch = False
    """Plot learning curves, even for one run. If no run is named, plot all those in runs/."""
    each_seed: Switch = False
    """Draw a curve for each run, in place of the median of its seeds."""
    x_scale: Annotated[Scale | None, flag("linear|log")] = None
    """The scale of the steps axis. Default: log if the runs differ much in length."""
    y_scale: Annotated[Scale, flag("linear|log")] = "log"
    """The scale of the regret axis. Default: log, with a linear stretch around zero."""


@short_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    flags = read_flags(ChartFlags, "python -m evaluate.chart", arguments)
    flags.check()
    if flags.out:
        file_format(flags.out, (*PICTURES, ".csv"))
    if flags.curves or len(flags.policies) > 1:
        saved = _plot_curves(flags)
    elif flags.policies:
        saved = _chart_strategy(flags.policies[0], flags)
    else:
        raise InputError("Name a policy, such as latest or optimal, or ask for --curves.")
    print(f"\nSaved {saved}")


def _chart_strategy(name: str, flags: ChartFlags) -> Path:
    if flags.out and flags.out.resolve() == Path(name).resolve():
        raise InputError(f"--out would overwrite {name}, the chart being read. Name another file.")
    with redirect_stdout(sys.stderr):  # a user's policy may print
        chart = chart_of(name, flags, flags.scores)
    show(chart_text(chart))
    chart.save(path := flags.out or _picture_path(name, flags, chart.matchup))
    return path


def _picture_path(name: str, flags: ChartFlags, matchup: Matchup) -> Path:
    """Return the default file name of a chart, such as strategy-optimal-twist.png."""
    run = flags.run_of(name)
    game = "" if run and not (flags.rules.given or flags.given_seat) else matchup
    policy = (run.folder.resolve() if run else Path(name)).name
    stem = "-".join(re.findall(r"[\w=.-]+", f"{policy} {game}"))
    if len(stem.encode()) > _MAX_NAME_BYTES:
        stem = f"{stem[: _MAX_NAME_BYTES // 4]}-{crc32(stem.encode()):08x}"
    return Path(f"strategy-{stem}.png")


def _plot_curves(flags: ChartFlags) -> Path:
    if flags.rules.given or flags.given_seat:
        raise InputError("Learning curves are as recorded in training. Drop the rules and seats.")
    curves, path = read_curves(flags.policies), flags.out or Path("learning-curves.png")
    show(curves_text(curves))
    save_curves(curves, path, flags.each_seed, flags.x_scale, flags.y_scale)
    return path


if __name__ == "__main__":
    main()
