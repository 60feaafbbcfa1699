"""The score file: where it is, its tables, and opening one without harming it."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from platformdirs import user_data_path
from pydantic import TypeAdapter

from blackjack_env import Rules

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
    """Only what differs from the defaults, so that a rule added later changes no key."""
    return json.dumps(rules.model_dump(exclude_defaults=True), sort_keys=True)


@lru_cache
def rules_of_key(key: str) -> Rules:
    """Several keys can name equal rules, if they differ in a field that cannot matter."""
    return Rules(**_FIELDS.validate_json(key))


def connect(path: Path, create: bool = False) -> sqlite3.Connection:
    """Open a sound score file, or raise one of `FILE_ERRORS`."""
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
    """A transaction that no other game can come between. It first upgrades an older format."""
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
