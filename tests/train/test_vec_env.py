"""The VecEnv keeps Stable-Baselines3's contract."""

import gymnasium
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

from blackjack_env import InputError
from blackjack_env.sb3.vec_env import BlackjackVecEnv


def test_it_steps_as_a_dummy_vec_env_of_the_single_env():
    ours = BlackjackVecEnv(1, "vegas")
    stock = DummyVecEnv([lambda: Monitor(gymnasium.make("blackjack_env/Vegas-v0"))])
    assert ours.seed(5) == stock.seed(5)
    np.testing.assert_array_equal(ours.reset(), stock.reset())
    np.testing.assert_equal(ours.reset_infos, stock.reset_infos)
    for actions in np.random.default_rng(0).integers(5, size=(200, 1)):
        *_, (info,) = expected = stock.step(actions)
        info.get("episode", {}).pop("t", None)  # the time of day
        np.testing.assert_equal(ours.step(actions), expected)
        np.testing.assert_equal(ours.reset_infos, stock.reset_infos)
        np.testing.assert_equal(ours.env_method("action_masks"), stock.env_method("action_masks"))


def test_a_seed_and_options_apply_to_the_next_reset_only():
    env = BlackjackVecEnv(50)
    env.seed(1)
    first, second = env.reset(), env.reset()
    env.seed(1)
    assert (env.reset() == first).all() and (first != second).any()
    env.set_options({"cards": [10, 6, 9, 5]})
    assert (env.reset() == [19, 0, 6, 0]).all()
    assert (env.reset() != [19, 0, 6, 0]).any()


def test_each_table_gets_fresh_arrays_and_its_own_last_observation():
    env = BlackjackVecEnv(50)
    first = env.reset()
    kept = first.copy()
    _, _, ended, infos = env.step(np.zeros(50, int))
    assert ended.all() and (first == kept).all()
    assert [info["terminal_observation"][0] for info in infos] == kept[:, 0].tolist()


def test_reset_infos_are_those_of_each_tables_latest_reset():
    env = BlackjackVecEnv(50, "vegas")
    env.reset()
    expected = env.action_masks()
    for actions in np.random.default_rng(0).integers(2, size=(5, 50)):
        _, _, ended, _ = env.step(actions)
        expected[ended] = env.action_masks()[ended]
        np.testing.assert_equal([info["action_mask"] for info in env.reset_infos], expected)


def test_a_step_limit_is_reported_as_truncation():
    env = BlackjackVecEnv(2, max_episode_steps=1)
    env.set_options({"cards": [2, 10, 2, 9, 2]})
    env.reset()
    _, _, ended, infos = env.step(np.array([0, 1]))
    assert ended.all() and [info["TimeLimit.truncated"] for info in infos] == [False, True]


@pytest.mark.parametrize(
    ("kind", "options"), [(PPO, {"n_steps": 8}), (MaskablePPO, {"n_steps": 8}), (DQN, {})]
)
def test_stock_algorithms_learn_on_it(kind, options):
    env = BlackjackVecEnv(16, "vegas")
    model = kind("MlpPolicy", env, seed=0, **options).learn(256)
    assert model.num_timesteps == 256 and len(model.ep_info_buffer) > 50
    rewards, _ = evaluate_policy(model, VecMonitor(env), 32, return_episode_rewards=True)
    assert len(rewards) == 32


def test_attributes_and_pictures_come_table_by_table():
    env = BlackjackVecEnv(4, render_mode="rgb_array")
    env.reset()
    assert env.has_attr("action_masks") and not env.has_attr("nonsense")
    assert env.get_attr("observation_space", [1, 2]) == [env.observation_space] * 2
    height, width, _ = env.get_images()[0].shape
    assert env.render().shape == (2 * height, 2 * width, 3)


def test_bad_input_is_refused():
    for count in (0, 10**9):
        with pytest.raises(InputError, match="num_envs"):
            BlackjackVecEnv(count)
    with pytest.raises(InputError, match="one-hot"):
        BlackjackVecEnv(encoding="tuple")
    env = BlackjackVecEnv(2)
    with pytest.raises(InputError, match="one dict"):
        env.set_options([{"cards": [1]}, {"cards": [2]}])
    env.set_options({"nonsense": 1})
    with pytest.raises(InputError, match="Unknown reset option 'nonsense'"):
        env.reset()
    env.reset()
    for actions in ([0], [0, 7], [0, -1], [0, 0.5], [0, np.nan], None):
        with pytest.raises(InputError):
            env.step(actions)
