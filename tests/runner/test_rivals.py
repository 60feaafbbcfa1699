"""A run keeps its rival as he was."""

import json
import shutil
from pathlib import Path

import pytest

from agents.loading import load_policy
from blackjack_env import InputError, Recorder
from blackjack_env.runs.curve import read_curve
from blackjack_env.runs.run import Run
from evaluate.leaderboard import leaderboard


def make_player(stick_on):
    shutil.rmtree("player", ignore_errors=True)
    with Recorder("fixed", "twist", out="player") as run:
        run.record(1, load_policy(f"stick-on-{stick_on}"))


def optima(folder):
    return {round(point["exact/optimal_return"], 9) for point in read_curve(folder)}


def as_format_1(folder):
    path = Path(folder, "config.json")
    config = json.loads(path.read_text()) | {"format": 1}
    new = ("recorded", "rival_digest", "code_digest")
    path.write_text(json.dumps({key: config[key] for key in config if key not in new}))
    Path(folder, "rival.npz").unlink()


@pytest.fixture
def dealer(command):
    make_player(17)
    command("--seat dealer --opponent player --steps 100 --out dealer")


@pytest.mark.usefixtures("dealer")
class TestAgainstARun:
    def test_replacing_his_folder_changes_nothing(self, command, refusal):
        make_player(15)
        assert "Drop --opponent" in refusal("--resume dealer --steps 200 --opponent player")
        command("--resume dealer --steps 200")
        assert optima("dealer") == {0.030688192}  # the worst dealer for stick on 17
        row = leaderboard(["dealer"], rounds=10)["dealer"]
        assert row.regret == pytest.approx(read_curve("dealer")[-1]["exact/regret"], abs=1e-12)

    def test_he_may_be_named_again_from_another_folder(self, command):
        Path("player").rename("moved")
        command("--resume dealer --steps 200 --opponent moved")
        assert Run.open("dealer").config.steps == 200

    def test_runs_against_two_versions_of_him_are_not_seeds_of_one_method(self, command):
        make_player(15)
        command("--seat dealer --opponent player --steps 100 --out later --seed 1")
        assert Run.open("dealer").config.recipe != Run.open("later").config.recipe
        shutil.copy("later/rival.npz", "dealer")
        with pytest.raises(SystemExit, match=r"rival\.npz is damaged"):
            command("--resume dealer --steps 200")

    def test_a_run_of_format_1_notices_a_change_and_then_keeps_him(self, command, refusal):
        as_format_1("dealer")
        make_player(15)
        assert "was +0.030688, and is +0.042232" in refusal("--resume dealer --steps 200")
        with pytest.raises(InputError, match=r"was \+0.030688, and is \+0.042232"):
            leaderboard(["dealer"], rounds=10)
        make_player(17)
        command("--resume dealer --steps 200")
        shutil.rmtree("player")
        command("--resume dealer --steps 300")
        assert optima("dealer") == {0.030688192}


def test_code_that_only_a_config_names_is_never_imported(command, refusal):
    Path("rival.py").write_text("def policy(seen, masks): return seen[:, 0] < 17")
    command("--dealer rival.py --steps 100 --out run")
    Path("rival.py").write_text("raise SystemExit")
    command("--resume run --steps 200")
    as_format_1("run")
    assert "name rival.py as the dealer" in refusal("--resume run --steps 300")


def test_the_stored_sample_of_format_2_opens_whole():
    """A user's dealer who sticks on 17, recorded against a player who sticks on 16."""
    sample = str(Path(__file__).with_name("samples") / "format-2")
    config, point = Run.open(sample).config, read_curve(sample)[-1]
    assert (config.format, config.recorded, config.rival) == (2, True, "below_16")
    row = leaderboard([sample], rounds=10)[sample]
    assert row.regret == pytest.approx(point["exact/regret"], abs=1e-9)
