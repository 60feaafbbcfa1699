"""The score file, an SQLite database of each person's wins, balance, rounds and decisions."""

import json
import re
import sqlite3
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Self

from platformdirs import user_data_path
from pydantic import BaseModel, Field, TypeAdapter

from blackjack_env import Rules
from evaluate.game.round import SeatResult
from evaluate.game.view_protocol import Sentence

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"BJ21")
FILE_ERRORS = (sqlite3.Error, OSError, ValueError)  # all that a bad file or a bad disk can raise
_SECONDS_TO_WAIT = 30  # for another game that is writing

_FORMAT_1_TABLES = (
    """CREATE TABLE records (
        id INTEGER PRIMARY KEY, rules TEXT NOT NULL, dealer TEXT NOT NULL, player INTEGER NOT NULL,
        wins INTEGER NOT NULL DEFAULT 0, draws INTEGER NOT NULL DEFAULT 0,
        losses INTEGER NOT NULL DEFAULT 0, balance TEXT NOT NULL DEFAULT '0', carried_from TEXT,
        UNIQUE (rules, dealer, player))""",
    """CREATE TABLE rounds (
        id INTEGER PRIMARY KEY, record INTEGER NOT NULL REFERENCES records,
        finished TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, bet INTEGER NOT NULL,
        reward REAL NOT NULL, bust INTEGER NOT NULL, winnings TEXT NOT NULL)""",
    """CREATE TABLE decisions (
        round INTEGER NOT NULL REFERENCES rounds, number INTEGER NOT NULL,
        observation TEXT NOT NULL, offered TEXT NOT NULL, action INTEGER NOT NULL,
        PRIMARY KEY (round, number)) WITHOUT ROWID""",
)
_TO_FORMAT_2 = (
    "ALTER TABLE rounds ADD shoe INTEGER",
    "ALTER TABLE decisions ADD unseen TEXT",
    "ALTER TABLE decisions ADD hands INTEGER NOT NULL DEFAULT 1",
    "ALTER TABLE decisions ADD waiting INTEGER NOT NULL DEFAULT 0",
    "PRAGMA user_version = 2",
)
_FIELDS = TypeAdapter(dict[str, Any])


def scores_path(given: Path | None) -> Path:
    return given or user_data_path("blackjack-env", appauthor=False) / "scores.sqlite"


def rules_key(rules: Rules) -> str:
    """Return the JSON text under which the score file stores these rules.

    Default values are left out, so that adding a new rule to `Rules` changes no stored key.
    """
    return json.dumps(rules.model_dump(exclude_defaults=True), sort_keys=True)


@lru_cache
def rules_of_key(key: str) -> Rules:
    """Return the rules that `rules_key` stored as this JSON text.

    Two keys that differ only in a rule that has no effect give equal rules.
    """
    return Rules(**_FIELDS.validate_json(key))


def connect(path: Path, create: bool = False) -> sqlite3.Connection:
    """Open an undamaged score file, or raise one of `FILE_ERRORS`."""
    if create and not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
    elif not path.is_file():  # SQLite would leave a journal beside a device
        raise sqlite3.DatabaseError("it is not an ordinary file")
    # A plain path, as SQLite refuses the file: address of a Windows network share.
    # The browser's game moves from thread to thread, though it is never on two at once.
    connection = sqlite3.connect(
        path.absolute(), timeout=_SECONDS_TO_WAIT, isolation_level=None, check_same_thread=False
    )
    connection.row_factory = sqlite3.Row
    try:
        if create and not _pragma(connection, "application_id"):
            _make_tables(connection, path)
        _require_sound(connection)
    except FILE_ERRORS:
        connection.close()
        raise
    return connection


@contextmanager
def writing(connection: sqlite3.Connection) -> Iterator[None]:
    """Run a transaction that locks out other games. It first upgrades a file of an older format."""
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        if _pragma(connection, "user_version") == 1:
            for statement in _TO_FORMAT_2:
                connection.execute(statement)
        yield


def describe_error(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.strerror}: {error.filename}"
    return str(error) if isinstance(error, sqlite3.Error) else "it holds a damaged value"


def _make_tables(connection: sqlite3.Connection, path: Path) -> None:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        if path.stat().st_size:  # another game was quicker, or the file is somebody else's
            connection.rollback()
            return
        for table in _FORMAT_1_TABLES:
            connection.execute(table)
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute("PRAGMA user_version = 1")


def _require_sound(connection: sqlite3.Connection) -> None:
    if _pragma(connection, "application_id") != APPLICATION_ID:
        raise sqlite3.DatabaseError("it is not a blackjack score file")
    if _pragma(connection, "user_version") not in range(1, FORMAT + 1):
        raise sqlite3.DatabaseError("it is from a newer blackjack-env, so upgrade")
    if _pragma(connection, "quick_check") != "ok":
        raise sqlite3.DatabaseError("it is damaged")


def _pragma(connection: sqlite3.Connection, name: str) -> object:
    return connection.execute(f"PRAGMA {name}").fetchone()[0]


