import json
import os
from pathlib import Path

import pytest

from agents.loading import load_policy, matchup_of, named_matchup
from blackjack_env import InputError, Rules
from blackjack_env.files import replacing
from blackjack_env.runs.run import Run, find_run, run_folders
from blackjack_env.solver import expected_return


def test_names_are_read_in_any_case_and_win_over_folders():
    Path("optimal").mkdir()
    for name in ("optimal", " Optimal "):
        assert expected_return("twist", load_policy(name)) == pytest.approx(0.0553204665)


def test_latest_is_the_last_run_written_to_for_the_seat(add_run):
    runs = [add_run("second", "z"), add_run("first", "deep/er/a"), add_run("croupier")]
    for moment, run in enumerate(runs):
        os.utime(Path(run, "curve.jsonl"), (moment, moment))
    assert run_folders() == list(map(Path, runs))
    assert find_run("latest").folder == Path(runs[2])
    assert find_run("LATEST", "player").folder == Path(runs[1])


def test_a_run_brings_its_rules_and_seat(add_run):
    dealer = add_run("croupier")
    matchup = matchup_of(Run.open(dealer))
    assert matchup == named_matchup(Rules(), "dealer", "stick-on-17")
    assert -0.1 < expected_return(matchup, load_policy(dealer)) < 0.0306882


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        (Rules.preset("vegas"), "it observes"),
        (Rules(max_twists=5), "twist_count goes higher"),
    ],
)
def test_a_run_that_does_not_fit_says_why(add_run, rules, reason):
    with pytest.raises(InputError, match=reason):
        load_policy(add_run(), rules)


def test_your_own_policy_comes_from_the_working_folder(own_policy):
    name = own_policy("return observations[:, 0] < 17")
    assert expected_return("twist", load_policy(name)) == pytest.approx(-0.0233895603)
    with pytest.raises(InputError, match="mine defines nothing named nothing"):
        load_policy("mine:nothing")
    with pytest.raises(InputError, match=r"mine:np\.pi: This float is not a policy"):
        load_policy("mine:np.pi")


@pytest.mark.parametrize(
    ("name", "how", "message"),
    [
        ("stick-on-N", {}, "stick-on-17"),
        ("absent.zip", {}, "no model file"),
        ("basic", {"rules": "console"}, "sees the dealer's upcard"),
        ("basic", {"rules": "twist", "seat": "dealer"}, "for a player"),
        ("optimal", {"rules": "vegas", "seat": "dealer"}, "follows a script"),
        ("optimal", {"seat": "banker"}, "seat must be"),
    ],
)
def test_a_name_that_cannot_be_loaded(name, how, message):
    with pytest.raises(InputError, match=message):
        load_policy(name, **how)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "damaged"),
        (b"[]", "damaged"),
        (b"{}", "it has no 'format'"),
        (b"\xff\xfe\x00", "damaged"),
        (b'{"format": 1}', "algorithm: Field required"),
        (b'{"format": 99}', "newer"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_damaged_config_is_named(add_run, content, message):
    run = add_run()
    Path(run, "config.json").write_bytes(content)
    with pytest.raises(InputError, match=message) as error:
        Run.open(run)
    assert run in str(error.value)


def test_a_config_with_impossible_rules_is_named(add_run):
    with pytest.raises(InputError, match=r"runs/first/config\.json.*decks"):
        Run.open(add_run(rules={"decks": 99}))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_reads_the_same(add_run, encoding):
    run = Run.open(add_run())
    path = run.folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()), indent=1), encoding, newline="\r\n")
    assert Run.open(run.folder) == run


def test_a_file_is_replaced_whole_or_not_at_all():
    path = Path("kept")
    with replacing(path) as draft:
        draft.write_text("whole")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("ha")
        raise KeyboardInterrupt
    assert (list(Path().iterdir()), path.read_text()) == ([path], "whole")
