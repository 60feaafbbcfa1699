"""The leaderboard as text. Each game gets two narrow grids, which fit 80 columns."""

from collections.abc import Callable, Iterator
from math import isfinite

from rich.console import RenderableType

from evaluate.console.tables import grid, heading, paragraph
from evaluate.leaderboard.results import Standing, Table
from evaluate.metrics import Z_95
from evaluate.sources import with_note

Columns = list[tuple[str, Callable[[Standing], str]]]


def _figure(name: str, form: str, scale: float = 1) -> Callable[[Standing], str]:
    def written(row: Standing) -> str:
        value = getattr(row, name)
        return format(value * scale, form) if value is not None and isfinite(value) else ""

    return written


def _with_interval(name: str, error: str) -> Callable[[Standing], str]:
    value, reach = _figure(name, "+.4f"), _figure(error, ".4f", Z_95)
    return lambda row: value(row) and f"{value(row)} {reach(row) or '?':>6}"


def _rates(row: Standing) -> str:
    rates = row.win_rate, row.draw_rate, row.loss_rate, row.bust_rate
    return " ".join(f"{100 * rate:z4.1f}" for rate in rates)


def _score_interval(row: Standing) -> str:
    """How far SCORE moves if the mean is at the far end of its interval."""
    if not (row.deviation and isfinite(row.standard_error)):
        return ""
    reach = Z_95 * row.standard_error
    return f"{1e6 * (2 * abs(row.mean) + reach) * reach / row.deviation**2:,.1f}"


_EXACT: Columns = [
    ("return", _figure("expected_return", "+z.6f")),
    ("regret", _figure("regret", "z.6f")),
    ("+/-", _figure("regret_standard_error", ".6f", Z_95)),
    ("best moves", _figure("best_share", ".2%")),
    ("worst dealer", _figure("worst_dealer_return", "+.6f")),
]
_BETTING: Columns = [
    ("SCORE", _figure("score", ",.1f")),
    ("+/-", _score_interval),
    ("mean bet", _figure("mean_bet", ".2f")),
    ("win/bet", _figure("mean_per_unit_bet", "+.2%")),
    ("deviation", _figure("deviation", ".2f")),
    ("ruin", _figure("risk_of_ruin", ".1%")),
]
_SIMULATED: Columns = [
    ("mean    +/-", _with_interval("mean", "standard_error")),
    ("v best    +/-", _with_interval("difference", "difference_standard_error")),
    (" win draw loss bust", _rates),
]


def table_text(table: Table, bankroll: int) -> Iterator[RenderableType]:
    rows, betting = table.standings, not table.matchup.rules.solvable
    yield heading(str(table.matchup))
    if table.best_return is not None:
        yield paragraph(f"Exact, for each round. Best play returns {table.best_return:+.6f}.")
        yield _grid(rows, _EXACT)
    else:
        over = " Intervals are over whole shoes." if table.matchup.rules.penetration else ""
        yield paragraph(f"No exact value exists here: every figure is simulated.{over}")
    if agents := [row for row in rows if not row.estimate]:
        if betting:
            yield paragraph(f"Ranked by SCORE. Ruin is the risk of ever losing {bankroll:,} units.")
            yield _grid(agents, _BETTING)
        yield paragraph(
            f"Simulated: {min(row.rounds for row in agents):,} rounds each, on the same deals. "
            "The mean win a round and its paired difference from the best policy's, with 95% "
            "intervals; rates in %."
        )
    yield _grid(rows, _SIMULATED)
    yield from (_person_text(row) for row in rows if row.estimate)
    yield from _seeds_text(rows)


def _grid(rows: list[Standing], columns: Columns) -> RenderableType:
    used = [(title, write) for title, write in columns if any(map(write, rows))]
    lines = [[with_note(row.policy, row.note), *(write(row) for _, write in used)] for row in rows]
    return grid(["policy", *(title for title, _ in used)], lines)


def _person_text(row: Standing) -> RenderableType:
    words = (
        f"{row.policy} is an estimate, with 95% intervals, from {row.rounds:,} rounds on record."
    )
    if row.expected_return is None:
        reach = _figure("regret_standard_error", ".4f", Z_95)(row) or "?"
        words += f" By fresh-shoe values its play gave away {row.regret:.4f} +/- {reach} a round."
    return paragraph(words)


def _seeds_text(rows: list[Standing]) -> Iterator[RenderableType]:
    groups = list({row.seed_group.name: row.seed_group for row in rows if row.seed_group}.values())
    if not groups:
        return
    figure = groups[0].figure
    groups.sort(key=lambda group: group.mean, reverse=figure != "regret")
    form, figures = ",.1f" if figure == "score" else "z.6f", ["mean", "deviation", "best", "worst"]
    yield paragraph(f"Runs that differ only by seed: their {figure.replace('score', 'SCORE')}.")
    yield grid(
        ["runs", "seeds", *figures],
        [
            [group.name, str(len(group.seeds)), *(format(getattr(group, f), form) for f in figures)]
            for group in groups
        ],
    )
