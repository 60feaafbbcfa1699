import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

from blackjack_env import InputError, diagnose, watch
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


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize("encoding", ["multi-discrete", "tuple", "one-hot"])
def test_every_episode_is_counted_once(mode, encoding):
    env, episodes = watch(BlackjackVectorEnv(4, encoding=encoding, autoreset_mode=mode)), 0
    env.reset(seed=0)
    for actions in np.random.default_rng(0).integers(2, size=(50, 4)):
        observations, _, over, _, _ = env.step(actions)
        observations[0][...] = 0  # the learner's arrays are its own
        episodes += over.sum()
        if mode == "Disabled" and over.any():
            env.reset(options={"reset_mask": over})
    assert diagnose(env, {}).episodes == episodes


def test_a_long_run_keeps_its_start_and_its_end(monkeypatch):
    monkeypatch.setattr("blackjack_env.diagnosis.recording._MOST_STEPS", 400)
    env = watch(BlackjackVectorEnv(4))
    first, _ = env.reset(seed=0)
    for actions in np.random.default_rng(0).integers(2, size=(333, 4)):
        last = env.step(actions)[0]
    kept = env.recording.steps().observations
    assert kept.shape == (100, 4, 4)
    assert np.array_equal(kept[[0, -1]], [first, last])
    assert "longer than watch keeps" in str(diagnose(env, {}))


def test_a_wrapper_that_changes_the_game_is_told_where_to_go():
    scaled = gymnasium.wrappers.TransformReward(watch(gymnasium.make(TWIST)), lambda it: 2 * it)
    for refused in watch, lambda env: diagnose(env, {}):
        with pytest.raises(InputError, match=r"TransformReward.*diagnose\(watched, q\)"):
            refused(scaled)


@pytest.mark.parametrize("env", ["Blackjack-v1", gymnasium.make(TWIST, encoding="text")])
def test_what_cannot_be_watched_is_refused(env):
    with pytest.raises(InputError, match="watch"):
        watch(env)
