"""`python -m train.selfplay`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from agents.loading import load_policy
from blackjack_env import InputError, Rules
from blackjack_env.game_graph.observations import duel_observations
from blackjack_env.matchup import as_matchup
from blackjack_env.runs.curve import read_curve
from blackjack_env.solver import decision_process, exploitability
from train import selfplay, sweep
from train.selfplay import SelfPlayLearner, SelfPlaySettings

SAMPLE = Path(__file__).parent / "samples" / "format-1"
TAG = "exact/exploitability"


def pair(folder):
    return load_policy(folder), load_policy(folder, seat="dealer")


def trained(rules, steps, seed=0):
    learner = SelfPlayLearner(as_matchup(Rules.preset(rules)), SelfPlaySettings(steps=steps), seed)
    learner.reset(seed)
    while learner.steps < steps:
        learner.learn(steps)
    return learner


@pytest.mark.parametrize(("rules", "bound"), [("twist", 0.004), ("twist-classic", 0.003)])
def test_it_nears_the_equilibrium_without_the_solvers_values(rules, bound, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(decision_process.DecisionProcess, "__init__", None)
        learner = trained(rules, 5_000_000)
    found = exploitability(rules, learner.player.average_policy(), learner.dealer.average_policy())
    assert 0 < found < bound


def test_a_run_keeps_both_seats_mixed_and_its_curve_is_theirs(capsys):
    selfplay.main(["--steps", "100000", "--out", "run"])
    last = read_curve("run")[-1]
    assert exploitability("twist", *pair("run")) == pytest.approx(last[TAG], abs=1e-12)
    assert f"{last[TAG]:.6f}" in capsys.readouterr().out
    for seat, policy in zip(("player", "dealer"), pair("run"), strict=True):
        chances = policy(*duel_observations(Rules(), seat))
        assert ((chances > 0.2) & (chances < 0.8)).any()
    logged = EventAccumulator("run").Reload().Scalars(TAG)[-1]
    assert (logged.step, logged.value) == (100_000, pytest.approx(last[TAG]))


def test_a_checkpoint_holds_all_that_was_learned():
    first, second = (
        trained("twist", 20_000),
        SelfPlayLearner(as_matchup(Rules()), SelfPlaySettings(steps=1), 0),
    )
    first.save(Path())
    second.restore(Path())
    for learner in (first, second):
        learner.reset(1)
        learner.learn(22_000)
    for seat in ("player", "dealer"):
        tables = (getattr(learner, seat).strategy() for learner in (first, second))
        assert all(map(np.array_equal, *tables))


def test_a_stored_run_opens_and_resumes():
    before = read_curve(shutil.copytree(SAMPLE, "run"))[-1]
    rules = Rules(max_twists=1)
    assert exploitability(rules, *pair("run")) == pytest.approx(before[TAG], abs=1e-12)
    selfplay.main(["--resume", "run", "--steps", "400000"])
    after = read_curve("run")[-1]
    assert after["step"] == 400_000
    assert after[TAG] < before[TAG]


def test_a_sweep_reports_exploitability(capsys):
    words = "selfplay --max-twists 1 --steps 4000 --seeds 3 --rounds 100 --workers 1 --out all"
    sweep.main(words.split())
    (folder,) = Path("all").glob("*seed=3")
    assert read_curve(folder)[-1][TAG] < read_curve(folder)[0][TAG]
    assert "exploitab" in capsys.readouterr().out.lower()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rules vegas", "follows a script"),
        ("--decks 2", "endless"),
        ("--seat dealer", "both seats"),
        ("--temperature 0", "--temperature cannot be 0"),
    ],
)
def test_bad_flags_leave_no_folder(flags, message):
    with pytest.raises(SystemExit, match=message):
        selfplay.main(flags.split())
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("dealer_average", lambda array: array + 1, "out of range"),
        ("player_advantages", lambda array: array * np.nan, "out of range"),
        ("player_observations", lambda array: array[:, :3], "has shape"),
        ("format", lambda version: version + 1, "newer release"),
    ],
)
def test_a_damaged_file_is_named(name, change, message):
    path = Path(shutil.copytree(SAMPLE, "run"), "strategies.npz")
    with np.load(path) as saved:
        arrays = dict(saved)
    np.savez(path, **arrays | {name: change(arrays[name])})
    with pytest.raises(InputError, match=rf"strategies\.npz.*{message}"):
        load_policy("run")
