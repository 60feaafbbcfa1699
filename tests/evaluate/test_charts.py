import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from agents.loading import load_policy, named_matchup
from blackjack_env import Rules, learning_curves, strategy_chart
from blackjack_env.charts.cells import met_without_a_split
from blackjack_env.charts.chart import Chart, mistake_lines, shade
from blackjack_env.charts.picture import strategy_figure
from blackjack_env.charts.positions import full_name, moves_of
from blackjack_env.charts.text import chart_text
from blackjack_env.output.text_tables import as_text
from blackjack_env.rules import PRESETS
from blackjack_env.runs.curve import read_curve, write_curve
from blackjack_env.solver import expected_return, solve
from evaluate import named_chart
from evaluate.cli import RuleFlags
from evaluate.scoring import MatchupFlags

SHOE = Rules.preset("vegas-shoe", max_hands=2)  # quicker to solve than with resplits
EXACT = [
    *(named_matchup(rules) for rules in map(Rules.preset, PRESETS) if rules.solvable),
    named_matchup(Rules(), "dealer", "optimal"),
    named_matchup(Rules.preset("twist-classic"), "dealer", "optimal"),
    named_matchup(Rules(dealer_announces=True)),
    named_matchup(Rules(dealer_shows="none", max_twists=None)),
]


def chart_of(name, matchup):
    policy = load_policy(name, matchup.rules, seat=matchup.seat)
    return Chart.of(matchup, policy)


def cells_of(chart):
    return {panel.describe(at): cell for panel in chart.hands for at, cell in panel.cells.items()}


def by_count(panel, row=""):
    return {at[1].order: cell.letter for at, cell in panel.cells.items() if at[0].label == row}


@pytest.mark.parametrize("matchup", EXACT, ids=lambda matchup: f"{matchup.rules}-{matchup.seat}")
def test_every_game_is_charted_and_the_mistakes_add_up_to_the_regret(matchup):
    rules = matchup.rules
    poor = load_policy("stick-on-15", rules, seat=matchup.seat)
    regret = solve(matchup).expected_return - expected_return(matchup, poor)
    chart = Chart.of(matchup, poor)
    *costs, others = [cost for *_, cost in mistake_lines(chart, 3)]
    assert sum(costs) + others == pytest.approx(regret, abs=1e-10)
    assert costs == sorted(costs, reverse=True)
    assert len(cells_of(chart)) == sum(
        len(panel.cells) for panel in chart.hands
    )  # no two cells share a description
    text = as_text(chart_text(chart))
    assert text.isascii()
    assert max(map(len, text.splitlines())) <= 80
    best = chart_of("optimal", matchup)
    assert not any(cell.wrong or cell.partly_wrong for cell in best.cells)
    assert best.mistakes == []


def test_the_twist_count_splits_panels_only_where_it_matters():
    cells = cells_of(chart_of("always-stick", named_matchup(Rules())))
    fresh, twisted = cells["hard 16 v 10, no twists"], cells["hard 16 v 10, 1 twist"]
    assert (fresh.wrong, twisted.wrong, twisted.best.name) == (False, True, "twist")
    book = chart_of("optimal", named_matchup(Rules.preset("sutton-barto")))
    assert [panel.title for panel in book.hands] == ["Hard", "Soft"]


def test_one_wrong_move_is_the_only_mark_and_the_whole_regret(command, own_policy):
    name = own_policy("""
        from blackjack_env.solver import solve
        return solve().policy(observations) | (observations == [16, 0, 10, 0]).all(axis=1)
    """)
    lines = command("chart", name).out.splitlines()
    (marked,) = (line for line in lines[5:] if "*" in line)
    assert marked.split()[:11] == ["16", *"SSSSSSSS", "T*", "S"]
    (mistake,) = (line for line in lines if line.startswith("hard"))
    assert " ".join(mistake.split()).startswith("hard 16 v 10, no twists stick, not twist")
    assert mistake.endswith("100.0%")


