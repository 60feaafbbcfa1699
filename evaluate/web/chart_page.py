"""A strategy chart for the page, with a run's learning curve and the details of a cell."""

from base64 import b64encode
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from blackjack_env import InputError
from blackjack_env.charts.cells import Cell, CellKey, Panel
from blackjack_env.charts.chart import Chart
from blackjack_env.output.saving import picture_bytes
from blackjack_env.runs.learning_curves import learning_curves
from blackjack_env.runs.run import find_run
from blackjack_env.text import words
from evaluate.game import coach
from evaluate.game.coach import Judge
from evaluate.game.drills import can_be_dealt
from evaluate.game.machine import Advice
from evaluate.game.record import Observation
from evaluate.game.round import InformationState, worded
from evaluate.named_chart import chart_of
from evaluate.scoring import MatchupFlags

_MISTAKES_LISTED = 6
_CURVE_INCHES = 4.8, 3.4  # small, so that its text stays readable beside the chart


class CellDetails(NamedTuple):
    title: str
    cell: Cell
    advice: Advice
    """For its costliest hand, or else its likeliest."""
    to_deal: Observation | None


class ChartPage:
    def __init__(self, policy: str, flags: MatchupFlags, scores: Path | None) -> None:
        self.chart: Chart | None = None
        self.error = self.curve = ""
        try:
            self.chart = chart_of(policy, flags, scores)
        except InputError as error:
            self.error = str(error)
        with suppress(InputError):  # a run may have no curve, or a curve but no chart
            if run := find_run(policy):
                figure = learning_curves(run.folder)
                figure.set_size_inches(_CURVE_INCHES)
                figure.axes[0].set_title("", loc="left")
                figure.axes[0].locator_params(axis="x", nbins=4)
                self.curve = b64encode(picture_bytes(figure)).decode()
        self.cells: dict[str, tuple[Panel, CellKey]] = {
            f"{number}.{key[0].order}.{key[1].order}": (panel, key)
            for number, panel in enumerate(self.chart.hands if self.chart else ())
            for key in panel.cells
        }

    @property
    def costliest(self) -> list[tuple[str, str, Cell]]:
        """The address, the words and the cell of the worst mistakes."""
        cells = [
            (at, panel.describe(key), panel.cells[key]) for at, (panel, key) in self.cells.items()
        ]
        wrong = (found for found in cells if found[2].wrong or found[2].partly_wrong)
        return sorted(wrong, key=lambda found: -found[2].cost)[:_MISTAKES_LISTED]

    def details(self, address: str) -> CellDetails:
        if self.chart is None or address not in self.cells:
            raise InputError("This chart has no such cell.")
        chart, (panel, key) = self.chart, self.cells[address]
        cell, observations = panel.cells[key], chart.solution.observations
        row, solved = cell.hands[0].row, chart.solved
        legal = chart.solution.masks[row].nonzero()[0].tolist()
        values = self._judge.values(InformationState(tuple(observations[row].tolist())), legal)
        met = cell.move in panel.symbols
        shares = chart.assessment.chances[row].tolist() if met else None
        ranked = coach.ranked(values, lambda action: panel.symbols[action].name, None, shares)
        hand = worded(chart.matchup, words.situation(observations[row], solved.rules, solved.seat))
        dealt = [row for row in [row] if not solved.rival and self._can_be_dealt[row]]
        to_deal = tuple(observations[dealt[0]].tolist()) if dealt else None
        return CellDetails(panel.describe(key), cell, Advice("", hand, ranked), to_deal)

    @cached_property
    def _judge(self) -> Judge:
        assert self.chart
        return Judge(self.chart.solved)

    @cached_property
    def _can_be_dealt(self) -> list[bool]:
        assert self.chart
        return can_be_dealt(self.chart.solution).tolist()
