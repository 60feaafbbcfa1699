"""The single env as Gymnasium and its users expect it."""

import copy
import pickle
import subprocess
import sys
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_for_sb3

from blackjack_env import InputError, Rules
from blackjack_env.env import BlackjackEnv

IDS = [name for name in gymnasium.registry if name.startswith("blackjack_env/") and "v0" in name]


def play(env, steps=200):
    history = []
    for step in range(steps):
        history.append(env.step(step % 2))
        if history[-1][2]:
            history.append(env.reset())
    return history


@pytest.mark.parametrize("name", IDS)
def test_both_checkers_pass_without_warnings(name):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gymnasium.make(name).unwrapped)
        check_for_sb3(gymnasium.make(name))


def test_the_encodings_hold_the_same_observation():
    seen = {}
    for encoding in ("multi-discrete", "one-hot", "tuple"):
        env = gymnasium.make("blackjack_env/Twist-v0", encoding=encoding)
        seen[encoding], _ = env.reset(options={"cards": [1, 13, 5, 2]})
        assert seen[encoding] in env.observation_space
    assert seen["tuple"] == tuple(seen["multi-discrete"]) == (16, 1, 10, 0)
    assert np.flatnonzero(seen["one-hot"]).tolist() == [16, 32 + 1, 34 + 10, 45 + 0]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("rules", ["twist", "vegas-shoe"])
def test_a_copy_made_mid_round_plays_on_alike(duplicate, rules):
    env = gymnasium.make("blackjack_env/Twist-v0", rules=rules)
    env.reset(seed=0, options={"cards": [2, 10, 3, 9, 2]})
    env.step(1)
    twin = duplicate(env)
    np.testing.assert_equal(play(env), play(twin))


def test_rendering_does_not_change_the_cards():
    plain, drawn = BlackjackEnv("vegas"), BlackjackEnv("vegas", render_mode="human")
    np.testing.assert_equal(plain.reset(seed=5), drawn.reset(seed=5))
    np.testing.assert_equal(play(plain), play(drawn))


def test_text_shows_ranks_and_suits_and_hides_the_hole_card():
    env = BlackjackEnv("vegas", render_mode="ansi")
    env.reset(seed=0, options={"cards": [12, 9, 8, 13]})
    without_suits = str.maketrans("♣♦♥♠", "****")
    assert env.render().translate(without_suits) == "Dealer   9* ??\nPlayer   Q* 8*  (18)\n"
    env.step(0)
    assert env.render().translate(without_suits) == (
        "Dealer   9* K*  (19)\nPlayer   Q* 8*  (18)\nReward   -1\n"
    )


def test_pictures_follow_the_cards_that_are_shown():
    def picture(*cards):
        env = BlackjackEnv(render_mode="rgb_array")
        env.reset(seed=0, options={"cards": cards})
        return env.render()

    assert (picture(5, 6, 7, 8) == picture(5, 6, 7, 2)).all()
    assert (picture(5, 6, 7, 8) != picture(5, 2, 7, 8)).any()


@pytest.mark.parametrize("action", [7, 2, -1, 0.5, float("nan"), None, "1", [0, 1], 10**30])
def test_a_bad_action_raises_and_changes_nothing(action):
    env, untouched = BlackjackEnv(), BlackjackEnv()
    env.reset(seed=0)
    untouched.reset(seed=0)
    with pytest.raises(InputError, match="action"):
        env.step(action)
    np.testing.assert_equal(play(env), play(untouched))


def test_a_step_outside_an_episode_raises():
    env = gymnasium.make("blackjack_env/Twist-v0")
    with pytest.raises(ResetNeeded):
        env.step(0)
    env.reset(seed=0)
    env.step(0)
    with pytest.raises(ResetNeeded):
        env.step(0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cards": [0]}, "from 1 to 13"),
        ({"cards": "AK"}, "list of ranks"),
        ({"cards": [5] * 5}, "holds 4 cards of rank 5"),
        ({"card": [5]}, "Did you mean 'cards'"),
    ],
)
def test_bad_reset_options(options, message):
    with pytest.raises(InputError, match=message):
        BlackjackEnv(Rules.preset("classroom")).reset(options=options)


def test_importing_loads_neither_torch_nor_matplotlib():
    code = (
        "import gymnasium, sys; gymnasium.make('blackjack_env:blackjack_env/Twist-v0');"
        "print({'torch', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
