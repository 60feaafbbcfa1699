"""What a seat faces, what it decided, and how its round went."""

from typing import NamedTuple

import numpy as np

from blackjack_env.engine.table.table import Table
from blackjack_env.layout import BET, DEALER
from blackjack_env.matchup import Matchup
from blackjack_env.text import words


class InformationState(NamedTuple):
    """All that the values of a seat's actions depend on."""

    observation: tuple[int, ...]
    unseen: tuple[int, ...] | None = None
    """The cards of a lasting shoe that have not been shown, counted from ace to ten."""
    hands: int = 1
    waiting: int = 0
    """Split hands that have yet to get a second card."""


class Situation:
    """A table at one moment, as the matchup's seat sees it."""

    def __init__(self, table: Table, matchup: Matchup) -> None:
        self.table, self.matchup = table.copy(), matchup
        self.seat, self.question = table.turn or 0, table.question
        self.view = table.view(DEALER if matchup.seat == "dealer" else 0)
        self.observation, self.mask = table.observe(self.seat)
        self.offered: list[int] = np.flatnonzero(self.mask).tolist()  # less any it cannot pay for
        self.is_bet = self.question == BET
        self.state = InformationState(tuple(self.observation.tolist()), table.unseen)
        if table.unseen and not self.is_bet:
            seat = self.view.seats[self.seat]
            self.state = self.state._replace(hands=len(seat.hands), waiting=seat.waiting)

    @property
    def is_decision(self) -> bool:
        """Whether the answer can be right or wrong. A bet can be only on a lasting shoe."""
        return len(self.offered) > 1 and (not self.is_bet or bool(self.state.unseen))

    def name_of(self, action: int) -> str:
        return worded(self.matchup, words.action(self.question, action, self.matchup.rules))

    def __str__(self) -> str:
        rules, seat = self.matchup.rules, self.matchup.seat
        text = "the bet" if self.is_bet else words.situation(self.observation, rules, seat)
        return worded(self.matchup, text)


class Move(NamedTuple):
    situation: Situation
    action: int


class SeatResult(NamedTuple):
    """How a finished round went for one seat."""

    bet: int
    reward: float
    bust: bool
    decisions: list[Move]


def seat_result(seat: int, end: Situation, moves: list[Move]) -> SeatResult:
    decisions = [m for m in moves if m.situation.seat == seat and m.situation.is_decision]
    if seat == DEALER:
        return SeatResult(1, 0.0 - (end.view.seats[0].reward or 0), end.view.dealer.bust, decisions)
    held = end.view.seats[seat]
    return SeatResult(held.bet, held.reward or 0.0, any(h.bust for h in held.hands), decisions)


def worded(matchup: Matchup, text: str) -> str:
    """With "hit" and "stand" where the game's strategy chart has them."""
    casino = matchup.rules.has_casino_moves or matchup.encoding == "blackjack-v1"
    return words.in_casino_words(text) if casino else text
