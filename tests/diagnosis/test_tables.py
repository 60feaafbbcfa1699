from collections import defaultdict
from functools import cache

import gymnasium
import numpy as np
import pytest

from benchmarks.planted_tables import (
    Student,
    double_q_learning,
    linear_q_learning,
    monte_carlo,
    q_learning,
    sarsa_with_traces,
    vector_q_learning,
)
from blackjack_env import InputError, diagnose, solve, watch

TWIST = "blackjack_env/Twist-v0"


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@cache
def trained(learner=vector_q_learning, **settings):
    episodes = 20_000 if learner is vector_q_learning else 8000
    return learner(Student(**{"episodes": episodes} | settings))


def words(report):
    return " ".join(str(report).split())


@pytest.mark.parametrize(
    ("learner", "bug", "name", "settings"),
    [
        (q_learning, "terminal_bootstrap", None, {"step_size": 0.05, "discount": 0.9}),
        (vector_q_learning, "reset_step", None, {}),
        (q_learning, "reward_lag", None, {}),
        (q_learning, "swapped_actions", None, {}),
        (vector_q_learning, "dropped_field", None, {}),
        (vector_q_learning, "exploration", None, {"episodes": 100_000}),
        (vector_q_learning, "step_size", None, {"episodes": 100_000}),
        (monte_carlo, "aliased_observation", None, {"game": "Blackjack-v1"}),
        slow(monte_carlo, "terminal_bootstrap", None, {}),
        slow(q_learning, "illegal_actions", None, {"game": "vegas"}),
        (monte_carlo, "forward_sum", "no_bootstrap", {}),
        (double_q_learning, "one_of_two_tables", "no_bootstrap", {}),
        (q_learning, "same_seed", None, {"episodes": 200}),
        (q_learning, "min_for_max", "wrong_max", {}),
        slow(q_learning, "argmax_for_max", "wrong_max", {}),
        (q_learning, "stale_state", None, {}),
        slow(
            q_learning, "time_limit", None, {"game": "gambler", "time_limit": 20, "step_size": 0.1}
        ),
    ],
)
def test_a_planted_bug_is_named_alone(learner, bug, name, settings):
    report = diagnose(**trained(learner, bug=bug, **settings))
    assert (report.verdict, report.bugs) == ("bug", (name or bug,)), report


@pytest.mark.slow
def test_of_two_bugs_that_fit_tiny_values_the_nearer_is_named():
    settings = {"step_size": 0.03, "epsilon": 0.15, "discount": 0.9, "episodes": 5000, "seed": 1}
    learned = q_learning(Student(bug="time_limit", game="gambler", time_limit=20, **settings))
    assert diagnose(**learned).bugs == ("time_limit",)


def test_a_huge_step_size_is_not_called_sound_even_if_its_regret_is_normal():
    report = diagnose(**q_learning(Student(step_size=0.5, epsilon=0.3, discount=0.99, seed=2)))
    assert report.verdict == "unproven"
    assert "step_size" in report.notes


@pytest.mark.parametrize("bug", ["integer_table", slow("shared_row"), slow("global_count")])
def test_a_bug_that_nothing_reproduces_is_neither_named_nor_called_sound(bug):
    report = diagnose(**trained(q_learning, bug=bug))
    assert (report.verdict, report.bugs) == ("unproven", ())


@pytest.mark.parametrize(
    ("learner", "settings", "notes"),
    [
        (vector_q_learning, {}, ()),
        (q_learning, {"discount": 0.99}, ("discount",)),
        (q_learning, {"target": "sarsa"}, ("on_policy",)),
        (q_learning, {"target": "expected"}, ("on_policy",)),
        (monte_carlo, {}, ("on_policy",)),
        slow(q_learning, {"baseline_episodes": 5000}, ()),
        slow(q_learning, {"evaluation_episodes": 20_000}, ()),
        (q_learning, {"game": "vegas", "episodes": 30_000}, ("hidden_hands",)),
    ],
)
def test_a_sound_learner_is_replayed_to_rounding(learner, settings, notes):
    report = diagnose(**trained(learner, **settings))
    assert (report.verdict, report.notes) == ("sound", notes), report
    assert ("by about 0.99." in words(report)) == ("discount" in notes)


@pytest.mark.parametrize(
    ("learner", "settings", "notes"),
    [
        (double_q_learning, {}, ()),
        slow(sarsa_with_traces, {}, ()),
        slow(linear_q_learning, {}, ()),
        (vector_q_learning, {"step_size": 0.001, "start": 1.0}, ("unsettled",)),
        (q_learning, {"episodes": 300, "step_size": 0.1}, ("unsettled",)),
    ],
)
def test_a_sound_learner_that_is_slow_or_not_replayed_is_unproven(learner, settings, notes):
    report = diagnose(**trained(learner, **settings))
    assert report.verdict == "unproven", report
    assert set(notes) <= set(report.notes)


