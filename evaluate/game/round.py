"""One round at a table, kept as the steps that it took so that it can be told and scored."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blackjack_env.envs.table import Table
from blackjack_env.envs.view import TableView
from blackjack_env.policies import Masks, Observations
from blackjack_env.rules.layout import BET


@dataclass(frozen=True, eq=False)
class Choice:
    """A question put to one seat."""

    seat: int
    question: int
    observation: Observations
    mask: Masks
    offered: list[int]
    """The legal actions, less any that cannot be paid for."""
    view: TableView | None
    """None until the cards are dealt."""
    count: tuple[int, int]


class Move(NamedTuple):
    choice: Choice
    action: int

    @property
    def is_decision(self) -> bool:
        """Whether it can be right or wrong. Bets are not judged."""
        return self.choice.question != BET and len(self.choice.offered) > 1


class Step(NamedTuple):
    """A move, or the opening of the round, and all that followed before the next question."""

    move: Move | None
    view: TableView | None
    next_choice: Choice | None
    cards_left: int | None


class Result(NamedTuple):
    """How a finished round went for one seat."""

    bet: int
    reward: float
    bust: bool
    decisions: list[Move]


class Round:
    def __init__(self, table: Table) -> None:
        self._table = table
        self.steps: list[Step] = []
        table.open_round()
        self._note(None)

    @property
    def choice(self) -> Choice | None:
        """What the table waits for; None once the round is over."""
        return self.steps[-1].next_choice

    def play(self, move: Move) -> None:
        self._table.act(move.action)
        self._note(move)

    def result(self, seat: int) -> Result:
        held = self._table.view().seats[seat]
        moves = (step.move for step in self.steps if step.move and step.move.choice.seat == seat)
        return Result(
            held.bet,
            held.reward or 0.0,
            bust=any((hand.total or 0) > 21 for hand in held.hands),
            decisions=[move for move in moves if move.is_decision],
        )

    def _note(self, move: Move | None) -> None:
        table = self._table
        view = None if table.question == BET else table.view()
        choice = None
        if (seat := table.turn) is not None:
            observation, mask = table.observe(seat)
            legal = np.flatnonzero(mask).tolist()
            choice = Choice(seat, table.question, observation, mask, legal, view, table.count)
        self.steps.append(Step(move, view, choice, table.cards_left))
