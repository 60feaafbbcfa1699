"""The PettingZoo env."""

import numpy as np
import pytest
from pettingzoo.test import api_test, seed_test

from blackjack_env import InputError, Rules
from blackjack_env.aec import BlackjackAECEnv
from blackjack_env.env import BlackjackEnv

TABLES = [("twist", 1), ("twist-classic", 1), ("console", 3), ("vegas", 7), ("vegas-shoe", 7)]


@pytest.mark.filterwarnings("ignore::UserWarning")  # advice against dicts, which masks need
@pytest.mark.parametrize(("rules", "players"), TABLES)
def test_pettingzoos_own_tests(rules, players):
    api_test(BlackjackAECEnv(rules, players), num_cycles=200)
    seed_test(lambda: BlackjackAECEnv(rules, players), num_cycles=50)


@pytest.mark.parametrize("rules", ["vegas", "vegas-shoe", "console", "twist"])
def test_one_seat_plays_the_gymnasium_game(rules):
    aec, env, rng = BlackjackAECEnv(rules), BlackjackEnv(rules), np.random.default_rng(0)
    aec.reset(seed=9)
    observation, _ = env.reset(seed=9)
    player = aec.possible_agents[0]
    for _ in range(1000):
        assert aec.observe(player)["observation"].tolist() == observation.tolist()
        assert aec.observe(player)["action_mask"].tolist() == env.action_masks().tolist()
        action = rng.integers(env.action_space.n)
        observation, reward, over, *_ = env.step(action)
        aec.step(action)
        while aec.agent_selection == "dealer" and not aec.terminations["dealer"]:
            aec.step(int(aec.observe("dealer")["observation"][0] < 18))
        assert (aec.rewards[player], aec.terminations[player]) == (reward, over)
        if over:
            aec.reset()
            observation, _ = env.reset()


def test_seats_are_dealt_in_turn_and_count_each_others_cards():
    aec = BlackjackAECEnv(Rules.preset("vegas-shoe", decks=2, bets=None), players=2)
    aec.reset(seed=0, options={"cards": [10, 5, 6, 9, 4, 10, 3]})
    seen = dict(zip(aec.observation_fields["player_0"], aec.last()[0]["observation"], strict=True))
    assert (seen["hand_value"], seen["true_count"]) == (19, 10 + 52 * 2 // 99)
    aec.step(0)
    aec.step(0)
    assert aec.rewards == {"player_0": 0, "player_1": -1}


@pytest.mark.parametrize(
    ("rules", "players", "message"),
    [("single-deck", 7, "too few"), ("vegas", 8, "1 to 7"), ("twist", 2, "one player")],
)
def test_impossible_tables_are_refused(rules, players, message):
    with pytest.raises(InputError, match=message):
        BlackjackAECEnv(rules, players)
