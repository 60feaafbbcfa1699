"""`strategy_chart`: a chart that can be printed, saved or shown in a notebook."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from blackjack_env.baselines.names import baseline_note
from blackjack_env.charts.chart import Chart
from blackjack_env.charts.chart_file.writing import chart_csv
from blackjack_env.charts.text import chart_text
from blackjack_env.layout import Seat
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup, check_rival, seat_and_rival
from blackjack_env.output.saving import (
    PICTURES,
    FilePath,
    file_format,
    picture_bytes,
    save_figure,
    save_text,
)
from blackjack_env.output.text_tables import as_text, with_note
from blackjack_env.policies import AdaptedPolicy
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.protocols import name_of
from blackjack_env.rules import Rules

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class StrategyChart(Chart):
    """A policy's move in every hand, compared with best play.

    Print it to see it as text. A notebook shows it as a picture.

    Attributes:
        name: The policy's name.
        regret: The expected return of best play, less that of the policy.
        assessment: The policy's exact values, as `Solution.assess` gives them.
        solution: Best play in the game that is charted.
    """

    def save(self, path: FilePath) -> None:
        """Save the chart as a picture, or as a CSV file that `load_policy` reads back.

        Args:
            path: A file name that ends in `.png`, `.svg`, `.pdf` or `.csv`.
        """
        if file_format(path, (*PICTURES, ".csv")) == ".csv":
            save_text(chart_csv(self), path)
        else:
            save_figure(self.figure(), path)

    def figure(self) -> "Figure":
        """Draw the chart as a matplotlib figure."""
        from blackjack_env.charts import picture  # late, as matplotlib is slow to import

        return picture.draw_chart(self)

    def __repr__(self) -> str:
        return as_text(chart_text(self))

    def _repr_png_(self) -> bytes:
        return picture_bytes(self.figure())


def strategy_chart(
    policy: Any,
    rules: MatchupLike | None = None,
    out: FilePath | None = None,
    *,
    seat: Seat | None = None,
    opponent: Any = None,
    dealer: Any = None,
    stochastic: bool = False,
) -> StrategyChart:
    """Return a policy's strategy chart: its move in every hand, with its mistakes marked.

    A mistake's cost is how often the policy gets there, times the expected return that its move
    gives up. The costs add up to the regret.

    Args:
        policy: A policy in any form, or a built-in name such as `"basic"`.
        rules: A preset's name, a TOML file, a `Rules`, an env or an env's id. By default it is
            the game that the policy was trained in, or else `twist`.
        out: A `.png`, `.svg`, `.pdf` or `.csv` file to save the chart to.
        seat: `"dealer"` to chart a policy that deals.
        opponent: The player's policy, when a dealer is charted. By default it is `"optimal"`.
        dealer: A policy that deals in place of the scripted dealer.
        stochastic: Sample from the softmax of the policy's logits, and do not play greedily.

    Returns:
        The chart, which can be printed, saved or shown in a notebook.

    Example:
        >>> chart = bj.strategy_chart("stick-on-17", "sutton-barto")
        >>> round(chart.regret, 4)
        0.0327
    """
    seat, _ = seat_and_rival(seat, opponent, dealer)
    if rules is None:
        own = policy.interface if isinstance(policy, AdaptedPolicy) else Interface(Rules())
        rules, seat = Matchup(replace(own, seat="player")), seat or own.seat
    matchup = as_matchup(rules)
    if seat == "dealer" and opponent is None and matchup.rival is None:
        opponent = "optimal"
    if seat not in (None, matchup.seat) or opponent is not None or dealer is not None:
        matchup = as_matchup(matchup, seat or "player", opponent, dealer)
    check_rival(matchup)
    name = with_note(name_of(policy), baseline_note(policy, matchup))
    chart = StrategyChart.of(matchup, matchup.adapt(policy, stochastic), name)
    if out is not None:
        chart.save(out)
    return chart
