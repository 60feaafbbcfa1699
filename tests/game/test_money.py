"""Balances and bets."""

import re
from decimal import Decimal

import pytest

from blackjack_env import InputError
from evaluate.game.money import dollars, read_amount, winnings

WIN, LOSS = "T T T 7", "T T 8 T"
NO_GAMBLES = "--rules console --dealer-gambles 0"


@pytest.mark.parametrize(
    ("text", "amount"),
    [("10", "10"), ("$10", "10"), (" $ 2.50 ", "2.5"), (".5", "0.5"), ("1,000", "1000")],
)
def test_amounts_as_people_type_them(text, amount):
    assert read_amount(text) == Decimal(amount)


@pytest.mark.parametrize(
    "text", ["", "$", ".", "0.00", "1e2", "2,5", "0,500", "1_0", "ten", "9" * 13, "0.0000001"]
)
def test_amounts_that_are_refused(text):
    with pytest.raises(InputError, match="above 0"):
        read_amount(text)


@pytest.mark.parametrize(
    ("stake", "reward", "paid"),
    [("0.1", 1.2, "$0.12"), ("0.01", 1.5, "$0.015"), ("3", 4 / 3, "$4"), ("5", 1.2 - 0.5, "$3.50")],
)
def test_winnings_are_exact(stake, reward, paid):
    assert dollars(winnings(Decimal(stake), reward)) == paid


def test_console_starts_with_100_and_asks_again_for_a_bad_bet(play):
    bets = ["0", "-5", "\N{MINUS SIGN}5", "nan", "inf", "100.01", "", "$10"]
    shown = play(NO_GAMBLES, [*bets, "s"], WIN)
    assert shown.count("You have $100. Your bet?") == len(bets)
    assert "You win $10: 20 beats the dealer's 17." in shown
    assert re.search(r"You +│ +1 │ +1 │ +0 │ +0 │ +\$110 │", shown)


def test_tenths_add_up_exactly_from_game_to_game(play):
    for _ in range(3):
        shown = play(NO_GAMBLES, ["0.1", "s"], LOSS)
    assert "You leave with $99.70." in shown


def test_open_hand_asks_for_a_deposit_only_while_there_is_no_balance(play):
    assert "You leave with $25." in play("--rules open-hand", ["nan", "20", "5", "s"], WIN)
    assert "deposit" not in play("--rules open-hand")


def test_a_deposit_does_not_wipe_out_what_another_game_won_meanwhile(play):
    def slow_to_deposit(shown):
        if shown.endswith("deposit? "):
            play("--rules open-hand", ["20", "5", "s"], WIN)
            return "30"

    assert "You start with $55." in play("--rules open-hand", slow_to_deposit)


def test_the_game_ends_at_zero_and_the_next_starts_afresh(play):
    shown = play("--rules console", ["100", "s", "y"], LOSS)
    assert "You are out of money." in shown
    assert "Another round?" not in shown
    assert "You start with $100." in play("--rules console")


def test_an_unfinished_round_returns_its_stake(play, query):
    shown = play("--rules console", ["60", "q"], LOSS)
    assert "counts for nobody, and its stake is returned.\nYou leave with $100." in shown
    assert query("SELECT wins + draws + losses, balance FROM records") == [(0, "100")]


def test_a_bankroll_is_kept_until_another_is_asked_for(play):
    play("--bankroll 30", ["5", "s"], "T T T 8")
    assert "You have $35." in play("")
    assert "$" not in play("--bankroll none", ["s"], LOSS)
    assert "You start with $50, in place of the $35 kept." in play("--bankroll 50")


@pytest.mark.parametrize(("bet", "keys"), [("5", "s/h/d/p/r"), ("5.01", "s/h/r")])
def test_doubles_and_splits_are_offered_only_if_they_can_be_paid(play, bet, keys):
    assert f"[{keys}]" in play("--rules vegas --bankroll 10", [bet], "8 9 8 T")


def test_a_split_uses_up_the_money_for_a_double(play):
    shown = play("--rules vegas --bankroll 29", ["10", "p", "d"], "8 9 8 T 3")
    assert "You cannot afford to double now." in shown


def test_insurance_is_offered_only_if_it_can_be_paid_and_counts_as_staked(play):
    table = "--rules vegas-shoe --bankroll"
    assert "You cannot afford insurance." in play(f"{table} 11.99", ["8"], "6 A 5 9")
    assert "[s/h/r]" in play(f"{table} 19", ["8", "y"], "6 A 5 9")
    assert "[s/h/d/r]" in play(f"{table} 19", ["8", "n"], "6 A 5 9")


def test_a_shoe_takes_only_its_own_bets_that_can_be_paid(play):
    shown = play("--rules vegas-shoe --bankroll 4.50", ["3", "8", "lots", "$4", "s"], LOSS)
    assert "Your bet: 1, 2 or 4? [1]" in shown
    assert shown.count("You can bet 1, 2 or 4.") == 3
    assert "You are out of money." in shown
    assert "You leave with $0.50." in shown


def test_people_at_one_keyboard_have_a_balance_each_and_leave_when_broke(play):
    shown = play("--rules vegas --players 2", ["100", "7", "s", "s", "", "1"], "T T T 8 T 9")
    assert "The dealer wins $100: his 19 beats Player 1's 18." in shown
    assert "Player 1 is out of money." in shown
    second_round = shown.split("Round 2")[1]
    assert "Player 2: You have $107." in second_round
    assert "Player 2 is dealt" in second_round
    assert "Player 1 is dealt" not in second_round
