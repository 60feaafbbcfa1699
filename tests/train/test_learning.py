"""The network learners learn."""

import pytest

from agents.loading import load_policy, named_matchup
from blackjack_env import Rules
from blackjack_env.rules import PRESETS
from blackjack_env.runs.curve import read_curve
from blackjack_env.runs.run import Run
from blackjack_env.solver import expected_return
from train import a2c, dqn, ppo


@pytest.mark.parametrize(
    ("algorithm", "flags"),
    [
        ("ppo", "--steps 1.5e6 --num-envs 1000 --n-steps 16 --batch-size 8000"),
        ("a2c", "--steps 1.5e6 --num-envs 1000 --n-steps 8"),
        ("dqn", "--steps 3e5 --num-envs 1000 --batch-size 4000 --buffer-size 3e5"),
    ],
)
def test_a_short_run_comes_close_to_best_play(train, algorithm, flags):
    folder = train(*flags.split(), algorithm=algorithm)
    first, *_, last = read_curve(folder)
    assert last["exact/regret"] < 0.01 < first["exact/regret"]  # stick-on-17 has 0.079
    saved = expected_return("twist", load_policy(folder))
    assert saved == pytest.approx(last["exact/expected_return"], abs=1e-12)


def test_a_trained_dealer_makes_the_best_player_a_loser(train):
    flags = "--seat dealer --steps 1e6 --num-envs 1000 --n-steps 8 --batch-size 2000"
    folder = train(*flags.split())
    assert (folder.name, Run.open(folder).config.rival) == ("ppo-twist-dealer-0", "optimal")
    last = read_curve(folder)[-1]
    assert last["exact/optimal_return"] == pytest.approx(0.0641299668, abs=1e-9)
    assert last["exact/expected_return"] > 0.04


@pytest.mark.parametrize("counting", ["hi-lo", "unseen", "revealed"])
def test_a_shoe_is_scored_by_simulation(train, capsys, counting):
    last = read_curve(train("--rules", "vegas-shoe", "--counting", counting, "--steps", "1024"))[-1]
    assert "simulated/score" in last and "exact/regret" not in last
    assert "simulated, with its 95% interval" in capsys.readouterr().out


@pytest.mark.parametrize("command", [ppo, a2c, dqn])
def test_every_preset_has_valid_defaults(command):
    settings = command.ALGORITHM.settings
    for name in PRESETS:
        assert settings.for_run(named_matchup(Rules.preset(name)), {}).steps >= 10**6