def test_casino_charts_have_pairs_and_mark_what_the_rules_change():
    cells = cells_of(chart_of("basic", named_matchup(Rules.preset("european"))))
    assert (cells["8,8 v 10"].letter, cells["8,8 v 10"].best.name) == ("P", "hit")
    assert (cells["8,8 v 6"].letter, cells["8,8 v 6"].wrong) == ("P", False)


def test_aces_are_a_question_of_their_own():
    cells = cells_of(chart_of("stick-on-17", named_matchup(Rules.preset("twist-classic"))))
    low, high = cells["2 or 12, dealer yet to move"], cells["11 or 21, dealer yet to move"]
    assert (low.letter, low.best.letter, high.letter, high.wrong) == ("11", "1", "11", False)


def test_a_move_made_at_random_has_a_small_letter_and_its_probability():
    cells = chart_of("random", named_matchup(Rules())).cells
    assert {(cell.letter, cell.percent) for cell in cells} == {("s", 50)}


@pytest.mark.parametrize("counting", ["hi-lo", "unseen"])
def test_a_shoe_shows_bets_and_changed_plays_by_count(counting):
    rules = SHOE.replace(counting=counting)
    chart = chart_of("hi-lo", named_matchup(rules))
    bets, plays = chart.by_count
    ramp = load_policy("hi-lo", rules).ramp
    assert {count: int(by_count(bets)[count]) for count in (0, *ramp)} == {0: 1} | ramp
    assert by_count(plays, "insurance") == {count: "NI"[count >= 3] for count in range(-8, 9)}
    assert by_count(plays, "hard 12 v 3") == {count: "HS"[count >= 2] for count in range(-8, 9)}
    assert by_count(plays, "hard 16 v 10, 1+ hits")[-1] == "H"
    text = as_text(chart_text(chart))
    assert "fresh shoe" in text
    assert max(map(len, text.splitlines())) <= 80


def test_without_a_count_there_is_one_bet_and_no_changed_play():
    (bets,) = chart_of("basic", named_matchup(SHOE.replace(counting="revealed"))).by_count
    assert by_count(bets) == {0: "1"}


@pytest.mark.parametrize(
    "matchup", [named_matchup(SHOE), named_matchup(Rules(decks=1), "player", "random")]
)
def test_the_picture_holds_every_cell_and_no_text_runs_off_it(matchup):
    figure = strategy_figure(matchup, load_policy("random", matchup.rules))
    chart, texts = chart_of("random", matchup), figure.axes[0].texts
    written = [text.get_text() for text in texts]
    assert written.count("50") >= sum(cell.percent == 50 for cell in chart.cells) > 0
    assert chart.summary[0] in written
    for text in texts:
        if len(text.get_text()) > 2:
            assert figure.bbox.containsx(text.get_window_extent().x1), text


def test_the_command_writes_a_png_and_leaves_the_run_alone(command, add_run):
    run = add_run("classic")
    before = sorted(Path(run).iterdir())
    assert command("chart", "latest").out.endswith("Saved strategy-classic.png\n")
    assert Image.open("strategy-classic.png").format == "PNG"
    assert sorted(Path(run).iterdir()) == before


def test_each_game_gets_a_file_of_its_own(command, add_run, monkeypatch):
    monkeypatch.setattr("blackjack_env.charts.picture.draw_chart", lambda _: Figure((1, 1)))
    games = "", "--decks 1", "--decks 2", "--dealer random", "--dealer always-stick"
    for policy in ("optimal", add_run()):
        for game in games:
            command("chart", policy, *game.split())
    assert len(list(Path().glob("strategy-*.png"))) == 2 * len(games)
    assert Path("strategy-optimal-twist-decks=2.png").exists()


@pytest.mark.parametrize("flags", [["--curves"], ["--out", "chart.svg"]])
def test_a_name_that_the_font_lacks_gives_one_plain_line(flags, command, add_run, recwarn):
    [line] = command("chart", add_run(name="二十一点"), *flags).err.splitlines()
    assert line.startswith("The picture's font lacks some characters")
    assert not recwarn


