"""The Charlie: a hand that wins by its number of cards."""

import pytest

from blackjack_env import InputError, Rules, strategy_chart
from blackjack_env.solver import equilibrium, exploitability, perfect_return, solve
from blackjack_env.text.rules import describe
from evaluate.game.scores import rules_key


@pytest.mark.parametrize(("charlie", "best"), [(6, -0.0440959948), (None, -0.0465559771)])
def test_best_play_matches_a_separate_enumeration(charlie, best):
    rules = Rules.preset("sutton-barto", naturals="none", charlie=charlie)
    assert solve(rules).expected_return == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize(("charlie", "gain"), [(5, 0.0146), (6, 0.0016), (7, 0.0001)])
def test_the_gain_at_a_casino_is_about_what_the_wizard_of_odds_gives(charlie, gain):
    """Those are rounded, and for another table. The gain for 6 is 0.00160 in an endless shoe."""
    gained = solve(Rules.preset("vegas", charlie=charlie)).expected_return
    assert gained - solve("vegas").expected_return == pytest.approx(gain, rel=0.1)


def test_a_full_shoe_is_worth_what_play_by_the_exact_cards_wins():
    rules = Rules.preset("single-deck", max_hands=1, charlie=5)
    assert perfect_return(rules, [4] * 9 + [16]) == pytest.approx(solve(rules).composition_return)


def test_a_duel_has_an_equilibrium_that_favours_the_player_more():
    found = equilibrium(rules := Rules(charlie=5))
    assert found.value > equilibrium("twist").value + 0.005
    assert exploitability(rules, found.player) == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize(("cards", "nearest"), [(4, 5), (11, 10)])
def test_it_takes_five_to_ten_cards(cards, nearest):
    with pytest.raises(InputError, match=f"nearest valid value is {nearest}"):
        Rules(charlie=cards)


def test_one_beyond_the_limit_on_twists_changes_nothing():
    assert Rules(charlie=6) == Rules() != Rules(charlie=5)
    assert "Charlie" not in describe(Rules(charlie=6))
    assert "a player's 5 cards that are not bust, wins 1:1." in describe(Rules(charlie=5))


def test_rules_without_one_keep_their_key_in_a_score_file():
    assert rules_key(Rules(charlie=None, decks=2)) == '{"decks": 2}'


def test_a_chart_shows_the_hands_that_are_one_card_short():
    rules = Rules.preset("sutton-barto", charlie=7)
    chart = strategy_chart("optimal", rules)
    assert "Hard, 4+ twists" in [panel.title for panel in chart.hands]
