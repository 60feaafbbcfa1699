"""The solver against published figures for casino rules."""

import json
from pathlib import Path

import numpy as np
import pytest

from blackjack_env import Rules
from blackjack_env.solver import solve
from blackjack_env.solver.counting import FreshShoeAdvice

PUBLISHED = json.loads(Path(__file__).with_name("published.json").read_text())


def rows(name):
    return PUBLISHED[name]["rows"]


def opening(cards, upcard):
    """What a vegas player observes of two cards."""
    soft = 1 in cards
    return (sum(cards) + 10 * soft, soft, upcard, 0, cards[0] * (cards[0] == cards[1]), 1, 1, 1)


@pytest.mark.parametrize(
    "row",
    [
        pytest.param(row, marks=[pytest.mark.slow] if number % 7 else [])
        for number, row in enumerate(rows("analyzer"))
    ],
)
def test_play_by_exact_cards_matches_the_analyzer(row):
    rules = Rules.preset("vegas", **row["rules"])
    tolerance = 3e-5 if rules.decks in (1, 2) else 1e-6
    assert solve(rules).composition_return == pytest.approx(
        row["composition_return"], abs=tolerance
    )


@pytest.mark.parametrize("row", rows("basic_strategy_returns"))
def test_best_play_matches_basic_strategy(row):
    best = solve(Rules.preset("vegas", **row["rules"]))
    assert best.expected_return == pytest.approx(row["expected_return"], abs=1e-4)


def test_two_card_play_is_the_standard_chart():
    policy = solve("vegas").policy
    for row in rows("chart"):
        kind, value = row["hand"].split()
        value = 1 if value == "A" else int(value)
        if kind != "pair" and (value == 21 or (kind, value) == ("hard", 20)):
            continue  # no two unlike cards make these, a natural aside
        cards = {"pair": (value, value), "soft": (1, value - 11), "hard": (2, value - 2)}[kind]
        seen = np.array([opening(cards, upcard) for upcard in [*range(2, 11), 1]])
        plays = ["SHDPU"[action] for action in policy(seen)]
        assert plays == [cell[0] for cell in row["plays"].split()], row["hand"]


@pytest.mark.parametrize(
    "row", [row for row in rows("vegas_hands") if row["split"] or 1 in row["cards"]]
)
def test_action_values_where_the_observation_gives_the_cards_away(row):
    seen = np.array(opening(row["cards"], row["up"]))
    after_peek = FreshShoeAdvice(Rules.preset("vegas")).action_values(seen)
    assert after_peek[[0, 2]] == pytest.approx([row["stand"], row["double"]], abs=1e-8)
    # Later moves here depend on the total, and in the analyzer on the cards.
    assert after_peek[1] == pytest.approx(row["hit"], abs=1e-3)
    if row["best"] == "split":  # the analyzer always resplits; best play does so only here
        assert after_peek[3] == pytest.approx(row["split"], abs=1e-3)

    makes_natural = {1: 96 - row["cards"].count(10), 10: 24 - row["cards"].count(1)}
    probability = makes_natural.get(row["up"], 0) / 309
    assert solve("vegas").action_values(seen) == pytest.approx(
        -probability + (1 - probability) * after_peek
    )