def test_a_file_is_shown_the_observations_of_the_env_that_is_named(command):
    Path("mine.py").write_text(
        "def policy(obs):\n    total, up, ace = obs[0], obs[1], obs[2]\n"
        "    return int(total < (18 if ace else 13 if 2 <= up <= 6 else 17))"
    )
    shown = command("chart", "mine.py", "--rules", "Blackjack-v1", "--out", "mine.csv").out
    assert "Exact return -0.043949 a round" in shown
    for policy in (
        *map(load_policy, ["mine.py", "mine.csv"]),
        load_policy("mine.py", "Blackjack-v1"),
    ):
        chart = strategy_chart(policy, gymnasium.make("Blackjack-v1"))
        assert chart.assessment.expected_return == pytest.approx(-0.043949, abs=1e-6)


def test_a_record_of_play_is_charged_only_for_the_hands_that_it_holds():
    matchup, best = named_matchup(Rules()), solve()
    chart = Chart.of_record(matchup, {(16, 0, 10, 0): [1], (20, 0, 5, 0): [0]}, "human")
    met = {where: cell for where, cell in cells_of(chart).items() if cell.letter != "?"}
    assert {where: cell.letter for where, cell in met.items()} == {
        "hard 16 v 10": "T",
        "hard 20 v 5": "S",
    }
    row = met["hard 16 v 10"].hands[0].row
    assert chart.solution.observations[row].tolist() == [16, 0, 10, 0]
    cost = chart.assessment.visits[row] * np.ptp(best.action_values((16, 0, 10, 0)))
    assert chart.regret == pytest.approx(cost) == met["hard 16 v 10"].cost


def test_a_persons_cell_is_the_hand_that_was_played_and_shows_the_latest_move():
    record = {(16, 0, 7, 1): [1], (20, 0, 5, 0): [1, 0], (19, 0, 5, 0): [0, 0, 1]}
    cells = cells_of(Chart.of_record(named_matchup(Rules()), record, "human"))
    played, *unmet = cells["hard 16 v 7"].hands
    assert (played.name, played.best.name, played.wrong) == ("hard 16 v 7, 1 twist", "twist", False)
    assert ("hard 16 v 7, no twists", "stick") in [(hand.name, hand.best.name) for hand in unmet]
    mended, spoilt = cells["hard 20 v 5"], cells["hard 19 v 5"]
    assert (mended.letter, mended.percent, mended.wrong) == ("s", 50, False) and mended.partly_wrong
    assert (spoilt.letter, spoilt.percent, spoilt.best.name) == ("t", 33, "stick")


def test_a_mistake_that_needs_a_split_is_named_as_one():
    chart = chart_of("basic", named_matchup(Rules.preset("vegas")))
    cell = cells_of(chart)["soft 18 v 2, no hits"]
    assert [(hand.name, hand.move.name, hand.best.name) for hand in cell.hands] == [
        ("soft 18 v 2, no hits", "stand", "stand"),
        ("soft 18 v 2, after a split", "stand", "double"),
    ]
    listed = [where for where, *_ in chart.mistakes if where.startswith("soft 18 v 2")]
    assert listed == ["soft 18 v 2, after a split"] and not cell.wrong


@pytest.mark.parametrize("matchup", EXACT, ids=lambda matchup: f"{matchup.rules}-{matchup.seat}")
def test_no_two_observations_have_one_name(matchup):
    solution, fields = solve(matchup), matchup.layout.fields
    rows = zip(
        solution.observations.tolist(), ~met_without_a_split(solution, matchup.rules), strict=True
    )
    names = Counter(
        full_name(dict(zip(fields, seen, strict=True)), matchup.rules, moves_of(matchup), split)
        for (seen, split), mask in zip(rows, solution.masks, strict=True)
        if mask.sum() > 1
    )
    assert names.most_common(1)[0][1] == 1


