import runpy
from functools import cache
from pathlib import Path

import gymnasium
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.vec_env import VecNormalize

import blackjack_env as bj
from benchmarks.planted_networks import DQN, PPO, TWIST, Reinforce

ROOT = Path(__file__).parents[2]


@cache
def short_ppo(**settings):
    """Three rollouts are enough to check the returns."""
    return PPO(**{"iterations": 3, "sub_envs": 256} | settings)()


def targets_of(learner, **changes):
    """Without the policy, only the steps and the targets are checked, which is quicker."""
    report = bj.diagnose(**learner | {"policy": None} | changes)
    return report.bugs or report.checks["targets"].outcome


@pytest.mark.parametrize(
    ("bug", "name"),
    [
        ("done_off_by_one", "done_off_by_one"),
        ("no_last_value", "last_value"),
        ("critic_fitted_to_advantages", "advantages_as_returns"),
        ("time_limit_as_ending", "time_limit"),
        ("reset_state_at_time_limit", "time_limit"),
        ("uncut_gae", "uncut_advantages"),
        ("forward_gae", "wrong_returns"),
        ("normalised_returns_only", "wrong_returns"),
        ("no_terminal_mask", "terminal_bootstrap"),
        ("reward_lag", "reward_lag"),
        ("stores_next_observation", "aliased_observation"),
    ],
)
def test_wrong_returns_are_named(bug, name):
    assert targets_of(short_ppo(bug=bug)) == (name,)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"resets_by_a_step": True},
        {"gamma": 0.9, "lam": 0},
        {"gamma": 0.99, "lam": 1, "reward_scale": 10},
        {"normalises_rewards": True, "resets_by_a_step": True, "iterations": 12},
        {"evaluation_steps": 30},
        {"game": TWIST, "time_limit": None},
    ],
)
def test_sound_returns_pass(settings):
    assert targets_of(short_ppo(**settings)) == "passed"


@pytest.mark.parametrize(
    "arrange",
    [
        torch.Tensor.numpy,
        list,
        torch.ravel,
        lambda it: it.T[..., None],
        lambda it: it.T.reshape(-1, 1),
    ],
)
def test_a_rollout_is_read_in_any_order(arrange):
    for bug, outcome in (None, "passed"), ("time_limit_as_ending", ("time_limit",)):
        learner = short_ppo(bug=bug)
        assert targets_of(learner, rollout=map(arrange, learner["rollout"]), critic=None) == outcome


def test_a_missing_last_value_is_not_blamed_on_time_limits():
    assert targets_of(short_ppo(bug="no_last_value", resets_by_a_step=True)) == ("last_value",)


def test_arrays_given_by_mistake_accuse_nobody():
    learner = short_ppo()
    values, returns = learner["rollout"]
    with pytest.raises(bj.InputError, match=r"these are \(returns, values\)"):
        targets_of(learner, rollout=(returns, values))
    assert targets_of(learner, rollout=(returns - values, returns)) == "unproven"


def test_a_slightly_wrong_last_value_does_not_pass():
    learner = short_ppo(lam=0)
    values, returns = learner["rollout"]
    goes_on = torch.as_tensor(~learner["env"].recording.steps().terminated[-1])
    returns = torch.cat([returns[:-1], (returns[-1] + 0.005 * goes_on)[None]])
    assert targets_of(learner, rollout=(values, returns)) == "unproven"


def test_a_loop_that_runs_forwards_or_inverts_its_flags_is_not_one_step_off():
    learner = short_ppo(time_limit=None)
    values, steps = learner["rollout"][0], learner["env"].recording.steps()
    rewards, dones = (
        torch.as_tensor(it[-len(values) :]) for it in (steps.rewards, steps.terminated)
    )
    later = values.roll(-1, 0)
    assert targets_of(learner, rollout=(values, rewards + dones * later)) == ("terminal_bootstrap",)
    advantages = rewards + ~dones * later - values
    for t in range(1, len(values)):
        advantages[t] += 0.9 * ~dones[t] * advantages[t - 1]
    assert targets_of(learner, rollout=(values, advantages + values)) == ("wrong_returns",)


def test_returns_of_another_sound_kind_are_unproven():
    learner = short_ppo(lam=0)
    values, one_step = learner["rollout"]
    recorded = learner["env"].recording.steps()
    goes_on = torch.as_tensor(~(recorded.terminated | recorded.truncated)[-len(values) :])
    two_step = torch.cat([torch.where(goes_on[:-1], one_step[1:], one_step[:-1]), one_step[-1:]])
    shaped = one_step + 0.1 * torch.as_tensor(recorded.actions[-len(values) :])
    for returns in two_step, shaped, one_step - 0.01:
        assert targets_of(learner, rollout=(values, returns)) == "unproven"
    assert targets_of(learner, discount=0.9) == "unproven"


