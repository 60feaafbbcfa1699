"""A user's own learner as a run."""

import json
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from matplotlib.figure import Figure
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from agents.loading import load_policy
from blackjack_env import InputError, Recorder, Rules, simulate
from blackjack_env.policies import PolicyWarning
from blackjack_env.runs.curve import read_curve
from blackjack_env.runs.run import Run
from blackjack_env.solver import solve
from evaluate.leaderboard import leaderboard

STICK_ON_17, BEST = -0.0758516600, -0.0431131054  # in Blackjack-v1


def table(stick_on):
    """In Blackjack-v1's order."""
    states = [(total, up, ace) for total in range(4, 22) for up in range(1, 11) for ace in (0, 1)]
    return {state: int(state[0] < stick_on) for state in states}


def test_a_table_gets_exact_curves_tensorboard_and_a_rank():
    with Recorder("mine", gymnasium.make("Blackjack-v1"), settings={"layers": [8, 8]}) as run:
        policy = table(0)
        run.record(0, policy)
        policy |= table(17)
        result = run.record(500, policy, {"train/loss": np.float32(0.5)})
        policy |= table(21)
        assert not Run.open(run.folder).finished
    assert run.folder == Path("runs/mine-sutton-barto-0") and Run.open(run.folder).finished
    assert result.regret == pytest.approx(BEST - STICK_ON_17, abs=1e-9)
    assert read_curve(run.folder) == result.curve and result.curve[-1]["train/loss"] == 0.5
    events = EventAccumulator(str(run.folder)).Reload()
    assert [event.step for event in events.Scalars("exact/regret")] == [0, 500]
    assert [image.step for image in events.Images("strategy/chart")] == [500]
    assert leaderboard(["latest"], rounds=10)["latest"].regret == pytest.approx(result.regret)
    assert solve("Blackjack-v1").assess(result.policy).regret == pytest.approx(result.regret)


def test_logits_are_played_greedily_or_sampled_and_the_result_says_which():
    total = np.indices((32, 11, 2))[0]
    logits = np.stack([0 * total, 16.5 - total], -1)
    with Recorder("mine", "Blackjack-v1") as run:
        greedy, sampled = run.record(1, logits), run.record(2, logits, stochastic=True)
    assert (greedy.regret, sampled.regret) == pytest.approx((0.0327386, 0.0752249), abs=1e-7)
    assert "played greedily" in greedy.read_as and "logits, sampled" in repr(sampled)


def test_seeds_are_grouped_though_they_end_on_different_steps():
    for seed in (0, 1):
        with Recorder(
            "mine", "Blackjack-v1", seed=seed, settings={"seed": seed, "f": table}
        ) as run:
            run.record(100 * seed, table(16 + seed))
    assert leaderboard(["runs"], rounds=10)[str(run.folder)].seed_group.seeds == [0, 1]


@pytest.mark.filterwarnings("ignore::blackjack_env.policies.PolicyWarning")
def test_illegal_moves_and_missing_states_are_still_reported_after_loading():
    cases = [("classroom", lambda seen, masks: np.ones(len(seen), int), "illegal_share")]
    cases += [("Blackjack-v1", {(20, 10, 0): 0}, "missing_share")]
    for game, policy, share in cases:
        with Recorder("mine", game) as run:
            run.record(1, policy)
        before, after = (solve(game).assess(each) for each in (policy, load_policy(run.folder)))
        assert getattr(after, share) == getattr(before, share) > 0
        assert after.regret == before.regret


@pytest.mark.filterwarnings("ignore::blackjack_env.policies.PolicyWarning")
@pytest.mark.parametrize(
    "rules",
    [
        Rules.preset("twist-classic"),
        Rules.preset("classroom", bets=(1, 2, 3)),
        Rules.preset("vegas-shoe", decks=1, max_hands=2, penetration=0.9, bets=(0, 1, 2, 3, 4, 5)),
    ],
    ids=["turns", "bets", "shoe"],
)
def test_the_saved_policy_plays_as_the_users_did(rules, random_policy, monkeypatch):
    monkeypatch.setattr("blackjack_env.runs.scorer.Scorer.measure", lambda *_, **__: {})
    random = random_policy(0)

    def policy(observations, masks):
        return random(observations, masks).argmax(axis=1)

    with Recorder("mine", rules) as run:
        run.record(1, policy)
    mine, saved = (simulate(rules, each, 50_000, 0) for each in (policy, load_policy(run.folder)))
    assert (saved.mean, saved.illegal_share) == (mine.mean, mine.illegal_share)


