"""Matches, the coach, and agents in the other chairs."""

import re
from itertools import pairwise
from pathlib import Path

import pytest

from blackjack_env import InputError, Rules
from blackjack_env.solver import solve
from evaluate.game.record import played_rules
from evaluate.play import main


def test_a_match_scores_luck_and_decisions_apart(play):
    # Twisting on 16 against a ten is worth -0.567 and sticking -0.422, but here a five is next.
    shown = play("--against optimal --rounds 1", ["t", "s"], "T T 6 9 5")
    assert shown.index("You win: 21") < shown.index("optimal sticks on 16.")
    assert re.search(r"You +│.* \+1\.0 │ +0\.145 │", shown)
    assert re.search(r"optimal │.* -1\.0 │ +0\.000 │", shown)
    assert "You got 1 of 2 decisions right" in shown
    assert "On results, you win by 2.0 bets.\nOn decisions, optimal wins by 0.145 bets." in shown
    assert re.search(r"hard 16 against a Ten │ twist +│ stick │ +1 │ 0\.145", shown)


def test_the_agents_cards_do_not_depend_on_your_choices(play, regular):
    def agents_rounds(answers):
        shown = play("--against stick-on-17 --rounds 8", answers)
        return re.findall(r"plays the same deal\.\n(.*?)╭─────", shown, re.DOTALL)

    sticking = agents_rounds(lambda shown: "s" if shown.endswith("[s/t] ") else "")
    assert len(sticking) == 8
    assert agents_rounds(regular) == sticking


@pytest.mark.parametrize("rules", ["console", "vegas-shoe", "twist --dealer random"])
def test_the_same_play_gets_the_same_results(play, rules):
    shown = play(f"--rules {rules} --watch optimal --against optimal --rounds 15")
    assert "On results, it is a draw.\nOn decisions, it is a draw." in shown


def test_the_agents_play_does_not_give_away_your_next_cards(play):
    shown = play(
        "--rules vegas --penetration 1 --watch always-stick --against stick-on-21 --rounds 40"
    )
    rounds = " ".join(shown.split()).split("─ Round ")[1:]
    card, foretold, chances = r"(\w+ of \w+)", 0, 0
    for this, following in pairwise(rounds):
        drawn = re.findall(f"stick-on-21 hits: an? {card}", this)
        if drawn and "The dealer hits" not in this:
            chances += 1
            foretold += drawn[0] == re.search(f"is dealt an? {card}", following)[1]
    assert chances > 5
    assert foretold < chances / 2


def test_a_seed_replays_a_match(play):
    match = "--watch random --against random --dealer random --rounds 5 --seed"
    assert play(f"{match} 7") == play(f"{match} 7")
    assert play(f"{match} 7").split("Thanks")[0] != play(f"{match} 8").split("Thanks")[0]


def test_the_coach_speaks_after_the_move(play):
    before, after = play("--coach --against random", ["t"], "T T 6 9 2").split("You twist")
    assert "Coach" not in before
    assert "Coach: that gave away 0.145 bets. random would stick 50% of the time." in after
    assert "Expected return, in bets: stick -0.422, twist -0.567" in after


def test_the_coach_names_a_hand_that_came_from_a_split(play):
    shown = " ".join(play("--rules european --coach --rounds 1", "ptss", "9 6 9 T T A 9").split())
    assert "hard 19 against a Six, in a split" in shown


def test_the_coach_counts_only_the_cards_seen(play):
    shown = play("--rules single-deck --penetration 0.5 --coach", ["s"], "5 4 6 K 9")
    assert "Count: running +3 with 49 cards unseen, true +3." in shown


def test_the_count_comes_before_a_bet_of_any_size(play):
    table = "--rules single-deck --penetration 0.5 --bankroll 9 --coach"
    shown = play(table, ["1", "s", ""], "5 4 6 K 9")
    assert "Count: running +2 with 47 cards unseen, true +2.\nYou have $10. Your bet?" in shown


