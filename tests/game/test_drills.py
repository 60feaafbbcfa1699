"""The drills, and the chart of a person's record."""

import re

import pytest

from blackjack_env import Rules
from blackjack_env.engine.table.view import SUITS
from evaluate.game.record import human_estimate, played_rules, recorded_actions

TWIST = Rules.preset("twist")
SHOE = "--rules single-deck --penetration 0.6 --max-hands 1 --bets 0,1,5 --insurance true"


def test_the_costliest_mistake_is_dealt_first_and_until_it_is_played_right(play):
    play("", ["t"], "T T 6 9 9")  # gives away 0.145
    play("", ["t"], "T T T 9 9")  # far more, and more often
    assert re.search(
        r"last got wrong\.\n.*: 20\.\nThe dealer shows a [TJQK]", play("--drill hands", ["s"])
    )
    assert re.search(r"last got wrong\.\n.*: 16\.\n", play("--drill hands", ["s"]))
    assert "last got wrong" not in play("--drill hands")


@pytest.mark.parametrize("rules", ["twist-classic", "european", "open-hand", "vegas-shoe"])
def test_each_new_hand_is_one_that_was_not_met(open_, query, rules):
    game = open_(f"--drill hands --rules {rules} --rounds 25")
    game.start()
    while game.question:
        hint = game.question.hint()
        game.apply(hint.values[0].action if hint.values else "")
    first = query("SELECT observation FROM decisions WHERE number = 1")
    assert len(set(first)) == len(first) == 25


def test_drilled_hands_go_on_the_chart_and_not_on_the_leaderboard(play, scores):
    play("--drill hands", ["t"] * 3)
    assert played_rules(scores) == [] and played_rules(scores, drills=True) == [TWIST]
    drilled = recorded_actions(TWIST, scores)
    assert drilled and all(set(actions) == {1} for actions in drilled.values())
    assert "Welcome back" not in play("", ["s"], "T T T 8")
    estimate = human_estimate(TWIST, scores)
    assert (estimate.rounds, estimate.regret) == (1, 0)


def test_a_departure_that_the_count_called_for_is_no_mistake_on_your_chart(play, scores):
    play(SHOE, ["0", "", "1", "s"], "4 5 5 4 T  T T 6 9")
    [rules] = played_rules(scores)
    assert recorded_actions(rules, scores) == {}
    play(SHOE, ["1", "s"], "T T 6 9")
    assert list(recorded_actions(rules, scores).values()) == [[0]]


def counter(off_by):
    """He counts the cards that are drawn on the screen."""

    def answer(shown):
        if not shown.endswith("count? "):
            return ""
        ranks = re.findall(r"│(\w\w?) +(?=│)", shown.rsplit("is shuffled", 1)[1])
        running = sum((rank in "23456") - (rank in ("10", *"JQKA")) for rank in ranks)
        true = min(max(52 * running // (52 - len(ranks)), -10), 10)
        return f"{running:+}" if shown.endswith("running count? ") else str(true + off_by)

    return answer


def test_the_count_is_asked_for_now_and_then_and_the_accuracy_is_kept(play, scores):
    drill = "--drill count --rules single-deck --penetration 0.7 --rounds 30"
    shown = play(drill, counter(off_by=0))
    asked = shown.count("The running count?")
    assert 6 <= asked <= 15 and shown.count("is shuffled") > 2
    assert shown.count("Right: the") == 2 * asked and "Count: running" not in shown
    assert set(SUITS) <= set(shown)
    last = play(drill, counter(off_by=1)).rsplit("Accuracy", 1)[1].replace(" ", "")
    assert f"running│{2 * asked}│{2 * asked}│100%" in last
    assert f"true│{2 * asked}│{asked}│50%" in last
    assert played_rules(scores, drills=True) == []


def test_a_count_must_be_a_whole_number(play):
    shown = play("--drill count --rounds 2", ["many", "1.5", "?", "\N{MINUS SIGN}99"])
    assert shown.count("Give a whole number") == 2 and "Not -99: the running count is" in shown
