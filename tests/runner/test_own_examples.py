"""The examples of the recorder and of tuning."""

import pytest

from blackjack_env.runs.curve import read_curve
from blackjack_env.runs.run import run_folders
from examples import own_learner

ALWAYS_STICK = 0.1829247946 - 0.0431131054  # its regret in Blackjack-v1


def test_textbook_q_learning_learns():
    assert 0 < own_learner.main(episodes=3000) < ALWAYS_STICK / 2


def test_optuna_is_told_the_regret_at_each_point():
    pytest.importorskip("optuna")
    from examples import optuna_tuning

    trial = optuna_tuning.main(trials=1, steps=5000).best_trial
    curve = read_curve(*run_folders())
    assert trial.intermediate_values == {point["step"]: point["exact/regret"] for point in curve}
    assert trial.value == curve[-1]["exact/regret"]
