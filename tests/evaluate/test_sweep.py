import json
import pickle
import shutil
from pathlib import Path

import pytest

from agents.loading import load_policy
from blackjack_env.runs.curve import read_curve
from blackjack_env.runs.run import Run
from blackjack_env.solver import solve
from train import sweep, tabular
from train.sweep.command import run_job
from train.sweep.plan import BuiltIn, Plan


def plan(words):
    return Plan.of(BuiltIn("tabular"), words.split(), None)


def refused(words):
    with pytest.raises(SystemExit) as ending:
        sweep.main(["tabular", *words.split()])
    return ending.value.code


def test_a_flag_with_several_values_is_swept():
    jobs = plan("--seeds 4 5 --exploration 1 2.5 --steps=1e3 --rules vegas-shoe --bets 1,5").jobs
    runs = [Run(folder, job.spec.config) for folder, job in jobs.items()]
    assert {str(run.folder.parent) for run in runs} == {"runs/sweep-tabular-house"}
    assert [
        (run.folder.name, run.config.settings["exploration"], run.config.seed) for run in runs
    ] == [
        ("exploration=1,seed=4", 1, 4),
        ("exploration=1,seed=5", 1, 5),
        ("exploration=2.5,seed=4", 2.5, 4),
        ("exploration=2.5,seed=5", 2.5, 5),
    ]
    assert {(run.config.steps, run.config.rules.bets) for run in runs} == {(1000, (1, 5))}
    assert [job.spec.config.seed for job in plan("").jobs.values()] == [0, 1, 2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--exploration 1 -1", "--exploration cannot be -1"),
        ("--rules twist poker", "Unknown preset 'poker'"),
        ("--seeds 1 1", "Give each value once"),
        ("--seeds", "--seed needs one value"),
        ("stray", "Expected a flag"),
        ("--resume latest", "no --resume"),
        ("--dealer nobody", "'nobody'"),
        ("--workers 0", "--workers must be"),
        ("--seeds " + " ".join(map(str, range(1001))), "at most 1,000"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_sweep_is_refused_before_any_work(words, message):
    assert message in refused(words)
    assert not Path("runs").exists()


def test_a_sweep_trains_what_is_missing_as_the_lone_command_would(add_run, scores, capsys):
    flags = ["--steps", "2", "--dealer", add_run("croupier")]
    for seed, out in (("0", "sweep/seed=0"), ("1", "alone")):
        tabular.main([*flags, "--seed", seed, "--out", out])
    kept, swept = Path("sweep/seed=0"), Path("sweep/seed=1")
    written = (kept / "table.npz").stat().st_mtime_ns
    capsys.readouterr()
    sweep.main(["tabular", *flags, "--seeds", "0", "1", "--out", "sweep", "--json"])
    out, err = capsys.readouterr()
    assert "Training 1 of 2 runs" in err
    assert (kept / "table.npz").stat().st_mtime_ns == written
    assert (swept / "table.npz").read_bytes() == Path("alone/table.npz").read_bytes()
    assert read_curve(swept)[-1]["exact/regret"] == read_curve("alone")[-1]["exact/regret"]
    assert Run.open(swept).config.rival == Run.open("alone").config.rival
    rows = {row["policy"]: row for row in json.loads(out)}
    assert rows == scores("sweep", "--rounds", "1e6")
    assert rows[str(kept)]["seed_group"]["seeds"] == [0, 1]
    assert "different run" in refused("--seeds 0 --steps 5 --out sweep")


def test_a_run_that_fails_is_reported_and_the_others_are_ranked(add_run, capsys, monkeypatch):
    first = Path(add_run("first", "sweep/seed=0"))
    monkeypatch.setattr(
        "train.sweep.command.run_job",
        lambda how, job: run_job(how, job._replace(spec=job.spec.with_config(steps=0))),
    )
    assert "1 of 2 runs failed" in refused("--seeds 0 1 --steps 30000 --out runs/sweep --rounds 9")
    out, err = capsys.readouterr()
    assert "seed=1: --steps cannot be 0" in err
    assert "seed=0" in out
    assert list(first.parent.iterdir()) == [first]


def test_a_runs_rival_needs_nothing_from_the_callers_disk(add_run):
    dealer = add_run("croupier")
    value = solve("twist", dealer=load_policy(dealer)).expected_return
    sent = pickle.dumps(plan(f"--dealer {dealer} --seeds 0").jobs.popitem()[1].spec)
    shutil.rmtree(dealer)
    assert solve(pickle.loads(sent).matchup).expected_return == value
