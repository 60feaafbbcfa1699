from collections import defaultdict
from functools import cache

import gymnasium
import numpy as np
import pytest

from benchmarks.planted import Student, dqn, monte_carlo, q_learning, vector_q_learning
from blackjack_env import InputError, diagnose, watch
from blackjack_env.solver import solve

TWIST = "blackjack_env/Twist-v0"


@cache
def trained(learner=vector_q_learning, **settings):
    return learner(Student(**{"episodes": 20_000, "step_size": None} | settings))


def words(report):
    return " ".join(str(report).split())


@pytest.mark.parametrize(
    ("learner", "bug", "settings"),
    [
        (vector_q_learning, "terminal_bootstrap", {"step_size": 0.05, "discount": 0.9}),
        (vector_q_learning, "reset_step", {}),
        (vector_q_learning, "reward_lag", {}),
        (vector_q_learning, "swapped_actions", {}),
        (vector_q_learning, "dropped_field", {}),
        (vector_q_learning, "exploration", {"episodes": 100_000}),
        (vector_q_learning, "step_size", {"episodes": 100_000}),
        (monte_carlo, "aliased_observation", {"game": "Blackjack-v1"}),
        (monte_carlo, "reward_lag", {}),
        (q_learning, "illegal_actions", {"game": "vegas"}),
    ],
)
def test_a_planted_bug_is_named_alone(learner, bug, settings):
    report = diagnose(*trained(learner, bug=bug, **settings))
    assert report.bugs == (bug,)
    assert words(report).startswith("Likeliest cause")


@pytest.mark.parametrize(
    ("learner", "settings", "notes"),
    [
        (vector_q_learning, {}, ()),
        (q_learning, {"discount": 0.99}, ("discount",)),
        (q_learning, {"on_policy": True}, ("on_policy",)),
        (monte_carlo, {"episodes": 5000}, ("on_policy",)),
        (vector_q_learning, {"step_size": 0.001, "start": 1.0}, ("unsettled",)),
        (q_learning, {"episodes": 300, "step_size": 0.1}, ("unsettled",)),
        (q_learning, {"game": "vegas", "episodes": 5000}, ("unsettled", "hidden_hands")),
    ],
)
def test_a_sound_learner_gets_only_notes(learner, settings, notes):
    report = diagnose(*trained(learner, **settings))
    assert (report.bugs, report.notes) == ((), notes)
    assert ("by about 0.99." in words(report)) == ("discount" in notes)


@pytest.mark.filterwarnings("ignore:.*its table lacks")
def test_the_regret_is_set_beside_what_the_data_allow():
    env, q = trained()
    report = diagnose(env, q)
    assert report.regret == pytest.approx(solve(env).assess(q).regret)
    assert report.regret / 2 < report.data_regret < 2 * report.regret
    assert "normal for this much data" in words(report)


def test_every_form_of_q_is_read_alike():
    env, q = trained(bug="reset_step")
    table = {state: q[state] for state in np.ndindex(q.shape[:-1])}
    pairs = {(state, action): row[action] for state, row in table.items() for action in (0, 1)}
    arrays = q, q[:22], np.pad(q, [(0, 1)] * 4 + [(0, 0)])
    forms = *arrays, table, pairs, dict(np.ndenumerate(q)), lambda seen: q[tuple(seen)]
    reports = [diagnose(env, it) for it in forms]
    assert {(report.bugs, report.regret) for report in reports} == {
        (("reset_step",), reports[0].regret)
    }


def test_fields_in_another_order_or_unused_are_found():
    env, q = trained()
    assert diagnose(env, q.swapaxes(1, 2)).bugs == ("swapped_actions",)
    assert "(hand_value, dealer_upcard, usable_ace, twist_count)" in words(
        diagnose(env, q.swapaxes(1, 2))
    )
    env, q = trained(bug="dropped_field")
    for full in np.stack([q, q], axis=1), np.stack([q, 0 * q], axis=1):
        assert diagnose(env, full).bugs == ("dropped_field",)


def test_a_field_that_does_not_matter_may_be_left_out():
    best = solve("Blackjack-v1")
    q = {
        (total, ace, up): best.action_values((total, up, ace))
        for total, up, ace in best.observations
    }
    assert diagnose(gymnasium.make("blackjack_env/SuttonBarto-v0"), q).bugs == ()


def test_a_bias_with_no_known_cause_is_shown():
    env, q = trained()
    biased = q.copy()
    biased[12:17, 0, :, :, 0] += 0.6
    report = diagnose(env, biased)
    assert (report.bugs, report.notes) == ((), ("unexplained",))
    assert "no known cause fits" in words(report)
    assert "hard 13 (stick) is" in words(report)


@pytest.mark.filterwarnings("error")
def test_values_that_ran_away_are_not_passed_as_sound():
    env, q = trained()
    report = diagnose(env, np.random.default_rng(0).normal(0, 1e300, q.shape))
    assert words(report).startswith("Some values are too large, and no known cause fits.")


def test_scaled_values_are_only_a_note():
    env, q = trained()
    report = diagnose(env, 10 * q)
    assert (report.bugs, report.notes) == ((), ("scaled",))
    assert "about 10 times" in words(report)


def test_a_table_with_shifted_totals_is_not_blamed_on_its_rewards():
    env, q = trained()
    report = diagnose(env, q[4:])
    assert (report.bugs, "unexplained" in report.notes) == ((), True)


def test_a_usual_epsilon_is_no_bug_even_where_it_costs():
    report = diagnose(*trained(epsilon=0.1, step_size=0.0001, start=(0.0, 0.5), episodes=10_000))
    assert (report.bugs, report.notes[0]) == ((), "exploration")


def test_what_cannot_be_checked_is_said():
    env, q = trained()
    unplayed = diagnose(watch(gymnasium.make(TWIST)), 8 * q)
    assert (unplayed.bugs, unplayed.notes) == ((), ("out_of_range",))
    assert "No steps were seen" in words(unplayed)
    assert diagnose(gymnasium.make(TWIST), q[..., ::-1]).bugs == ("swapped_actions",)
    for lost in np.nan, np.inf:
        broken = q.copy()
        broken[20, 0, 10, 0, 0] = lost
        report = diagnose(env, broken)
        assert report.bugs == ()
        assert "not finite in 1 place, such as stick on hard 20 against a Ten" in words(report)
    assert diagnose(env, np.nan * q).regret is None


def test_rules_with_no_model_get_a_sentence():
    env = watch(gymnasium.make_vec("blackjack_env/VegasShoe-v0", 8))
    env.reset(seed=0)
    for _ in range(100):
        env.step(np.zeros(8, int))
    report = diagnose(env, lambda seen: np.zeros(5))
    assert (report.bugs, report.regret) == ((), None)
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
        diagnose(trained()[0], q)


@pytest.mark.slow
@pytest.mark.parametrize("bug", [None, "aliased_observation", "dropped_field", "reward_lag"])
def test_a_network_is_diagnosed(bug):
    assert diagnose(*trained(dqn, bug=bug, episodes=40_000)).bugs == ((bug,) if bug else ())
