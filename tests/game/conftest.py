"""Ways to sit down at the game. Each test has its own working folder and data folder."""

import io
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing, redirect_stdout
from pathlib import Path

import pytest

from evaluate.cli import read_flags
from evaluate.game.flags import PlayFlags
from evaluate.game.setup import open_game
from evaluate.game.terminal import Terminal

RANKS = "A23456789TJQK"


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)


@pytest.fixture
def scores(tmp_path):
    return tmp_path / "scores.sqlite"


@pytest.fixture
def query(scores):
    def rows(sql):
        with closing(sqlite3.connect(scores)) as connection:
            return connection.execute(sql).fetchall()

    return rows


@pytest.fixture
def flags_of(scores):
    def read(flags):
        arguments = ["--scores", str(scores), "--seed", "0", *flags.split()]
        return read_flags(PlayFlags, "blackjack", arguments)

    return read


@pytest.fixture
def open_(flags_of):
    """A game that has yet to start. `cards` stacks its first round."""

    def game_of(flags, cards=""):
        game = open_game(flags_of(flags))
        game.table.shuffle([RANKS.index(rank) + 1 for rank in cards.split()])
        return game

    return game_of


@pytest.fixture
def play(open_, monkeypatch):
    """Plays in this process and returns the transcript.

    `answers` is a list, or a function of the transcript so far.
    """

    def sit(flags, answers=(), cards=""):
        shown = io.StringIO()
        replies = iter(() if callable(answers) else answers)

        def reply():
            answer = answers(shown.getvalue()) if callable(answers) else next(replies, None)
            if answer is None:
                raise EOFError
            return answer

        monkeypatch.setattr("builtins.input", reply)
        with redirect_stdout(shown):
            game = open_(flags, cards)
            Terminal(pause=0).play(game, game.start())
        return shown.getvalue()

    return sit


@pytest.fixture
def command(scores):
    def words(flags=""):
        return [sys.executable, "-m", "evaluate.play", "--scores", str(scores), *flags.split()]

    return words


@pytest.fixture
def pipe(command):
    """Runs the real command, which must end well, and returns the bytes that it wrote."""

    def run(flags, typed):
        done = subprocess.run(command(flags), input=typed, capture_output=True, timeout=300)
        assert done.returncode == 0, done.stderr
        assert b"Traceback" not in done.stderr
        return done.stdout

    return run


@pytest.fixture
def regular():
    """A player who splits when he can, doubles on 11 and otherwise sticks on 17."""

    def answer(transcript):
        question = transcript[transcript.rfind("\n") + 1 :]
        if "[s/" not in question:
            replies = {"deposit": "$50", "Your bet": "4", "Insurance": "y", "ace": "11"}
            return next((replies[key] for key in replies if key in question), "")
        captions = r"(?:^You|^Player \d|> [^:]+): (?:soft )?(\d+)"
        total = int(re.findall(captions, transcript[-2000:], re.MULTILINE)[-1])
        if "split" in question:
            return "p"
        if total == 11 and "double" in question:
            return "d"
        return "t" if total < 17 and re.search("twist|hit", question) else "s"

    return answer
