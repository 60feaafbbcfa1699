"""What is asked and told in a round, with the cards stacked."""

import re
from collections import Counter

import pytest

from blackjack_env.engine.table.view import RANKS, SUITS
from evaluate.play import main

NAMES = "Ace Two Three Four Five Six Seven Eight Nine Ten Jack Queen King"


@pytest.mark.parametrize(
    ("rules", "cards", "answers", "statement"),
    [
        ("twist", "T T 5 6 2 K", "t", "You win: the dealer went bust with 26."),
        ("twist", "2 T 2 8 2 2 2", "t t t", "You have twisted three times and are stuck."),
        ("twist", "9 2 3 2 2 2 2", "s", "The dealer has twisted three times and is stuck on 10."),
        ("twist", "T A 8 A 6", "s", "A draw: you and the dealer both have 18."),
        ("twist", "A 9 K 9", "", "You win: you have a natural."),
        ("twist", "A A K Q", "", "A draw: you and the dealer both have a natural."),
        ("twist", "T 9 9 9 5", "t", "The dealer wins: you went bust with 24."),
        ("twist-classic", "A T 9 9", "11 s", "You win: 20 beats the dealer's 19."),
        ("twist-classic", "A T 9 9", "1 s", "The dealer wins: his 19 beats your 10."),
        ("twist-classic", "A T K 9", "11", "You win: you have a natural."),
        ("twist-classic", "A T A 9", "", ": 2 or 12."),
        ("console --bankroll none", "7 A 7 K 7", "t", "A draw: you and the dealer both have 21."),
        ("open-hand", "T T 9 9", "9 2 s", "both have 19, and ties go to the dealer."),
        ("classroom", "A 7 K 7 7", "", "A draw: you and the dealer both have 21."),
        ("sutton-barto", "A 7 K 7 7", "s", "You win: you have a natural."),
        ("vegas", "A 7 K 7", "", "You win 1.5 bets: you have a natural."),
        ("vegas", "6 T 5 A", "", "The dealer peeks, and turns over an Ace"),
        ("european", "6 T 5 A 9", "d", "The dealer wins 2 bets: his natural beats your 20."),
        ("vegas", "T T 6 9", "r", "The dealer wins 0.5 bets: you surrendered."),
        ("vegas --peek false", "T A 6 K", "r", "you surrendered too late, to a natural."),
        ("vegas", "A T A 8 K 9", "p", "Hand 1. You win: 21 beats the dealer's 18."),
        ("vegas", "8 9 8 T 6 K A", "p t s", "You end the round down 1 bet."),
        ("vegas --charlie 5", "2 T 3 6 2 2 3", "h h h", "You win: you have a Charlie."),
        ("vegas-shoe", "T A 9 K", "4 y", "The insurance pays 4 chips.\nYou end the round even."),
        ("vegas-shoe", "T A 9 9", "2 y s", "loses 1 chip.\nYou end the round down 3 chips."),
    ],
)
def test_a_round_ends_with_who_won_and_why(play, rules, cards, answers, statement):
    assert statement in play(f"--rules {rules}", answers.split(), cards).replace(" \n", " ")


@pytest.mark.parametrize("word", ["s", "S", "stick", "  Stand ", "\ufeffSTICK\r"])
def test_ways_to_stick(play, word):
    assert "You stick on 12." in play("", [word], "8 T 4 9")


@pytest.mark.parametrize("word", ["t", "TWIST", " h", "Hit\t"])
def test_ways_to_twist(play, word):
    assert "making 14." in play("", [word], "8 T 4 9 2")


@pytest.mark.parametrize("rules", ["vegas", "Blackjack-v1"])
@pytest.mark.parametrize("answers", [["hit", "stand"], ["twist", "stick"], ["h", "s"], ["t", "s"]])
def test_casino_games_say_hit_and_stand_and_accept_both_wordings(play, rules, answers):
    shown = play(f"--rules {rules} --coach", answers, "8 T 4 6 2 T")
    assert "You hit: a Two" in shown and "You stand on 14." in shown
    assert not re.search("twist|stick", re.sub(r"\] \w+", "", shown))


