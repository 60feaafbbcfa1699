"""The score file, the older game's wins, and the estimate of a person's regret."""

import io
import os
import shutil
import sqlite3
from contextlib import closing
from math import isnan
from pathlib import Path
from unittest.mock import patch

import pytest

from agents.loading import load_policy
from blackjack_env import InputError, Rules
from blackjack_env.matchup import as_matchup
from blackjack_env.solver import perfect_return, solve
from evaluate.game.game import Game
from evaluate.game.record import human_estimate, played_rules
from evaluate.game.scores import ScoreFile, ScoreRecord
from evaluate.game.seats import YOU, Person
from evaluate.play import main

FORMAT_1 = Path(__file__).parents[1] / "released" / "samples" / "scores.sqlite"
FORMAT_2 = Path(__file__).parent / "samples" / "scores-format-2.sqlite"
TWIST, WIN, LOSS = Rules.preset("twist"), "T T T 8", "T T 6 9"


def row(*cells):
    return "".join(f"│{cell}" for cell in cells) + "│"


def squeezed(transcript):
    return transcript.replace(" ", "")


def test_a_returning_player_is_greeted_with_the_wins_of_these_rules(play):
    assert "Welcome back" not in play("", ["s"], WIN)
    play("", ["s"], LOSS)
    assert row("You,alltime", 2, 1, 0, 1) in squeezed(play("").split("Welcome back.")[1])
    assert "Welcome back" not in play("--decks 2")


@pytest.mark.parametrize("flags", ["", "--coach"])
def test_the_score_has_this_sitting_and_all_time(play, flags):
    play("", ["s"], WIN)
    last = squeezed(play(flags, ["s"], LOSS).split("Round 1")[1])
    assert row("You,thissitting", 1, 0, 0, 1) in last and row("You,alltime", 2, 1, 0, 1) in last


def test_scores_go_to_the_data_folder_by_default(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("s\n"))
    main(["--rounds", "1"])
    assert [path.name for path in Path("home").rglob("*.sqlite")] == ["scores.sqlite"]
    assert played_rules() == [TWIST]


def test_a_format_1_file_is_still_read_and_added_to(play, scores):
    """It holds a win on 20 and a twist on 16 against a ten in twist, and $10 won in console."""
    shutil.copy(FORMAT_1, scores)
    assert played_rules(scores) == [Rules.preset("console"), TWIST]
    estimate = human_estimate(TWIST, scores)
    assert (estimate.rounds, estimate.decisions, estimate.best_share) == (2, 2, 0.5)
    assert estimate.regret == pytest.approx((0.5669090793 - 0.4220090333) / 2)
    assert (estimate.mean, estimate.win_rate, estimate.bust_rate) == (0, 0.5, 0.5)
    assert "You leave with $100." in play("--rules console", ["10", "s"], "T T 8 T")


@pytest.mark.parametrize("name", ["twist-classic", "european"])
def test_the_estimate_covers_the_exact_regret(name, scores):
    rules, file = Rules.preset(name), ScoreFile(scores)
    file.attempt(lambda connection: connection.execute("PRAGMA synchronous = OFF"))
    game = Game(as_matchup(rules), [Person(YOU, ScoreRecord(file, rules, "", 0))], 0, rounds=800)
    game.start()
    while game.question:
        total = game.table.observe()[0][0]
        game.apply("" if game.question.default else "t" if total < 15 else "s")
    policy = load_policy("stick-on-15", rules)
    estimate, exact = human_estimate(rules, scores), solve(rules).assess(policy)
    assert abs(estimate.regret - exact.regret) < 3.5 * estimate.regret_standard_error
    assert abs(estimate.mean - exact.expected_return) < 3.5 * estimate.standard_error
    assert 5 * estimate.regret_standard_error < estimate.standard_error
    assert estimate.win_rate + estimate.draw_rate + estimate.loss_rate == pytest.approx(1)


def test_one_round_without_a_decision_has_no_interval(play, scores):
    play("", [], "A 9 K 9")
    estimate = human_estimate(TWIST, scores)
    assert (estimate.rounds, estimate.decisions, estimate.regret, estimate.mean) == (1, 0, 0, 1)
    assert isnan(estimate.standard_error)


