"""Runs are pooled as seeds only if that is certain or declared, and the reader is told why not."""

import json
import os
import runpy
import shutil
import sys
from argparse import Namespace
from pathlib import Path

import pytest

from blackjack_env import Recorder, __version__, learning_curves
from blackjack_env.runs.run import Run, find_run
from blackjack_env.runs.user_files import calling_input_digests
from evaluate.leaderboard import leaderboard

SCRIPT = """
import os
from blackjack_env import Recorder

with Recorder("mine", "Blackjack-v1", seed=int(os.environ["SEED"]){more}) as run:
    run.record(1, "stick-on-17")
"""
FUNCTION = """
from blackjack_env import Recorder

def learn(n, seeds):
    for seed in seeds:
        with Recorder("mine", "Blackjack-v1", seed=seed, settings={}) as run:
            run.record(1, "stick-on-17")

learn(1, [0, 1])
learn(5, [2, 3])
"""
CELL = """
for seed in seeds:
    with Recorder("mine", "Blackjack-v1", seed=seed) as run:
        run.record(1, policy)
"""


@pytest.fixture(autouse=True)
def no_charts(monkeypatch):
    monkeypatch.setattr("blackjack_env.runs.recorder.chart_png", lambda *_: None)


@pytest.fixture
def script(monkeypatch):
    """Writes a script and runs it with this seed."""

    def run(seed, more="", ending="", name="script.py"):
        monkeypatch.setenv("SEED", str(seed))
        Path(name).write_text(SCRIPT.format(more=more) + ending)
        runpy.run_path(name)

    return run


def pooled():
    """Returns the seeds of each run's group, and the text of the leaderboard."""
    board = leaderboard("runs", rounds=10)
    rows = sorted(board, key=lambda row: row.policy)
    return [row.seed_group and row.seed_group.seeds for row in rows], " ".join(str(board).split())


def record(seed, **keywords):
    with Recorder("mine", "Blackjack-v1", seed=seed, **keywords) as run:
        run.record(1, "stick-on-17")


def test_identical_scripts_are_pooled_and_an_edited_one_says_why_it_is_not(script, capsys):
    script(0)
    script(1, name="copy.py")
    script(2, ending="seed: int = 2")
    groups, text = pooled()
    assert groups == [[0, 1], [0, 1], None]
    assert "Their code is not byte-identical" in text and "the same group=" in text
    assert "Alone: runs/mine-sutton-barto-2." in text
    assert len(learning_curves().axes[0].lines) == 2
    assert "Their code is not byte-identical" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("first", "second", "alike"),
    [
        ("0", "1", True),
        ("--seed=0 --n 1 --out a", "--seed 1 --n 1 --out b", True),
        ("1 0 --api-key hunter2", "1 1 --api-key letmein", True),
        ("0 sarsa", "1 q-learning", False),
        ("--seed 0 --double 0", "--seed 1 --double 1", False),
        ("--seed 0 sarsa", "--seed 1 q-learning", False),
    ],
)
def test_command_lines_may_differ_only_in_seed_folder_and_secrets(
    first, second, alike, monkeypatch
):
    def digests(line, seed, out):
        monkeypatch.setattr(sys, "argv", ["learn.py", *line.split()])
        return calling_input_digests(seed, out, ())["command line"]

    assert (digests(first, 0, "a") == digests(second, 1, "b")) == alike


def test_an_environment_variable_that_the_script_reads_sets_runs_apart(script, monkeypatch):
    for seed, alpha in enumerate(["0.1", "0.1", "0.5"]):
        monkeypatch.setenv("ALPHA", alpha)
        monkeypatch.setenv(f"UNREAD_{seed}", "unread")
        script(seed, ending="os.getenv('ALPHA')")
    groups, text = pooled()
    assert groups == [[0, 1], [0, 1], None]
    assert "More than the seed differs in their environment variables. To pool them" in text


@pytest.mark.parametrize(
    ("settings", "reason"),
    [("{}", "differs in their function arguments."), ("{'n': n}", "as seeds. They differ in n.")],
)
def test_one_function_that_is_given_other_arguments_is_another_method(settings, reason):
    Path("script.py").write_text(FUNCTION.format(settings))
    runpy.run_path("script.py")
    groups, text = pooled()
    assert groups == [[0, 1], [0, 1], [2, 3], [2, 3]] and reason in text


