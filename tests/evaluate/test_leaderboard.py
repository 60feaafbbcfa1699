import json
import shutil
import subprocess
import sys
import tracemalloc
from math import exp
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
import pytest

from agents.loading import load_policy
from blackjack_env import InputError, Rules
from blackjack_env.runs.scorer import Z_95
from blackjack_env.solver import expected_return
from evaluate.leaderboard import leaderboard

BEST, STICK_ON_17, ALWAYS_STICK = 0.0553204665, -0.0233895603, -0.0433172150
SHOE = ["--rules", "vegas-shoe", "--max-hands", "1"]  # quick to solve
BASELINES = {"optimal", "mimic-dealer", "stick-on-17", "always-stick", "random"}


def exactly(value):
    return pytest.approx(value, abs=1e-9)


def test_policies_are_ranked_by_exact_return(scores):
    rows = scores("always-stick", "optimal", "stick-on-17")
    assert [(name, row["rank"]) for name, row in rows.items()] == [
        ("optimal", 1),
        ("stick-on-17", 2),
        ("always-stick", 3),
    ]
    for row, value in zip(rows.values(), (BEST, STICK_ON_17, ALWAYS_STICK), strict=True):
        assert (row["expected_return"], row["regret"]) == exactly((value, BEST - value))
        assert row["win_rate"] + row["draw_rate"] + row["loss_rate"] == exactly(1)
        assert row["mean"] == exactly(row["win_rate"] - row["loss_rate"])
        assert (row["rounds"], row["score"]) == (2000, None)
    assert rows["optimal"]["best_share"] == exactly(1)
    assert rows["always-stick"]["bust_rate"] == 0


def test_the_text_gives_the_same_figures_within_80_columns(command, scores, add_run):
    row, text = scores("stick-on-17")["stick-on-17"], command("stick-on-17").out
    exact, simulated = (line.split() for line in text.splitlines() if line.startswith("stick"))
    assert exact[1:3] == ["-0.023390", "0.078710"]
    assert simulated[1:3] == [f"{row['mean']:+.4f}", f"{1.96 * row['standard_error']:.4f}"]
    add_run(name="tabular-twist-dealer-0")  # as long as the usual names get
    for flags in (["--worst-dealer"], SHOE):
        assert max(map(len, command(*flags).out.splitlines())) <= 80


def test_a_terminal_folds_long_names_and_keeps_every_figure(command, add_run, monkeypatch):
    run = add_run(name="long-" * 20)
    piped = command(run).out
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "80")
    shown = command(run).out
    assert run in piped
    assert run not in shown
    assert set(piped.splitlines()[-1].split()[1:]) <= set(shown.split())


def test_the_same_deals_make_differences_sharper_than_means(scores):
    rows = scores("stick-on-17", "stick-on-18", "STICK-ON-17", "--rounds", "1e5")
    assert (
        rows["STICK-ON-17"]["difference"] == rows["STICK-ON-17"]["difference_standard_error"] == 0
    )
    other = rows["stick-on-18"]
    assert other["difference"] == exactly(other["mean"] - rows["stick-on-17"]["mean"])
    assert other["difference_standard_error"] < other["standard_error"] / 2


def test_the_seed_sets_the_deals_and_the_workers_do_not(scores):
    once = scores("random", "--seed", "5", "--workers", "1")
    assert scores("random", "--seed", "5", "--workers", "3") == once
    assert scores("random", "--seed", "6") != once


def test_intervals_cover_the_exact_value_95_times_in_100():
    trials, best, simple = 300, -0.0431131054, -0.0758516600  # under sutton-barto
    means = gaps = 0
    for seed in range(trials):
        board = leaderboard(["optimal", "stick-on-17"], "sutton-barto", rounds=1000, seed=seed)
        row = board["stick-on-17"]
        means += abs(row.mean - simple) < Z_95 * row.standard_error
        gaps += abs(row.difference - (simple - best)) < Z_95 * row.difference_standard_error
    tolerance = 3 * (0.95 * 0.05 / trials) ** 0.5
    assert (means / trials, gaps / trials) == pytest.approx((0.95, 0.95), abs=tolerance)


def test_memory_does_not_grow_with_the_rounds():
    def peak(rounds):
        tracemalloc.start()
        leaderboard(["stick-on-17"], rounds=rounds)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(10_000)
    assert peak(3_000_000) < 1.2 * peak(10_000)


def test_with_no_runs_the_baselines_are_ranked(scores):
    assert scores().keys() == BASELINES
    assert scores("--rules", "european").keys() == BASELINES | {"basic"}
    assert scores(*SHOE).keys() == BASELINES | {"basic", "hi-lo"}


def test_each_game_in_runs_gets_its_own_table_with_baselines(command, add_run):
    runs = [add_run(which) for which in ("first", "classic", "croupier")]
    games = {}
    for row in json.loads(command("--json").out):
        games.setdefault((row["rules"], row["seat"], row["rival"]), set()).add(row["policy"])
    assert games == {
        ("twist", "player", None): BASELINES | {runs[0]},
        ("twist-classic", "player", None): BASELINES | {runs[1]},
        ("twist", "dealer", "stick-on-17"): BASELINES | {runs[2]},
    }