def test_anything_else_asks_again(play):
    shown = play("", ["pizza", "", "[red]x", "\x1b[31m", "double", "s"], "8 T 4 9")
    assert shown.count("Stick or twist? [s/t]") == 6
    assert "[red]x" in shown
    assert "\x1b" not in shown
    assert "You cannot double now." in shown


def test_only_legal_moves_are_offered(play):
    shown = play("--rules vegas", ["p", "t", "d"], "2 9 2 T 3 4")
    assert re.findall(r"\[(s/.*)\]", shown) == ["s/h/d/p/r", "s/h/d", "s/h", "s/h"]


def test_a_hint_gives_the_best_move_and_the_exact_values(play):
    shown = play("", ["?"], "T T 6 9")
    assert "Hint: stick." in shown
    assert "stick -0.422, twist -0.567" in shown


def test_an_ace_counts_11_by_default(play):
    assert "You count the ace as 11, making 20." in play("--rules twist-classic", [""], "A T 9 9")


def test_another_round_defaults_to_yes(play):
    assert "Round 2" in play("", ["s", ""], "8 T 4 9")
    assert "Round 2" not in play("", ["s", "No"], "8 T 4 9")


def test_closed_input_is_the_end_of_input(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", None)
    main([])
    assert "Thanks for playing" in capsys.readouterr().out


def test_twist_classic_announces_the_dealers_moves(play):
    shown = play("--rules twist-classic", ["t", "t"], "2 T 3 6 2 3 2")
    assert re.findall(r"The dealer (twists|sticks)\.", shown) == ["twists", "sticks"]


@pytest.mark.parametrize("flags", ["", "--dealer stick-on-18"])
def test_twist_gives_away_nothing_of_the_dealers_hand(play, flags):
    def without_suits(cards):
        return re.sub(rf"of \w+s|[{SUITS}]", "", play(flags, ["t"], cards))

    assert without_suits("2 T 3 9 4") == without_suits("2 T 3 2 4 5")


def test_classroom_shows_both_hands_and_the_cards_left(play):
    shown = play("--rules classroom", ["t"], "9 T 2 8 3")
    assert re.search("You: 11 +Dealer: 18", shown)
    assert re.findall(r"(\d+) cards left in the deck", shown) == ["48", "47"]


def test_a_long_hand_stays_within_80_columns(play):
    shown = play("--rules sutton-barto", ["t"] * 19, "A T A 9" + " A" * 19)
    assert max(map(len, shown.splitlines())) <= 80
    assert shown.rsplit("You: 21", 1)[1].count("│A  │") == 21


@pytest.mark.parametrize(
    "flags",
    [
        "--rules twist-classic --dealer random",
        "--rules twist --dealer-shows both --max-twists 1",
        "--rules console --declare-aces true",
        "--rules vegas --decks endless --resplit-aces true --with basic basic",
        "--rules vegas --decks endless --surrender early",
        "--rules single-deck --penetration 1 --insurance true --bets 1,5 --with random",
    ],
)
def test_every_card_on_the_table_is_named_once(play, flags):
    names = dict(zip(NAMES.split(), RANKS, strict=True))
    suits = dict(zip(["Clubs", "Diamonds", "Hearts", "Spades"], SUITS, strict=True))
    rounds = play(f"--watch random --rounds 40 {flags}").split("─ Round ")[1:]
    assert len(rounds) == 40
    for told in rounds:
        named = re.findall(r"(\w+)\s+of\s+(Clubs|Diamonds|Hearts|Spades)", told)
        ranks, pips = re.findall(r"│(\w\w?) +(?=│)", told), re.findall(f"[{SUITS}]", told)
        drawn = Counter(zip(ranks, pips, strict=True))
        assert Counter((names[rank], suits[suit]) for rank, suit in named) == drawn
