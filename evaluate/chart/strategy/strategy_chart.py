"""A strategy chart, ready to be printed or saved."""

from dataclasses import dataclass, replace
from io import BytesIO
from typing import TYPE_CHECKING, Any, NamedTuple

from blackjack_env.matchup import Matchup, MatchupLike
from blackjack_env.policies import NoExactValue, has_memory
from blackjack_env.solver import Assessment, solve
from blackjack_env.solver.shoe.fresh import FreshShoeAdvice
from evaluate.chart.saving import PICTURES, FilePath, file_format, save_figure, save_text
from evaluate.chart.strategy.counts import AtCount, count_panels, one_round
from evaluate.chart.strategy.csv_file import chart_csv
from evaluate.chart.strategy.panels import Cell, Panel, PanelBuilder
from evaluate.chart.strategy.positions import (
    ACE_ANSWERS,
    ILLEGAL,
    INSURANCE_ANSWERS,
    MISSING,
    Symbol,
    column_meaning,
    moves_of,
)
from evaluate.chart.strategy.text import chart_text
from evaluate.cli import RuleFlags
from evaluate.console.tables import as_text
from evaluate.matchup_flags import MatchupFlags, check_rival
from evaluate.sources import (
    Source,
    caveat,
    errors_named,
    faults_unannounced,
    game_name,
    percent,
    source_name,
    with_note,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NO_COST = 1e-13


class Mistake(NamedTuple):
    where: str
    what: str
    cost: float  # in a round


@dataclass(frozen=True, repr=False)
class StrategyChart:
    """Print it, save it, or leave it as the last line of a notebook's cell."""

    name: str
    matchup: Matchup
    hands: list[Panel]
    by_count: list[Panel]
    assessment: Assessment
    """Of the nearest game that has an exact value, as `summary` says."""

    @classmethod
    def of(cls, matchup: Matchup, policy: Any, name: str = "Strategy") -> "StrategyChart":
        """`policy` takes the engine's own observations, as `Matchup.adapt` makes it do."""
        if has_memory(policy):
            raise NoExactValue("A policy with memory has no chart. The leaderboard scores it.")
        rules, moves = matchup.rules, moves_of(matchup)
        if rules.solvable:
            solved = replace(
                matchup.native, rules=rules if matchup.exact else rules.replace(decks=None)
            )
            best = solve(solved)
        else:
            solved = Matchup(one_round(rules))
            best = FreshShoeAdvice(solved.rules).solution
        with faults_unannounced():
            assessment = (
                best.assess(policy) if rules.solvable else AtCount(rules, policy, 0).assess(best)
            )
        builder = PanelBuilder(solved, best, assessment, moves)
        by_count = (
            [] if rules.solvable else count_panels(rules, policy, best, builder.positions, moves)
        )
        return cls(name, matchup, builder.panels(), by_count, assessment)

    def save(self, path: FilePath) -> None:
        """As a PNG, SVG or PDF picture, or as a CSV file that `load_policy` reads back."""
        if file_format(path, (*PICTURES, ".csv")) == ".csv":
            save_text(chart_csv(self.matchup, self.assessment), path)
        else:
            save_figure(self.figure(), path)

    def figure(self) -> "Figure":
        from evaluate.chart.strategy.picture import (
            draw_chart,  # late, as matplotlib is slow to import
        )

        return draw_chart(self)

    def __repr__(self) -> str:
        return as_text(chart_text(self))

    def _repr_png_(self) -> bytes:
        self.figure().savefig(picture := BytesIO(), format="png")
        return picture.getvalue()

    @property
    def regret(self) -> float:
        return self.assessment.regret

    @property
    def title(self) -> str:
        return f"{self.name} on {game_name(self.matchup)}"

    @property
    def summary(self) -> list[str]:
        """A few sentences."""
        regret, _ = self.cost_and_share(self.regret)
        figures = f"return {self.assessment.expected_return:+.6f} a round, regret {regret}"
        if self.matchup.exact:
            lines = [f"Exact {figures}."]
        elif self.matchup.rules.solvable:
            lines = [f"With an endless deck, as these decks have no exact value: {figures}."]
        else:
            lines = [f"Its play at a count of 0, from a fresh shoe at a flat bet: {figures}."]
        stick = moves_of(self.matchup)[0].name
        faults = {
            f"are illegal moves, which are played as {stick}": self.assessment.illegal_share,
            "are at observations that its table has no entry for": self.assessment.missing_share,
        }
        return lines + [
            f"Warning: {percent(share)} of its decisions {fault}."
            for fault, share in faults.items()
            if share
        ]

    @property
    def axes(self) -> str:
        return f"Rows: the hand. Columns: {column_meaning(self.matchup.rules, self.matchup.seat)}."

    @property
    def cells(self) -> list[Cell]:
        return [cell for panel in self.hands + self.by_count for cell in panel.cells.values()]

    @property
    def moves(self) -> list[Symbol]:
        """Those that a key must explain."""
        used = {move for cell in self.cells for move in (cell.move, cell.best)}
        every = (*moves_of(self.matchup), *ACE_ANSWERS, *INSURANCE_ANSWERS, ILLEGAL, MISSING)
        return [move for move in every if move in used]

    def mistakes(self, most: int) -> list[Mistake]:
        """The costliest cells, then all the others as one. The costs add up to the regret."""
        found = [
            Mistake(panel.describe(key), _correction(cell), cell.cost)
            for panel in self.hands
            for key, cell in panel.cells.items()
            if abs(cell.cost) > _NO_COST
        ]
        found.sort(key=lambda mistake: -mistake.cost)
        if len(rest := found[most:]) < 2:
            return found
        others = Mistake(f"{len(rest)} other cells", "", sum(mistake.cost for mistake in rest))
        return [*found[:most], others]

    def cost_and_share(self, cost: float) -> tuple[str, str]:
        """A small regret gets more decimals, to tell its parts apart."""
        decimals = 9 if _NO_COST < abs(self.regret) < 1e-4 else 6
        return f"{cost:z.{decimals}f}", f"{cost / self.regret:.1%}" if self.regret else ""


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


def _correction(cell: Cell) -> str:
    if cell.best is None:  # a tie under best play, which its other moves have broken
        return cell.move.name
    if cell.wrong_move == MISSING:
        return f"{cell.best.name}; it has no entry"
    if cell.wrong_move == ILLEGAL:
        return f"{cell.best.name}, not {ILLEGAL.name}"
    if cell.wrong and cell.move != cell.best:
        return f"{cell.best.name}, not {cell.move.name}"
    return f"{cell.best.name} more often"
