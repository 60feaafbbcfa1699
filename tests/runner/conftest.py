"""A working folder of its own for each test, short curves, and no time spent on pictures."""

import sys
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from train import tabular


@pytest.fixture(autouse=True)
def _own_folder_and_short_curve(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr("train.runner.loop.POINTS", 2)
    monkeypatch.setattr(
        "blackjack_env.charts.picture.strategy_figure", lambda *_: Figure((0.1, 0.1))
    )
    monkeypatch.setattr("blackjack_env.runs.scorer._ROUNDS_BESIDE_EXACT", 2000)


@pytest.fixture
def command():
    """Runs `python -m train.tabular` with the flags in a line."""
    return lambda line: tabular.main(line.split())


@pytest.fixture
def refusal(command):
    """The one line that a command ends with, having changed no file."""

    def files():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    def run(line):
        before = files()
        with pytest.raises(SystemExit) as stop:
            command(line)
        assert files() == before
        assert stop.value.code.startswith("error: ") and "\n" not in stop.value.code
        return stop.value.code

    return run