def test_a_policy_that_samples_gets_curves_and_the_last_steady_one_is_kept_with_its_step():
    rng = np.random.default_rng(0)
    with Recorder("mine", "twist") as run:
        run.record(0, load_policy("optimal"))
        with pytest.warns(PolicyWarning) as said:
            result = run.record(1, lambda seen, masks: rng.integers(2, size=len(seen)))
    assert "cannot keep this policy" in str(said[0].message)
    point = result.curve[-1]
    assert result.regret is None
    assert abs(point["simulated/mean"] + 0.218417) < 4 * point["simulated/standard_error"]
    with pytest.warns(PolicyWarning, match="holds its policy of step 0"):
        assert solve("twist").assess(load_policy(run.folder)).regret == pytest.approx(0)
    assert leaderboard(run.folder, rounds=10)[str(run.folder)].note == "at step 0"
    (run.folder / "policy.npz").unlink()
    with pytest.raises(InputError, match="holds curves but no policy"):
        load_policy(run.folder)


def test_a_run_that_raises_is_kept_as_unfinished_and_an_empty_one_is_not_kept():
    with pytest.raises(ZeroDivisionError), Recorder("mine", "Blackjack-v1", out="kept") as run:
        run.record(5, table(17))
        _ = 1 / 0
    assert not Run.open("kept").finished
    with pytest.raises(InputError, match="Nothing has been recorded"), Recorder("mine", "twist"):
        pass
    assert list(Path("runs").iterdir()) == []


def test_bad_input_is_refused_and_the_run_goes_on():
    for arguments, keywords, message in [
        (("ppo", "twist"), {}, "such as my-ppo"),
        ((Rules(), "twist"), {}, "first argument is a name"),
        (("mine", "twist"), {"seed": -1}, "seed must be"),
        (("mine", "twist"), {"settings": {"seed": 3}}, "Pass it as seed="),
        (("mine", "twist"), {"settings": [1]}, "settings must be a dict"),
        (("mine", "twist"), {"group": 3}, "group must be a name"),
    ]:
        with pytest.raises(InputError, match=message) as refusal:
            Recorder(*arguments, **keywords)
        assert "--" not in str(refusal.value)
    with Recorder("../a b", "Blackjack-v1") as run:
        run.record(10, table(12))
        for arguments, message in [
            ((5, table(17)), "cannot fall from 10 to 5"),
            ((table(17), 20), "steps must be a whole number"),
            ((20, {(1, 2): 0}), "The table has the key"),
            ((20, table(17), {"exact/regret": 0}), "cannot be a metric of yours"),
            ((20, table(17), {"loss": [1, 2]}), "must be one number"),
        ]:
            with pytest.raises(InputError, match=message):
                run.record(*arguments)
        run.record(10, table(17), {"loss": np.nan})
    assert run.folder.parent == Path("runs")
    assert [point["exact/expected_return"] for point in read_curve(run.folder)] == [
        pytest.approx(STICK_ON_17)
    ]
    with pytest.raises(InputError, match="is closed"):
        run.record(20, table(17))
    with pytest.raises(InputError, match="Choose a new or empty folder"):
        Recorder("mine", "twist", out=run.folder)


@pytest.mark.parametrize("number", [3, 4])
def test_a_stored_sample_opens_whole(number):
    """Sticking on 17 in Blackjack-v1 at step 100, and then a policy that samples."""
    sample = str(Path(__file__).with_name("samples") / f"format-{number}")
    run = Run.open(sample)
    stored = json.loads(Path(sample, "config.json").read_text())
    assert run.config.model_dump(mode="json", exclude_unset=True) == stored
    assert (run.config.format, run.interface.encoding, run.finished) == (
        number,
        "blackjack-v1",
        True,
    )
    row = leaderboard([sample], rounds=10)[sample]
    assert (row.expected_return, row.note) == (pytest.approx(STICK_ON_17), "at step 100")


def test_it_works_beside_a_users_own_train_evaluate_and_agents():
    for name in ("evaluate", "agents"):
        Path(f"{name}.py").write_text("TOTAL = 17")
    Path("train.py").write_text(
        "import blackjack_env as bj, agents, evaluate\n"
        "for seed in (0, 1):\n"
        "    with bj.Recorder('mine', 'Blackjack-v1', seed=seed) as run:\n"
        "        run.record(1, f'stick-on-{agents.TOTAL}')\n"
        "assert bj.read_curve(run.folder) and len(bj.learning_curves().axes[0].lines) == 1\n"
    )
    subprocess.run([sys.executable, "train.py"], check=True)


def test_a_name_that_the_font_lacks_gets_one_plain_line(monkeypatch, capsys, recwarn):
    figure = Figure((1, 1))
    figure.suptitle("二十一点")
    monkeypatch.setattr("blackjack_env.charts.picture.strategy_figure", lambda *_: figure)
    with Recorder("二十一点", "Blackjack-v1") as run:
        run.record(1, table(17))
    assert (len(capsys.readouterr().err.splitlines()), recwarn.list) == (1, [])
