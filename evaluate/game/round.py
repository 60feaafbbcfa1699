"""The situation that a seat faces, the move that it makes, and how its round ends."""

from typing import NamedTuple

import numpy as np

from blackjack_env import Rules
from blackjack_env.engine.table.table import Table
from blackjack_env.layout import BET, DEALER, PLAY
from blackjack_env.matchup import Matchup
from blackjack_env.text import words


class InformationState(NamedTuple):
    """Everything that a player knows at a decision, and that affects the actions' values."""

    observation: tuple[int, ...]
    unseen: tuple[int, ...] | None = None
    """How many cards of each value, ace to ten, are unseen. None if every round has a new shoe."""
    hands: int = 1
    waiting: int = 0
    """The number of split hands that have yet to get a second card."""


class Situation:
    """A snapshot of the card table: whose turn it is, what can be seen, and the legal actions."""

    def __init__(self, table: Table, matchup: Matchup) -> None:
        self.table, self.matchup = table.copy(), matchup
        self.seat, self.question = table.turn or 0, table.question
        self.view = table.view(DEALER if matchup.seat == "dealer" else 0)
        self.observation, self.mask = table.observe(self.seat)
        # The game takes out any action that a person has too little money for.
        self.offered: list[int] = np.flatnonzero(self.mask).tolist()
        self.is_bet = self.question == BET
        self.state = InformationState(tuple(self.observation.tolist()), table.unseen)
        if table.unseen and not self.is_bet:
            seat = self.view.seats[self.seat]
            self.state = self.state._replace(hands=len(seat.hands), waiting=seat.waiting)

    @property
    def is_decision(self) -> bool:
        """Whether there is a real choice here, which could be a mistake.

        A bet counts only if the shoe lasts several rounds, or the game is played to a goal.
        """
        return len(self.offered) > 1 and (not self.is_bet or self.matchup.rules.has_many_rounds)

    @property
    def bet(self) -> int:
        """The player's bet in this round, before any double or split."""
        return self.view.seats[max(self.seat, 0)].bet

    def name_of(self, action: int) -> str:
        return worded(self.matchup, words.action(self.question, action, self.matchup.rules))

    def __str__(self) -> str:
        rules, seat = self.matchup.rules, self.matchup.seat
        if self.is_bet and not rules.goal:
            return "the bet"
        text = words.situation(self.observation, rules, seat)
        if self.question == PLAY and seat == "player":
            # These change the best move, so a hand is not named as if it had just been dealt.
            twists = int(self.matchup.layout.column(self.observation, "twist_count"))
            if twists and rules.has_casino_moves and not (rules.max_twists or rules.charlie):
                text += f", after {words.counted(twists, 'twist')}"
            text += ", in a split hand" * (len(self.view.seats[self.seat].hands) > 1)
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


def stake_noun(rules: Rules) -> str:
    """Return the word for a reward of 1: "chip" if the rules have bets or a goal, or else "bet"."""
    return "chip" if rules.bets or rules.goal else "bet"


def worded(matchup: Matchup, text: str) -> str:
    """Replace "twist" and "stick" in the text by "hit" and "stand", if this game says those."""
    casino = matchup.rules.has_casino_moves or matchup.interface.encoding == "blackjack-v1"
    return words.in_casino_words(text) if casino else text