def test_a_goal_games_chart_has_the_bet_and_the_probability_of_success_by_chips():
    def by_chips(chart, row):
        return {n: it for panel in chart.by_chips for n, it in by_count(panel, row).items()}

    best = strategy_chart("optimal", "gambler-bets")
    bets = by_chips(best, "bet")
    assert list(bets) == list(range(1, 25)) and (bets[17], bets[18]) == ("8", "1")
    timid = strategy_chart("stick-on-17", "gambler")
    assert (by_chips(timid, "success %")[5], by_chips(timid, "at best %")[5]) == ("44", "64")
    assert "probability of reaching the goal 0.436437" in timid.summary[0]


def test_only_the_costliest_of_many_mistakes_are_dark():
    chart = chart_of("stick-on-12", named_matchup(Rules()))
    wrong = sorted((cell for cell in chart.cells if cell.wrong), key=lambda cell: cell.cost)
    shades = [shade(chart, cell) for cell in wrong]
    assert shades == sorted(shades) and shades[-1] == 3 and shades.count(3) < len(shades) / 10


def test_a_person_is_charted_from_the_score_file(command, refusal):
    """It holds a stick on 20, and a twist on 16 against a ten, in twist."""
    scores = shutil.copy(Path(__file__).parents[1] / "released/samples/scores.sqlite", ".")
    chart = named_chart.chart_of("human", MatchupFlags(rules=RuleFlags(rules="twist")), scores)
    [(where, correction, _)] = mistake_lines(chart, 3)
    assert (where, correction) == ("hard 16 v 10, no twists", "stick, not twist")
    assert 0.9 < chart.unmet_share < 1
    shown = command("chart", "human", "--scores", scores).out
    assert shown.startswith("human on console\nIf the hands not met are played best")
    assert "never met" in refusal("chart", "human", "--scores", scores, "--out", "x.csv")
    assert "scripted dealer" in refusal("chart", "human", "--dealer", "optimal")
    assert "played no hand" in refusal("chart", "human", "--scores", "absent.sqlite")


def test_the_real_command():
    arguments = ["-m", "evaluate.chart", "optimal", "--rules", "console", "--out", "new/a.PNG"]
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    assert "No mistakes." in done.stdout
    assert Image.open("new/a.PNG").format == "PNG"


def test_curves_plot_each_runs_regret_and_seeds_share_a_colour(command, add_run):
    runs = [add_run(), add_run("second"), add_run("classic", "_$x^$")]
    twist, classic = learning_curves(runs, each_seed=True).axes
    for line, run in zip([*twist.lines, *classic.lines], runs, strict=True):
        points = [(point["step"], point["exact/regret"]) for point in read_curve(run)]
        assert np.array_equal(line.get_xydata(), points)
    assert twist.lines[0].get_color() == twist.lines[1].get_color()
    assert [text.get_text() for text in twist.get_legend().texts] == ["tabular (2 runs)"]
    Path(add_run(name="blank"), "curve.jsonl").unlink()
    out, err = command("chart", "--curves")
    assert all(run in out for run in runs)
    assert "runs/blank" in err
    assert Image.open("learning-curves.png").format == "PNG"


@pytest.mark.parametrize("regrets", [(0.09, 0.012), (0.034, 0.031), (0.3, 0.0)])
def test_the_axis_of_a_short_curve_has_several_labels(add_run, regrets):
    run = add_run()
    write_curve(Path(run), [{"step": n, "exact/regret": it} for n, it in enumerate(regrets)])
    (axes,) = learning_curves(run).axes
    low, high = axes.get_ylim()
    assert 3 <= sum(low <= tick <= high for tick in axes.get_yticks()) <= 10


def test_curves_of_a_shoe_plot_the_simulated_mean(add_run):
    run = add_run(rules=SHOE.model_dump())
    error = {"simulated/standard_error": 0.01}
    write_curve(Path(run), [{"step": n, "simulated/mean": n / 100} | error for n in (0, 5)])
    (axes,) = learning_curves(run).axes
    assert axes.lines[0].get_ydata().tolist() == [0, 0.05]
    assert "simulated" in axes.get_ylabel()
