"""A working folder of its own for each test, and training commands that finish quickly."""

from importlib import import_module
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from blackjack_env.runs.run import run_folders

QUICK = {
    "ppo": ["--num-envs", "256", "--n-steps", "4"],
    "a2c": ["--num-envs", "256", "--n-steps", "4"],
    "dqn": [
        "--num-envs",
        "512",
        "--batch-size",
        "512",
        "--buffer-size",
        "2000",
        "--train-freq",
        "2",
    ],
}


@pytest.fixture(autouse=True)
def _own_folder_and_short_curve(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setattr("train.runner.loop.POINTS", 4)
    monkeypatch.setattr("blackjack_env.charts.picture.strategy_figure", lambda *_: Figure((1, 1)))


@pytest.fixture
def train():
    """Trains for a few updates. Later flags override the quick ones. Returns the run's folder."""

    def run(*flags, algorithm="ppo"):
        before = set(run_folders(Path()))
        main = import_module(f"train.{algorithm}").main
        main([*QUICK[algorithm], "--steps", "4096", *map(str, flags)])
        (folder,) = set(run_folders(Path())) - before
        return folder

    return run


@pytest.fixture
def refusal():
    """The error that a command ends with, having changed no file."""

    def files():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    def run(*flags, algorithm="ppo"):
        before = files()
        with pytest.raises(SystemExit) as stop:
            import_module(f"train.{algorithm}").main(list(map(str, flags)))
        assert files() == before
        assert stop.value.code.startswith("error: ")
        return stop.value.code

    return run
