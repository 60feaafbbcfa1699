import csv
from pathlib import Path

import gymnasium
import pytest
from stable_baselines3 import A2C, DQN
from stable_baselines3.common.logger import configure

from agents.loading import load_policy, named_matchup
from blackjack_env import InputError, Rules
from blackjack_env.runs.scorer import Scorer
from blackjack_env.sb3.scoring import ExactScoreCallback
from blackjack_env.solver import expected_return
from evaluate.leaderboard import leaderboard


def as_it_predicts(model):
    return lambda observations, masks: model.predict(observations, deterministic=True)[0]


def test_the_scorer_gives_exact_figures_and_the_same_deals_each_time():
    scorer, policy = Scorer(named_matchup(Rules())), load_policy("stick-on-17")
    figures = scorer.measure(policy)
    assert figures["exact/optimal_return"] == pytest.approx(0.0553204665, abs=1e-9)
    assert figures["exact/regret"] == pytest.approx(0.0553204665 + 0.0233895603, abs=1e-9)
    miss = figures["simulated/mean"] - figures["exact/expected_return"]
    assert abs(miss) < 4 * figures["simulated/standard_error"]
    assert scorer.measure(policy) == figures


def test_on_a_shoe_nothing_is_called_exact():
    rules = Rules.preset("vegas-shoe")
    figures = Scorer(named_matchup(rules), rounds=5000).measure(load_policy("always-stick", rules))
    assert not any(tag.startswith("exact/") for tag in figures)
    assert figures["simulated/score"] < 0


def test_the_callback_logs_exact_curves_for_a_stock_model():
    model = A2C("MlpPolicy", gymnasium.make("blackjack_env/Twist-v0"), seed=0)
    model.set_logger(configure("log", ["csv"]))
    callback = ExactScoreCallback("twist", every=40)
    model.learn(100, callback=callback)
    assert [point["step"] for point in callback.curve] == [0, 40, 80, 100]
    value = expected_return("twist", as_it_predicts(model))
    assert callback.curve[-1]["exact/expected_return"] == pytest.approx(value)
    logged = csv.DictReader(Path("log/progress.csv").read_text().splitlines())
    regrets = [float(row["exact/regret"]) for row in logged if row["exact/regret"]]
    assert regrets == [point["exact/regret"] for point in callback.curve]


def test_a_model_is_ranked_in_python_and_from_a_zip_only_behind_the_flag(scores, refusal):
    model = DQN("MlpPolicy", gymnasium.make("blackjack_env/Twist-v0"), buffer_size=10, seed=0)
    value = pytest.approx(expected_return("twist", as_it_predicts(model)))
    assert leaderboard([model], rounds=100)["DQN"].expected_return == value
    with pytest.raises(InputError, match="DQN was made for twist and does not fit"):
        leaderboard([model], "twist-classic")
    model.save("bare.zip")
    assert "runs code from the file" in refusal("bare.zip")
    assert scores("bare.zip", "--run-code-from-zip")["bare.zip"]["expected_return"] == value
