"""Run folders and a score file, as the release wrote them. `samples.json` holds their figures."""

import json
from hashlib import sha256
from pathlib import Path

import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO

from agents.curve import read_curve
from agents.loading import load_policy
from blackjack_env import Rules, simulate
from evaluate.game.record import human_estimate
from evaluate.leaderboard import leaderboard
from train.__main__ import main as train

RECORDED = json.loads(Path(__file__).with_name("samples.json").read_text())
GAMES = {
    "ppo-twist": "twist",
    "a2c-twist": "twist",
    "dqn-twist": "twist",
    "tabular-twist": "twist",
    "ppo-single-deck": "single-deck",
    "tabular-shoe": "vegas-shoe",
    "tabular-unseen": Rules.preset("vegas-shoe", counting="unseen"),
}


def checksums(folder):
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    return {f.relative_to(folder).as_posix(): sha256(f.read_bytes()).hexdigest() for f in files}


def winnings(run):
    return simulate(GAMES[run.name], load_policy(run), rounds=2000, seed=0).mean


@pytest.fixture
def dealer_run(samples):
    """A dealer who was trained against a run, which format 1 names by its absolute path."""
    file = samples / "tabular-dealer" / "config.json"
    config = json.loads(file.read_text()) | {"rival": str(samples / "tabular-twist")}
    file.write_text(json.dumps(config))
    return file.parent


def test_the_samples_are_untouched(samples):
    assert checksums(samples) == RECORDED["checksums"]


@pytest.mark.parametrize("name", GAMES)
def test_a_run_plays_as_it_did(name, samples):
    assert winnings(samples / name) == pytest.approx(RECORDED["winnings"][name], rel=1e-9)


@pytest.mark.parametrize("name", [*GAMES, "tabular-dealer"])
def test_a_curve_reads_whole(name, samples):
    lines = (samples / name / "curve.jsonl").read_text().splitlines()
    for line, point in zip(lines, read_curve(samples / name), strict=True):
        assert json.loads(line).items() <= point.items()


def test_runs_are_ranked_as_their_curves_end(samples, dealer_run):
    runs = [str(run) for run in (samples / "ppo-twist", samples / "tabular-twist", dealer_run)]
    board = leaderboard(runs, rounds=100)
    for run in runs:
        assert board[run].regret == pytest.approx(read_curve(run)[-1]["exact/regret"], abs=1e-9)


def test_a_run_loads_when_its_rival_is_gone(samples, dealer_run):
    player, dealer = load_policy("stick-on-17", "twist"), load_policy(dealer_run)
    before = simulate("twist", player, 1000, 0, dealer=dealer).mean
    (samples / "tabular-twist").rename(samples / "elsewhere")
    assert simulate("twist", player, 1000, 0, dealer=load_policy(dealer_run)).mean == before


@pytest.mark.parametrize("name", ["ppo-twist", "dqn-twist", "tabular-dealer"])
def test_a_run_resumes(name, samples, dealer_run):
    run = samples / name
    before = read_curve(run)
    train([name.split("-")[0], "--resume", str(run), "--steps", str(before[-1]["step"] + 1000)])
    after = read_curve(run)
    assert after[: len(before)] == before
    assert after[-1]["step"] >= before[-1]["step"] + 1000


def test_models_open_in_their_own_library(samples):
    assert PPO.load(samples / "ppo-twist" / "model.zip").action_space.n == 2
    assert MaskablePPO.load(samples / "ppo-single-deck" / "model.zip").action_space.n > 2


def test_a_counter_shows_its_tags(samples):
    assert list(load_policy(samples / "tabular-unseen").tags) == pytest.approx(RECORDED["tags"])


def test_the_score_file(samples):
    scores = samples / "scores.sqlite"
    twist, console = (human_estimate(Rules.preset(name), scores) for name in ("twist", "console"))
    assert (twist.rounds, twist.mean, console.rounds, console.mean) == (2, 0, 1, 1)
    # One of its two rounds twisted on 16 against a ten, which gives away 0.1449.
    board = leaderboard(["human"], "twist", scores=scores, rounds=100)
    assert (twist.regret, board["human"].regret) == pytest.approx([0.144900046 / 2] * 2)
