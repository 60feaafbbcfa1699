"""The installed package works in a project that has its own train.py, evaluate.py and agents.py."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.released.pages import code_of

ROOT = Path(__file__).parents[1]


def tutorial():
    return code_of((ROOT / "docs/tutorial.md").read_text("utf-8"))


def notebook():
    cells = json.loads((ROOT / "examples/class.ipynb").read_text("utf-8"))["cells"]
    return "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")


def every_name():
    return "import blackjack_env as bj\nfor name in bj.__all__: getattr(bj, name)"


@pytest.fixture
def python(installed_wheel, tmp_path):
    """Runs Python in a student's project, and returns what it prints."""
    for name in ("train.py", "evaluate.py", "agents.py"):
        (tmp_path / name).touch()
    variables = os.environ | {"PYTHONPATH": str(installed_wheel), "PYTHONUTF8": "1"}
    return lambda *arguments: subprocess.check_output(
        [sys.executable, *arguments], cwd=tmp_path, env=variables, encoding="utf-8"
    )


@pytest.mark.parametrize("program", [tutorial, notebook, every_name])
def test_a_program_runs_as_train_py(program, python, installed_wheel, tmp_path):
    (tmp_path / "train.py").write_text(f"{program()}\nprint(bj.__file__)", encoding="utf-8")
    assert Path(python("train.py").splitlines()[-1]).is_relative_to(installed_wheel)


def test_an_installed_command_works_there_too(python, installed_wheel):
    command = installed_wheel / "bin" / "blackjack-evaluate"
    if not command.exists():
        pytest.skip("Windows installs a command as an .exe.")
    assert "0.078710" in python(command, "stick-on-17", "--rounds", "100")


def test_the_import_loads_nothing_slow(python):
    slow = {"blackjack_env.solver", "matplotlib", "numba", "rich", "scipy", "torch"}
    assert python("-c", f"import sys, blackjack_env; print({slow} & {{*sys.modules}})") == "set()\n"