def test_a_low_discount_is_sound_only_if_it_is_declared():
    """Expected SARSA that leaves out its ε term gives these same numbers, with ε = 0.2."""
    env, q = trained(q_learning, discount=0.8).values()
    assert diagnose(env, q).verdict == "unproven"
    assert diagnose(env, q, discount=0.8).verdict == "sound"


def test_the_solvers_own_q_is_sound():
    assert diagnose("vegas", solve("vegas").action_values).verdict == "sound"


@pytest.mark.filterwarnings("ignore:.*its table lacks")
def test_every_form_of_q_is_read_alike():
    env, q = trained().values()
    table = {state: q[state] for state in np.ndindex(q.shape[:-1])}
    pairs = {(state, action): row[action] for state, row in table.items() for action in (0, 1)}
    arrays = q, q[:22], np.pad(q, [(0, 1)] * 4 + [(0, 0)]), q.astype(np.float32)
    for form in *arrays, table, pairs, dict(np.ndenumerate(q)), lambda seen: q[tuple(seen)]:
        report = diagnose(env, form)
        assert report.verdict == "sound"
        assert report.regret == pytest.approx(solve(env).assess(q).regret, abs=1e-3)


def test_another_order_of_the_fields_or_another_scale_is_only_a_note():
    env, q = trained().values()
    for form, note in (q.swapaxes(1, 2), "field_order"), (10 * q, "scaled"):
        report = diagnose(env, form)
        assert (report.verdict, report.notes) == ("sound", (note,))


def test_a_field_that_is_held_but_ignored_is_found():
    env, q = trained(bug="dropped_field").values()
    assert diagnose(env, np.stack([q, q], axis=1)).bugs == ("dropped_field",)


@pytest.mark.slow
def test_a_table_that_is_indexed_one_off_is_not_the_policy_that_played():
    env, q = trained(episodes=50_000, game="Blackjack-v1").values()
    report = diagnose(env, np.roll(q, (-1, -1), (0, 1)))
    assert (report.verdict, report.checks["steps"].outcome) == ("unproven", "unproven")
    assert "the one that played" in words(report)


@pytest.mark.filterwarnings("error")
def test_values_that_ran_away_are_a_bug():
    env, q = trained().values()
    assert diagnose(env, np.random.default_rng(0).normal(0, 1e300, q.shape)).bugs == (
        "out_of_range",
    )


def test_what_cannot_be_checked_is_said():
    env, q = trained().values()
    unplayed = diagnose(watch(gymnasium.make(TWIST)), q + 8)
    assert (unplayed.verdict, unplayed.notes) == ("unproven", ("out_of_range",))
    assert "No steps were seen" in words(unplayed)
    exact = solve(TWIST).action_values
    assert diagnose(TWIST, lambda seen: exact(seen)[..., ::-1]).bugs == ("swapped_actions",)
    for lost in np.nan, np.inf:
        broken = q.copy()
        broken[20, 0, 10, 0, 0] = lost
        report = diagnose(env, broken)
        assert report.verdict == "unproven"
        assert "not finite in 1 of" in words(report)
        assert "such as stick on hard 20 against a Ten" in words(report)
    assert diagnose(env, np.nan * q).regret is None


def test_rules_with_no_model_get_a_sentence():
    env = watch(gymnasium.make_vec("blackjack_env/VegasShoe-v0", 8))
    env.reset(seed=0)
    for _ in range(100):
        env.step(np.zeros(8, int))
    report = diagnose(env, lambda seen: np.zeros(5))
    assert (report.verdict, report.regret) == ("unproven", None)
    assert "has no exact model" in words(report)
    assert "<img" in report._repr_html_()


def test_hands_set_behind_the_watcher_are_not_used():
    env = watch(gymnasium.make("Blackjack-v1"))
    for seed in range(20):
        env.reset(seed=seed)
        env.unwrapped.player = [2, 2]
        env.step(1)
    assert "behind watch" in words(diagnose(env, defaultdict(lambda: [0, 0])))


@pytest.mark.parametrize(
    ("q", "message"),
    [
        (np.zeros((32, 2, 11, 4)), "needs Q"),
        (np.zeros((10, 10, 2, 2)), "shape"),
        (object(), "dict"),
    ],
)
def test_what_is_no_q_is_refused(q, message):
    with pytest.raises(InputError, match=message):
        diagnose(trained()["env"], q)
