import numpy as np
import pytest

from agents.loading import load_policy
from blackjack_env import Rules
from blackjack_env.solver import solve
from train.tabular import main

METHODS = ["sarsa", "expected-sarsa"]


@pytest.mark.parametrize("method", METHODS)
def test_it_learns_the_values_of_the_policy_that_it_plays(trained, method):
    learner = trained("sutton-barto", 8_000_000, method=method, epsilon=0.5, step_size=0.002)
    best, table = solve("sutton-barto"), learner.critic().policy
    played = best.assess(table)
    # A twist has most to come here, and rarer totals have yet to forget their first value of 0.
    low = np.isin(table.hands[:, 0], (8, 9, 10, 11)) & (table.hands[:, 3] == 0)
    twists = table.weights[low, 1, 0]
    noise = np.sqrt(0.002 / 2 / low.sum())  # of the mean of values that move by this step size
    assert abs((twists - played.action_values(table.hands[low])[:, 1]).mean()) < 4 * noise
    assert (twists - best.action_values(table.hands[low])[:, 1]).mean() < -0.1
    assert learner.learn(9_000_000)["rollout/ep_rew_mean"] == pytest.approx(
        played.expected_return, abs=0.006
    )


def test_one_step_is_the_textbooks(trained):
    learner = trained("sutton-barto", 20_000, method="sarsa", step_size=1)
    assert set(np.unique(learner.policy().weights)) == {-1, 0, 1}
    learner = trained("sutton-barto", 20_000, method="expected-sarsa", step_size=1)
    assert 0.9 in learner.policy().weights.round(9)  # the best, 1, at 95% and the other, -1, at 5%


@pytest.mark.parametrize("method", METHODS)
def test_it_goes_on_from_a_checkpoint_as_if_it_had_never_stopped(trained, tmp_path, method):
    first, second = (trained("vegas", steps, method=method) for steps in (100_000, 1))
    first.save(tmp_path)
    second.restore(tmp_path)
    tables = []
    for learner in (first, second):
        learner.reset(1)
        learner.learn(105_000)
        tables.append(learner.policy().weights[np.lexsort(learner.policy().hands.T)])
    assert np.array_equal(*tables)


def test_a_run_loads_as_the_policy_that_it_played(tmp_path):
    main(["--method", "sarsa", "--epsilon", "0.2", "--steps", "1e6", "--out", str(tmp_path / "a")])
    seen, masks = np.array([[20, 0, 10, 0]]), np.ones((1, 2), bool)
    assert load_policy(tmp_path / "a")(seen, masks).tolist() == [0]
    played = load_policy(tmp_path / "a", stochastic=True)
    assert played(seen, masks)[0] == pytest.approx([0.9, 0.1])


def test_a_bet_of_0_is_placed_where_the_house_has_the_edge(trained):
    ramp = trained(Rules.preset("vegas-shoe", bets=(0, 1)), 10_000_000).policy().ramp
    assert (ramp[25], ramp[38]) == (0, 1)  # true counts of -5 and +8


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--epsilon 0.2", "--epsilon has an effect only with --method sarsa"),
        (
            "--method sarsa --forgetting 0",
            "--forgetting has an effect only with --method q-learning",
        ),
        ("--method sarsa --step-size 0", "--step-size cannot be 0"),
    ],
)
def test_a_flag_that_cannot_be_used_is_refused(flags, message, tmp_path):
    with pytest.raises(SystemExit, match=message):
        main([*flags.split(), "--out", str(tmp_path / "run")])
