import json
from pathlib import Path

import pytest

from evaluate.leaderboard import leaderboard

psutil = pytest.importorskip("psutil")

SUBMISSIONS = {
    "good.py": "print('hello')\npolicy = {(n, up, ace): int(n < 17) for n in range(22) "
    "for up in range(11) for ace in (0, 1)}",
    "raises.py": "def policy(observation): raise ValueError('no\\n\\x1b[31mway')",
    "exits.py": "import os; os._exit(0)",
    "hangs.py": "import subprocess, sys, pathlib\n"
    "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(200)'])\n"
    "pathlib.Path('child').write_text(str(child.pid))\n"
    "child.wait()",
    "essay.pdf": "",
}


def test_each_file_is_scored_or_gets_an_error_row(command):
    Path("class").mkdir()
    for name, text in SUBMISSIONS.items():
        Path("class", name).write_text(text)
    out, err = command(
        "class", "stick-on-17", "--rules", "Blackjack-v1", "--json", "--time-limit", "5"
    )
    rows = {Path(row["policy"]).name: row for row in json.loads(out)}
    good, named = rows.pop("good.py"), rows.pop("stick-on-17")
    assert good["expected_return"] == pytest.approx(-0.0758516600)
    assert (good["mean"], good["difference"], good["error"]) == (named["mean"], 0, None)
    assert {name: row["error"] for name, row in rows.items()} == {
        "exits.py": "It ended its process, with status 0.",
        "hangs.py": "It took over 5 s. See --time-limit.",
        "raises.py": "The policy raised ValueError: no ?[31mway",
    }
    assert all(row["rank"] is row["regret"] is row["mean"] is None for row in rows.values())
    assert "no sandbox" in err
    assert "essay.pdf is not" in err
    left = [
        it for it in psutil.process_iter(["status"]) if it.pid == int(Path("child").read_text())
    ]
    assert [it.info["status"] for it in left] in ([], ["zombie"])


def test_a_class_with_no_good_file_still_gets_its_table():
    Path("class").mkdir()
    Path("class/quits.py").write_text("import sys; sys.exit()")
    text = str(leaderboard("class", "sutton-barto"))
    assert "Not scored: 1 of 1." in text
    assert "SystemExit" in text


def test_code_beside_runs_is_not_run(command, add_run):
    run = add_run()
    Path("runs/plot.py").write_text("open('was-run', 'w')")
    out, err = command("runs", "--json")
    assert [row["policy"] for row in json.loads(out)] == [run]
    assert "as it holds runs" in err
    assert not Path("was-run").exists()
