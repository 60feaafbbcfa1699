"""The dealer's chair: the equilibrium or a person in it."""

import re

import pytest

from blackjack_env.engine.table.view import SUITS
from blackjack_env.solver import equilibrium, solve
from evaluate.game.record import played_rules


def test_the_coach_values_moves_against_the_equilibrium_dealer(play):
    shown = play("--dealer equilibrium --coach", ["s"], "T T 6 9")
    stick, twist = solve("twist", dealer=equilibrium("twist").dealer).action_values((16, 0, 10, 0))
    assert f"stick {stick:+.3f}" in shown and f"twist {twist:+.3f}" in shown
    assert "-0.422" not in shown  # sticking, against the script


@pytest.mark.parametrize(
    ("cards", "answers", "statement"),
    [
        ("T T 8 5 5", "t s", "You win: your 20 beats stick-on-17's 18."),
        ("T T 8 5", "s", "stick-on-17 wins: 18 beats your 15."),
        ("T T 8 5 9", "t", "stick-on-17 wins: you went bust with 24."),
        ("T T 6 5 9", "", "You win: stick-on-17 went bust with 25."),
        ("A T K 5", "", "stick-on-17 wins: stick-on-17 has a natural."),
        ("T T 8 8", "s", "A draw: stick-on-17 and you both have 18."),
        ("T 2 8 2 2 2 2", "t t t", "You have twisted three times and are stuck."),
        ("2 T 2 8 2 2 2", "s", "stick-on-17 turns over a Two"),
        ("2 2 2 2 2 2 2 2 2", "t t", "stick-on-17 twists. stick-on-17 is stuck."),
    ],
)
def test_a_person_deals(play, cards, answers, statement):
    assert statement in " ".join(play("--opponent stick-on-17", answers.split(), cards).split())


@pytest.mark.parametrize("rules", ["twist", "twist-classic"])
def test_the_dealer_learns_nothing_of_the_players_cards(play, rules):
    def without_suits(cards):
        shown = play(f"--rules {rules} --opponent stick-on-17 --coach", ["?"], cards)
        return re.sub(rf"of \w+s|[{SUITS}]", "", shown)

    assert without_suits("2 T 3 5 A") == without_suits("T T 4 5 6")


def test_the_dealers_values_are_for_a_player_who_is_not_bust(play):
    # The player always twists. Some of his hands go bust, but then nobody is asked.
    shown = play("--opponent stick-on-22 --max-twists 1", ["?"], "2 2 3 2 4")
    assert "stick -1.000" in shown  # three cards make at least 6, and the dealer has 4


def test_the_dealers_record_is_kept_apart(play, scores):
    play("--seat dealer", ["s"], "T T 8 T")
    assert re.search(r"Losses │.*You, all time +│ +1 │ +1 │", play("--opponent optimal"), re.DOTALL)
    assert "Welcome back" not in play("--dealer optimal")
    assert "Welcome back" not in play("")
    assert played_rules(scores) == []
