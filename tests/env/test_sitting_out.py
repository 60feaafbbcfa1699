"""A bet of 0."""

import numpy as np
import pytest

from blackjack_env import InputError, Rules, simulate
from blackjack_env.engine.table.table import Table
from blackjack_env.env import BlackjackEnv
from blackjack_env.layout import BET, INSURE, PLAY

RULES = Rules.preset("vegas-shoe", bets=(0, 1, 5), counting="unseen")


def test_the_round_is_dealt_and_counted_and_nothing_is_asked_or_won():
    env = BlackjackEnv(RULES)
    env.reset(seed=0, options={"cards": [8, 1, 8, 5, 3]})
    seen, reward, over, _, info = env.step(0)
    assert (seen[-1], str(reward), over, info["dealer_total"]) == (BET, "0.0", False, 19)
    assert seen[-11:-1].tolist() == [23, 24, 23, 24, 23, 24, 24, 22, 24, 96]


def test_the_other_seats_play_on():
    table = Table(RULES, players=3, seed=0)
    table.shuffle([10, 10, 10, 1, 9, 9, 9, 7])
    table.open_round()
    asked = []
    for action in (0, 2, 0, 0, 0):
        asked.append((table.turn, table.question))
        table.act(action)
    assert asked == [(0, BET), (1, BET), (2, BET), (1, INSURE), (1, PLAY)]
    assert [seat.reward for seat in table.view().seats] == [0, 5, 0]


def test_one_who_always_sits_out_sees_whole_shoes():
    played = simulate(RULES, lambda seen, masks: np.zeros(len(seen), int), 200, seed=0)
    assert (played.mean, played.mean_bet, played.score) == (0, 0, 0)
    assert played.rounds >= 200


def test_a_real_bet_must_be_on_offer():
    with pytest.raises(InputError, match="Offer a real bet"):
        Rules.preset("vegas-shoe", bets=(0,))
