from pathlib import Path

import pytest

from evaluate.__main__ import main

BROKEN = {
    "raise KeyError('oops')": "raised KeyError: 'oops'",
    "return np.zeros(3)": "shape",
    "return None": "shape",
    "return np.full(masks.shape, np.nan)": "nan",
    "return np.full(masks.shape, 0.3)": "add up to 1",
    "return np.full(len(masks), 7)": "whole numbers below",
}


@pytest.mark.parametrize("body", BROKEN)
@pytest.mark.parametrize(
    "arguments",
    [
        ["optimal", "mine:play"],
        ["mine:play", "--rules", "vegas-shoe"],
        ["optimal", "--dealer", "mine:play"],
        ["chart", "mine:play"],
    ],
)
def test_a_broken_policy_is_named(refusal, own_policy, body, arguments):
    own_policy(body)
    message = refusal(*arguments)
    role = "The rival " * ("--dealer" in arguments)
    assert message.startswith(f"error: {role}mine:play: The policy")
    assert BROKEN[body] in message


def test_a_policy_that_breaks_late_in_a_shoe_is_named(refusal, own_policy):
    name = own_policy("assert len(masks) < 50\nreturn np.zeros(len(masks))")
    assert name in refusal(name, "--rules", "vegas-shoe", "--rounds", "1e5")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["runs/missing"], "no run folder runs/missing"),
        (["optimul"], "Did you mean 'optimal'?"),
        (["latest"], "no latest run"),
        (["nowhere:play"], "Cannot import nowhere:play"),
        (["hi-lo"], "hi-lo"),
        (["--rounds", "0"], "--rounds must be"),
        (["--rounds", "1e20"], "--rounds must be"),
        (["--seed", "-1"], "--seed must be"),
        (["--workers", "0"], "--workers must be"),
        (["--bankroll", "0"], "--bankroll must be"),
        (["--rules", "vegas", "--dealer", "optimal"], "follows a script"),
        (["--rules", "open-hand", "--worst-dealer"], "worst dealer is worked out only"),
        (["--dealer", "optimal", "--seat", "dealer"], "Drop one"),
        (["--opponent", "optimal", "--seat", "player"], "set the seat to dealer"),
        (["--dealer", "nobody"], "'nobody'"),
        (["chart"], "Name a policy"),
        (["chart", "--curves"], "no run with a learning curve"),
        (["chart", "optimal", "random"], "optimal: It is not a run folder"),
        (["chart", "--curves", "--rules", "vegas"], "Drop the rules"),
        (["chart", "optimal", "--out", "config.json"], "the name must end in"),
    ],
)
def test_a_bad_request_is_refused(refusal, arguments, words):
    assert words in refusal(*arguments)


@pytest.mark.parametrize("file", ["config.json", "table.npz"])
def test_a_damaged_run_that_was_asked_for_is_an_error(refusal, add_run, file):
    run = add_run()
    Path(run, file).write_text("rubbish")
    assert f"{run}/{file} is damaged" in refusal("optimal", run)
    Path(run, file).unlink()
    assert run in refusal(run)


def test_a_damaged_curve_does_not_stop_a_run_from_being_scored(scores, add_run, refusal):
    run = add_run()
    Path(run, "curve.jsonl").write_text("rubbish")
    assert scores(run)[run]["regret"] > 0
    assert "curve.jsonl is damaged" in refusal("chart", run, "--curves")


def test_a_run_that_does_not_fit_is_refused_with_the_reason(refusal, add_run):
    player, dealer = add_run(), add_run("croupier")
    assert "does not fit twist-classic: it observes" in refusal(player, "--rules", "twist-classic")
    assert f"{player} was trained as the player" in refusal("optimal", "--dealer", player)
    assert f"{dealer} was trained as the dealer" in refusal(dealer, "--seat", "player")


def test_a_picture_that_cannot_be_written_is_named(refusal):
    Path("taken").touch()
    assert "Cannot write taken/x.png" in refusal("chart", "optimal", "--out", "taken/x.png")


def test_a_run_cannot_choose_code_to_import_as_its_rival(add_run, own_policy, capsys):
    rival = own_policy("return observations[:, 0] < 17")
    run = add_run("croupier", rival=rival)
    with pytest.raises(SystemExit, match=f"name {rival} as the opponent"):
        main([run])
    main([run, "--opponent", rival, "--rounds", "100"])
    assert f"as the dealer against {rival}" in capsys.readouterr().out
