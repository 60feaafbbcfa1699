"""The curves of policies that have no exact value: on a shoe, with memory, or sampling."""

import gymnasium
import pytest
from sb3_contrib import RecurrentPPO
from stable_baselines3 import A2C
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from agents.loading import load_policy
from blackjack_env import Rules
from blackjack_env.matchup import as_matchup
from blackjack_env.policies import PolicyWarning
from blackjack_env.regret import ShoeRegret
from blackjack_env.runs.curve import read_curve
from blackjack_env.runs.scorer import Scorer
from blackjack_env.sb3.scoring import ExactScoreCallback
from blackjack_env.solver import expected_return

SHOE = "--rules classroom --decks 2 --penetration 0.3 --bets 1,4"


def test_regret_on_a_shoe_is_split_into_bets_and_play(command, capsys):
    command(f"{SHOE} --steps 3000 --out run")
    last, events = read_curve("run")[-1], EventAccumulator("run").Reload()
    total, bets, play = (last[f"shoe/{part}regret"] for part in ("", "bet_", "play_"))
    assert total == pytest.approx(bets + play)
    assert play > 4 * last["shoe/play_regret_standard_error"]
    assert events.Scalars("shoe/bet_regret")[-1].value == pytest.approx(bets)
    assert f"{bets:.4f} in bets, {play:.4f} in play" in capsys.readouterr().out


def test_regret_on_a_shoe_takes_a_small_share_of_the_time(monkeypatch):
    clock, measured = [0], []

    def slow_regret(*_):
        clock[0] += 3
        measured.append(clock[0])
        return ShoeRegret(*[0] * len(ShoeRegret.__dataclass_fields__))

    monkeypatch.setattr("blackjack_env.runs.scorer.monotonic", lambda: clock[0])
    monkeypatch.setattr("blackjack_env.runs.scorer.shoe_regret", slow_regret)
    rules = Rules.preset("vegas-shoe")
    scorer, policy = Scorer(as_matchup(rules), rounds=1), load_policy("always-stick", rules)
    for _ in range(60):
        clock[0] += 10
        scorer.measure(policy)
    assert 0.03 < 3 * len(measured) / clock[0] < 0.06


def test_the_callback_follows_a_model_with_memory():
    env = gymnasium.make("blackjack_env/TwistOneHot-v0")
    small = {"lstm_hidden_size": 4, "net_arch": []}
    model = RecurrentPPO("MlpLstmPolicy", env, n_steps=8, batch_size=8, policy_kwargs=small, seed=0)
    callback = ExactScoreCallback(env)
    with pytest.warns(PolicyWarning, match="memory"):
        model.learn(8, callback)
    assert [point["step"] for point in callback.curve] == [0, 8]
    assert "simulated/mean" in callback.curve[-1] and "exact/regret" not in callback.curve[-1]


@pytest.mark.filterwarnings("ignore:.*illegal moves")
def test_the_callback_simulates_a_policy_that_samples():
    model = A2C("MlpPolicy", gymnasium.make("blackjack_env/Twist-v0"), seed=0)
    callback = ExactScoreCallback("twist", policy=lambda seen, masks: model.predict(seen)[0])
    with pytest.warns(PolicyWarning, match="samples"):
        model.learn(5, callback)

    def probabilities(seen, masks):
        batch, _ = model.policy.obs_to_tensor(seen)
        return model.policy.get_distribution(batch).distribution.probs

    point, value = callback.curve[-1], expected_return("twist", probabilities)
    assert abs(point["simulated/mean"] - value) < 4 * point["simulated/standard_error"]
