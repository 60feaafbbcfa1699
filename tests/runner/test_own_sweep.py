"""`train.sweep` over a function of the user's."""

import json
import pickle
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from train import sweep
from train.sweep.command import run_job
from train.sweep.own_function import OwnFunction
from train.sweep.plan import Plan

SOURCE = """
from pathlib import Path

def learn(run, stick_on=17, rate=0.1, greedy=True, label="7", layers=(8, 8), seed=None):
    assert seed == run.seed and Path("mine.py").is_file()
    run.record(100 // (21 - stick_on), lambda observation: observation[0] < stick_on)

def clashing(run, rounds=5): ...
def demanding(run, alpha): ...

def endless(run):
    import sys, time
    assert sys.stdin.read() == ""
    Path("folder").write_text(str(run.folder))
    time.sleep(600)
"""


@pytest.fixture(autouse=True)
def _own_file(_own_folder_and_short_curve):
    Path("mine.py").write_text(SOURCE)


def refused(line):
    with pytest.raises(SystemExit) as ending:
        sweep.main(line.split())
    return ending.value.code


def test_flags_take_the_types_of_the_keywords():
    words = "--rules vegas --decks 2 --stick-on 1e1 --rate 1 --greedy false --label 8 --layers 4,4"
    jobs = Plan.of(OwnFunction("mine.py:learn"), words.split(), None).jobs
    config = jobs[Path("runs/sweep-mine.learn-house/seed=2")].spec.config
    assert json.dumps(config.settings) == json.dumps(
        {"stick_on": 10, "rate": 1.0, "greedy": False, "label": "8", "layers": [4, 4]}
    )
    assert (config.rules.decks, config.seed) == (2, 2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("mine.py:learn", "Say which game"),
        ("mine.py:learn --rules twist --rte 1", "Did you mean '--rate'"),
        ("mine.py:learn --rules twist --rate 1 fast", "--rate cannot be fast"),
        ("mine.py:clashing --rules twist", "--rounds is a flag of the sweep"),
        ("mine.py:demanding --rules twist", "needs a value for --alpha"),
        ("mine.py:Path --rules twist", "must be a function"),
        ("absent.py:learn --rules twist", "no file absent.py"),
        ("pppo", "Did you mean 'ppo'"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_work(line, message):
    assert message in refused(line)
    assert not Path("runs").exists()


def test_runs_are_ranked_a_fault_is_located_and_edited_code_is_not_mixed_in(capsys):
    line = "mine.py --rules Blackjack-v1 --seeds 0 --stick-on 17 21 --json --rounds 10 --workers 1"
    Path("train.py").write_text("raise SystemExit('taken for the package')")
    assert "1 of 2 runs failed" in refused(line)
    out, err = capsys.readouterr()
    assert "stick-on=21,seed=0: mine.py, line 6: ZeroDivisionError" in err
    assert [row["expected_return"] for row in json.loads(out)] == [pytest.approx(-0.0758516600)]
    Path("mine.py").write_text(SOURCE.replace("< stick_on", "<= stick_on"))
    assert "different run (in its code)" in refused(line)


def test_a_run_ends_and_tidies_up_when_its_sweep_is_killed():
    line = "-m train.sweep mine.py:endless --rules twist --seeds 0"
    with subprocess.Popen([sys.executable, *line.split()]) as parent:
        while parent.poll() is None and not (
            Path("folder").exists() and Path("folder").read_text()
        ):
            time.sleep(0.05)
        children = psutil.Process(parent.pid).children()
        parent.kill()
    assert children
    while any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children):
        time.sleep(0.05)
    assert not Path(Path("folder").read_text()).parent.exists()


HELPED = """
def learn(run, api_key="", where: __import__("pathlib").Path = None):
    from parts.rule import TOTAL
    assert api_key == "sk-123" and where.name == "there"
    run.record(1, lambda observation: observation[0] < TOTAL)
"""


def test_an_edit_to_a_module_that_it_imports_is_not_mixed_in():
    Path("project/parts").mkdir(parents=True)
    Path("project/helped.py").write_text(HELPED)
    Path("project/parts/rule.py").write_text("from .numbers import TOTAL")
    Path("project/parts/numbers.py").write_text("TOTAL = 17")
    flags = "--rules twist --api-key sk-123 --where there"
    line = f"project/helped.py {flags} --rounds 10 --out sweep --seeds 0"
    sweep.main(line.split())
    assert not any(b"sk-123" in file.read_bytes() for file in Path("sweep").glob("*/*"))
    method = OwnFunction("project/helped.py")
    planned = Plan.of(method, flags.split(), Path("sweep"))
    Path("project/parts/numbers.py").write_text("TOTAL = 16")
    assert "different run (in its code)" in refused(f"{line} 1")
    late = run_job(pickle.dumps(method), planned.jobs[Path("sweep/seed=1")])
    assert "edited after the sweep began" in late.error


SECRETIVE = """
def learn(run, api_key="", url="", retries=1):
    raise KeyError(f"{api_key} was refused by {url}")
"""


def test_no_secret_reaches_a_sweeps_folders_or_output(capsys):
    Path("mine.py").write_text(SECRETIVE)
    urls = ["https://me:hunter2@one.example", "https://me:hunter2@two.example"]
    plan = Plan.of(OwnFunction("mine.py"), ["--rules", "twist", "--url", *urls], None)
    assert len(plan.jobs) == 6 and "hunter2" not in str(list(plan.jobs))
    said = refused("mine.py --rules twist --api-key hunter2 hunter3")
    assert "a secret is never stored" in said
    said += refused(f"mine.py --rules twist --seeds 0 --api-key hunter3 --url {urls[0]}")
    said += "".join(capsys.readouterr())
    assert "KeyError: '<hidden> was refused by" in said and "hunter" not in said


def test_a_sweep_of_an_earlier_version_is_refused_with_that_cause():
    shutil.copytree(Path(__file__).with_name("samples") / "format-3", "old/seed=1")
    said = refused("mine.py --rules Blackjack-v1 --out old")
    assert "trained by blackjack-env 0.1.0" in said and said.endswith("python -m evaluate old")


def test_a_sweep_runs_in_a_checkout_that_is_not_installed():
    """A bare Python is given every installed library, but for this one."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    (libraries,) = Path("bare").absolute().glob("lib/*/site-packages")
    for path in Path(psutil.__file__).parents[1].iterdir():
        if "blackjack" not in path.name:
            (libraries / path.name).symlink_to(path)
    line = "-m train.sweep tabular --seeds 0 --steps 100 --points 1 --rounds 10 --out"
    python, out = Path("bare/bin/python").absolute(), Path("sweep").absolute()
    (checkout := Path("checkout")).mkdir()  # the real one may hold an install's metadata
    for package in ("agents", "blackjack_env", "evaluate", "train"):
        (checkout / package).symlink_to(Path(sweep.__file__).parents[2] / package)
    subprocess.run([python, *line.split(), out], cwd=checkout, env={}, check=True)
    assert "blackjack-env" in json.loads((out / "seed=0/config.json").read_text())["versions"]
