import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import blackjack_env as bj
from blackjack_env import InputError, diagnose, watch
from blackjack_env.diagnosis.evidence import States, watched_grid
from blackjack_env.diagnosis.recording import matchup_of, recordings_in
from blackjack_env.solver import solve
from blackjack_env.vector import BlackjackVectorEnv

TWIST = "blackjack_env/Twist-v0"


def test_a_watched_env_plays_as_it_did():
    plain, watched = gymnasium.make(TWIST), watch(gymnasium.make(TWIST))
    for seed in range(10):
        assert data_equivalence(plain.reset(seed=seed), watched.reset(seed=seed))
        assert data_equivalence(plain.action_masks(), watched.action_masks())
        assert data_equivalence(plain.step(1), watched.step(1))
    assert solve(watched).expected_return == solve(plain).expected_return


def steps_of(env):
    """Each sub-env's real steps: observation, action, reward, next observation and two flags."""
    states = States(matchup_of(env))
    grid = watched_grid(env, recordings_in(env), states)
    before, after = states.observations[grid.states], states.observations[grid.next_states]
    columns = before, grid.actions, grid.rewards, after, grid.terminated, grid.truncated
    return [
        list(zip(*(it[is_real, at].tolist() for it in columns), strict=True))
        for at, is_real in enumerate(~grid.only_resets.T)
    ]


def played_alone(seed, encoding, count):
    env, steps = gymnasium.make(TWIST, encoding=encoding, max_episode_steps=2), []
    before = env.reset(seed=seed)[0]
    for _ in range(count):
        after, reward, terminated, truncated, _ = env.step(1)
        steps.append(
            (list(before), 1, reward, list(after), terminated, truncated and not terminated)
        )
        before = env.reset()[0] if terminated or truncated else after
    return steps


def vector_env(kind, mode, encoding):
    options = {"encoding": encoding, "max_episode_steps": 2}
    if kind == "native":
        return watch(BlackjackVectorEnv(3, autoreset_mode=mode, **options))
    inner, outer = (watch, lambda it: it) if kind == "inside" else (lambda it: it, watch)
    makers = [lambda: inner(gymnasium.make(TWIST, **options))] * 3
    return outer(SyncVectorEnv(makers, autoreset_mode=mode))


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("encoding", ["multi-discrete", "tuple", "one-hot"])
@pytest.mark.parametrize("kind", ["native", "sync", "inside"])
def test_each_sub_env_is_recorded_as_it_would_play_alone(kind, encoding, mode):
    env = vector_env(kind, mode, encoding)
    env.reset(seed=[5, 6, 7])
    for _ in range(40):
        observations, _, terminated, truncated, _ = env.step(np.ones(3, int))
        observations[0][...] = 0  # the learner's arrays are its own
        if mode is AutoresetMode.DISABLED and (terminated | truncated).any():
            env.reset(options={"reset_mask": terminated | truncated})
    recorded = steps_of(env)
    assert min(map(len, recorded)) >= 20
    assert any(step[-1] for steps in recorded for step in steps)
    for seed, steps in enumerate(recorded, 5):
        assert steps == played_alone(seed, encoding, len(steps))


def test_a_stable_baselines_env_is_recorded_alike():
    ours = watch(BlackjackVectorEnv(3, autoreset_mode="SameStep", max_episode_steps=2))
    theirs = watch(bj.BlackjackVecEnv(3, max_episode_steps=2))
    ours.reset(seed=0), theirs.seed(0), theirs.reset()
    for _ in range(40):
        ours.step(np.ones(3, int)), theirs.step(np.ones(3, int))
    assert steps_of(ours) == steps_of(theirs)


def test_a_partial_reset_cuts_only_its_own_episode():
    env = watch(BlackjackVectorEnv(2, "gambler"))
    env.reset(seed=0)
    env.step([0, 0]), env.reset(options={"reset_mask": np.array([True, False])}), env.step([0, 0])
    assert [steps[0][-1] for steps in steps_of(env)] == [True, False]


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_a_watched_env_passes_gymnasiums_checks():
    check_env(watch(gymnasium.make(TWIST)), skip_render_check=True)


def test_a_long_run_keeps_its_start_and_its_end(monkeypatch):
    monkeypatch.setattr("blackjack_env.diagnosis.recording._MOST_STEPS", 400)
    env = watch(BlackjackVectorEnv(4))
    first, _ = env.reset(seed=0)
    for actions in np.random.default_rng(0).integers(2, size=(333, 4)):
        last = env.step(actions)[0]
    kept = env.recording.steps()
    assert kept.observations.shape == (100, 4, 4)
    assert np.array_equal([kept.observations[0], kept.next_observations[-1]], [first, last])
    assert "longer than watch keeps" in diagnose(env).checks["steps"].evidence


def test_a_wrapper_that_changes_rewards_goes_around_the_watcher():
    scaled = gymnasium.wrappers.TransformReward(watch(gymnasium.make(TWIST)), lambda it: 2 * it)
    scaled.reset(seed=0), scaled.step(0)
    assert diagnose(scaled).checks["steps"].outcome == "passed"
    with pytest.raises(InputError, match=r"TransformReward.*around the watched env"):
        watch(scaled)


@pytest.mark.parametrize("env", ["Blackjack-v1", gymnasium.make(TWIST, encoding="text")])
def test_what_cannot_be_watched_is_refused(env):
    with pytest.raises(InputError, match="watch"):
        watch(env)
