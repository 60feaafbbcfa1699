from pathlib import Path

import numpy as np
import pytest

from agents.loading import load_policy
from blackjack_env import Rules, simulate
from blackjack_env.layout import INSURE, layout_of
from blackjack_env.solver import expected_return, solve

CHART = Path(__file__).with_name("basic_strategy.txt").read_text().splitlines()
LETTERS = "SHDPU"


def printed_hand(kind, value):
    """Its total, usable ace and pair."""
    if kind == "pair":
        return (12, 1, 1) if value == "A" else (2 * int(value), 0, int(value))
    return int(value), int(kind == "soft"), 0


@pytest.mark.parametrize("line", [line for line in CHART if not line.startswith("#")])
def test_basic_plays_the_printed_chart(line):
    kind, value, *cells = line.split()
    total, soft, pair = printed_hand(kind, value)
    basic = load_policy("basic", "vegas")

    def plays(free):
        seen = [[total, soft, up, 0, pair * free, 1, free, free] for up in [*range(2, 11), 1]]
        masks = np.array([[1, 1, free, free and pair, free]] * 10, bool)
        return [LETTERS[move] for move in basic(np.array(seen), masks)]

    assert plays(free=1) == [cell[0] for cell in cells]
    assert plays(free=0) == [cell[-1].upper() for cell in cells]


def test_basic_returns_the_published_value():
    basic = load_policy("basic", "vegas")
    assert expected_return("vegas", basic) == pytest.approx(-0.00333, abs=2e-5)


@pytest.mark.parametrize(
    ("rules", "always_stick", "stick_on_17"),
    [
        ("twist", -0.0433172150, -0.0233895603),
        ("twist-classic", -0.0433172150, -0.0477999044),
        ("sutton-barto", -0.1829247946, -0.0758516600),
        ("open-hand", -0.2385315938, -0.1845353269),
        ("classroom", -0.1834433110, -0.0800917801),
        ("console", -0.0734096203, -0.0586164396),
    ],
)
def test_the_simple_rules_have_their_known_returns(rules, always_stick, stick_on_17):
    values = [
        expected_return(rules, load_policy(n, rules)) for n in ("always-stick", "stick-on-17")
    ]
    assert values == pytest.approx([always_stick, stick_on_17], abs=1e-9)


@pytest.mark.parametrize("rules", ["twist", "twist-classic", "console", "european"])
def test_no_scripted_policy_asks_for_an_illegal_move(rules):
    best = solve(rules)
    upcard = Rules.preset(rules).dealer_shows != "none"
    for name in ["random", "stick-on-99", "mimic-dealer", *["basic"] * upcard]:
        answer = load_policy(name, rules)(best.observations, best.masks)
        chances = answer if answer.ndim == 2 else np.eye(best.masks.shape[1])[answer]
        assert (chances * best.masks).sum(axis=1) == pytest.approx(1), name


@pytest.mark.parametrize(
    ("changes", "hand", "twists"),
    [
        ({}, (16, 0), 1),
        ({}, (17, 1), 0),
        ({"dealer_hits_soft_17": True}, (17, 1), 1),
        ({"dealer_hits_soft_17": True}, (17, 0), 0),
        ({"dealer_gambles": 0.25}, (19, 0), 0.25),
        ({"dealer_gambles": 0.25}, (20, 0), 0),
    ],
)
def test_mimic_dealer_follows_the_script_of_the_rules(changes, hand, twists):
    policy = load_policy("mimic-dealer", Rules.preset("sutton-barto", **changes))
    assert policy(np.array([[*hand, 5, 0]]), np.ones((1, 2), bool)).tolist() == [
        [1 - twists, twists]
    ]


@pytest.mark.parametrize("name", ["stick-on-17", "mimic-dealer", "basic", "optimal"])
def test_on_a_shoe_they_bet_the_least_and_never_insure(name):
    rules = Rules.preset("vegas-shoe", max_hands=1)
    policy, fields = load_policy(name, rules), layout_of(rules).fields
    assert simulate(rules, policy, 5000, seed=0).mean_bet == 1
    asked = {"hand_value": 9, "dealer_upcard": 1, "true_count": 20, "question": INSURE}
    seen = np.array([[asked.get(field, 0) for field in fields]])
    assert policy(seen, np.array([[1, 1, 0, 0, 0]], bool)).tolist() in ([0], [[1, 0, 0, 0, 0]])
