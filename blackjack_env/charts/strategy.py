"""`strategy_chart`: a chart that can be printed, saved or shown in a notebook."""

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
    def save(self, path: FilePath) -> None:
        """As a PNG, SVG or PDF picture, or as a CSV file that `load_policy` reads back."""
        if file_format(path, (*PICTURES, ".csv")) == ".csv":
            save_text(chart_csv(self), path)
        else:
            save_figure(self.figure(), path)

    def figure(self) -> "Figure":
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
) -> StrategyChart:
    """The chart and regret of a policy in any form, also saved to `out` if given.

    `rules` may be an env or its id. Without it, a trained policy is charted in its own game.
    """
    seat, _ = seat_and_rival(seat, opponent, dealer)
    if rules is None:
        own = policy.interface if isinstance(policy, AdaptedPolicy) else Interface(Rules())
        rules, seat = (
            Matchup(own.rules, "player", None, own.encoding, own.wrappers),
            seat or own.seat,
        )
    matchup = as_matchup(rules)
    if seat == "dealer" and opponent is None and matchup.rival is None:
        opponent = "optimal"
    if seat not in (None, matchup.seat) or opponent is not None or dealer is not None:
        matchup = as_matchup(matchup, seat or "player", opponent, dealer)
    check_rival(matchup)
    name = with_note(name_of(policy), baseline_note(policy, matchup))
    chart = StrategyChart.of(matchup, matchup.adapt(policy), name)
    if out is not None:
        chart.save(out)
    return chart
