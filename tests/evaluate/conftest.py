"""A working folder of its own for each test, a few small runs, and the commands as functions."""

import json
import shutil
import sys
from pathlib import Path
from textwrap import dedent

import pytest
from matplotlib.figure import Figure

from evaluate.__main__ import main
from train import tabular

RUN_FLAGS = {
    "first": ["--seed", "0"],
    "second": ["--seed", "1"],
    "classic": ["--rules", "twist-classic"],
    "croupier": ["--seat", "dealer", "--opponent", "stick-on-17"],
}


def shorten_training(patch):
    """Training is tested elsewhere, so here it draws a short curve and no picture."""
    patch.setattr("train.runner.loop.POINTS", 3)
    patch.setattr("blackjack_env.charts.picture.strategy_figure", lambda *_: Figure((1, 1)))


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    shorten_training(monkeypatch)


@pytest.fixture(scope="session")
def _trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("trained")
    with pytest.MonkeyPatch.context() as patch:
        shorten_training(patch)
        for name, flags in RUN_FLAGS.items():
            tabular.main([*flags, "--steps", "30000", "--out", str(root / name)])
    return root


@pytest.fixture
def add_run(_trained, capsys):
    """Copies a trained run to runs/, with any changes to its config. Returns its path."""

    def add(which="first", name=None, **changes):
        folder = Path(shutil.copytree(_trained / which, Path("runs", name or which)))
        config = folder / "config.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | changes))
        return str(folder)

    return add


@pytest.fixture
def own_policy(monkeypatch):
    """Writes a module to the working folder, given its policy's body. Returns the policy's name."""

    def write(body, module="mine"):
        header = "import numpy as np\ndef play(observations, masks):\n"
        lines = dedent(body).strip().splitlines()
        Path(f"{module}.py").write_text(header + "".join(f"    {line}\n" for line in lines))
        monkeypatch.syspath_prepend(Path.cwd())
        written.append(module)
        return f"{module}:play"

    written = []
    yield write
    for module in written:
        sys.modules.pop(module, None)


@pytest.fixture
def command(capsys):
    """Runs `python -m evaluate`, and returns what it printed."""

    def run(*arguments):
        capsys.readouterr()
        rounds = [] if {"chart", "--rounds"} & set(arguments) else ["--rounds", "2000"]
        regret = [] if {"chart", "--regret-rounds"} & set(arguments) else ["--regret-rounds", "0"]
        main([*arguments, *rounds, *regret])
        return capsys.readouterr()

    return run


@pytest.fixture
def scores(command):
    """Runs it with --json, and returns the objects by policy. NaN is not JSON."""

    def run(*arguments):
        rows = json.loads(command(*arguments, "--json").out, parse_constant=pytest.fail)
        return {row["policy"]: row for row in rows}

    return run


@pytest.fixture
def refusal(command):
    """Runs it, and returns the one line that it failed with."""

    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            command(*arguments)
        message = ending.value.code
        assert message.startswith("error: ")
        assert "\n" not in message
        return message

    return run
