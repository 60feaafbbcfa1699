"""Holds the data of a strategy chart, from which its text, picture and web page are drawn."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from blackjack_env.charts.by_chips import chip_panels
from blackjack_env.charts.by_count import assess_at_zero, count_panels, one_round
from blackjack_env.charts.cells import Cell, CellKey, Hand, Panel, PanelBuilder, Record
from blackjack_env.charts.positions import (
    ILLEGAL,
    MISSING,
    UNMET,
    Symbol,
    column_meaning,
    moves_of,
)
from blackjack_env.matchup import Matchup, as_matchup, game_name
from blackjack_env.output.text_tables import percent, two_digits
from blackjack_env.policies import AdaptedPolicy, NoExactValue
from blackjack_env.policies.protocols import without_policy_warnings
from blackjack_env.solver import Assessment, Solution, solve
from blackjack_env.solver.counting import FreshShoeAdvice

_NO_COST = 1e-13
_SMALL_REGRET = 1e-4


class Mistake(NamedTuple):
    """A hand that is played wrongly, and the cell that it is in."""

    where: str
    hand: Hand
    panel: Panel
    key: CellKey


@dataclass(frozen=True, repr=False)
class Chart:
    name: str
    matchup: Matchup
    solved: Matchup
    """The game, simplified if need be so it can be solved. The next two fields are about it."""
    solution: Solution
    assessment: Assessment
    hands: list[Panel]
    by_count: list[Panel]
    """If the shoe lasts for several rounds, how the bet and the moves depend on the true count."""
    by_chips: list[Panel]
    """In a goal game, the bet and the probability of success for each number of chips."""
    unmet_share: float = 0
    """In a person's chart, the share of decisions that are at hands which they have not met."""
    reply_caveat: str | None = None
    """A warning to print beside a language model's score, such as that its replies vary."""
    has_repeatable_replies: bool = True

    @classmethod
    def of(cls, matchup: Matchup, policy: AdaptedPolicy, name: str = "Strategy") -> Self:
        """Return the chart of a policy in this game."""
        if policy.has_memory:
            raise NoExactValue("A policy with memory has no chart. The leaderboard scores it.")
        rules = matchup.shown_to(policy).rules
        with without_policy_warnings():
            if rules.solvable:
                solvable = rules if matchup.exact else rules.replace(decks=None)
                solution = solve(solved := matchup.native.with_rules(solvable))
                assessment = solution.assess(policy)
            else:
                solved = as_matchup(one_round(rules))
                solution = FreshShoeAdvice(solved.rules).solution
                assessment = assess_at_zero(rules, policy, solution)
        builder = PanelBuilder(solved, solution, assessment, moves_of(matchup))
        by_count = [] if rules.solvable else count_panels(rules, policy, builder)
        by_chips = chip_panels(rules, assessment.goal_probabilities, builder) if rules.goal else []
        panels = builder.panels(), by_count, by_chips
        return cls(
            *(name, matchup, solved, solution, assessment, *panels),
            reply_caveat=getattr(policy, "reply_caveat", None),
            has_repeatable_replies=not getattr(policy, "why_not_exact", None),
        )

    @classmethod
    def of_record(cls, matchup: Matchup, record: Record, name: str) -> Self:
        """Return the chart of a person's play. A hand that they never met counts as played best."""
        solution = solve(matchup)
        probabilities = solution.assess(solution.policy).chances.copy()
        latest = np.full(len(probabilities), -1)
        for row, observation in enumerate(solution.observations.tolist()):
            if actions := record.get(tuple(observation)):
                counts = np.bincount(actions, minlength=probabilities.shape[1])
                probabilities[row], latest[row] = counts / len(actions), actions[-1]
        assessment = replace(solution.assess(probabilities), read_as=None)
        rules, moves = matchup.rules, moves_of(matchup)
        builder = PanelBuilder(matchup, solution, assessment, moves, latest)
        by_chips = chip_panels(rules, assessment.goal_probabilities, builder) if rules.goal else []
        decisions = assessment.visits * (solution.masks.sum(axis=1) > 1)
        unmet_share = float(np.average(latest < 0, weights=decisions))
        hands = builder.panels()
        return cls(name, matchup, matchup, solution, assessment, hands, [], by_chips, unmet_share)

    @property
    def regret(self) -> float:
        """The expected return of best play, minus that of the policy."""
        return self.assessment.regret

    @property
    def title(self) -> str:
        """The names of the policy and of the game."""
        return f"{self.name} on {game_name(self.matchup)}"

    @property
    def summary(self) -> list[str]:
        """Sentences that give the policy's return and regret, and any warnings."""
        regret = f"{self.regret:z.6f}"
        if _NO_COST < abs(self.regret) < _SMALL_REGRET:
            regret = two_digits(self.regret)
        values = f"return {self.assessment.expected_return:+.6f} a round, regret {regret}"
        if self.matchup.rules.goal:
            success = self.assessment.expected_return
            values = f"probability of reaching the goal {success:#.6g}, regret {regret}"
        if self.unmet_share:
            lines = [f"If the hands not met are played best: {values}."]
            lines += [f"Those make up {percent(self.unmet_share)} of the decisions."]
        elif self.matchup.exact:
            lines = [f"{'Exact' if self.has_repeatable_replies else 'By its replies:'} {values}."]
        elif self.matchup.rules.solvable:
            lines = [f"With an endless deck, as these decks have no exact value: {values}."]
        else:
            lines = [f"Its play at a count of 0, from a fresh shoe at a flat bet: {values}."]
        if self.reply_caveat:
            lines += [f"Warning: {self.reply_caveat}."]
        if self.assessment.read_as:
            lines += [f"Its outputs were read as {self.assessment.read_as}."]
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
        """A sentence that says what the rows and the columns are."""
        chips = " Where the move depends on the chips, the commonest is shown." * bool(
            self.by_chips
        )
        return f"Rows: the hand. Columns: {column_meaning(self.matchup)}.{chips}"

    @property
    def panels(self) -> list[Panel]:
        """Every grid of the chart."""
        return self.by_chips + self.hands + self.by_count

    @property
    def cells(self) -> list[Cell]:
        """Every cell of every grid."""
        return [cell for panel in self.panels for cell in panel.cells.values()]

    @property
    def moves(self) -> list[Symbol]:
        """The symbols that appear in the chart, for its key."""
        used = {move for cell in self.cells for move in (cell.move, cell.best)}
        every = [move for panel in self.hands for move in panel.symbols]
        return [move for move in dict.fromkeys([*every, ILLEGAL, MISSING, UNMET]) if move in used]

    @cached_property
    def mistakes(self) -> list[Mistake]:
        """The hands that are played wrongly, the costliest first.

        The costs add up to the regret.
        """
        found = []
        for panel in self.panels:
            for key, cell in panel.cells.items():
                for hand in (hand for hand in cell.hands if abs(hand.cost) > _NO_COST):
                    where = hand.name + f", and {hand.alike:,} like it" * bool(hand.alike)
                    is_whole_cell = len(cell.hands) == 1 and hand.alike
                    found.append(
                        Mistake(panel.describe(key) if is_whole_cell else where, hand, panel, key)
                    )
        return sorted(found, key=lambda mistake: -mistake.hand.cost)

    @cached_property
    def shade_limits(self) -> list[float]:
        """The lowest costs at which a mistake is drawn in a light, a medium and a dark shade."""
        costliest = max(_SMALL_REGRET, *(cell.cost for cell in self.cells))
        return [float(f"{costliest / times:.1g}") for times in (20, 6, 2)]


def shade(chart: Chart, cell: Cell) -> int:
    """Return how dark a cell is drawn: from 0 for a cheap mistake to 3 for the costliest."""
    return sum(cell.cost >= limit for limit in chart.shade_limits)


def cost_and_share(chart: Chart, cost: float) -> tuple[str, str]:
    """Format a mistake's cost and its share of the regret, such as `("0.0041", "12.5%")`."""
    share = cost / chart.regret if chart.regret else 0
    return two_digits(cost), "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def mistake_lines(chart: Chart, most: int) -> list[tuple[str, str, float]]:
    """Return the hand, the better move and the cost of each of the `most` costliest mistakes.

    One more line adds up all the other mistakes.
    """
    lines = [(where, hand.correction, hand.cost) for where, hand, *_ in chart.mistakes]
    if len(rest := lines[most:]) < 2:
        return lines
    return [*lines[:most], (f"{len(rest):,} others", "", sum(cost for *_, cost in rest))]