def test_there_is_no_estimate_without_a_finished_round(play, scores):
    assert played_rules(scores) == []
    assert not scores.exists()
    play("", ["q"], LOSS)
    with pytest.raises(InputError, match="has no round of twist"):
        human_estimate(TWIST, scores)


def edited(sql):
    def damage(path):
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(sql)

    return damage


def scribbled(path):
    path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096)


DAMAGE = {
    "text": lambda path: path.write_text("my shopping list\n" * 20),
    "one byte": lambda path: path.write_text("\n"),
    "cut short": lambda path: os.truncate(path, 6000),
    "scribbled on": scribbled,
    "another program's": edited("PRAGMA application_id = 0"),
    "newer": edited("PRAGMA user_version = 3"),
    "table missing": edited("DROP TABLE records"),
    "bad values": edited("UPDATE records SET balance = 'lots'; UPDATE decisions SET offered = '?'"),
    "rules of []": edited("UPDATE records SET rules = '[]' WHERE rules = '{}'"),
    "an unknown rule": edited("""UPDATE records SET rules = '{"x": 1}' WHERE rules = '{}'"""),
    "nested rules": edited(f"UPDATE records SET rules = '{'[' * 5000}' WHERE rules = '{{}}'"),
    "rules as bytes": edited("UPDATE records SET rules = x'ff' WHERE rules = '{}'"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_named_and_left_alone_and_play_goes_on(damage, play, scores):
    shutil.copy(FORMAT_1, scores)
    DAMAGE[damage](scores)
    damaged = scores.read_bytes()
    shown = play("", ["s"], WIN)
    assert shown.count(f"Cannot keep scores in {scores}") == 1
    assert row("You", 1, 1, 0, 0) in squeezed(shown)
    with pytest.raises(InputError, match=scores.name):
        human_estimate(TWIST, scores)
    assert scores.read_bytes() == damaged


@pytest.mark.parametrize(
    "change",
    [
        *(f"decisions SET observation = '{seen}'" for seen in ("[]", "null", "[30, 0, 10, 0]")),
        *(f"decisions SET offered = '{offered}'" for offered in ("[]", "{}", "[0, 1, 7]", "[-1]")),
        "decisions SET observation = '[21, 1, 10, 0]'",
        "decisions SET action = 5",
        "rounds SET reward = 'lots'",
        "rounds SET reward = 9e999",
        "rounds SET bet = -1",
    ],
)
def test_a_damaged_round_gives_one_line_that_names_the_file(change, scores):
    shutil.copy(FORMAT_1, scores)
    edited(f"UPDATE {change}")(scores)
    with pytest.raises(InputError, match=f"^Cannot read .*{scores.name}: it holds a damaged.*\\.$"):
        human_estimate(TWIST, scores)


@pytest.mark.parametrize("change", ["balance = 'NaN'", "balance = '1e999999'", "wins = -1"])
def test_damaged_totals_are_named_and_play_goes_on(change, play, scores):
    shutil.copy(FORMAT_1, scores)
    edited(f"UPDATE records SET {change}")(scores)
    shown = play("--rules console", ["10", "s"], "T T 8 T")
    assert "it holds a damaged value" in shown and "You leave with $90." in shown


def test_a_field_that_cannot_matter_starts_no_new_record(play, scores, query):
    play("--counting unseen", ["s"], WIN)
    assert "Welcome back" in play("--resplit-aces true", ["s"], LOSS)
    assert query("SELECT wins, losses FROM records") == [(1, 1)]
    assert human_estimate(TWIST, scores).rounds == 2


def test_records_that_such_a_field_once_parted_are_each_still_reached(play, scores):
    shutil.copy(FORMAT_1, scores)
    edited("""
        INSERT INTO records VALUES (9, '{"counting": "unseen"}', '', 0, 1, 0, 0, '77', NULL);
        INSERT INTO rounds (record, bet, reward, bust, winnings) VALUES (9, 1, 1, 0, '7')
    """)(scores)
    assert "You have $77." in play("--counting unseen")
    assert row("You,alltime", 2, 1, 0, 1) in squeezed(play(""))
    assert played_rules(scores).count(TWIST) == 1
    assert human_estimate(TWIST, scores).rounds == 3


def test_a_format_2_file_is_read(scores):
    """Round 2 of its shoe bets 1 in place of 5 after 2, 3, 4, 4 and a ten, and doubles on 16."""
    shutil.copy(FORMAT_2, scores)
    [rules] = played_rules(scores)
    estimate = human_estimate(rules, scores)
    edge = perfect_return(rules, [4, 3, 3, 2, 4, 4, 4, 4, 4, 15])
    assert (estimate.rounds, estimate.decisions, estimate.best_share) == (2, 1, 0)
    assert estimate.bet_regret == pytest.approx(4 * edge / 2)
    assert estimate.play_regret == pytest.approx(0.571 / 2, abs=0.001)


def test_format_1_rounds_of_a_shoe_are_marked_as_valued_by_a_fresh_one(scores):
    shutil.copy(FORMAT_1, scores)
    edited("""
        UPDATE records SET rules = '{"dealer_takes_turns": false, "decks": 1, "penetration": 0.5}'
            WHERE rules = '{}';
        UPDATE decisions SET observation = replace(observation, ']', ', 10]')
    """)(scores)
    rules = Rules(dealer_takes_turns=False, decks=1, penetration=0.5)
    estimate = human_estimate(rules, scores)
    assert (estimate.rounds, estimate.fresh_shoe_rounds, estimate.bet_regret) == (2, 2, None)


@pytest.mark.parametrize("name", [":memory:", "file:a?mode=ro#b%20"])
def test_a_path_is_never_read_as_an_address(name, play):
    play(f"--scores {name}", ["s"], WIN)
    assert played_rules(Path(name)) == [TWIST]


def test_sqlite_is_given_a_plain_path_as_it_refuses_the_address_of_a_share(play, scores):
    with patch("sqlite3.connect", wraps=sqlite3.connect) as connect:
        play("", ["s"], WIN)
    assert connect.call_args.args[0] == scores


@pytest.mark.parametrize("path", ["folder", "file/scores.sqlite"])
def test_a_path_that_cannot_be_written_is_named_and_play_goes_on(path, play):
    Path("folder").mkdir()
    Path("file").touch()
    shown = play(f"--rules console --scores {path}", ["10", "s"], "T T 8 T")
    assert f"Cannot keep scores in {path}" in shown
    assert "You leave with $90." in shown


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_nothing_is_written_beside_a_special_file(play, scores):
    os.mkfifo(scores)
    assert "it is not an ordinary file" in play("", ["s"], WIN)
    assert list(scores.parent.iterdir()) == [scores]


def test_a_read_only_file_still_greets(play, scores):
    # Permissions do not bind root. SQLite's own mark of a read-only file binds everyone.
    content = bytearray(FORMAT_1.read_bytes())
    content[18] = 3
    scores.write_bytes(content)
    shown = play("", ["s"], WIN)
    assert shown.index("readonly") < shown.index("Welcome back") < shown.index("Round 1")
    assert row("You,alltime", 3, 2, 0, 1) in squeezed(shown)
    assert scores.read_bytes() == content


@pytest.mark.parametrize("content", [b"12 7", b"\xef\xbb\xbf12 7\r\n\r\n", b" 12\n7\n", b"12\t7"])
def test_the_older_games_wins_are_carried_over_once(content, play, scores):
    Path("blackjack-wins.txt").write_bytes(content)
    assert "Welcome back" not in play("--rules twist")
    for _ in range(2):
        assert row("You,alltime", 19, 12, 0, 7) in squeezed(play("--rules twist-classic", [], LOSS))
    assert Path("blackjack-wins.txt").read_bytes() == content
    assert played_rules(scores) == []


@pytest.mark.parametrize(
    "content", [b"", b"12", b"12 7 3", b"-1 7", b"1.5 2", b"\xff\xfe\x00", b"1" * 2000]
)
def test_damaged_old_wins_get_a_message_and_another_chance(content, play):
    Path("blackjack-wins.txt").write_bytes(content)
    shown = play("--rules twist-classic", [], LOSS)
    assert "No wins were carried over from blackjack-wins.txt" in shown
    assert "Round 1" in shown
    Path("blackjack-wins.txt").write_text("3 4")
    assert "your 3 wins and the dealer's 4" in play("--rules twist-classic")
