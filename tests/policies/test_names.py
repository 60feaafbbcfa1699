"""A built-in name goes wherever a policy or a rival does."""

import gymnasium
import numpy as np
import pytest

import blackjack_env as bj
from agents.loading import load_policy
from blackjack_env.baselines.names import BASELINES
from blackjack_env.solver import exploitability

TWIST = "blackjack_env/Twist-v0"


def stick_on_17(observations, masks):
    return (observations[:, 0] < 17) & masks[:, 1]


def winnings(env):
    env.reset(seed=0)
    return [env.step(np.zeros(env.num_envs, int))[1].tolist() for _ in range(4)]


WAYS = {
    "assess": lambda it: bj.solve("twist").assess(it).regret,
    "expected_return": lambda it: bj.expected_return("twist", it),
    "simulate": lambda it: bj.simulate("twist", it, 500, 0).mean,
    "collect_episodes": lambda it: bj.collect_episodes("twist", it, 50, 0).returns.tolist(),
    "strategy_chart": lambda it: bj.strategy_chart(it, "twist").regret,
    "value_error": lambda it: bj.value_error(lambda obs: 0.0, "twist", it).rms,
    "solve, dealer": lambda it: bj.solve("twist", dealer=it).expected_return,
    "solve, opponent": lambda it: bj.solve("twist", seat="dealer", opponent=it).expected_return,
    "simulate, dealer": lambda it: bj.simulate("twist", "random", 500, 0, dealer=it).mean,
    "exploitability, player": lambda it: exploitability("twist", player=it),
    "exploitability, dealer": lambda it: exploitability("twist", dealer=it),
    "env, dealer": lambda it: bj.solve(gymnasium.make(TWIST, dealer=it)).expected_return,
    "vector env, opponent": lambda it: winnings(
        gymnasium.make_vec(TWIST, 32, seat="dealer", opponent=it)
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_name_plays_as_the_policy_written_out(way):
    assert WAYS[way]("stick-on-17") == WAYS[way](stick_on_17)


def test_a_name_has_a_regret_on_a_shoe():
    rules = bj.Rules.preset("open-hand", decks=1, dealer_shows="first", penetration=0.3)
    assert bj.shoe_regret(rules, "stick-on-17", 1, 0) == bj.shoe_regret(rules, stick_on_17, 1, 0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rules", ["gambler", "gambler-bets"])
@pytest.mark.parametrize("name", [name.replace("-N", "-17") for name in BASELINES])
def test_a_name_plays_to_a_goal_or_is_refused(rules, name):
    if name in ("hi-lo", "perfect", "equilibrium"):
        with pytest.raises(bj.InputError, match=rules):
            bj.expected_return(rules, name)
        return
    exact, played = bj.solve(rules).assess(name), bj.simulate(rules, name, 20_000, 0)
    won = exact.expected_return
    assert abs(played.mean - won) < 4 * (won * (1 - won) / played.episodes) ** 0.5
    assert (exact.regret < 1e-9) == (name == "optimal")


def test_a_file_may_define_its_policy_as_a_name(tmp_path):
    (file := tmp_path / "mine.py").write_text('policy = "stick-on-17"')
    assert WAYS["assess"](load_policy(file)) == WAYS["assess"](stick_on_17)
