import io
from pathlib import Path

import pytest

from evaluate import play


@pytest.fixture
def stick_through(monkeypatch):
    def session(rounds, *flags, keys="s\n\n"):
        monkeypatch.setattr("sys.stdin", io.StringIO(keys * rounds))
        play.main(["--scores", "mine.db", "--seed", "0", "--rounds", str(rounds), *flags])

    return session


def test_a_person_is_ranked_as_an_estimate(stick_through, scores, command):
    stick_through(300, keys="s\ny\n")
    flags = ["human", "optimal", "always-stick", "--scores", "mine.db"]
    rows = scores(*flags)
    human, twin = rows["human"], rows["always-stick"]
    assert (human["estimate"], twin["estimate"], human["rounds"]) == (True, False, 300)
    assert abs(human["regret"] - twin["regret"]) < 3 * human["regret_standard_error"] < 0.05
    assert human["expected_return"] + human["regret"] == pytest.approx(0.0553204665)
    assert human["rank"] > 1
    assert human["difference"] is None
    line = next(line for line in command(*flags).out.splitlines() if "human (estimate)" in line)
    assert f"{1.959964 * human['regret_standard_error']:.6f}" in line


def test_alone_a_person_is_scored_on_the_rules_last_played(stick_through, scores, command):
    stick_through(2, "--rules", "sutton-barto")
    row = scores("human", "--scores", "mine.db")["human"]
    assert (row["rules"], row["standard_error"]) == ("sutton-barto", None)
    assert row["regret_standard_error"] is None
    assert "nan" not in command("human", "--scores", "mine.db").out


def test_on_a_shoe_a_person_is_listed_but_not_ranked(stick_through, scores, command):
    stick_through(5, "--rules", "vegas-shoe", "--max-hands", "1", keys="1\nn\ns\ny\n" * 3)
    flags = ["human", "basic", "--scores", "mine.db"]
    rows = scores(*flags)
    assert [row["rank"] for row in rows.values()] == [1, None]
    human = rows["human"]
    assert human["regret"] == pytest.approx(human["bet_regret"] + human["play_regret"])
    assert human["play_regret"] > 0 == human["unvalued_share"]
    assert "An interval needs 30" in " ".join(command(*flags).out.split())


def test_no_record_is_an_error_that_changes_nothing(stick_through, refusal):
    assert "no round of twist" in refusal("human", "--scores", "none.db")
    assert not Path("none.db").exists()
    stick_through(2)
    assert "scripted dealer" in refusal("human", "--scores", "mine.db", "--dealer", "optimal")
