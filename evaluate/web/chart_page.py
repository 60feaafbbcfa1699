"""A strategy chart for the page, with a run's learning curve and the details of one hand."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from blackjack_env import InputError
from blackjack_env.charts.cells import CellKey, Hand, Panel, met_without_a_split
from blackjack_env.charts.chart import Chart
from blackjack_env.charts.positions import MISSING, UNMET
from blackjack_env.runs.learning_curves import read_curves
from evaluate.game import coach
from evaluate.game.record import Observation
from evaluate.game.round import InformationState
from evaluate.game.view_protocol import Advice
from evaluate.named_chart import chart_of
from evaluate.scoring import MatchupRequest
from evaluate.web.menu import HUMAN, Offer
from evaluate.web.plot import Plot, count_axis, linear_axis, log_axis, points

_MISTAKES_LISTED = 6


class HandDetails(NamedTuple):
    """The details of a hand that the user has clicked on, all taken from one observation."""

    cell: str
    """The id of the hand's cell in the chart, as "panel.row.column"."""
    hand: Hand
    headline: str
    advice: Advice
    to_deal: Observation | None
    others: dict[str, Hand]
    """The other hands in the same cell, keyed by their ids."""


class ChartPage:
    """Holds all that the browser shows about one policy: its strategy chart and its plots.

    Links refer to the chart's parts by *address*. A cell's address is "panel.row.column". A cell
    can hold several hands, so a hand's address adds a fourth number.
    """

    def __init__(self, offer: Offer, allow_code: bool, scores: Path | None) -> None:
        self.policy, self.run = offer.form["policy"], offer.run
        self.chart: Chart | None = None
        self.error = ""
        request = MatchupRequest(rules=None if self.run else offer.env, allow_code=allow_code)
        try:
            self.chart = chart_of(
                str(self.run.folder) if self.run else self.policy, request, scores
            )
        except InputError as error:  # a run with memory has no chart, but it has a curve
            self.error = str(error)
        self.hands: dict[str, tuple[Panel, CellKey, Hand]] = {
            f"{cell_address(number, key)}.{place}": (panel, key, hand)
            for number, panel in enumerate(self.chart.panels if self.chart else ())
            for key, cell in panel.cells.items()
            for place, hand in enumerate(cell.hands)
        }

    @cached_property
    def costliest(self) -> dict[str, tuple[str, Hand]]:
        """The policy's worst mistakes, as `{the hand's address: (its description, the hand)}`."""
        addresses = {hand.row: address for address, (*_, hand) in self.hands.items()}
        worst = self.chart.mistakes[:_MISTAKES_LISTED] if self.chart else []
        return {addresses[it.hand.row]: (it.where, it.hand) for it in worst if it.hand.cost > 0}

    @cached_property
    def first_opened(self) -> str | None:
        """The address of the hand to show first: a costly mistake, or else the commonest hand."""
        wrong = [address for address in self.costliest if address.endswith(".0")]
        if self.chart is None or wrong:
            return next(iter(wrong), None)
        visits = self.chart.assessment.visits
        weights = {at: (it.move != UNMET, visits[it.row]) for at, (*_, it) in self.hands.items()}
        return max(weights, key=weights.__getitem__)

    @cached_property
    def curve(self) -> Plot | None:
        """The run's learning curve, if it has one."""
        with suppress(InputError):
            for plot, (curve,) in read_curves([str(self.run.folder)]).items() if self.run else ():
                x = count_axis("Decisions learned from", curve.steps[-1])
                axis = log_axis if plot.is_exact else linear_axis
                y = axis(plot.metric.capitalize(), curve.values.min(), curve.values.max())
                return Plot(x, y, {"player-0": points(x, y, curve.steps, curve.values)})
        return None

    @cached_property
    def success(self) -> Plot | None:
        """A plot of the probability of reaching the goal, by chips held. None if there is no goal.

        It has one line for the policy and one for best play.
        """
        if not (self.chart and (goal := self.chart.matchup.rules.goal)):
            return None
        x, y = count_axis("Chips", goal), linear_axis("Success", 0, 100, "%")
        best, own = self.chart.solution.goal_probabilities, self.chart.assessment.goal_probabilities
        lines = {"player-1": 100 * best, "player-0": 100 * own}
        return Plot(x, y, {name: points(x, y, range(goal + 1), it) for name, it in lines.items()})

    def details(self, address: str) -> HandDetails:
        if self.chart is None or address not in self.hands:
            raise InputError("This chart has no such cell.")
        chart, judge, (panel, key, hand) = self.chart, self._judge, self.hands[address]
        observation = tuple(chart.solution.observations[hand.row].tolist())
        legal = chart.solution.masks[hand.row].nonzero()[0].tolist()
        values = judge.values(InformationState(observation), legal).times(judge.unit.scale)
        shares = None if hand.move == UNMET else chart.assessment.chances[hand.row].tolist()
        ranked = coach.ranked(values, lambda action: panel.symbols[action].name, None, shares)
        # The chart counts as ties the moves that an equilibrium mixes, which differ by rounding.
        ranked = tuple(
            it._replace(is_best=it.is_best or it.action == hand.best.name) for it in ranked
        )
        cell = address.rpartition(".")[0]
        others = {f"{cell}.{n}": it for n, it in enumerate(panel.cells[key].hands) if it != hand}
        advice = Advice("", hand.name, ranked, judge.unit)
        to_deal = observation if self._can_be_dealt[hand.row] else None
        return HandDetails(cell, hand, self._headline(hand), advice, to_deal, others)

    def _headline(self, hand: Hand) -> str:
        move, best = hand.move.name, f"The best move is {hand.best.name}"
        if hand.move in (UNMET, MISSING):
            return f"{'You have not met it' if hand.move == UNMET else 'It has no entry'}. {best}."
        if self.policy == HUMAN:
            often = f" You chose it {hand.percent}% of the time." * bool(hand.percent)
            verdict = f".{often} {best}." if hand.wrong else f", which is right.{often}"
            return f"Your latest move was {move}{verdict}"
        often = f", and is played {hand.percent}% of the time" * bool(hand.percent)
        return f"{best}, not {move}." if hand.wrong else f"{move.capitalize()} is right{often}."

    @cached_property
    def _judge(self) -> coach.Judge:
        assert self.chart
        return coach.Judge(self.chart.solved)

    @cached_property
    def _can_be_dealt(self) -> list[bool]:
        """For each observation, whether the drill can start a round from it."""
        assert self.chart
        solved = self.chart.solved
        has_a_drill = not (solved.rival or solved.rules.goal)
        return (met_without_a_split(self.chart.solution, solved.rules) & has_a_drill).tolist()


def cell_address(panel_number: int, key: CellKey) -> str:
    return f"{panel_number}.{key[0].order}.{key[1].order}"
