"""Statistics over seeds, and the forms that results are exported in."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from scipy import stats

from blackjack_env import learning_curves
from blackjack_env.runs.curve import write_curve
from blackjack_env.runs.seeds import (
    FEWEST_SEEDS_FOR_AN_INTERVAL,
    interquartile_mean,
    probability_of_improvement,
)
from evaluate.leaderboard import leaderboard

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
    assert interquartile_mean([1, 2, 3, 4, 5, 6, 70]) == (4, None, None)
    assert interquartile_mean([0.5] * 8) == (0.5, 0.5, 0.5)


@pytest.mark.parametrize("distribution", [stats.norm(), stats.lognorm(1), stats.beta(0.1, 0.25)])
def test_its_interval_covers_90_percent_from_the_fewest_seeds(distribution):
    truth = distribution.ppf(np.linspace(0.25, 0.75, 10_001)).mean()
    samples = distribution.rvs((400, FEWEST_SEEDS_FOR_AN_INTERVAL), random_state=0)
    _, low, high = np.transpose([interquartile_mean(sample) for sample in samples])
    assert np.mean((low <= truth) & (truth <= high)) >= 0.9


def test_the_probability_of_improvement_counts_a_tie_as_half():
    assert probability_of_improvement([1, 2 + 1e-15, 5], [2, 3]) == 2.5 / 6


def test_groups_are_compared_in_every_form(two_recipes, command):
    board = leaderboard("runs", rounds=10)
    first, second = (board[str(Path("runs", name))] for name in ("1-0", "2-0"))
    mixed, same = first.seed_group, second.seed_group
    assert mixed.iqm == pytest.approx((2 * first.regret + second.regret) / 3)
    assert (same.iqm, same.iqm_low) == (pytest.approx(second.regret), None)
    chance = 5 / 6 if first.regret < second.regret else 1 / 6
    assert (mixed.beats[same.name], same.beats[mixed.name]) == pytest.approx((chance, 1 - chance))
    assert " 83%\n" in str(board)
    assert "From 8 seeds on" in " ".join(str(board).split())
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
