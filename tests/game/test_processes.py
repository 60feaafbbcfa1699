"""Real processes: a terminal, signals, and two games that share a score file."""

import os
import select
import signal
import subprocess
import sys
import time
from decimal import Decimal

import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs ptys and POSIX signals")

# Whichever question comes next, one of these answers it and the others are asked again.
ANY_ROUND = b"0.25\ns\ny\n"


class Terminal:
    """A command with a pseudo-terminal of its own, as under a shell."""

    def __init__(self, command):
        self._keyboard, far_end = os.openpty()
        self._process = subprocess.Popen(command, preexec_fn=lambda: os.login_tty(far_end))
        os.close(far_end)
        self.shown = b""

    def type(self, keys):
        os.write(self._keyboard, keys)

    def wait_for(self, *texts):
        start = len(self.shown)
        while not any(text in self.shown[start:] for text in texts):
            assert select.select([self._keyboard], [], [], 120)[0], self.shown
            self.shown += os.read(self._keyboard, 65536)
        return self.shown[start:]

    def wait_until_reading(self):
        """Python's input() misses a signal that comes in the microseconds before it blocks."""
        while psutil.Process(self._process.pid).status() != psutil.STATUS_SLEEPING:
            time.sleep(0.01)

    def finish_a_round(self):
        while b"[s/t]" in self.wait_for(b"[s/t]", b"[Y/n]"):
            self.type(b"s\n")

    def status(self):
        return self._process.wait(60)

    def close(self):
        self._process.kill()
        self._process.wait()
        os.close(self._keyboard)


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    opened = []

    def start(command):
        opened.append(Terminal(command))
        return opened[-1]

    yield start
    for one in opened:
        one.close()


def test_ctrl_c_keeps_finished_rounds_and_returns_the_stake(terminal, command, query):
    game = terminal(command("--rules open-hand --bankroll 50 --seed 0 --pause 0"))
    game.wait_for(b"Your bet?")
    game.type(b"10\n")
    game.finish_a_round()
    game.type(b"\n20\n")
    game.wait_for(b"[s/t]")
    game.wait_until_reading()
    game.type(b"\x03")
    game.wait_for(b"again")
    assert game.status() == 0
    assert b"Traceback" not in game.shown
    assert b"stake is returned" in game.shown
    [(balance, winnings)] = query("SELECT balance, winnings FROM records, rounds")
    assert Decimal(balance) == 50 + Decimal(winnings)
    assert Decimal(balance) in (40, 60)


def test_ctrl_c_while_agents_play_and_red_cards_are_red(terminal, command):
    game = terminal(command("--watch random --rounds 1e6 --pause 0.01"))
    game.wait_for(*(f"\x1b[31m│ {suit} │".encode() for suit in "♥♦"))
    game.type(b"\x03")
    game.wait_for(b"Thanks for playing")
    assert game.status() == 0


def test_ctrl_c_while_the_game_is_loading(terminal, command):
    python, *rest = command()
    game = terminal([python, "-X", "importtime", *rest])
    game.wait_for(b"numpy")
    game.type(b"\x03")
    assert game.status() == 0


def test_no_color_means_no_escape_codes_in_a_terminal(terminal, command, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    game = terminal(command("--pause 0"))
    game.finish_a_round()
    game.type(b"\x04")
    game.wait_for(b"again")
    assert game.status() == 0
    assert b"\x1b" not in game.shown


def test_kill_9_loses_no_round_that_was_shown(command, query, tmp_path, play):
    (tmp_path / "typed").write_bytes(ANY_ROUND * 5000)
    with (
        (tmp_path / "typed").open() as typed,
        subprocess.Popen(command("--rules console"), stdin=typed, stdout=subprocess.PIPE) as game,
    ):
        shown = 0
        for line in game.stdout:
            shown += line.startswith((b"You win", b"The dealer wins", b"A draw"))
            if shown == 30:
                game.kill()
    assert game.returncode == -signal.SIGKILL
    [(rounds,)] = query("SELECT count(*) FROM rounds")
    assert shown <= rounds <= shown + 1
    assert query("SELECT wins + draws + losses FROM records") == [(rounds,)]
    assert "Welcome back" in play("--rules console")


def test_two_games_at_once_lose_nothing(command, query):
    games = [
        subprocess.Popen(
            command("--rules console --rounds 60"),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
        )
        for _ in range(2)
    ]
    for game in games:
        game.stdin.write(ANY_ROUND * 60)
        game.stdin.close()
    assert [game.wait(300) for game in games] == [0, 0]
    winnings = [Decimal(amount) for (amount,) in query("SELECT winnings FROM rounds")]
    [(hands, balance)] = query("SELECT wins + draws + losses, balance FROM records")
    assert len(winnings) == hands == 120
    assert Decimal(balance) == 100 + sum(winnings)