def test_a_move_that_cannot_be_paid_for_is_no_mistake(play):
    shown = play("--rules european --bankroll 5 --coach", ["5", "t"], "6 6 5 T 2")
    assert "Coach: that was best." in shown


def test_an_agent_deals_and_the_hints_are_for_him(play, scores):
    shown = play("--dealer always-stick", ["?", "s"], "T 2 6 3")
    assert "The dealer sticks on 5." in shown
    values = solve("twist", dealer=lambda seen, masks: seen[:, 0] < 0).action_values([16, 0, 2, 0])
    assert f"stick {values[0]:+.3f}, twist {values[1]:+.3f}" in shown
    assert played_rules(scores) == []


def test_agents_beside_you_share_the_shoe_and_stay_off_your_record(play, scores, query):
    shown = play("--rules european --with basic basic", ["s"], "T 5 T 6 T 6 9 T 9 K")
    assert "basic doubles: a Nine" in shown
    assert "basic 2 stands on 19." in shown
    assert played_rules(scores) == [Rules.preset("european")]
    assert query("SELECT reward FROM rounds") == [(1,)]


def test_watching_keeps_no_score(play, scores):
    assert "Round 2" in play("--watch optimal", ["", "n"])
    assert not scores.exists()


def test_a_policy_that_fails_is_named(play, monkeypatch, query):
    Path("faulty_policy.py").write_text("def act(observations, masks): return 1 / 0")
    monkeypatch.syspath_prepend(".")
    with pytest.raises(InputError, match="faulty_policy:act: The policy raised ZeroDivisionError"):
        play("--against faulty_policy:act", ["s"], "T T 6 9")
    assert query("SELECT losses FROM records") == [(1,)]


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--against optimal --with basic --rules vegas", "--against cannot go with --with"),
        ("--against optimal --players 2 --rules vegas", "--against cannot go with --players"),
        ("--watch optimal --players 2 --rules vegas", "--watch cannot go with --players"),
        ("--watch optimal --bankroll 10", "--watch cannot go with --bankroll"),
        ("--seat dealer --against optimal", "is named with --opponent"),
        ("--opponent optimal --dealer optimal", "a table has one dealer"),
        ("--seat dealer --rules vegas", "the dealer follows a script"),
        ("--opponent=", "The name of a policy is empty"),
        ("--with basic", "--with needs a dealer who plays last"),
        ("--players 2", "--players needs a dealer who plays last"),
        ("--rules vegas --with", "--with needs at least one policy"),
        ("--rules vegas --players 7 --with basic", "ask for 8 seats"),
        ("--rules single-deck --players 7", "too few for 7 seats"),
        ("--rules vegas --dealer optimal", "the dealer follows a script"),
        ("--against optimum", "Did you mean 'optimal'"),
        ("--against latest", "There is no latest"),
        ("--against=", "The name of a policy is empty"),
        ("--drill hands --against optimal", "--drill cannot go with --against"),
        ("--drill count --rules vegas", "vegas has no lasting shoe to count"),
        ("--rules gambler --bankroll 10", "played for its own chips, to a goal. Drop --bankroll"),
        ("--rules gambler --drill hands", "Drop --drill"),
        ("--rules gambler --dealer optimal", "against the scripted dealer"),
        ("--rules gambler-bets --with optimal", "by one player"),
        ("--web --port 70000", "--port must be"),
        ("--players 0", "--players must be"),
        ("--rounds 0", "--rounds must be"),
        ("--seed -1", "--seed must be"),
        ("--pause nan", "--pause must be"),
        ("--bankroll inf", "--bankroll cannot be 'inf'"),
        ("--rules vegas-shoe --bankroll 0.5", "would not cover the smallest bet"),
    ],
)
def test_flags_that_make_no_sense_are_refused_by_name(flags, named, capsys):
    with pytest.raises(SystemExit, match=named):
        main(flags.split())
    assert capsys.readouterr().out == ""
    assert not Path("home").exists()
