"""Runs are pooled only if their code and settings are the same, and store no secret."""

import json
import os
import runpy
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from stable_baselines3.common.utils import LinearSchedule

from agents.loading import load_policy
from blackjack_env import Recorder
from blackjack_env.runs.fingerprints import plain_settings
from blackjack_env.runs.run import Run, find_run
from evaluate.leaderboard import leaderboard

SCRIPT = """
from blackjack_env import Recorder

seed = {seed}
with Recorder("mine", "twist", seed=seed) as run:
    run.record(1, lambda observation: observation[0] < {total})
"""


def groups():
    rows = leaderboard("runs", rounds=10)
    return [
        row.seed_group and row.seed_group.seeds for row in sorted(rows, key=lambda it: it.policy)
    ]


def decaying(rate):
    return lambda step: rate**step


class Schedule:
    def __init__(self, rate):
        self.rate, self.itself = rate, self

    def at(self, step):
        return self.rate


@dataclass
class Config:
    schedule: object


@pytest.mark.parametrize(
    "make",
    [
        decaying,
        lambda rate: lambda step, rate=rate: rate,
        lambda rate: eval(f"lambda step: {rate} / step"),
        lambda rate: eval("lambda step: rate / step", {"rate": rate}),
        lambda rate: eval(f"lambda step: step {'*' if rate < 1 else '/'} 2"),
        lambda rate: partial(pow, rate),
        lambda rate: {"inner": [Config(decaying(rate))]},
        lambda rate: Schedule(rate).at,
        lambda rate: LinearSchedule(rate, 0, 1),
        lambda rate: np.full(3, rate),
        lambda rate: {rate, "a"},
        lambda rate: {(1, 2): rate, "api_key": str(rate)},
        Schedule,
    ],
)
def test_settings_are_equal_only_if_they_do_the_same(make):
    kept = [make(rate) for rate in (0.5, 0.5, 2.0)]
    one, same, other = (json.dumps(plain_settings({"it": value})) for value in kept)
    assert one == same != other


def test_methods_that_differ_only_in_a_lambda_are_two_groups():
    for schedule in (lambda step: 0.1, lambda step: 1 / step):
        for seed in (0, 1):
            with Recorder("mine", "twist", seed=seed, settings={"code": schedule}) as run:
                run.record(1, load_policy("stick-on-17"))
    assert len(leaderboard("runs", rounds=10).to_csv("groups").splitlines()) == 1 + 2


def test_an_edited_script_starts_a_new_group_unless_only_its_seed_changed():
    for seed, total in enumerate([17, 17, 16]):
        Path("script.py").write_text(SCRIPT.format(seed=seed, total=total))
        runpy.run_path("script.py")
    assert groups() == [[0, 1], [0, 1], None]


def test_a_run_stores_nothing_of_the_command_line(monkeypatch):
    for name in ("argv", "orig_argv"):
        monkeypatch.setattr(sys, name, ["learn.py", "--wandb-key=sk-123"])
    with Recorder("mine", "twist", settings={"wandb_key": "sk-123", "alpha": 0.5}) as run:
        run.record(1, load_policy("stick-on-17"))
    assert not any(b"sk-123" in file.read_bytes() for file in run.folder.iterdir())
    assert Run.open(run.folder).config.settings["alpha"] == 0.5


def test_a_file_saved_into_an_old_run_does_not_make_it_the_latest(command):
    for name in ("old", "new"):
        command(f"--steps 10 --out runs/{name}")
    for file in Path("runs/old").iterdir():
        os.utime(file, (0, 0))
    Path("runs/old/chart.png").touch()
    assert find_run("latest").folder.name == "new"
    command("--resume runs/old --steps 20")
    assert find_run("latest").folder.name == "old"