def test_runs_that_were_only_found_are_left_out_if_they_cannot_play(command, add_run):
    good, unfit = add_run(), add_run("classic")
    Path(add_run(name="torn"), "config.json").write_text("{")
    Path(add_run(name="empty"), "table.npz").write_bytes(b"")
    out, err = command("--json", "--rules", "twist")
    assert {row["policy"] for row in json.loads(out)} == BASELINES | {good}
    for name, line in zip([unfit, "runs/empty", "runs/torn"], err.splitlines(), strict=True):
        assert line.startswith(f"Left out: {name}")


def test_a_folder_of_runs_stands_for_them_all(scores, add_run):
    runs = {add_run(which, f"batch/{which}") for which in ("first", "second")}
    assert scores("runs/batch").keys() == runs


def test_rules_come_from_the_run_unless_given(scores, add_run):
    classic, first = add_run("classic"), add_run()
    assert scores("optimal", classic)["optimal"]["expected_return"] == exactly(0.0417282490)
    changed = scores(first, "--ties", "dealer")[first]
    assert changed["rules"] == "twist (ties=dealer)"
    assert changed["expected_return"] < scores(first)[first]["expected_return"] - 0.03
    assert scores(first)[first]["expected_return"] == expected_return("twist", load_policy(first))


def test_a_named_policy_joins_only_the_games_that_it_fits(command, add_run):
    out, err = command(add_run(), add_run("classic"), "basic", "--json")
    assert [row["rules"] for row in json.loads(out) if row["policy"] == "basic"] == ["twist"]
    assert err.startswith("Left out of twist-classic: basic")


def test_latest_says_which_run_it_is(command, add_run):
    run = add_run()
    assert f"latest ({run})" in command("latest").out


def test_runs_that_differ_only_by_seed_are_summarised(scores, command, add_run):
    first, second, again = add_run(), add_run("second"), add_run(name="again")
    settings = json.loads(Path(first, "config.json").read_text())["settings"]
    other = add_run(name="other", seed=2, settings=settings | {"exploration": 1.5})
    unfinished = add_run(name="unfinished", seed=3, steps=60_000)
    rows = scores("runs")
    regrets, group = [rows[run]["regret"] for run in (first, second)], rows[first]["seed_group"]
    assert group == rows[second]["seed_group"] == rows[again]["seed_group"]
    assert (group["seeds"], group["best"], group["worst"]) == ([0, 1], *sorted(regrets))
    assert (group["mean"], group["deviation"]) == (fmean(regrets), stdev(regrets))
    assert group["name"] == f"tabular exploration={settings['exploration']}"
    assert rows[other]["seed_group"] is rows[unfinished]["seed_group"] is None
    assert rows[unfinished]["note"] == "unfinished"
    assert rows[other]["seed_note"].endswith("They differ in exploration.")
    assert (
        f"Seed 0 is repeated in 2 runs of {group['name']}. Only {first}" in rows[again]["seed_note"]
    )
    assert f"{group['mean']:.6f}" in command("runs").out.splitlines()[-1]


def test_basic_is_labelled_where_it_is_not_the_chart_for_the_rules(command):
    assert "basic (vegas chart)" in command("basic", "--rules", "european").out
    assert "vegas chart" not in command("basic", "--rules", "vegas").out


def test_a_shoe_is_simulated_and_says_so(scores, command):
    flags = ["basic", "hi-lo", "--rules", "vegas-shoe", "--bankroll", "500"]
    rows = scores(*flags, "--rounds", "1e6")
    counter, flat = rows["hi-lo"], rows["basic"]
    assert counter["expected_return"] is counter["regret"] is counter["best_share"] is None
    edge, variance = counter["mean"], counter["deviation"] ** 2
    assert counter["score"] == pytest.approx(1e6 * edge**2 / variance)
    assert counter["risk_of_ruin"] == pytest.approx(exp(-2 * edge * 500 / variance))
    assert (counter["n0"], flat["n0"]) == (pytest.approx(variance / edge**2), None)
    assert counter["mean_per_unit_bet"] == pytest.approx(edge / counter["mean_bet"])
    assert counter["rank"] == flat["mean_bet"] == flat["risk_of_ruin"] == 1
    assert flat["score"] < 0
    text = " ".join(command(*flags).out.split())
    assert "every metric is simulated. Intervals are over whole shoes." in text
    assert "SCORE" in text


