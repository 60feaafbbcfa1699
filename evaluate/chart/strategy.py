"""A strategy chart, ready to be drawn in the terminal or as a picture."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from blackjack_env import Policy
from blackjack_env.matchup import Matchup
from blackjack_env.solver import solve
from blackjack_env.solver.shoe.fresh import FreshShoeAdvice
from evaluate.chart.counts import AtCount, count_panels, one_round
from evaluate.chart.panels import Cell, Panel, Play
from evaluate.chart.positions import ACE_ANSWERS, INSURANCE_ANSWERS, PLAYS, Move, column_meaning

_NO_COST = 1e-13


class Mistake(NamedTuple):
    where: str
    what: str
    cost: float  # in a round


@dataclass(frozen=True)
class StrategyChart:
    matchup: Matchup
    hands: list[Panel]
    by_count: list[Panel]
    expected_return: float
    regret: float

    @classmethod
    def of(cls, matchup: Matchup, policy: Policy) -> "StrategyChart":
        """With no exact value, the nearest game that has one is charted, as `summary` says."""
        rules = matchup.rules
        if rules.solvable:
            solved = rules if matchup.exact else rules.replace(decks=None)
            best = solve(replace(matchup, rules=solved))
            play, by_count = Play(solved, matchup.seat, best, policy), []
        else:
            best = FreshShoeAdvice(one_round(rules)).solution
            play = Play(one_round(rules), matchup.seat, best, AtCount(rules, policy, 0))
            by_count = count_panels(rules, policy, best, play.places)
        scores = play.assessment
        return cls(matchup, play.panels(), by_count, scores.expected_return, scores.regret)

    @property
    def summary(self) -> str:
        regret, _ = self.cost_and_share(self.regret)
        figures = f"return {self.expected_return:+.6f} a round, regret {regret}"
        if self.matchup.exact:
            return f"Exact {figures}."
        if self.matchup.rules.solvable:
            return f"With an endless deck, as these decks have no exact value: {figures}."
        return f"Its play at a count of 0, from a fresh shoe at a flat bet: {figures}."

    @property
    def axes(self) -> str:
        return f"Rows: the hand. Columns: {column_meaning(self.matchup.rules, self.matchup.seat)}."

    @property
    def cells(self) -> list[Cell]:
        return [cell for panel in self.hands + self.by_count for cell in panel.cells.values()]

    @property
    def moves(self) -> list[Move]:
        """Those that a key must explain."""
        used = {move for cell in self.cells for move in (cell.move, cell.best)}
        return [move for move in (*PLAYS, *ACE_ANSWERS, *INSURANCE_ANSWERS) if move in used]

    def mistakes(self, most: int) -> list[Mistake]:
        """The costliest cells, then all the others as one. The costs add up to the regret."""
        found = [
            Mistake(panel.describe(spot), _fault(cell), cell.cost)
            for panel in self.hands
            for spot, cell in panel.cells.items()
            if abs(cell.cost) > _NO_COST
        ]
        found.sort(key=lambda mistake: -mistake.cost)
        if len(rest := found[most:]) < 2:
            return found
        others = Mistake(f"{len(rest)} other cells", "", sum(mistake.cost for mistake in rest))
        return [*found[:most], others]

    def cost_and_share(self, cost: float) -> tuple[str, str]:
        return f"{cost:z.{self._places}f}", f"{cost / self.regret:.1%}" if self.regret else ""

    @property
    def _places(self) -> int:
        """Enough to tell the parts of a small regret apart."""
        return 9 if _NO_COST < abs(self.regret) < 1e-4 else 6


def _fault(cell: Cell) -> str:
    if cell.best is None:  # a tie under best play, which its other moves have broken
        return cell.move.name
    if cell.wrong and cell.move != cell.best:
        return f"{cell.best.name}, not {cell.move.name}"
    return f"{cell.best.name} more often"