@pytest.mark.parametrize(
    ("settings", "outcome"),
    [
        ({}, "passed"),
        ({"normalises_returns": True}, "passed"),
        ({"bug": "forward_sum"}, ("no_bootstrap",)),
        ({"bug": "returns_not_cut"}, ("terminal_bootstrap",)),
    ],
)
def test_returns_with_no_critic_are_checked(settings, outcome):
    assert targets_of(Reinforce(iterations=2, **settings)()) == outcome


@pytest.mark.slow
def test_a_biased_gradient_that_reaches_a_good_policy_is_not_called_sound():
    report = bj.diagnose(**Reinforce("mean_within_episodes", seed=1)())
    assert report.checks["targets"].outcome == report.checks["policy"].outcome == "passed"
    assert report.verdict == "unproven"
    assert "gradient_error" in str(report)


def test_a_bad_rollout_gets_a_plain_sentence():
    learner = short_ppo()
    values, returns = learner["rollout"]
    for rollout in (values, returns[:, 1:]), (values,), (values[:2], returns), "returns":
        with pytest.raises(bj.InputError, match="a column for each sub-env"):
            targets_of(learner, rollout=rollout)
    with pytest.raises(bj.InputError, match="watch has kept only 48"):
        targets_of(learner, rollout=(None, returns.repeat(4, 1)))
    report = bj.diagnose(**learner | {"rollout": (values, returns / 0)})
    assert "not finite" in report.checks["targets"].evidence
    unplayed = bj.watch(gymnasium.make_vec("blackjack_env/GamblerOneHot-v0", 256))
    report = bj.diagnose(**learner | {"env": unplayed})
    assert (report.verdict, report.checks["steps"].outcome) == ("unproven", "skipped")


def test_an_actor_that_does_not_sample_is_named():
    assert bj.diagnose(**short_ppo(bug="argmax_actions")).bugs == ("exploration",)


def test_an_env_with_no_steps_allows_the_checks_of_the_values_and_the_policy(tmp_path):
    exact = bj.solve("gambler").state_values
    report = bj.diagnose("gambler", policy="optimal", critic=exact)
    assert report.verdict == "sound"
    report.save(tmp_path / "values.png")
    assert (tmp_path / "values.png").stat().st_size
    for learner in {"critic": lambda seen: 0.8 * exact(seen)}, {}:
        assert bj.diagnose("gambler", policy="optimal", **learner).verdict == "unproven"


@pytest.mark.parametrize(("algorithm", "wrap"), [(sb3.PPO, lambda it: it), (sb3.A2C, VecNormalize)])
def test_the_returns_of_stable_baselines_pass(algorithm, wrap):
    envs = bj.BlackjackVecEnv(128, "gambler", max_episode_steps=20, encoding="one-hot")
    envs = wrap(bj.watch(envs))
    options = {"batch_size": 2048, "n_epochs": 1} if algorithm is sb3.PPO else {}
    report = bj.diagnose(
        envs, algorithm("MlpPolicy", envs, n_steps=16, seed=0, **options).learn(12_000)
    )
    assert (report.verdict, report.checks["targets"].outcome) == ("unproven", "passed"), report


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "verdict", "bugs"),
    [
        (DQN(), "sound", ()),
        (DQN("no_terminal_mask", game=TWIST, updates=1000), "bug", ("out_of_range",)),
        (DQN("frozen_target"), "bug", ("no_bootstrap",)),
        (DQN("broadcast_loss", game=TWIST, updates=1000), "bug", ("flat_values",)),
        (DQN("time_limit_as_ending", updates=100, gives_buffer=True), "bug", ("time_limit",)),
        (PPO("learns_from_reset_steps"), "unproven", ()),
        (PPO("no_zero_grad"), "bug", ("flat_values",)),
        (PPO("loss_sign"), "bug", ("wrong_direction",)),
        (PPO("actor_not_optimised"), "bug", ("idle_actor",)),
        (PPO("broadcast_critic_loss"), "bug", ("flat_values",)),
        (PPO(learning_rate=1e-5, iterations=40), "unproven", ()),
    ],
    ids=str,
)
def test_a_whole_run_is_judged(learner, verdict, bugs):
    report = bj.diagnose(**learner())
    assert (report.verdict, report.bugs) == (verdict, bugs), report


def test_the_page_shows_the_test_to_copy():
    code = (ROOT / "examples/test_my_algorithm.py").read_text("utf-8").split("\n\n", 1)[1]
    assert code in (ROOT / "docs/diagnosis.md").read_text("utf-8")


def test_the_one_file_ppo_passes_the_test_to_copy(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    runpy.run_path(ROOT / "examples/test_my_algorithm.py")["test_my_algorithm_is_sound"]()


@pytest.mark.slow
def test_stock_dqn_that_has_learned_nothing_yet_is_not_accused():
    envs = bj.watch(bj.BlackjackVecEnv(64, "gambler", max_episode_steps=20))
    model = sb3.DQN("MlpPolicy", envs, gamma=1, seed=0).learn(100_000)
    assert bj.diagnose(envs, model).verdict == "unproven"
