"""The suite as a script's background job, with a test whose child never ends."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
import subprocess
import pytest

def test_a_child_hears_ctrl_c():
    assert subprocess.run(["sh", "-c", "kill -INT $$"]).returncode == -2

@pytest.mark.timeout(0.2)
def test_a_child_never_ends():
    with subprocess.Popen(["sleep", "200"]) as child:
        child.wait()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_children_hear_ctrl_c_and_end_at_the_time_limit(tmp_path, monkeypatch):
    (tmp_path / "test_inner.py").write_text(TESTS)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    script = '"$0" -m pytest -p pytest_timeout -p tests.processes & wait'
    shown = subprocess.check_output(["sh", "-c", script, sys.executable], cwd=tmp_path, timeout=100)
    assert b"test_a_child_never_ends - Failed: Timeout" in shown
    assert b"1 failed, 1 passed" in shown