def test_a_repeated_seed_says_how_to_tell_methods_apart(script):
    for seed in (0, 1, 1):
        script(seed)
    groups, text = pooled()
    assert groups == [[0, 1]] * 3 and "Seed 1 is repeated in 2 runs of mine." in text
    assert "put what differs in settings=" in text


def test_a_declared_group_is_pooled_whatever_its_code_and_says_what_differs(script):
    script(0, ', group="mine-v2", settings={"alpha": 0.1}')
    script(1, ', group="mine-v2", settings={"alpha": 0.2}', ending="seed: int = 1")
    script(2, ', group="other"')
    groups, text = pooled()
    assert groups == [[0, 1], [0, 1], None]
    assert "mine-v2 is pooled as declared, though its runs differ in alpha." in text


def test_one_cell_that_runs_an_edited_script_does_not_pool_it(script):
    cell = "for seed, ending in enumerate(['', '', 'alpha = 1']): script(seed, ending=ending)"
    exec(compile(cell, "<cell>", "exec"), {"script": script})
    assert pooled()[0] == [[0, 1], [0, 1], None]


def test_a_notebook_pools_only_the_runs_of_one_execution_of_a_cell():
    for seeds, policy in [((0, 1), "stick-on-17"), ((2, 3), "stick-on-12")]:
        notebook = {"Recorder": Recorder, "policy": policy, "seeds": seeds}
        exec(compile(CELL, "<cell>", "exec"), notebook)
    groups, text = pooled()
    assert groups == [[0, 1], [0, 1], [2, 3], [2, 3]]
    assert "such as a notebook's cells, cannot be compared" in text


def test_runs_with_a_setting_that_cannot_be_compared_stand_apart():
    for seed, schedule in enumerate([lambda step: 0.1, lambda step: 1 / step]):
        record(seed, settings={"schedule": schedule})
    groups, text = pooled()
    assert groups == [None, None] and "Of schedule only the type is stored" in text


def test_a_nested_seed_and_a_secret_do_not_set_runs_apart():
    for seed in (0, 1):
        record(seed, settings={"args": Namespace(seed=seed, lr=0.1, api_key=f"hunter{seed}")})
    groups, text = pooled()
    assert groups == [[0, 1]] * 2 and "without comparing what is secret in args.api_key" in text


def test_stored_runs_of_format_3_stay_pooled():
    for seed in (0, 1):
        sample = Path(__file__).parents[1] / "released" / "samples" / f"recorded-seed-{seed}"
        shutil.copytree(sample, f"runs/{seed}")
    assert pooled()[0] == [[0, 1]] * 2


def test_a_run_that_is_resumed_under_other_versions_keeps_both_and_stands_apart(command):
    for seed in (0, 1):
        command(f"--steps {10 * (seed + 1)} --seed {seed} --out runs/{seed}")
        config = json.loads((path := Path(f"runs/{seed}/config.json")).read_text())
        old = config["versions"] | {"blackjack-env": "0.1.0", "numpy": "2.0.0"}
        path.write_text(json.dumps(config | {"versions": old, "format": 3}))
    step = Run.open("runs/0").config.steps
    for steps in (15, 20):
        command(f"--resume runs/0 --steps {steps}")
    config = Run.open("runs/0").config
    (upgrade,) = config.upgrades
    assert (config.versions, upgrade.versions["blackjack-env"]) == (old, __version__)
    assert upgrade.step == step
    groups, text = pooled()
    assert groups == [None, None] and "They differ in the version of blackjack-env." in text


def test_a_file_saved_into_an_old_run_does_not_make_it_the_latest(command):
    for name in ("old", "new"):
        command(f"--steps 10 --out runs/{name}")
    for file in Path("runs/old").iterdir():
        os.utime(file, (0, 0))
    Path("runs/old/chart.png").touch()
    assert find_run("latest").folder.name == "new"
    command("--resume runs/old --steps 20")
    assert find_run("latest").folder.name == "old"
