"""The solver against values from a separate enumeration of the stick-or-twist games."""

import numpy as np
import pytest
from hypothesis import given, settings

from agents.loading import load_policy
from blackjack_env import InputError, Rules
from blackjack_env.solver import expected_return, solve
from tests.rule_sets import rule_sets

pytestmark = pytest.mark.filterwarnings("ignore:.*illegal moves")

# With the exact cards known, best play; always stick; stick on 17 or more.
RETURNS = {
    "twist": (+0.0553204665, -0.0433172150, -0.0233895603),
    "twist-classic": (+0.0417282490, -0.0433172150, -0.0477999044),
    "sutton-barto": (-0.0431131054, -0.1829247946, -0.0758516600),
    "open-hand": (-0.0494446908, -0.2385315938, -0.1845353269),
    "classroom": (+0.0382201996, -0.1834433110, -0.0800917801),
    "console": (+0.0112799893, -0.0734096203, -0.0586164396),
}


@pytest.mark.parametrize("preset", RETURNS)
def test_returns(preset):
    scripted = [load_policy(name, preset) for name in ("always-stick", "stick-on-17")]
    found = [solve(preset).composition_return, *(expected_return(preset, p) for p in scripted)]
    assert found == pytest.approx(RETURNS[preset], abs=1e-9)


@pytest.mark.parametrize("preset", ["classroom", "console"])
def test_the_observation_alone_is_worth_a_little_less_than_the_cards(preset):
    best = solve(preset)
    assert 0 < best.composition_return - best.expected_return < 0.001


def test_the_twist_count_changes_the_right_move():
    values = solve("twist").action_values([(16, 0, 10, 0), (16, 0, 10, 1)])
    expected = [(-0.4220090333, -0.5669090793), (-0.8486117433, -0.6547791098)]
    np.testing.assert_allclose(values, expected, atol=1e-9, rtol=0)


def test_an_illegal_action_is_worth_minus_infinity():
    assert solve("twist").action_values((21, 1, 5, 0)).tolist() == [pytest.approx(1), -np.inf]


@pytest.mark.parametrize(
    ("player", "value"), [("optimal", -0.0641299668), ("stick-on-17", -0.0306881922)]
)
def test_the_best_dealer(player, value):
    player = load_policy(player, "twist")
    reply = solve("twist", seat="dealer", opponent=player)
    assert reply.expected_return == pytest.approx(-value, abs=1e-9)
    assert expected_return("twist", player, dealer=reply.policy) == pytest.approx(value, abs=1e-9)


@settings(max_examples=8)
@given(rule_sets("turns", decks=[None], max_twists=[1, 2, 3]))
def test_the_script_as_a_policy_is_the_scripted_dealer(random_policy, rules):
    dealer, player = load_policy("mimic-dealer", rules, seat="dealer"), random_policy(0)
    assert expected_return(rules, player, dealer=dealer) == pytest.approx(
        expected_return(rules, player), abs=1e-12
    )
    assert solve(rules, dealer=dealer).expected_return == pytest.approx(
        solve(rules).expected_return, abs=1e-9
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: solve("vegas-shoe"), "Use simulate"),
        (lambda: solve(Rules(decks=1), dealer=lambda seen, _: seen[:, 0] < 18), "decks=None"),
        (lambda: solve("vegas", dealer=lambda seen, _: seen[:, 0] < 18), "follows a script"),
        (lambda: solve("twist", seat="dealer"), "opponent="),
        (lambda: solve("twist").action_values((16, 0, 10)), "twist_count"),
        (lambda: solve("twist").action_values((30, 0, 10, 0)), "No decision"),
        (lambda: solve("twist").action_values((48, 0, 10, 0)), "No decision"),
        (lambda: expected_return("twist", lambda seen, _: seen[:, 0]), "whole numbers below 2"),
        (lambda: expected_return("twist", lambda _, masks: masks * 0.7), "add up to 1"),
        (lambda: expected_return("twist", lambda _, masks: masks * np.nan), "add up to 1"),
        (lambda: expected_return("twist", lambda *_: 1), "shape"),
        (lambda: expected_return("twist", lambda *_: 1 / 0), "ZeroDivisionError"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
