"""Every setting is in view, means what the library means, and lasts as long as its run."""

import json
import shutil
from pathlib import Path

import gymnasium
import pytest
import torch
from stable_baselines3 import PPO

from agents.loading import load_policy
from blackjack_env import Rules
from blackjack_env.matchup import as_matchup
from blackjack_env.runs.curve import read_curve
from blackjack_env.runs.run import Run
from blackjack_env.sb3.scoring import as_policy
from blackjack_env.solver import solve
from evaluate.cli import flag_name
from tests.train.learners import learner
from tests.train.test_loops import weights
from train import runner
from train.__main__ import main
from train.runner.api import algorithm_named

RELEASED = Path(__file__).parents[1] / "released"
CURVES = {"rollout/ep_rew_mean", "rollout/ep_len_mean", "time/fps", "train/n_updates"}


def column(folder, tag):
    return [point[tag] for point in read_curve(folder) if tag in point]


@pytest.mark.parametrize("algorithm", ["ppo", "a2c", "dqn"])
def test_giving_every_flag_its_default_changes_nothing(train, algorithm):
    first = train(algorithm=algorithm)
    settings = Run.open(first).config.settings
    flags = [word for name, value in settings.items() for word in (flag_name(name), value)]
    again = train(*flags, algorithm=algorithm)
    assert Run.open(again).config.settings == settings
    assert column(again, "train/loss") == column(first, "train/loss")


def test_a_schedule_can_be_held_constant_and_a_bonus_of_0_stays_0(train):
    folder = train("--ent-coef", "0", "--lr-schedule", "constant", "--normalize-advantage")
    assert set(column(folder, "train/ent_coef")) == {0}
    assert set(column(folder, "train/learning_rate")) == {0.01}
    assert Run.open(folder).config.settings["normalize_advantage"] is True


@pytest.mark.parametrize("algorithm", ["ppo", "a2c", "dqn"])
def test_the_librarys_loop_has_the_same_curves_and_resumes(train, algorithm):
    fast = train("--activation", "tanh", algorithm=algorithm)
    stock = train("--activation", "tanh", "--loop", "sb3", algorithm=algorithm)
    ours, theirs = read_curve(fast)[-1], read_curve(stock)[-1]
    assert ours.keys() >= theirs.keys() >= CURVES | {"exact/sampling_regret"}
    assert ours["rollout/ep_len_mean"] == pytest.approx(theirs["rollout/ep_len_mean"], abs=0.5)
    assert solve("twist").assess(load_policy(stock)).regret == pytest.approx(theirs["exact/regret"])
    main([algorithm, "--resume", str(stock), "--steps", "8192"])
    assert column(stock, "train/n_updates")[-1] == 2 * theirs["train/n_updates"]


def test_a_short_run_learns_and_its_model_goes_on_from_where_it_ended():
    result = runner.train("ppo", steps=300_000)
    model = PPO.load(
        result.folder / "model.zip", gymnasium.make("blackjack_env/Twist-v0"), batch_size=32
    )
    assert model.learning_rate == result.curve[-1]["train/learning_rate"]
    assert solve("twist").assess(as_policy(model.learn(640))).regret < result.regret + 0.001 < 0.01


def test_a_checkpoint_keeps_the_running_mean_of_the_weights(tmp_path):
    chosen = {"num_envs": 8, "n_steps": 4, "steps": 128, "averaged_share": 1}
    whole, resumed = (learner("ppo", Rules(), **chosen) for _ in range(2))
    whole.learn(0)
    whole.learn(0)
    whole.save(tmp_path)
    resumed.restore(tmp_path)
    for each in (whole, resumed):
        each.reset(1)
        each.learn(0)
        each.learn(0)
    torch.testing.assert_close(weights(resumed.model), weights(whole.model))


def test_the_callers_torch_threads_are_left_as_they_were():
    before, during = torch.get_num_threads(), []
    torch.set_num_threads(3)
    try:
        runner.train("a2c", steps=1, on_score=lambda _: during.append(torch.get_num_threads()))
        assert (set(during), torch.get_num_threads()) == ({1}, 3)
    finally:
        torch.set_num_threads(before)


def stored_runs():
    for path in sorted(RELEASED.rglob("config.json")):
        if (saved := json.loads(path.read_text()))["algorithm"] in ("ppo", "a2c", "dqn", "tabular"):
            yield pytest.param(path.parent, saved, id=f"{path.parent.name}-{saved['format']}")


@pytest.mark.parametrize(("folder", "saved"), list(stored_runs()))
def test_a_stored_run_has_every_setting_and_in_format_2_todays_defaults(folder, saved):
    config, kind = Run.open(folder).config, algorithm_named(saved["algorithm"]).settings
    new = kind.for_run(as_matchup(config.rules), saved["settings"]).model_dump(exclude={"steps"})
    assert new.keys() == config.settings.keys()
    retuned = {"edge_of": "sampling"} if config.rules.bets and "edge_of" in new else {}
    assert new | retuned == config.settings or saved["format"] == 1


def test_a_run_of_format_1_resumes_with_the_schedules_that_it_began_with():
    folder = shutil.copytree(RELEASED / "samples" / "ppo-twist", "old")
    steps = read_curve(folder)[-1]["step"]
    main(["ppo", "--resume", "old", "--steps", str(steps + 8000)])
    left, last = 8000 / (steps + 8000), read_curve(folder)[-1]
    assert last["train/learning_rate"] == pytest.approx(0.01 * left)
    assert last["train/ent_coef"] == pytest.approx(0.01 + 0.14 * left)
