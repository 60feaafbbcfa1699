"""What code written for Gymnasium's own envs expects."""

import copy
import pickle
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

from blackjack_env import InputError, Rules
from blackjack_env.episodes import collect_episodes
from blackjack_env.vector import BlackjackVectorEnv


def stand_in(**options):
    return gymnasium.make("blackjack_env/Blackjack-v1", **options).unwrapped


def play(env, rounds=20):
    history = []
    for _ in range(rounds):
        (seen, _), over = env.reset(), False
        while not over:
            seen, reward, over, _, _ = env.step(int(seen[0] < 17))
        history.append((env.player, env.dealer, reward))
    return history


@pytest.mark.parametrize("options", [{}, {"sab": False}, {"sab": False, "natural": True}])
@pytest.mark.parametrize("player", [[10, 5, 6], [1, 10], [1, 1, 9], [10, 9], [2, 2]])
@pytest.mark.parametrize("dealer", [[9, 10], [1, 10], [7, 7, 7], [1, 6]])
def test_hands_that_are_set_end_as_in_gymnasium(options, player, dealer):
    steps = []
    for env in (stand_in(**options), gymnasium.make("Blackjack-v1", **options).unwrapped):
        env.reset(seed=0)
        env.player, env.dealer = list(player), list(dealer)
        steps.append((env._get_obs(), env.step(0)[:3]))
    assert steps[0] == steps[1]


def test_the_hands_can_be_read_and_changed_in_place():
    env = stand_in(render_mode="ansi")
    env.reset(options={"cards": [2, 13, 3, 6, 4, 10]})
    hand = env.player
    assert (hand, env.dealer) == ([2, 3], [10, 6])
    env.dealer[0] = 1
    assert "A" in env.render()
    assert env.step(1)[0] == (9, 1, 0)
    assert hand == [2, 3, 4]
    assert env.step(0)[1] == -1
    assert env.dealer == [1, 6]


@pytest.mark.parametrize("cards", [[11, 10], [10], [10, 10, 2], ["K", 2]])
def test_a_hand_that_cannot_be_is_refused(cards):
    env = stand_in()
    env.reset(seed=0)
    env.player = cards
    with pytest.raises(InputError, match=r"env\.player"):
        env.step(0)


@pytest.mark.parametrize("generator", [None, np.random.PCG64(1), np.random.MT19937(1)])
def test_restoring_the_random_state_replays_the_cards(generator):
    env = stand_in()
    if generator:
        env.np_random = np.random.Generator(generator)
    state, saved = env.np_random.bit_generator.state, copy.deepcopy(env.np_random)
    first = play(env)
    assert play(env) != first
    env.np_random.bit_generator.state = state
    assert play(env) == first
    env.np_random = saved
    twin = pickle.loads(pickle.dumps(env))
    assert play(env) == play(twin) == first


def test_a_round_is_replayed_from_its_middle():
    env = stand_in()
    env.reset(seed=0)
    state, endings = env.np_random.bit_generator.state, []
    for restore in [True] * 3 + [False] * 3:
        if restore:
            env.np_random.bit_generator.state = state
        env.player, env.dealer = [2, 3], [2, 2]
        env.step(1)
        env.step(0)
        endings.append((*env.player, *env.dealer))
    assert len(set(endings[:3])) == 1
    assert len(set(endings)) == 4


def test_drawing_from_the_generator_changes_no_card():
    env, other = stand_in(), stand_in()
    env.reset(seed=3), other.reset(seed=3)
    env.np_random.random(5)
    assert play(env) == play(other)


@pytest.mark.parametrize("start", [(13, 2, 1), (21, 10, 0), (21, 1, 1), (4, 4, 0)])
def test_the_stand_in_starts_from_an_observation_in_its_own_order(start):
    env = stand_in()
    assert env.reset(seed=0, options={"observation": start})[0] == env._get_obs() == start
    played = collect_episodes(
        "Blackjack-v1", lambda seen, masks: seen[:, 0] < 20, 40, 0, options={"observation": start}
    )
    assert (played.observations[played.starts] == start).all()


@pytest.mark.parametrize("name", ["Twist-v0", "Blackjack-v1"])
def test_an_unknown_reset_option_is_refused(name):
    with pytest.raises(InputError, match="Unknown reset option 'low'"):
        gymnasium.make(f"blackjack_env/{name}").reset(options={"low": 1})
    with pytest.raises(InputError, match="Unknown reset option 'low'"):
        gymnasium.make_vec(f"blackjack_env/{name}", 2).reset(options={"low": 1})


def test_the_vector_env_gives_attributes_as_gymnasiums_does():
    ours = gymnasium.make_vec("blackjack_env/Vegas-v0", 3)
    theirs = gymnasium.make_vec("blackjack_env/Vegas-v0", 3, vectorization_mode="sync")
    ours.reset(seed=[0, 1, 2]), theirs.reset(seed=[0, 1, 2])
    for name in ("rules", "observation_fields", "action_space", "observation_space", "render_mode"):
        assert ours.get_attr(name) == theirs.get_attr(name)
    assert np.array_equal(ours.get_attr("action_masks"), theirs.get_attr("action_masks"))
    with pytest.raises(AttributeError, match="Did you mean 'rules'"):
        ours.get_attr("rule")


def test_a_spec_made_with_rules_goes_to_json_and_back():
    rules = Rules.preset("vegas-shoe", decks=2, natural_pays="6:5", bets=(0, 1, 5))
    text = gymnasium.make("blackjack_env/Twist-v0", rules=rules).spec.to_json()
    assert gymnasium.make(EnvSpec.from_json(text)).unwrapped.rules == rules
    mode = AutoresetMode.SAME_STEP
    text = gymnasium.make_vec(
        "blackjack_env/Twist-v0", 2, rules=rules, autoreset_mode=mode
    ).spec.to_json()
    again = gymnasium.make_vec(EnvSpec.from_json(text))
    assert (again.rules, again.autoreset_mode, again.num_envs) == (rules, mode, 2)


@pytest.mark.parametrize("name", ["Twist-v0", "Blackjack-v1", "IntegerStates-v0"])
def test_the_rules_of_an_env_cannot_be_changed(name):
    for env in (gymnasium.make(f"blackjack_env/{name}").unwrapped, BlackjackVectorEnv(2)):
        with pytest.raises(InputError, match="Make a new env"):
            env.rules = Rules.preset("vegas")
        assert copy.deepcopy(env).rules == env.rules != Rules.preset("vegas")


@pytest.mark.parametrize("copied", [True, False])
def test_texts_come_through_shared_memory(copied):
    make = partial(gymnasium.make_vec, "blackjack_env/Twist-v0", 2, encoding="text")
    ours, theirs = make(), make("async", {"copy": copied})
    assert ours.reset(seed=[0, 1])[0] == tuple(theirs.reset(seed=[0, 1])[0])
    assert ours.step([1, 1])[0] == tuple(theirs.step([1, 1])[0])
    theirs.close()
