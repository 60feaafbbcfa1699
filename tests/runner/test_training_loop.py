"""Training from Python, and what the loop makes of any learner."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

from agents.loading import load_policy
from blackjack_env import InputError
from blackjack_env.policies import PolicyWarning
from blackjack_env.runs.curve import read_curve
from blackjack_env.runs.run import Run
from blackjack_env.solver import solve
from train.learner import Critic
from train.runner import train

STICK_ON_17, RANDOM = -0.0233895603, -0.218417


class Fixed:
    """A learner that never changes its policy."""

    def __init__(self, policy):
        self.steps, self.policy = 0, lambda: policy
        self.reset = self.save = lambda _: None

    def learn(self, until):
        self.steps = until
        return {"train/own": until}


class Remembering:
    def step(self, observations, masks, memory, starts):
        return observations[:, 0] < 17, memory


def last_point(learner):
    with patch("train.tabular.TabularLearnerWithCritic", lambda *_: learner):
        return train("tabular", steps=10).curve[-1]


def test_python_trains_the_run_that_the_command_would(command):
    seen = []
    result = train("tabular", "console", seed=3, steps=4e3, exploration=5, on_score=seen.append)
    command("--rules console --seed 3 --steps 4e3 --exploration 5 --out alone")
    regrets = [point["exact/regret"] for point in read_curve("alone")]
    assert [each.regret for each in seen] == regrets and regrets[0] > regrets[-1]
    assert (result.folder, result.steps) == (Path("runs/tabular-console-3"), 4000)
    assert solve("console").assess(result.policy).regret == pytest.approx(result.regret)


def test_a_tuner_can_stop_a_run_which_can_then_be_resumed(command):
    def prune(result):
        if result.steps:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        train("tabular", steps=4000, out="run", on_score=prune)
    assert not Run.open("run").finished
    command("--resume run")
    assert Run.open("run").finished


def test_a_rival_may_be_any_policy():
    result = train("tabular", seat="dealer", opponent=lambda seen: seen[0] < 17, steps=10)
    assert result.curve[-1]["exact/optimal_return"] == pytest.approx(0.0306881922)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"exploraton": 1}, "Did you mean 'exploration'"),
        ({"steps": "many"}, "^`steps` cannot be"),
        ({"epsilon": 0.5}, "^`epsilon` has an effect only with `method='sarsa'`"),
    ],
)
def test_a_bad_setting_is_refused_before_a_folder_is_made(keywords, message):
    with pytest.raises(InputError, match=message):
        train("tabular", **keywords)
    assert not Path("runs").exists()


@pytest.mark.parametrize("kind", ["memory", "sampling"])
def test_a_policy_with_no_exact_value_is_simulated(kind):
    rng = np.random.default_rng(0)
    policy, value = {
        "memory": (Remembering(), STICK_ON_17),
        "sampling": (lambda seen, masks: rng.integers(2, size=len(seen)), RANDOM),
    }[kind]
    with pytest.warns(PolicyWarning, match="only simulated metrics"):
        point = last_point(Fixed(policy))
    assert "exact/regret" not in point and point["train/own"] == 10
    assert abs(point["simulated/mean"] - value) < 4 * point["simulated/standard_error"]


def test_a_critic_is_measured_against_the_values_of_its_own_policy():
    learner, explorer = Fixed(load_policy("optimal")), load_policy("random")
    truth = solve("twist").assess(explorer)
    learner.critic = lambda: Critic(lambda seen, masks: truth.state_values(seen) - 0.25, explorer)
    point = last_point(learner)
    assert (point["exact/critic_rms_error"], point["exact/critic_bias"]) == pytest.approx(
        (0.25, -0.25)
    )


def test_the_number_of_points_is_kept_and_changes_nothing_that_is_learned(command):
    few, many = (train("tabular", steps=40_000, points=points) for points in (1, 8))
    assert few.regret == many.regret and len(few.curve) < 8 < len(many.curve)
    command(f"--resume {many.folder} --steps 80000")
    assert len(read_curve(many.folder)) == len(many.curve) + 4


def test_hparams_gives_a_run_its_own_row_and_the_length_it_has_now(command):
    command("--steps 10 --out run")
    command("--resume run --steps 20")
    events = EventAccumulator("run").Reload()
    (content,) = events.PluginTagToContent("hparams").values()
    session = metadata.parse_session_start_info_plugin_data(content)
    assert session.group_name == ""  # TensorBoard then uses the folder's name
    assert "steps" not in session.hparams
    assert events.Scalars("time/total_timesteps")[-1].value == 20
