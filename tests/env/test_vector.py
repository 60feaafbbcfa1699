"""The vector env and `simulate` play the single env's game."""

import copy

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode

from agents.loading import load_policy
from blackjack_env import InputError, Rules, simulate
from blackjack_env.env import BlackjackEnv

ID = "blackjack_env/Twist-v0"


def hit_below_17(observations, masks):
    return observations[:, 0] < 17


def history(envs, seed, steps=50):
    observations, _ = envs.reset(seed=seed)
    seen = []
    for _ in range(steps):
        observations, rewards, *_ = envs.step(hit_below_17(observations, None))
        seen.append(np.column_stack([observations, rewards]))
    return np.array(seen)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "game",
    [
        {"rules": "twist-classic", "encoding": "one-hot"},
        {"rules": "vegas", "max_episode_steps": 2},
        {"rules": Rules.preset("vegas-shoe", decks=1)},
        {"seat": "dealer", "opponent": load_policy("random")},
    ],
)
def test_it_matches_gymnasiums_own_vector_of_single_envs(mode, game):
    native = gymnasium.make_vec(ID, 5, autoreset_mode=mode, **game)
    looped = gymnasium.make_vec(ID, 5, "sync", {"autoreset_mode": mode}, **game)
    assert native.metadata["autoreset_mode"] == native.autoreset_mode == mode
    np.testing.assert_equal(native.reset(seed=[3, 1, 4, 1, 5]), looped.reset(seed=[3, 1, 4, 1, 5]))
    native.action_space.seed(0)
    for _ in range(100):
        actions = native.action_space.sample()
        (*ours, info), (*theirs, their_info) = native.step(actions), looped.step(actions)
        np.testing.assert_equal(ours, theirs)
        for key in ("action_mask", "illegal_action", "dealer_total"):
            np.testing.assert_equal(info[key], their_info[key])
        ended = ours[2] | ours[3]
        if mode is AutoresetMode.SAME_STEP and ended.any():
            np.testing.assert_equal(
                list(info["final_obs"][ended]), list(their_info["final_obs"][ended])
            )
        if mode is AutoresetMode.DISABLED and ended.any():
            restarts = [envs.reset(options={"reset_mask": ended}) for envs in (native, looped)]
            np.testing.assert_equal(restarts[0][0], restarts[1][0])


@pytest.mark.parametrize("rules", ["twist", "vegas"])
def test_simulate_deals_each_table_the_vector_envs_cards(rules):
    envs = gymnasium.make_vec(ID, 500, rules=rules)
    observations, _ = envs.reset(seed=7)
    won, playing = 0.0, np.ones(500, bool)
    while playing.any():
        observations, rewards, ended, *_ = envs.step(hit_below_17(observations, None))
        won += rewards[playing].sum()
        playing &= ~ended
    assert simulate(rules, hit_below_17, 500, seed=7).mean == won / 500


def test_threads_and_the_build_for_one_rule_set_deal_the_same_cards():
    small = history(gymnasium.make_vec(ID, 100, rules="vegas"), seed=0)
    large = history(gymnasium.make_vec(ID, 1024, rules="vegas", threads=3), seed=0)
    np.testing.assert_equal(small, large[:, :100])


def test_neighbouring_seeds_share_no_table():
    first, second = (history(gymnasium.make_vec(ID, 64), seed).swapaxes(0, 1) for seed in (0, 1))
    assert len({table.tobytes() for table in [*first, *second]}) == 128


def test_results_are_never_overwritten_by_a_later_step():
    envs = gymnasium.make_vec(ID, 8, autoreset_mode="SameStep")
    envs.reset(seed=0)
    result = envs.step(np.ones(8, int))
    kept = copy.deepcopy(result)
    envs.step(np.zeros(8, int))
    np.testing.assert_equal(result, kept)


@pytest.mark.parametrize("actions", [[0, 0], [0, 0, 7], [0, -1, 0], [0, 0.5, 0], [0, None, 0], 0])
def test_a_bad_batch_raises_and_changes_nothing(actions):
    envs, untouched = gymnasium.make_vec(ID, 3), gymnasium.make_vec(ID, 3)
    envs.reset(seed=0)
    untouched.reset(seed=0)
    with pytest.raises(InputError, match="action"):
        envs.step(actions)
    np.testing.assert_equal(envs.step([1, 1, 1]), untouched.step([1, 1, 1]))


@pytest.mark.parametrize("count", [0, 10**9, 2.5])
def test_a_bad_number_of_tables(count):
    with pytest.raises(InputError, match="num_envs"):
        gymnasium.make_vec(ID, count)


def test_a_step_needs_an_episode_at_every_table():
    envs = gymnasium.make_vec(ID, 2, autoreset_mode="Disabled")
    with pytest.raises(ResetNeeded):
        envs.step([0, 0])
    envs.reset(seed=0)
    envs.step([0, 0])
    with pytest.raises(ResetNeeded, match="reset_mask"):
        envs.step([0, 0])


@pytest.mark.parametrize("counting", ["hi-lo", "unseen"])
def test_simulate_gives_one_result_on_any_threads_and_in_any_parts(counting):
    rules = Rules.preset("vegas-shoe", counting=counting)
    play = {"rules": rules, "policy": load_policy("random", rules), "rounds": 50_000, "seed": 2}
    whole, threaded = simulate(**play), simulate(**play, threads=3)
    joined = simulate(**play, part=(0, 2)) + simulate(**play, part=(1, 2))
    figures = [(one.mean, one.standard_error, one.rounds) for one in (whole, threaded, joined)]
    assert figures[0] == figures[1] == figures[2]


def test_simulate_plays_a_shoe_as_the_single_env_does():
    env, over, won = BlackjackEnv("vegas-shoe"), False, 0.0
    policy = load_policy("basic", "vegas-shoe")
    observation, _ = env.reset(seed=4)
    while not over:
        action = policy(observation[None], env.action_masks()[None])[0]
        observation, reward, over, *_ = env.step(action)
        won += reward
    shoe = simulate("vegas-shoe", policy, rounds=1, seed=4)
    assert shoe.mean * shoe.rounds == pytest.approx(won)


def test_a_generator_that_is_assigned_deals_as_its_seed_would_a_draw_for_each_table():
    envs = gymnasium.make_vec("blackjack_env/Vegas-v0", 3)
    envs.np_random = np.random.Generator(np.random.PCG64(7).advance(2))
    np.testing.assert_equal(
        envs.reset()[0], gymnasium.make_vec("blackjack_env/Vegas-v0", 5).reset(seed=7)[0][2:]
    )
