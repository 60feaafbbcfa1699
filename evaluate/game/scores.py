"""A person's record in the score file: wins, balance and rounds, written as each round ends."""

import json
import sqlite3
import warnings
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, Field

from blackjack_env import Rules
from evaluate.game import database
from evaluate.game.round import SeatResult

_FIND = "SELECT * FROM records WHERE dealer = ? AND player = ? ORDER BY rules != ?, id"
_START = "INSERT INTO records (rules, dealer, player) VALUES (?, ?, ?)"
_UPDATE = """UPDATE records SET wins = :wins, draws = :draws, losses = :losses, balance = :balance,
    carried_from = :carried_from WHERE id = :id"""
_ADD_ROUND = """INSERT INTO rounds (record, bet, reward, bust, winnings, shoe)
    VALUES (?, ?, ?, ?, ?, ?)"""
_ADD_DECISION = "INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?)"

# In place of a player's number. No leaderboard reads these records.
DRILLED_HANDS, RUNNING_COUNT, TRUE_COUNT = -2, -3, -4

_Count = Annotated[int, Field(ge=0, le=2**53)]


class Totals(BaseModel, frozen=True):
    wins: _Count = 0
    draws: _Count = 0
    losses: _Count = 0
    balance: Decimal = Field(default=Decimal(0), gt=-(10**21), lt=10**21)
    carried_from: str | None = None  # the older game's file, once its wins are among these

    @property
    def hands(self) -> int:
        return self.wins + self.draws + self.losses

    def after(self, result: SeatResult, winnings: Decimal = Decimal(0)) -> Self:
        """A round that was sat out is no hand."""
        return self.replace(
            wins=self.wins + (result.reward > 0),
            draws=self.draws + (result.reward == 0 and result.bet > 0),
            losses=self.losses + (result.reward < 0),
            balance=self.balance + winnings,
        )

    def replace(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class ScoreFile:
    """At its first error it calls `warn` and lets go of the file, and play goes on unsaved."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.warn: Callable[[str], object] = warnings.warn
        self._connection: sqlite3.Connection | None = None
        self._failed = False

    def attempt(self, work: Callable[[sqlite3.Connection], Totals]) -> Totals | None:
        if self._failed:
            return None
        try:
            self._connection = self._connection or database.connect(self.path, create=True)
            return work(self._connection)
        except database.FILE_ERRORS as error:
            self._failed = True
            self.warn(
                f"Cannot keep scores in {self.path}: {database.describe_error(error)}.\n"
                "It is left as it is, and play goes on unsaved. --scores names another file."
            )
            return None

    def close(self) -> None:
        if self._connection:
            self._connection.close()


class ScoreRecord:
    """One person's totals under one rule set and against one `rival`; "" is the scripted dealer.

    `player` is 0 for someone alone, 1 and up at a shared keyboard, and `DEALER` in his chair.
    """

    def __init__(self, file: ScoreFile, rules: Rules, rival: str, player: int) -> None:
        self.file, self._rules, self._rival, self.player = file, rules, rival, player
        self._key = database.rules_key(rules)
        self.totals = Totals()

    def load(self) -> None:
        self.totals = self.file.attempt(self._read) or Totals()
        self.change(lambda totals: totals)  # so that an unwritable file is named before play

    def add(self, result: SeatResult, winnings: Decimal, shoe: int | None = None) -> None:
        """`shoe` is a number that the rounds of one lasting shoe share."""

        def write_round(connection: sqlite3.Connection, record: int) -> None:
            row = (record, result.bet, result.reward, result.bust, str(winnings), shoe)
            round_id = connection.execute(_ADD_ROUND, row).lastrowid
            for number, (situation, action) in enumerate(result.decisions, 1):
                seen, unseen, hands, waiting = situation.state
                asked = (round_id, number, json.dumps(seen), json.dumps(situation.offered))
                cards = unseen and json.dumps(unseen)
                connection.execute(_ADD_DECISION, (*asked, action, cards, hands, waiting))

        self.change(lambda totals: totals.after(result, winnings), write_round)

    def change(
        self,
        changed: Callable[[Totals], Totals],
        also: Callable[[sqlite3.Connection, int], None] = lambda *_: None,
    ) -> None:
        """The change is made to what the file holds now, which another game may have added to."""

        def write(connection: sqlite3.Connection) -> Totals:
            with database.writing(connection):
                if row := self._find(connection):
                    record = row["id"]
                else:
                    new = connection.execute(_START, (self._key, self._rival, self.player))
                    record = new.lastrowid
                totals = changed(Totals(**dict(row or {})))
                connection.execute(_UPDATE, totals.model_dump(mode="json") | {"id": record})
                also(connection, record)
            return totals

        self.totals = self.file.attempt(write) or changed(self.totals)

    def _read(self, connection: sqlite3.Connection) -> Totals:
        return Totals(**dict(self._find(connection) or {}))

    def _find(self, connection: sqlite3.Connection) -> sqlite3.Row | None:
        """The record of equal rules. If a file holds several, the one spelt alike comes first."""
        rows = connection.execute(_FIND, (self._rival, self.player, self._key)).fetchall()
        equal = (row for row in rows if database.rules_of_key(row["rules"]) == self._rules)
        return next(equal, None)