def test_a_shoe_has_regret_in_two_parts_and_perfect_is_ranked():
    rules = Rules.preset("vegas-shoe", max_hands=1, decks=2, penetration=0.5)
    board = leaderboard(["perfect", "basic"], rules, rounds=200)
    perfect, basic = board["perfect"], board["basic"]
    assert perfect.play_regret == pytest.approx(0, abs=1e-9)
    assert basic.play_regret > 0
    assert basic.bet_regret > perfect.bet_regret > 0  # it bets for the SCORE, not for the mean
    assert basic.regret == pytest.approx(basic.bet_regret + basic.play_regret)
    assert perfect.mean_from_values
    assert perfect.standard_error < perfect.simulation.standard_error / 4
    assert perfect.score == pytest.approx(1e6 / perfect.n0)
    assert [row.score for row in board] == sorted((row.score for row in board), reverse=True)
    text = " ".join(str(board).split())
    assert "counts as bet regret, so regret is not the rank" in text
    assert "how many rounds the shoe has left" in text
    assert max(map(len, str(board).splitlines())) <= 80


def test_players_against_their_own_worst_dealers(scores):
    rows = scores("optimal", "stick-on-17", "--worst-dealer")
    assert rows["optimal"]["worst_dealer_return"] == exactly(-0.0641299668)
    assert rows["stick-on-17"]["worst_dealer_return"] == exactly(-0.0306881922)


def test_an_agent_as_the_dealer(scores, add_run):
    versus_best = scores("optimal", "--dealer", "optimal", "--rounds", "1e5")["optimal"]
    assert versus_best["expected_return"] == exactly(-0.0641299668)
    assert abs(versus_best["mean"] + 0.0641299668) < 4 * versus_best["standard_error"]
    assert versus_best["regret"] > 0.01
    assert versus_best["note"] == "v scripted"
    assert scores("optimal", "--dealer", "mimic-dealer")["optimal"]["regret"] == exactly(0)
    dealer = add_run("croupier")
    players = scores("stick-on-17", "--dealer", dealer)["stick-on-17"]
    dealers = scores(dealer)[dealer]
    assert dealers["expected_return"] == exactly(-players["expected_return"])
    assert dealers["expected_return"] + dealers["regret"] == exactly(0.0306881922)


def test_the_dealers_seat_faces_optimal_unless_told(scores):
    assert scores("mimic-dealer", "--seat", "dealer")["mimic-dealer"]["expected_return"] == exactly(
        -BEST
    )
    row = scores("mimic-dealer", "--opponent", "always-stick")["mimic-dealer"]
    assert row["expected_return"] == exactly(-ALWAYS_STICK)


def test_a_duel_with_real_decks_is_simulated(scores):
    row = scores("optimal", "--dealer", "stick-on-17", "--decks", "1")["optimal"]
    assert row["expected_return"] is row["score"] is None
    assert row["rounds"] == 2000


def test_python_takes_names_paths_and_callables(add_run):
    def cautious(observations, masks):
        return observations[:, 0] < 17

    run = Path(add_run())
    board = leaderboard(["optimal", run, cautious], rounds=100)
    assert {row.policy for row in board} == {"optimal", str(run), "cautious"}
    assert board["cautious"].expected_return == exactly(STICK_ON_17)
    assert "-0.023390" in str(board)
    named = leaderboard({"mine": cautious}, "sutton-barto", rounds=100)
    assert named["mine"].expected_return == exactly(-0.0758516600)
    scripted = load_policy("mimic-dealer", seat="dealer")
    assert leaderboard("optimal", dealer=scripted, rounds=100)["optimal"].regret == exactly(0)
    from_json = {str(it): int(it[0] < 17) for it in np.ndindex(22, 11, 2)}
    assert leaderboard(from_json, "Blackjack-v1", rounds=10)["table"].regret == exactly(
        0.0327385546
    )
    with pytest.raises(InputError, match="table: An observation here is"):
        leaderboard([np.zeros(3)])


@pytest.mark.parametrize(
    "keywords",
    [{"rounds": 0}, {"time_limit": 0}, {"workers": 0}, {"seed": None}, {"scheduler": "here"}],
)
def test_a_python_callers_error_names_no_flag(keywords):
    with pytest.raises(InputError, match=next(iter(keywords))) as refusal:
        leaderboard("optimal", **keywords)
    assert "--" not in str(refusal.value)


def test_json_is_alone_on_stdout_and_valid_after_one_round(scores, own_policy):
    chatty = own_policy("print('thinking')\nreturn observations[:, 0] < 17")
    assert scores(chatty, "--rounds", "1")[chatty]["standard_error"] is None


def test_long_work_shows_progress_on_stderr(command, monkeypatch):
    monkeypatch.setattr("blackjack_env.output.progress.SECONDS_BETWEEN_LINES", 0)
    assert command("optimal", "--json").err.splitlines()[-1] == "Simulating: 100%"


def test_a_name_prints_as_typed(command, add_run):
    name = shutil.move(add_run("classic"), "[red]x :smile: $x^$")
    assert f"\n{name} " in command(name).out
    assert command("chart", name).out.startswith(f"{name} on twist-classic")


def test_the_real_command_needs_no_torch_and_prints_ascii():
    script = (
        "import sys; from evaluate.__main__ import main; main(); assert 'torch' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", script, "--rounds", "1e3"], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert "+0.055320" in done.stdout.decode("ascii")
    assert b"\x1b" not in done.stdout
