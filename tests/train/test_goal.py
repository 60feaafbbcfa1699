"""Training on games that are played to a goal."""

import numpy as np
import pytest

import blackjack_env as bj
from agents.loading import load_policy
from tests.train.learners import learner
from train import runner
from train.__main__ import main

# Sticking or one twist, with bets: few observations, so that each run is quick to score.
SMALL = bj.Rules.preset("gambler-bets", max_twists=1, bets=(1, 2), chips=2, goal=4)
SMALL_FLAGS = [
    "--rules",
    "gambler-bets",
    "--max-twists",
    "1",
    "--bets",
    "1,2",
    "--chips",
    "2",
    "--goal",
    "4",
]
METHODS = ["q-learning", "monte-carlo", "sarsa", "expected-sarsa"]


def trained(algorithm, rules, **settings):
    learning = learner(algorithm, rules, **settings)
    while learning.steps < settings["steps"]:
        learning.learn(settings["steps"])
    return learning


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("ppo", {"steps": 600_000, "num_envs": 512, "batch_size": 4096}),
        ("a2c", {"steps": 600_000, "num_envs": 512}),
        ("dqn", {"steps": 400_000, "num_envs": 512, "batch_size": 2048, "gamma": 1}),
        *(("tabular", {"steps": 2_000_000, "method": method}) for method in METHODS),
    ],
)
def test_a_learner_finds_good_play_and_the_probability_of_success(algorithm, settings):
    learning, best = trained(algorithm, SMALL, **settings), bj.solve(SMALL)
    assert best.assess(learning.policy()).regret < 0.02 < best.assess("stick-on-17").regret
    critic = learning.critic()
    truth = best.assess(critic.policy)
    errors = critic.values(best.observations, best.masks) - truth.state_values(best.observations)
    assert np.sqrt(np.average(errors**2, weights=truth.visits)) < 0.1


@pytest.mark.parametrize("algorithm", ["ppo", "a2c", "dqn"])
@pytest.mark.parametrize("loop", ["fast", "sb3"])
def test_both_loops_make_a_run_that_loads_and_resumes(train, capsys, algorithm, loop):
    folder = train(*SMALL_FLAGS, "--loop", loop, "--points", "1", algorithm=algorithm)
    assert "the probability of reaching the goal" in capsys.readouterr().out
    main([algorithm, "--resume", str(folder), "--steps", "8192"])
    last = bj.read_curve(folder)[-1]
    assert last["step"] == 8192 and last["exact/critic_rms_error"] > 0
    assert 0 < last["rollout/ep_rew_mean"] < 1 < last["rollout/ep_len_mean"]
    assert bj.solve(SMALL).assess(load_policy(folder)).regret == pytest.approx(last["exact/regret"])


def test_a_tabular_run_counts_the_steps_of_whole_episodes_and_resumes():
    result = runner.train("tabular", "gambler", steps=1, method="monte-carlo")
    assert result.steps == result.curve[-1]["rollout/ep_len_mean"] >= 5  # five rounds at least
    main(["tabular", "--resume", str(result.folder), "--steps", "20000"])
    last = bj.read_curve(result.folder)[-1]
    regret = bj.solve("gambler").assess(load_policy(result.folder)).regret
    assert last["step"] >= 20_000 and regret == pytest.approx(last["exact/regret"])


def test_a_critic_is_compared_with_the_values_for_its_own_discount():
    result = runner.train("a2c", SMALL, steps=300_000, num_envs=512, gamma=0.5, points=1)
    assert result.curve[-1]["exact/critic_rms_error"] < 0.05  # undiscounted values are 0.3 higher


def test_a_cache_that_starts_each_rollout_empty_gives_the_same_updates():
    kept, emptied = (learner("ppo", SMALL, num_envs=64) for _ in range(2))
    emptied._actor._keep = False
    losses = [[each.learn(0)["train/loss"] for _ in range(3)] for each in (kept, emptied)]
    assert losses[0] == pytest.approx(losses[1], abs=1e-5)


@pytest.mark.parametrize(
    ("algorithm", "settings", "message"),
    [
        ("ppo", {"credit": "round"}, "rewards only the end of an episode"),
        ("a2c", {"objective": "mean"}, "Give `objective='rewards'`"),
        ("recurrent", {}, "played to a goal"),
        ("selfplay", {}, "played to a goal"),
    ],
)
def test_what_cannot_learn_a_goal_game_refuses_it(algorithm, settings, message):
    with pytest.raises(bj.InputError, match=message) as refusal:
        runner.train(algorithm, "gambler-bets", **settings)
    assert "--" not in str(refusal.value)


@pytest.mark.slow
def test_the_recipe_for_stock_ppo():
    from examples.sb3_gambler import main as regret_of_recipe

    assert regret_of_recipe() < 0.01
