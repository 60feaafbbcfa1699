"""One round at a table, kept as the steps that it took so that it can be told and scored."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from blackjack_env import Rules
from blackjack_env.envs.table import Table
from blackjack_env.envs.view import TableView
from blackjack_env.layout import BET, DEALER, HI_LO_TAG, MAX_TRUE_COUNT, cards_by_value
from blackjack_env.policies import Masks, Observations


class Position(NamedTuple):
    """All that the values of a seat's actions depend on."""

    observation: tuple[int, ...]
    unseen: tuple[int, ...] | None = None
    """The cards of a lasting shoe that have not been shown, counted from ace to ten."""
    hands: int = 1
    waiting: int = 0
    """Split hands that have yet to get a second card."""


@dataclass(frozen=True, eq=False)
class Situation:
    """What one seat faces when it is asked."""

    seat: int
    question: int
    observation: Observations
    mask: Masks
    offered: list[int]
    """The legal actions, less any that cannot be paid for."""
    view: TableView | None
    """None until the cards are dealt."""
    unseen: tuple[int, ...] | None
    previous: "Situation | None" = field(default=None, repr=False)
    """The one before it for the same participant, since the cards were shuffled."""

    @property
    def position(self) -> Position:
        seen = tuple(self.observation.tolist())
        if self.view is None or self.unseen is None:
            return Position(seen, self.unseen)
        hands = self.view.seats[self.seat].hands
        return Position(seen, self.unseen, len(hands), sum(len(hand.cards) == 1 for hand in hands))


class PlayedMove(NamedTuple):
    situation: Situation
    action: int

    @property
    def is_bet(self) -> bool:
        return self.situation.question == BET

    @property
    def is_decision(self) -> bool:
        """Whether it can be right or wrong. A bet can be only on a lasting shoe."""
        situation = self.situation
        return len(situation.offered) > 1 and (not self.is_bet or situation.unseen is not None)


class RoundStep(NamedTuple):
    """A move, or the opening of the round, and all that followed before the next question."""

    move: PlayedMove | None
    view: TableView | None
    next_situation: Situation | None
    cards_left: int | None


class SeatResult(NamedTuple):
    """How a finished round went for one seat."""

    bet: int
    reward: float
    bust: bool
    decisions: list[PlayedMove]


class Round:
    """Opens a round, whose steps are kept as the seat `viewer` sees them."""

    def __init__(self, table: Table, viewer: int = 0) -> None:
        self._table, self.viewer = table, viewer
        self.steps: list[RoundStep] = []
        table.open_round()
        self._note(None)

    @property
    def situation(self) -> Situation | None:
        """What the table waits for; None once the round is over."""
        return self.steps[-1].next_situation

    def play(self, move: PlayedMove) -> None:
        self._table.act(move.action)
        self._note(move)

    def result(self, seat: int) -> SeatResult:
        view = self._table.view()
        moves = (step.move for step in self.steps if step.move)
        decisions = [move for move in moves if move.situation.seat == seat and move.is_decision]
        if seat == DEALER:
            reward = 0.0 - (view.seats[0].reward or 0.0)
            return SeatResult(1, reward, (view.dealer.total or 0) > 21, decisions)
        held = view.seats[seat]
        bust = any((hand.total or 0) > 21 for hand in held.hands)
        return SeatResult(held.bet, held.reward or 0.0, bust, decisions)

    def _note(self, move: PlayedMove | None) -> None:
        table = self._table
        view = None if table.question == BET else table.view(self.viewer)
        situation = None
        if (seat := table.turn) is not None:
            observation, mask = table.observe(seat)
            legal = np.flatnonzero(mask).tolist()
            situation = Situation(
                seat, table.question, observation, mask, legal, view, table.unseen
            )
        self.steps.append(RoundStep(move, view, situation, table.cards_left))


def hi_lo_count(rules: Rules, unseen: ArrayLike) -> tuple[int, int]:
    """The running count and the true count of a lasting shoe."""
    running = int((cards_by_value(rules.decks or 0) - np.asarray(unseen)) @ HI_LO_TAG[1:])
    true = 52 * running // max(int(np.sum(unseen)), 1)
    return running, min(max(true, -MAX_TRUE_COUNT), MAX_TRUE_COUNT)
