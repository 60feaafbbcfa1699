"""A recurrent run is a run like any other."""

import json
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from agents.learned.recurrent import NETWORK_FILE
from agents.loading import load_policy
from blackjack_env import InputError, Rules, simulate
from blackjack_env.matchup import as_matchup
from blackjack_env.runs.run import Run
from train import recurrent
from train.recurrent import RecurrentLearner, RecurrentSettings


def learner(seed=0, **changes):
    settings = RecurrentSettings(steps=10_000, num_envs=16, minibatches=2)
    made = RecurrentLearner(as_matchup(Rules.preset("memory-easy", **changes)), settings, seed)
    made.reset(seed)
    return made


def weights(trained):
    return np.concatenate([it.ravel() for it in trained.policy().network.state_dict().values()])


def refusal(main, *flags):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, flags)))
    return stop.value.code


@pytest.mark.parametrize(("level", "decks"), [("Easy", 1), ("Medium", 2), ("Hard", 6)])
def test_the_levels_are_registered(level, decks):
    env = gymnasium.make(f"blackjack_env/Memory{level}-v0")
    penetration = 0.5 if level == "Easy" else 0.75
    changes = {"decks": decks, "penetration": penetration, "counting": "revealed"}
    assert env.unwrapped.rules == Rules.preset("vegas-shoe", **changes)
    assert json.loads(env.spec.to_json())["kwargs"]["rules"] == f"memory-{level.lower()}"


def test_vegas_shoe_is_observed_as_revealed_cards_and_a_run_can_be_lengthened():
    recurrent.main(["--rules", "vegas-shoe", "--steps", "1"])
    folder = Path("runs/recurrent-memory-hard-0")
    recurrent.main(["--resume", str(folder), "--rules", "vegas-shoe", "--steps", "5000"])
    run = Run.open(folder)
    assert (run.config.rules.counting, run.config.steps, run.finished) == ("revealed", 5000, True)


def test_a_checkpoint_holds_all_that_learning_needs(tmp_path):
    first, second = learner(0), learner(1)
    first.learn(0)
    first.save(tmp_path)
    assert not np.array_equal(weights(first), weights(second))
    second.restore(tmp_path)
    for each in (first, second):
        each.reset(2)
        each.learn(0)
    assert first.steps == second.steps
    assert np.allclose(weights(first), weights(second), atol=1e-5)


def test_it_trains_at_the_least_bet_that_plays():
    free, usual = learner(bets=(0, 5, 10)), learner()
    assert free.learn(0) == usual.learn(0)


def test_a_loaded_run_plays_as_its_curve_says(counter):
    played = simulate("memory-easy", load_policy(counter.folder), 20_000, seed=0)
    point = counter.curve[-1]
    error = np.hypot(played.standard_error, point["simulated/standard_error"])
    assert abs(played.mean - point["simulated/mean"]) < 4 * error
    assert played.mean_bet == pytest.approx(point["simulated/mean_bet"], rel=0.1)
    assert played.illegal_share == 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--rules", "vegas"], "needs a shoe that lasts"),
        (["--bets", "none"], "a choice of bets"),
        (["--counting", "hi-lo"], "nothing to remember"),
        (["--num-envs", "2"], "at least --minibatches"),
        (["--num-envs", "16384", "--memory-size", "512", "--minibatches", "1"], "bytes of memory"),
    ],
)
def test_what_cannot_be_learned_is_refused(flags, words):
    assert words in refusal(recurrent.main, *flags)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    "damage",
    [
        {"bankroll": np.nan},
        {"memory.read.bias": np.zeros(1)},
        {"memory.read.bias": np.array([print], object)},
        {"hands.layers.0.weight": np.zeros((10**6, 0))},
        {"format": 2},
    ],
)
def test_a_damaged_network_is_refused(counter, damage):
    path = Path(shutil.copytree(counter.folder, "copy"), NETWORK_FILE)
    with np.load(path) as saved:
        arrays = dict(saved)
    np.savez(path, **arrays | damage)
    with pytest.raises(InputError, match=NETWORK_FILE):
        load_policy("copy")


def test_stock_recurrent_ppo_builds_and_plays():
    from blackjack_env.sb3.scoring import as_policy
    from examples.recurrent_ppo import train

    policy = as_policy(train(steps=0))
    assert simulate("memory-easy", policy, 1000, seed=0).rounds >= 1000
