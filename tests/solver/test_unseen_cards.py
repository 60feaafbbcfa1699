"""Exact values for the cards left in a shoe."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blackjack_env import InputError, Rules
from blackjack_env.layout import DOUBLE, STICK, SURRENDER, TWIST, layout_of
from blackjack_env.solver import (
    betting_correlation,
    effects_of_removal,
    perfect_action_values,
    perfect_return,
    solve,
)

DEPLETED = json.loads(Path(__file__).with_name("depleted_shoes.json").read_text())["rows"]
SIX_DECKS = [24] * 9 + [96]
HI_LO = [-1, 1, 1, 1, 1, 1, 0, 0, 0, -1]


def observation(rules, **fields):
    fields = {"can_twist": 1, "can_double": 1, "can_surrender": 1} | fields
    return [fields.get(name, 0) for name in layout_of(Rules.preset(rules)).fields]


@pytest.mark.parametrize("row", DEPLETED)
def test_depleted_shoes_match_an_independent_analyzer(row):
    found = perfect_return(Rules.preset("vegas", **row["rules"]), row["unseen"])
    assert row["perfect_return"] - 3e-5 <= found <= row["replanned_after_split"] + 3e-5


def test_a_full_shoe_is_the_fresh_game():
    fresh = solve("vegas").composition_return
    assert perfect_return("vegas", SIX_DECKS) == pytest.approx(fresh, abs=1e-7)


def test_a_batch_is_its_shoes_one_by_one():
    shoes = SIX_DECKS - np.random.default_rng(0).integers(12, size=(19, 10))
    one_by_one = [perfect_return("vegas-shoe", shoe) for shoe in shoes]
    assert perfect_return("vegas-shoe", shoes).tolist() == one_by_one


def test_shoes_of_one_rank_are_worked_by_hand():
    assert perfect_return("vegas", [0] * 9 + [96]) == pytest.approx(0)  # 20 against 20
    # With only eights the dealer busts on 24, so split to four hands and stick.
    assert perfect_return("vegas", [0] * 7 + [24, 0, 0]) == pytest.approx(4)


def test_insurance_is_taken_only_where_it_pays():
    insured, plain = (Rules.preset("vegas", insurance=offered) for offered in (True, False))
    assert perfect_return(insured, SIX_DECKS) == perfect_return(plain, SIX_DECKS)
    aces, tens = 10, 90
    shoe = [aces, *[0] * 8, tens]
    deals = {0: 9 * 8, 1: 2 * 9 * 90, 2: 90 * 89}  # by the tens in the player's hand
    gain = sum(ways / (99 * 98) * (1.5 * (tens - held) / 97 - 0.5) for held, ways in deals.items())
    assert perfect_return(insured, shoe) - perfect_return(plain, shoe) == pytest.approx(gain / 10)


def test_action_values_are_worked_by_hand():
    """12 against a 10, with only nines and tens to come."""
    seen = observation("vegas", hand_value=12, dealer_upcard=10)
    values = perfect_action_values("vegas", seen, [0] * 8 + [10, 30])
    assert values[[STICK, TWIST, DOUBLE, SURRENDER]] == pytest.approx([-1, -0.5, -1, -0.5])
    assert np.isneginf(np.delete(values, [STICK, TWIST, DOUBLE, SURRENDER])).all()


def test_a_fresh_shoe_gives_the_action_values_of_solve():
    """Only 2 and 3 make a hard 5, so the observation tells the cards."""
    seen = observation("vegas", hand_value=5, dealer_upcard=10)
    values = perfect_action_values("vegas", seen, [24, 23, 23, *[24] * 6, 95])
    fresh = solve("vegas").action_values(seen)
    assert values[[STICK, DOUBLE, SURRENDER]] == pytest.approx(fresh[[STICK, DOUBLE, SURRENDER]])
    assert 0 <= values[TWIST] - fresh[TWIST] < 1e-3  # it goes on to play by the exact cards


@settings(max_examples=25)
@given(st.lists(st.integers(0, 24), min_size=9, max_size=9), st.integers(14, 96))
def test_more_moves_never_lower_the_perfect_return(low_cards, tens):
    shoe, narrow = [*low_cards, tens], Rules.preset("vegas", surrender="none", double_on="10-11")
    assert -1 <= perfect_return(narrow, shoe) <= perfect_return("vegas", shoe) + 1e-12


@pytest.mark.parametrize(
    ("rules", "unseen", "message"),
    [
        ("vegas", [25, *SIX_DECKS[1:]], "24 cards of value 1, so 25 cannot"),
        ("vegas", [-1, *SIX_DECKS[1:]], "-1 cannot"),
        ("vegas", [2.5, *SIX_DECKS[1:]], "2.5 cannot"),
        ("vegas", [np.nan, *SIX_DECKS[1:]], "nan cannot"),
        ("vegas", [4] * 13, "ten whole numbers"),
        ("vegas", "many", "ten whole numbers"),
        ("vegas", [1] * 10, "too few to finish a round"),
        ("vegas", [SIX_DECKS, [0] * 10], "too few to finish a round"),
        ("twist", SIX_DECKS, "endless shoe"),
    ],
)
def test_impossible_cards_are_refused(rules, unseen, message):
    with pytest.raises(InputError, match=message):
        perfect_return(rules, unseen)


def test_cards_on_the_table_may_not_be_unseen():
    seen = observation("vegas", hand_value=12, dealer_upcard=10)
    with pytest.raises(InputError, match="Take the hand and the upcard out"):
        perfect_action_values("vegas", seen, SIX_DECKS)


def test_effects_of_removal_are_those_that_counters_know():
    """Griffin's figures for one deck (The Theory of Blackjack, as widely reprinted), in %."""
    griffin = [-0.61, 0.38, 0.44, 0.55, 0.69, 0.46, 0.28, 0.00, -0.18, -0.51]
    rules = Rules.preset("single-deck", dealer_hits_soft_17=False, max_hands=4)
    effects = 100 * effects_of_removal(rules)
    replanning = np.average(effects, weights=SIX_DECKS)  # his play is fixed, so his average is 0
    assert effects - replanning == pytest.approx(griffin, abs=0.04)
    assert betting_correlation(rules, HI_LO) == pytest.approx(0.97, abs=0.01)
    assert betting_correlation(rules, effects_of_removal(rules)) == pytest.approx(1)
