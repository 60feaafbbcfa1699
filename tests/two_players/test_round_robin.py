"""`python -m evaluate.round_robin`."""

import csv
import json
from pathlib import Path

import pytest
from PIL import Image

from blackjack_env import InputError, Rules
from evaluate.__main__ import main as evaluate
from evaluate.round_robin import main, round_robin

SELFPLAY_RUN = str(Path(__file__).parent / "samples" / "format-1")


def test_known_figures_are_in_their_cells():
    results = round_robin()
    assert results["optimal", "mimic-dealer"] == pytest.approx(0.0553204665, abs=1e-9)
    assert results["optimal", "optimal"] == pytest.approx(-0.0641299668, abs=1e-9)
    assert results["stick-on-17", "stick-on-18"] == pytest.approx(-0.0233895603, abs=1e-9)
    assert results["equilibrium", "equilibrium"] == pytest.approx(-0.0025290691, abs=1e-9)
    assert results.floors[results.players.index("stick-on-16")] == pytest.approx(-0.0296126836)
    assert results.ceilings[results.dealers.index("stick-on-16")] == pytest.approx(0.0152361647)
    lines = repr(results).splitlines()
    assert max(map(len, lines)) <= 80
    assert all(any(f"{value:+z.4f}" in line for line in lines) for value in results.returns.flat)


def test_the_command_prints_the_table_and_draws_it(capsys):
    evaluate(["round-robin", "--players", "optimal", "--dealers", "mimic-dealer"])
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["optimal", "+0.0553", "-0.0641"] in rows
    with Image.open("round-robin-twist.png") as picture:
        assert picture.format == "PNG"


def test_a_selfplay_run_takes_both_seats_and_brings_its_rules(capsys):
    main([SELFPLAY_RUN, "--players", "random", "--dealers", "random", "--json", "--out", "a.csv"])
    printed = json.loads(capsys.readouterr().out)
    assert printed["rules"] == "twist (max_twists=1)"
    assert printed["players"] == printed["dealers"] == [SELFPLAY_RUN, "random"]
    rows = list(csv.reader(Path("a.csv").read_text().splitlines()))
    assert list(map(float, rows[1][1:])) == [*printed["returns"][0], printed["floors"][0]]


def test_labels_stay_text_and_illegal_moves_are_noted():
    always_twist = {r"=$\nosuch$[red]": lambda observations, masks: masks[:, 0] * 1}
    results = round_robin(always_twist, ["random"])
    results.save("a.png")
    assert results.to_csv().splitlines()[1].startswith("\"'=")
    assert "[red] tries an illegal move at 10 of 740" in repr(results)


def test_best_replies_are_left_out_where_they_may_not_be_best():
    results = round_robin(["random"], ["random"], Rules(max_twists=2, twist_on_21="never"))
    assert results.floors is None
    assert "forgets" in repr(results)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rules": "vegas"}, "follows a script"),
        ({"rules": Rules(decks=1)}, "needs an endless shoe"),
        ({"players": ["optimul"]}, "Did you mean 'optimal'"),
        ({"players": []}, "1 to 50"),
        ({"players": [lambda seen, masks: 0, lambda seen, masks: 1]}, "is taken"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        round_robin(**arguments)