_FIND = "SELECT * FROM records WHERE dealer = ? AND player = ? ORDER BY rules != ?, id"
_START = "INSERT INTO records (rules, dealer, player) VALUES (?, ?, ?)"
_UPDATE = """UPDATE records SET wins = :wins, draws = :draws, losses = :losses, balance = :balance,
    carried_from = :carried_from WHERE id = :id"""
_ADD_ROUND = """INSERT INTO rounds (record, bet, reward, bust, winnings, shoe)
    VALUES (?, ?, ?, ?, ?, ?)"""
_ADD_DECISION = "INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?)"

# The drills' records have these in place of a player's number. The leaderboard ignores them.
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
        """Return the totals after one more round. A round that was sat out is not counted."""
        return self.replace(
            wins=self.wins + (result.reward > 0),
            draws=self.draws + (result.reward == 0 and result.bet > 0),
            losses=self.losses + (result.reward < 0),
            balance=self.balance + winnings,
        )

    def replace(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class ScoreFile:
    """A connection to the score file. After an error it warns once, and then saves nothing more."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.warn: Callable[[str], object] = warnings.warn
        self._connection: sqlite3.Connection | None = None
        self._failed = False

    def attempt(self, work: Callable[[sqlite3.Connection], Totals]) -> Totals | None:
        if self._failed:
            return None
        try:
            self._connection = self._connection or connect(self.path, create=True)
            return work(self._connection)
        except FILE_ERRORS as error:
            self._failed = True
            self.warn(
                f"Cannot keep scores in {self.path}: {describe_error(error)}.\n"
                "It is left as it is, and play goes on unsaved."
            )
            return None

    def close(self) -> None:
        if self._connection:
            self._connection.close()


class ScoreRecord:
    """One person's totals under one rule set, against one `rival` ("" for the scripted dealer).

    `player` is 0 for someone alone, 1 and up at a shared keyboard, and `DEALER` when dealing.
    """

    def __init__(self, file: ScoreFile, rules: Rules, rival: str, player: int) -> None:
        self.file, self._rules, self._rival, self.player = file, rules, rival, player
        self._key = rules_key(rules)
        self.totals = Totals()

    def load(self) -> None:
        self.totals = self.file.attempt(self._read) or Totals()
        self.change(lambda totals: totals)  # so that an unwritable file is named before play

    def add(self, result: SeatResult, winnings: Decimal, episode: int | None = None) -> None:
        """Save a finished round and its decisions, and update the totals.

        `episode` is an id shared by the rounds dealt from one shoe, or by the rounds of one attempt
        to reach a goal. The file keeps it in the column `shoe`.
        """

        def write_round(connection: sqlite3.Connection, record: int) -> None:
            row = (record, result.bet, result.reward, result.bust, str(winnings), episode)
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
        """Update the totals by the function `changed`, and call `also` in the same transaction.

        The totals are first read from the file again, as another game may have added to them.
        """

        def write(connection: sqlite3.Connection) -> Totals:
            with writing(connection):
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
        """Return this person's row of the score file for these rules, or None if there is none.

        Equal rules can be stored as different JSON. A row whose JSON matches exactly is preferred.
        """
        rows = connection.execute(_FIND, (self._rival, self.player, self._key)).fetchall()
        equal = (row for row in rows if rules_of_key(row["rules"]) == self._rules)
        return next(equal, None)


OLD_WINS = Path("blackjack-wins.txt")
OLD_GAMES_RULES = Rules.preset("twist-classic")  # the rules that the older game was played by
MAX_BYTES = 1000
_TWO_NUMBERS = re.compile(r"\s*([0-9]{1,9})\s+([0-9]{1,9})\s*")


def carry_over_old_wins(record: ScoreRecord) -> Iterator[Sentence]:
    """Add the wins in an older game's text file to the record, once. That file is never changed."""
    if record.totals.carried_from or not OLD_WINS.is_file():
        return
    try:
        wins, losses = _read_wins()
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        yield Sentence(f"No wins were carried over from {OLD_WINS}: {reason}.", "warning")
        return

    def with_old_wins(totals: Totals) -> Totals:
        if totals.carried_from:  # by another game, just now
            return totals
        return totals.replace(
            wins=totals.wins + wins,
            losses=totals.losses + losses,
            carried_from=OLD_WINS.absolute().as_uri(),
        )

    record.change(with_old_wins)
    yield Sentence(f"Carried over from {OLD_WINS}: your {wins} wins and the dealer's {losses}.")


def _read_wins() -> tuple[int, int]:
    if OLD_WINS.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES:,} bytes, too big for two numbers")
    found = _TWO_NUMBERS.fullmatch(OLD_WINS.read_text("utf-8-sig", errors="replace"))
    if not found:
        raise ValueError(
            "it is damaged.\nIt should be UTF-8 text with two whole numbers, your wins and the "
            "dealer's: 12 7"
        )
    return int(found[1]), int(found[2])
