"""`strategy_chart`: a chart that can be printed, saved or shown in a notebook."""

from typing import TYPE_CHECKING, Any

from blackjack_env.matchup import MatchupLike
from evaluate.chart.saving import (
    PICTURES,
    FilePath,
    file_format,
    picture_bytes,
    save_figure,
    save_text,
)
from evaluate.chart.strategy.chart import Chart
from evaluate.chart.strategy.csv_file import chart_csv
from evaluate.chart.strategy.text import chart_text
from evaluate.cli import RuleFlags
from evaluate.console.tables import as_text
from evaluate.matchup_flags import MatchupFlags, check_rival
from evaluate.sources import Source, caveat, errors_named, source_name, with_note

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class StrategyChart(Chart):
    def save(self, path: FilePath) -> None:
        """As a PNG, SVG or PDF picture, or as a CSV file that `load_policy` reads back."""
        if file_format(path, (*PICTURES, ".csv")) == ".csv":
            save_text(chart_csv(self), path)
        else:
            save_figure(self.figure(), path)

    def figure(self) -> "Figure":
        from evaluate.chart.strategy import picture  # late, as matplotlib is slow to import

        return picture.draw_chart(self)

    def __repr__(self) -> str:
        return as_text(chart_text(self))

    def _repr_png_(self) -> bytes:
        return picture_bytes(self.figure())


def strategy_chart(
    policy: Source, rules: MatchupLike | None = None, out: FilePath | None = None, **flags: Any
) -> StrategyChart:
    """The chart and regret of a name or a policy in any form, also saved to `out` if given.

    `rules` may be an env or its id. The other keywords are those of `leaderboard` for the seats.
    """
    asked = MatchupFlags(rules=RuleFlags(rules=rules or ""), **flags)  # type: ignore[call-arg]
    asked.check()
    chart = chart_of(policy, asked)
    if out is not None:
        chart.save(out)
    return chart


def chart_of(source: Source, flags: MatchupFlags) -> StrategyChart:
    run, name = flags.run_of(source), source_name(source)
    matchup = flags.matchup(run)
    check_rival(matchup)
    with errors_named(name):
        policy = flags.policy(source, matchup)
        return StrategyChart.of(matchup, policy, with_note(name, caveat(source, run, matchup)))
