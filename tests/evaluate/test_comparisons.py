"""Statistics over seeds, and the forms that results are exported in."""

import csv
import io
import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from scipy import stats

from agents.curve import write_curve
from evaluate.chart import learning_curves
from evaluate.leaderboard import leaderboard
from evaluate.leaderboard.seeds import chance_of_being_higher, interquartile_mean

NAMES = ["=1+1", "@SUM(A1)", "-2", "007", "a;=b", '"q", x', "a|b *c* <d> [e](f) _g_ `h`", "run_1"]


@pytest.fixture
def two_recipes(add_run):
    """Three seeds of each, made from two trained runs."""
    settings = json.loads(Path(add_run(name="../spare"), "config.json").read_text())["settings"]
    recipes = {1: ["first", "first", "second"], 2: ["second"] * 3}
    for exploration, sources in recipes.items():
        for seed, which in enumerate(sources):
            changed = settings | {"exploration": exploration}
            add_run(which, f"{exploration}-{seed}", seed=seed, settings=changed)


def test_the_interquartile_mean_ignores_the_outer_quarters():
    middle, low, high = interquartile_mean([1000, 3, 4, 5, 6, 2, -50, 7])
    assert low < middle == 4.5 < high
    assert interquartile_mean([1, 3]) == (2, None, None)
    assert interquartile_mean([0.5] * 4) == (0.5, 0.5, 0.5)


def test_its_interval_is_the_middle_95_percent_of_all_resamples():
    values = [0.1, 0.25, 0.3, 0.7, 1.6, 2.0]
    every = np.sort(list(product(values, repeat=6)))[:, 1:-1].mean(axis=1)
    _, low, high = interquartile_mean(values)
    shares = np.mean(every <= low + 1e-9), np.mean(every >= high - 1e-9)
    assert shares == pytest.approx((0.025, 0.025), abs=0.015)  # the means come in lumps


def test_the_chance_of_improvement_is_the_mann_whitney_statistic():
    some, others = np.random.default_rng(0).integers(0, 6, (2, 9))
    expected = stats.mannwhitneyu(some, others).statistic / 81
    assert chance_of_being_higher(some, others) == pytest.approx(expected)


def test_groups_are_compared_in_every_form(two_recipes, command):
    board = leaderboard("runs", rounds=10)
    first, second = (board[str(Path("runs", name))] for name in ("1-0", "2-0"))
    mixed, same = first.seed_group, second.seed_group
    assert mixed.iqm == pytest.approx((2 * first.regret + second.regret) / 3)
    assert same.iqm_low == same.iqm_high == pytest.approx(second.regret)
    chance = 5 / 6 if first.regret < second.regret else 1 / 6
    assert (mixed.beats[same.name], same.beats[mixed.name]) == pytest.approx((chance, 1 - chance))
    assert " 83%\n" in str(board)
    assert "too narrow" in " ".join(str(board).split())
    rows = csv.DictReader(io.StringIO(command("runs", "--csv", "--rows", "groups").out))
    assert {row["name"]: float(row["iqm"]) for row in rows} == {
        it.name: it.iqm for it in (mixed, same)
    }
    assert f"| {mixed.iqm:.6f} |" in command("runs", "--markdown", "--rows", "groups").out
    pytest.importorskip("pandas")
    assert board.to_dataframe("groups")["seeds"].tolist() == [3, 3]
    assert board.to_dataframe().groupby("seed_group")["regret"].mean()[mixed.name] == pytest.approx(
        mixed.mean
    )


def test_names_stay_text_in_a_spreadsheet_and_in_markdown():
    board = leaderboard(dict.fromkeys(NAMES, "always-stick"), "sutton-barto", rounds=10)
    header, *rows = csv.reader(io.StringIO(board.to_csv()))
    assert [row[0] for row in rows] == [f"'{name}" for name in NAMES[:4]] + NAMES[4:]
    assert rows[0][header.index("expected_return")].startswith("-0.18292")
    assert '"a;=b"' in board.to_csv()  # quoted, for spreadsheets that split at semicolons
    tokens = MarkdownIt().enable("table").parse(board.to_markdown())
    firsts = [tokens[at + 2] for at, token in enumerate(tokens) if token.type == "tr_open"]
    assert [[(it.type, it.content) for it in cell.children] for cell in firsts[1:]] == [
        [("text", name)] for name in NAMES
    ]


def test_seeds_are_drawn_as_a_median_with_the_middle_half_as_a_band(add_run, command):
    curves = {
        0: {0: 0.1, 30_000: 0.1},
        1: {0: 0.4, 10_000: 0.3, 30_000: 0},
        2: {0: 0.9, 30_000: 0.6},
    }
    for seed, curve in (curves | {3: {0: 0.5, 100: 0.5}}).items():
        points = [{"step": step, "exact/regret": regret} for step, regret in curve.items()]
        write_curve(Path(add_run(name=str(seed), seed=seed)), points)
    (axes,) = learning_curves("runs", x_scale="log", y_scale="linear").axes
    median, unfinished = axes.lines
    assert median.get_xydata().tolist() == [[0, 0.4], [10_000, 0.3], [30_000, 0.1]]
    assert unfinished.get_xdata().tolist() == [0, 100]
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "linear")
    assert learning_curves("runs", x_scale="log").axes[0].get_ylim()[0] > 0
    command("chart", "--curves", "--out", "curves.csv")
    row = list(csv.DictReader(Path("curves.csv").read_text().splitlines()))[1]
    assert [float(row[key]) for key in ("low", "value", "high")] == pytest.approx([0.2, 0.3, 0.55])
