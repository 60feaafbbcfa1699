"""Run folders and score files, as the releases wrote them. `samples.json` holds their values."""

import json
from hashlib import sha256
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO

from agents.loading import load_policy
from blackjack_env import Rules, read_curve, simulate
from blackjack_env.solver import exploitability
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
    "ppo-sutton-barto": "sutton-barto",
    "ppo-lines": Rules.preset("vegas-shoe", counting="unseen"),
    "recurrent": "memory-easy",
    "selfplay": Rules(max_twists=2),
    "recorded": "sutton-barto",
    "ppo-fast-loop": "twist",
    "ppo-sb3-loop": "vegas",
    "recorded-seed-0": "sutton-barto",
    "recorded-seed-1": "sutton-barto",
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
    assert RECORDED["checksums"].items() <= checksums(samples).items()


@pytest.mark.parametrize("name", GAMES)
def test_a_run_plays_as_it_did(name, samples):
    assert winnings(samples / name) == pytest.approx(RECORDED["winnings"][name], rel=1e-9)


@pytest.mark.parametrize("name", [*GAMES, "tabular-dealer"])
def test_a_curve_reads_whole(name, samples):
    lines = (samples / name / "curve.jsonl").read_text().splitlines()
    for line, point in zip(lines, read_curve(samples / name), strict=True):
        assert json.loads(line).items() <= point.items()


def test_runs_are_ranked_as_their_curves_end(samples, dealer_run):
    names = "ppo-twist", "tabular-twist", "tabular-dealer", "ppo-sutton-barto", "recorded"
    names += "ppo-fast-loop", "ppo-sb3-loop", "recorded-seed-0"
    runs = [str(samples / name) for name in names]
    board = leaderboard(runs, rounds=100)
    for run in runs:
        assert board[run].regret == pytest.approx(read_curve(run)[-1]["exact/regret"], abs=1e-9)


def test_the_seeds_of_a_stored_group_stay_pooled(samples):
    runs = [str(samples / f"recorded-seed-{seed}") for seed in (0, 1)]
    [group] = json.loads(leaderboard(runs, rounds=100).to_json("groups"))
    assert (group["name"], group["seeds"]) == ("sarsa", 2)


def test_a_selfplay_run_has_both_seats(samples):
    run = samples / "selfplay"
    found = exploitability(GAMES[run.name], load_policy(run), load_policy(run, seat="dealer"))
    assert found == pytest.approx(read_curve(run)[-1]["exact/exploitability"], abs=1e-9)


def test_a_run_loads_when_its_rival_is_gone(samples, dealer_run):
    player, dealer = load_policy("stick-on-17", "twist"), load_policy(dealer_run)
    before = simulate("twist", player, 1000, 0, dealer=dealer).mean
    (samples / "tabular-twist").rename(samples / "elsewhere")
    assert simulate("twist", player, 1000, 0, dealer=load_policy(dealer_run)).mean == before


@pytest.mark.parametrize(
    "name",
    [
        *("ppo-twist", "dqn-twist", "tabular-dealer", "ppo-sutton-barto", "selfplay"),
        *("ppo-fast-loop", "ppo-sb3-loop"),
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("ppo-lines", "recurrent")),
    ],
)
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
    assert PPO.load(samples / "ppo-sutton-barto" / "model.zip").action_space.n == 2


def test_a_lines_model_finds_the_class_that_it_names(samples):
    """It is pickled as `agents.learned.sb3.lines.SurplusLines`."""
    model = MaskablePPO.load(samples / "ppo-lines" / "model.zip")
    played = simulate(GAMES["ppo-lines"], model, rounds=2000, seed=0)
    assert played.mean == pytest.approx(RECORDED["winnings"]["ppo-lines"], rel=1e-9)


def test_a_counter_shows_its_tags(samples):
    assert list(load_policy(samples / "tabular-unseen").tags) == pytest.approx(RECORDED["tags"])


def test_the_score_file_of_format_1(samples):
    scores = samples / "scores.sqlite"
    twist, console = (human_estimate(Rules.preset(name), scores) for name in ("twist", "console"))
    assert (twist.rounds, twist.mean, console.rounds, console.mean) == (2, 0, 1, 1)
    # One of its two rounds twisted on 16 against a ten, which gives away 0.1449.
    board = leaderboard(["human"], "twist", scores=scores, rounds=100)
    assert (twist.regret, board["human"].regret) == pytest.approx([0.144900046 / 2] * 2)


@pytest.mark.parametrize("rules", ["twist", "vegas-shoe"])
def test_the_score_file_of_format_2(rules, samples):
    """It also holds two rounds of twist in the dealer's chair, which count for neither."""
    estimate = human_estimate(Rules.preset(rules), samples / "scores-format-2.sqlite")
    recorded = RECORDED["scores"][rules]
    assert {name: getattr(estimate, name) for name in recorded} == pytest.approx(recorded)


@pytest.mark.parametrize("stored", RECORDED["specs"], ids=lambda stored: stored["spec"]["id"])
def test_an_env_is_made_from_the_spec_that_a_minari_dataset_stores(stored):
    """A spec names the entry points by their paths, and house rules by their fields."""
    spec = EnvSpec.from_json(json.dumps(stored["spec"]))
    observation, _ = gymnasium.make(spec).reset(seed=21)
    assert np.ravel(observation).tolist() == stored["observation"]
    if spec.vector_entry_point:
        observations, _ = gymnasium.make_vec(spec, 1).reset(seed=[21])
        assert observations.tolist() == [stored["observation"]]
