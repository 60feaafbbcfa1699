"""`strategy_chart`: a chart that can be printed, saved or shown in a notebook."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from blackjack_env import InputError
from blackjack_env.matchup import Matchup, MatchupLike
from evaluate.chart.saving import (
    PICTURES,
    FilePath,
    file_format,
    picture_bytes,
    save_figure,
    save_text,
)
from evaluate.chart.strategy.chart import Chart
from evaluate.chart.strategy.counts import one_round
from evaluate.chart.strategy.csv_file import chart_csv
from evaluate.chart.strategy.text import chart_text
from evaluate.cli import RuleFlags
from evaluate.console.tables import as_text
from evaluate.game.record import human_policy, played_rules
from evaluate.scoring.matchup_flags import MatchupFlags, check_rival
from evaluate.scoring.sources import Source, caveat, errors_named, source_name, with_note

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
    policy: Source,
    rules: MatchupLike | None = None,
    out: FilePath | None = None,
    scores: FilePath | None = None,
    **flags: Any,
) -> StrategyChart:
    """The chart and regret of a name or a policy in any form, also saved to `out` if given.

    `rules` may be an env or its id. The other keywords are those of `leaderboard`.
    """
    asked = MatchupFlags(rules=RuleFlags(rules=rules or ""), **flags)  # type: ignore[call-arg]
    asked.check()
    chart = chart_of(policy, asked, scores)
    if out is not None:
        chart.save(out)
    return chart


def chart_of(source: Source, flags: MatchupFlags, scores: FilePath | None = None) -> StrategyChart:
    if isinstance(source, str) and source.strip().lower() == "human":
        return _human_chart(flags, Path(scores) if scores else None)
    run, name = flags.run_of(source), source_name(source)
    matchup = flags.matchup(run)
    check_rival(matchup)
    with errors_named(name):
        policy = flags.policy(source, matchup)
        return StrategyChart.of(matchup, policy, with_note(name, caveat(source, run, matchup)))


def _human_chart(flags: MatchupFlags, scores: Path | None) -> StrategyChart:
    asked = flags.matchup(usual_rules=next(iter(played_rules(scores, drills=True)), None))
    if asked.rival:
        raise InputError("Your chart is of your play against the scripted dealer. Drop the seats.")
    matchup = Matchup(one_round(asked.rules))
    policy = matchup.adapt(human_policy(asked.rules, scores))
    return StrategyChart.of(matchup, policy, "human", partial=True)
