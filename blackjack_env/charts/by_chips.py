"""Charts the bet and the probability of reaching the goal, for each number of chips held."""

import numpy as np

from blackjack_env.arrays import Floats
from blackjack_env.charts.cells import Cell, Panel, PanelBuilder
from blackjack_env.charts.positions import AxisLabel, Symbol, bet_symbols
from blackjack_env.layout import BET, layout_of
from blackjack_env.rules import Rules
from blackjack_env.text.words import counted

_CHIPS_IN_A_PANEL = 12
_BET = AxisLabel(0, "bet", "the bet")
_SUCCESS = AxisLabel(1, "success %", "the probability of success")
_AT_BEST = AxisLabel(2, "at best %", "the probability of success under best play")


def chip_panels(rules: Rules, success: Floats, builder: PanelBuilder) -> list[Panel]:
    """Return grids that show the bet and the probability of success for each number of chips.

    `success` holds the policy's probability of reaching the goal from each number of chips.
    """
    assert rules.goal
    layout, observations = layout_of(rules), builder.best.observations
    asked = np.flatnonzero(layout.column(observations, "question") == BET)
    bet_rows = dict(zip(layout.column(observations[asked], "chips"), asked, strict=True))
    at_best, symbols, panels = builder.best.goal_probabilities, bet_symbols(rules), []
    for first in range(rules.bet_sizes[0], rules.goal, _CHIPS_IN_A_PANEL):
        cells, span = {}, range(first, min(first + _CHIPS_IN_A_PANEL, rules.goal))
        for chips in span:
            column = AxisLabel(chips, str(chips), f", {counted(chips, 'chip')}")
            if rules.bets:
                cells[_BET, column] = builder.cell(symbols, [int(bet_rows[chips])])
            cells[_SUCCESS, column] = _percentage(success[chips])
            cells[_AT_BEST, column] = _percentage(at_best[chips])
        panels.append(Panel(f"Chips {span[0]} to {span[-1]}", "", cells, symbols))
    return panels


def _percentage(probability: float) -> Cell:
    whole = round(100 * probability)
    label = "<1" if whole == 0 < probability else ">99" if whole == 100 else str(whole)
    return Cell(Symbol(label, f"{probability:.2%}"))
