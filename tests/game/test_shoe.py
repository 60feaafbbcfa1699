"""A lasting shoe: exact values, judged bets, a bet of 0, and agents with memory."""

import re
import sys
from math import isnan
from pathlib import Path

import numpy as np
import pytest

from blackjack_env import Rules
from blackjack_env.env import BlackjackEnv
from blackjack_env.solver import perfect_return
from evaluate.game.record import human_estimate

RULES = Rules.preset("single-deck", penetration=0.6, max_hands=1, bets=(0, 1, 5), insurance=True)
SHOE = "--rules single-deck --penetration 0.6 --max-hands 1 --bets 0,1,5 --insurance true"
FULL_DECK = np.array([4] * 9 + [16])


def unseen_after(cards):
    return FULL_DECK - np.bincount(["A23456789T".index(card) for card in cards.split()], None, 10)


def test_a_departure_from_basic_strategy_is_right_when_the_cards_call_for_it(play):
    shown = play(f"{SHOE} --coach", ["0", "", "1", "s"], "4 5 5 4 T  T T 6 9")
    assert re.search(r"You stand on 16\.\nCoach: that was best\.\n  .*: stand -0\.\d+, hit", shown)
    assert "fresh-shoe" not in shown
    fresh = play(f"{SHOE} --coach", ["1", "s"], "T T 6 9")
    assert "You stand on 16.\nCoach: that gave away" in fresh


def test_a_bet_is_judged_by_the_exact_return_of_the_unseen_cards(play, scores):
    edge, fresh = perfect_return(RULES, [unseen_after("2 3 4 4 T"), FULL_DECK])
    assert edge > 0 > fresh
    shown = play(f"{SHOE} --coach", ["0", "", "?", "1", "s"], "2 3 4 4 T  T T T 9")
    assert f"Hint: these cards return {edge:+.2%} of the bet at best. Bet the most." in shown
    assert f"You bet 1.\nCoach: that gave away {4 * edge:.3f} chips.\n" in shown
    assert f"in chips: bet 5 {5 * edge:+.3f}" in shown
    assert f"{4 * edge:.3f} in betting and 0.000 in play" in " ".join(shown.split())
    estimate = human_estimate(RULES, scores)
    assert (estimate.bet_regret, estimate.play_regret) == pytest.approx((4 * edge / 2, 0))
    assert (estimate.regret, estimate.fresh_shoe_rounds) == (estimate.bet_regret, 0)
    assert isnan(estimate.regret_standard_error)  # from one shoe


def test_a_mistake_in_play_is_scored_later_as_the_coach_scored_it(play, scores):
    shown = play(f"{SHOE} --coach", ["5", "d"], "T 6 T T 5")
    cost = float(re.search(r"making 25, bust\.\nCoach: that gave away ([\d.]+) chips", shown)[1])
    assert f"{cost:.3f} in play" in " ".join(shown.split())
    assert human_estimate(RULES, scores).play_regret == pytest.approx(cost, abs=0.001)


def test_the_coach_and_the_score_value_insurance_in_one_unit(play):
    shown = " ".join(play(f"{SHOE} --coach", ["5", "y", "s"], "T A T 9").split())
    cost = 2.5 * (1 - 3 * 14 / 49)  # half the bet, at 2:1 on the 14 tens among 49 unseen cards
    assert f"You take insurance. Coach: that gave away {cost:.3f} chips." in shown
    assert f"{cost:.3f} in play" in shown


def test_the_key_that_declines_insurance_cannot_end_the_game(play):
    shown = play(SHOE, ["1", "n", "n", ""], "T A T K")
    assert "Another round? [Y/q]" in shown and "Round 2" in shown


def test_the_perfect_counter_gives_nothing_away_in_play(play):
    shown = " ".join(play(f"{SHOE} --watch perfect --against mimic-dealer --rounds 20").split())
    perfect, mimic = re.findall(r"and ([\d.]+) in play", shown)
    assert float(perfect) == 0 < float(mimic)


def test_a_bet_of_0_shows_the_cards_and_is_no_hand(play, query):
    shown = play(f"{SHOE} --bankroll 3", ["0", "", ""], "A A K 9  T T 6 9")
    assert "Your bet: 0 or 1? [1]" in shown and "Your bet: 0 or 1? [0]" in shown
    assert shown.count("You sat this round out.") == 2
    assert "an Ace" in shown and "Insurance" not in shown and "[s/" not in shown
    assert query("SELECT wins + draws + losses, balance + 0 FROM records") == [(0, 3)]


def test_money_for_only_a_bet_of_0_is_no_money(play):
    assert "You are out of money." in play(f"{SHOE} --bankroll 1", ["1", "s"], "T T 6 9")


def test_the_last_cards_of_a_shoe_are_marked_as_not_exact(play, regular, scores):
    shown = play(f"{SHOE} --penetration 1 --bets 1,4 --coach --rounds 10", regular)
    assert "Coach: too few cards are left to value a whole round." in shown
    estimate = human_estimate(RULES.replace(penetration=1, bets=(1, 4)), scores)
    assert estimate.fresh_shoe_rounds == shown.count("too few cards")


DIARIST = """
SHOWN = []

class Diarist:
    def step(self, observations, masks, memory, starts):
        memory = [] if starts[0] else memory
        memory.append(observations[0].tolist())
        SHOWN.append(list(memory))
        return [int(observations[0, -1] == 3)], memory  # bets 1, declines and sticks

policy = Diarist()
"""


@pytest.mark.parametrize("seat", ["--watch", "--watch stick-on-21 --bets 1,5 --against"])
def test_a_policy_with_memory_has_seen_each_card_of_the_shoe_once(play, seat, monkeypatch):
    """In a match, those are the cards of the other seat's earlier rounds and not of its own."""
    Path("diarist.py").write_text(DIARIST)
    monkeypatch.syspath_prepend(".")
    monkeypatch.delitem(sys.modules, "diarist", raising=False)
    shown = play(f"{SHOE} --counting revealed {seat} diarist:policy --coach --rounds 12")
    at_bets = [memory for memory in sys.modules["diarist"].SHOWN if memory[-1][-1] == 3]
    counted = {52 - int(np.sum(memory, axis=0)[-11:-1].sum()) for memory in at_bets}
    told = re.findall(r"with (\d+) cards unseen, true .*\n\S+ bets", shown)
    assert shown.count("The shoe is shuffled.") > 1
    assert counted == set(map(int, told))


@pytest.mark.parametrize(
    ("table", "own"), [("revealed",) * 2, ("hi-lo", "revealed"), ("unseen", "hi-lo")]
)
def test_a_policy_with_memory_sees_what_the_env_shows(play, table, own, monkeypatch):
    Path("diarist.py").write_text(f"{DIARIST}policy.counting = {own!r}")
    monkeypatch.syspath_prepend(".")
    monkeypatch.delitem(sys.modules, "diarist", raising=False)
    play(f"{SHOE} --counting {table} --watch diarist:policy --rounds 4")
    remembered = sys.modules["diarist"].SHOWN[-1]
    env = BlackjackEnv(RULES.replace(counting=own))
    seen = [env.reset(seed=0)[0].tolist()]
    while len(seen) < len(remembered):
        seen.append(env.step(int(seen[-1][-1] == 3))[0].tolist())
    assert len(seen) > 6 and seen == remembered
