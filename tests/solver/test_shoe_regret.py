"""Regret on a lasting shoe, and the perfect counter."""

from functools import cache

import numpy as np
import pytest

from agents.loading import load_policy
from agents.scripted.counter import CardCounter
from blackjack_env import InputError, Rules, simulate
from blackjack_env.layout import PLAY, layout_of
from blackjack_env.regret import shoe_regret
from blackjack_env.solver import perfect_action_values
from blackjack_env.solver.shoe_values import ranks_in
from blackjack_env.vector import BlackjackVectorEnv

# Two decks with one split: quick to solve, and the count swings widely.
SHOE = Rules.preset("vegas-shoe", decks=2, penetration=0.6, max_hands=2, bets=(1, 4))


def big_and_blind(observations, masks):
    """The largest bet, insurance, and twisting below 17."""
    playing = layout_of(SHOE).column(observations, "question") == PLAY
    return ~playing | ((observations[:, 0] < 17) & masks[:, 1])


PLAYERS = {name: load_policy(name, SHOE) for name in ("basic", "hi-lo", "stick-on-17")}
PLAYERS["big and blind"] = big_and_blind


@cache
def regret_of(name):
    return shoe_regret(SHOE, PLAYERS[name], rounds=20_000 if name == "hi-lo" else 5000, seed=0)


@pytest.mark.parametrize("name", PLAYERS)
def test_mean_plus_regret_is_the_same_for_every_player(name):
    """The mean is the engine's alone, so the solver's costs have nothing to hide behind."""
    best = regret_of("hi-lo")
    played, regret = simulate(SHOE, PLAYERS[name], 10**7, seed=1), regret_of(name)
    errors = [played.standard_error, regret.standard_error, best.return_standard_error]
    assert played.mean + regret.regret == pytest.approx(
        best.expected_return + best.regret, abs=4 * np.linalg.norm(errors)
    )
    assert regret.regret == pytest.approx(regret.bet_regret + regret.play_regret)


def test_counting_lowers_both_regrets_for_each_unit_bet():
    basic, hi_lo = regret_of("basic"), regret_of("hi-lo")
    assert 0 < hi_lo.bet_regret < basic.bet_regret / 2
    assert 0 < basic.play_regret < regret_of("stick-on-17").play_regret / 5


def test_the_intervals_cover():
    """Over seeds, an estimate's distance from the mean of them all is one standard error."""
    results = [shoe_regret(SHOE, PLAYERS["hi-lo"], rounds=300, seed=seed) for seed in range(60)]
    estimates = np.array([result.regret for result in results])
    distances = (estimates - estimates.mean()) / [result.standard_error for result in results]
    assert distances.std(ddof=1) == pytest.approx(1, abs=3 / np.sqrt(2 * 59))
    assert (abs(distances) < 1.96).sum() >= 53  # 57 expected, with a deviation of 1.7


def test_a_counter_by_memory_has_the_regret_of_one_who_is_told():
    revealed = SHOE.replace(counting="revealed")
    remembering = shoe_regret(revealed, load_policy("hi-lo", revealed), rounds=500, seed=3)
    assert remembering == shoe_regret(SHOE, PLAYERS["hi-lo"], rounds=500, seed=3)


def test_the_perfect_counter_makes_the_best_move_at_every_decision():
    rules = SHOE.replace(counting="unseen", max_hands=1)
    env, perfect, layout = (
        BlackjackVectorEnv(64, rules),
        load_policy("perfect", rules),
        layout_of(rules),
    )
    observations, info = env.reset(seed=0)
    for _ in range(40):
        actions = perfect(observations, info["action_mask"])
        playing = (layout.column(observations, "question") == PLAY) & env.action_masks()[:, 1]
        seen = observations[playing]
        values = perfect_action_values(rules, seen, ranks_in(layout, seen))
        assert (values[np.arange(len(seen)), actions[playing]] == values.max(axis=1)).all()
        observations, _, _, _, info = env.step(actions)


def test_the_perfect_counter_wins_more_than_hi_lo_and_loses_nothing_in_play():
    perfect = shoe_regret(SHOE, load_policy("perfect", SHOE), rounds=3000, seed=0)
    hi_lo = shoe_regret(SHOE, PLAYERS["hi-lo"], rounds=3000, seed=0)
    assert 0 <= perfect.play_regret < hi_lo.play_regret / 100
    assert perfect.expected_return / perfect.deviation > hi_lo.expected_return / hi_lo.deviation


def test_a_game_that_shuffles_every_round_is_refused():
    with pytest.raises(InputError, match="no lasting shoe"):
        shoe_regret("vegas", load_policy("basic", "vegas"))
    with pytest.raises(InputError, match="shuffles every round"):
        load_policy("perfect", "vegas")


def test_a_count_of_ones_own_plays_as_its_tags_say():
    hi_lo = PLAYERS["hi-lo"]
    doubled = CardCounter(SHOE, 2 * hi_lo.tags, {2: 4}, {"insure": 6, "Stand 16 vs T": 0})
    single = CardCounter(SHOE, hi_lo.tags, {1: 4}, {"insure": 3, "stick 16 v 10": 0})
    reversed_ = CardCounter(SHOE, -hi_lo.tags, {1: 4})
    means = [simulate(SHOE, one, 10**5, seed=0).mean for one in (doubled, single, reversed_)]
    assert means[0] == means[1] > means[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tags": [1] * 10}, "not all alike"),
        ({"tags": [1, -1]}, "ten numbers"),
        ({"ramp": {2: 3}}, "bets on offer"),
        ({"indices": {"stick 16 against 10": 0}}, "Cannot read the play"),
        ({"indices": {"insure": "3"}}, "must be a number"),
    ],
)
def test_a_count_that_cannot_be_played_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        CardCounter(SHOE, **{"tags": PLAYERS["hi-lo"].tags} | arguments)
