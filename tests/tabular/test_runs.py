import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from agents.loading import load_policy
from blackjack_env import InputError, Rules
from blackjack_env.runs.curve import read_curve
from blackjack_env.solver import expected_return
from train.tabular import main

SAMPLE = Path(__file__).parents[1] / "released" / "samples" / "tabular-twist"


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(SAMPLE, tmp_path / "run")


def rewrite(run, **changes):
    with np.load(run / "table.npz") as saved:
        arrays = dict(saved) | changes
    np.savez(run / "table.npz", **{name: a for name, a in arrays.items() if a is not None})


def test_a_format_1_run_plays_as_it_did_when_it_was_saved():
    scored = read_curve(SAMPLE)[-1]["exact/expected_return"]
    assert expected_return("twist", load_policy(SAMPLE)) == pytest.approx(scored, abs=1e-12)


def test_a_resumed_run_builds_on_what_it_knew(run):
    before = read_curve(run)[-1]
    main(["--resume", str(run), "--steps", str(before["step"] + 1000)])
    after = read_curve(run)[-1]
    assert after["step"] == before["step"] + 1000
    assert after["exact/regret"] < 2 * before["exact/regret"] < 0.002


def test_the_command_needs_no_torch_and_its_seed_fixes_the_table(tmp_path):
    flags = ["--steps", "1e5", "--method", "monte-carlo", "--seed", "3", "--out"]
    command = [sys.executable, "-X", "importtime", "-m", "train.tabular", *flags, tmp_path / "a"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Regret" in done.stdout
    assert " torch\n" not in done.stderr
    main([*flags, str(tmp_path / "b")])
    assert np.array_equal(*(load_policy(tmp_path / name).weights for name in "ab"))


@pytest.mark.parametrize("counting", ["hi-lo", "unseen"])
def test_a_checkpoint_holds_all_that_was_learned_of_a_shoe(trained, tmp_path, counting):
    rules = Rules.preset("vegas-shoe", counting=counting)
    first, second = trained(rules, 300_000), trained(rules, 1)
    first.save(tmp_path)
    second.restore(tmp_path)
    tables = []
    for learner in (first, second):
        learner.reset(1)
        learner.learn(400_000)
        table = learner.policy()
        tables.append((table.weights[np.lexsort(table.hands.T)], table.tags, table.ramp))
    for mine, theirs in zip(*tables, strict=True):
        assert np.array_equal(mine, theirs)


def test_revealed_cards_are_refused_before_a_folder_is_made(tmp_path):
    with pytest.raises(SystemExit, match="--counting revealed"):
        main(["--rules", "vegas-shoe", "--counting", "revealed", "--out", str(tmp_path / "run")])
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("kept", [0, 10, 5000, -10])
def test_a_cut_file_is_named(run, kept):
    path = run / "table.npz"
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"table\.npz is damaged"):
        load_policy(run)
    with pytest.raises(SystemExit, match=r"table\.npz is damaged"):
        main(["--resume", str(run), "--steps", "1e9"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"weights": None}, "damaged.*weights"),
        ({"weights": np.zeros((3, 2, 1))}, "damaged.*weights has shape"),
        ({"tags": np.array([np.nan])}, "damaged.*tags has a value out of range"),
        ({"ramp": np.full(61, 2)}, "damaged.*ramp has a value out of range"),
        ({"tags": np.array([print], object)}, "damaged.*pickle"),
        ({"format": 2}, "format 2, from a newer"),
    ],
)
def test_wrong_contents_are_named(run, changes, message):
    rewrite(run, **changes)
    with pytest.raises(InputError, match=rf"table\.npz .*{message}"):
        load_policy(run)


def test_a_missing_file_is_named(run):
    (run / "table.npz").unlink()
    with pytest.raises(InputError, match=r"table\.npz is missing"):
        load_policy(run)


@pytest.mark.parametrize("name", ["weights", "sums", "steps"])
def test_a_flipped_byte_is_noticed(run, name):
    path = run / "table.npz"
    stored = bytearray(path.read_bytes())
    with np.load(path) as saved:
        stored[stored.index(saved[name].tobytes(), stored.index(f"{name}.npy".encode()))] ^= 1
    path.write_bytes(stored)
    with pytest.raises(InputError, match=r"table\.npz is damaged"):
        load_policy(run)
    with pytest.raises(SystemExit, match=r"table\.npz is damaged"):
        main(["--resume", str(run), "--steps", "1e9"])
