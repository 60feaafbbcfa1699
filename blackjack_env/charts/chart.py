"""A policy beside best play, as data. The text, the picture and the browser are views of it."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from blackjack_env.charts.by_count import assess_at_zero, count_panels, one_round
from blackjack_env.charts.cells import (
    ILLEGAL,
    MISSING,
    Cell,
    Panel,
    PanelBuilder,
    Symbol,
    column_meaning,
    moves_of,
)
from blackjack_env.matchup import Matchup, game_name
from blackjack_env.output.text_tables import percent
from blackjack_env.policies import AdaptedPolicy, NoExactValue
from blackjack_env.policies.protocols import without_policy_warnings
from blackjack_env.solver import Assessment, Solution, solve
from blackjack_env.solver.shoe.fresh import FreshShoeAdvice

_NO_COST = 1e-13


class CellCost(NamedTuple):
    where: str
    correction: str
    cost: float  # in a round


@dataclass(frozen=True, repr=False)
class Chart:
    name: str
    matchup: Matchup
    solved: Matchup
    """The nearest game that has an exact value. `solution` and `assessment` are of that."""
    solution: Solution
    assessment: Assessment
    hands: list[Panel]
    by_count: list[Panel]
    unmet_share: float
    """Of a record of play: the share of decisions that it lacks, and is taken to make best."""

    @classmethod
    def of(
        cls, matchup: Matchup, policy: AdaptedPolicy, name: str = "Strategy", partial: bool = False
    ) -> Self:
        """With `partial` the policy is a record of play, taken as best where it has no entry."""
        if policy.has_memory:
            raise NoExactValue("A policy with memory has no chart. The leaderboard scores it.")
        rules = matchup.shown_to(policy).rules
        with without_policy_warnings():
            if rules.solvable:
                solvable = rules if matchup.exact else rules.replace(decks=None)
                solution = solve(solved := replace(matchup.native, rules=solvable))
                assessment = solution.assess(policy)
            else:
                solved = Matchup(one_round(rules))
                solution = FreshShoeAdvice(solved.rules).solution
                assessment = assess_at_zero(rules, policy, solution)
        unmet = (assessment.missing > 0) & partial
        if partial:
            best = solution.assess(solution.policy).chances
            assessment = solution.assess(np.where(unmet[:, None], best, assessment.chances))
        builder = PanelBuilder(solved, solution, assessment, moves_of(matchup), unmet)
        by_count = [] if rules.solvable else count_panels(rules, policy, builder)
        share = float(np.average(unmet, weights=assessment.visits))
        return cls(name, matchup, solved, solution, assessment, builder.panels(), by_count, share)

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
        values = f"return {self.assessment.expected_return:+.6f} a round, regret {regret}"
        if self.unmet_share:
            lines = [f"If the hands not met are played best: {values}."]
            lines += [f"Those make up {percent(self.unmet_share)} of the decisions."]
        elif self.matchup.exact:
            lines = [f"Exact {values}."]
        elif self.matchup.rules.solvable:
            lines = [f"With an endless deck, as these decks have no exact value: {values}."]
        else:
            lines = [f"Its play at a count of 0, from a fresh shoe at a flat bet: {values}."]
        stick = moves_of(self.matchup)[0].name
        shares = {
            f"are illegal moves, which are played as {stick}": self.assessment.illegal_share,
            "are at observations that its table has no entry for": self.assessment.missing_share,
        }
        return lines + [
            f"Warning: {percent(share)} of its decisions {what}."
            for what, share in shares.items()
            if share
        ]

    @property
    def axes(self) -> str:
        return f"Rows: the hand. Columns: {column_meaning(self.matchup)}."

    @property
    def cells(self) -> list[Cell]:
        return [cell for panel in self.hands + self.by_count for cell in panel.cells.values()]

    @property
    def moves(self) -> list[Symbol]:
        """Those that a key must explain."""
        used = {move for cell in self.cells for move in (cell.move, cell.best)}
        every = [move for panel in self.hands for move in panel.symbols] + [ILLEGAL, MISSING]
        return [move for move in dict.fromkeys(every) if move in used]

    def mistakes(self, most: int) -> list[CellCost]:
        """The costliest cells, then all the others as one. The costs add up to the regret."""
        found = [
            CellCost(panel.describe(key), _correction(cell), cell.cost)
            for panel in self.hands
            for key, cell in panel.cells.items()
            if abs(cell.cost) > _NO_COST
        ]
        found.sort(key=lambda mistake: -mistake.cost)
        if len(rest := found[most:]) < 2:
            return found
        others = CellCost(f"{len(rest)} other cells", "", sum(mistake.cost for mistake in rest))
        return [*found[:most], others]

    def cost_and_share(self, cost: float) -> tuple[str, str]:
        """A small regret gets more decimals, to tell its parts apart."""
        decimals = 9 if _NO_COST < abs(self.regret) < 1e-4 else 6
        return f"{cost:z.{decimals}f}", f"{cost / self.regret:.1%}" if self.regret else ""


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
