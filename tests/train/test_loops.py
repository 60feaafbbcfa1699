"""The fast loop is the library's algorithm: from the same samples, both end on the same weights."""

from importlib.metadata import version
from inspect import signature
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from stable_baselines3 import A2C, DQN, PPO
from torch.nn.utils import parameters_to_vector

from blackjack_env import Rules
from blackjack_env.sb3.vec_env import BlackjackVecEnv
from tests.train.learners import learner

pytestmark = pytest.mark.filterwarnings(
    "ignore:You have specified a mini-batch size", "ignore:The number of environments used"
)

UPDATES = 3
UNSEEN = Rules.preset("vegas-shoe", counting="unseen")
GAMES = st.sampled_from([Rules(), Rules.preset("vegas"), Rules.preset("vegas-shoe"), UNSEEN])
SHARES = st.floats(0, 1, width=16)
SCHEDULES = st.sampled_from(["constant", "linear", "quadratic", "cubic"])
SHARED = {
    "num_envs": st.integers(1, 12),
    "gamma": SHARES,
    "learning_rate": st.floats(1e-3, 1e-2),
    "lr_schedule": SCHEDULES,
    "max_grad_norm": st.floats(0.05, 10),
    "averaged_share": SHARES,
    "width": st.integers(2, 12),
    "depth": st.integers(0, 2),
    "activation": st.sampled_from(["tanh", "relu"]),
}
# With a smaller eps, Adam would blow up the rounding errors of a gradient that is 0.
ADAM = {
    "adam_beta1": st.floats(0, 0.99),
    "adam_beta2": st.floats(0.5, 0.999),
    "adam_eps": st.floats(1e-3, 1e-2),
}
ACTOR_CRITIC = SHARED | {
    "n_steps": st.integers(2, 8),
    "gae_lambda": SHARES,
    "normalize_advantage": st.booleans(),
    "ent_coef": SHARES,
    "ent_coef_schedule": SCHEDULES,
    "vf_coef": SHARES,
}
RMS_PROP = {"rms_prop_eps": st.floats(1e-3, 1e-2)}
PPO_OWN = {
    "batch_size": st.integers(8, 64),
    "n_epochs": st.integers(1, 3),
    "clip_range": st.floats(0.002, 0.2),
    "clip_range_vf": st.none() | st.floats(0.01, 0.2),
    "target_kl": st.none() | st.floats(1e-5, 1e-3),
}
DQN_OWN = {
    "train_freq": st.integers(1, 6),
    "gradient_steps": st.integers(1, 3),
    "batch_size": st.integers(1, 32),
    "learning_starts": st.integers(0, 20),
    "target_update_interval": st.integers(1, 40),
    "tau": st.floats(0.1, 1),
}
drawn = settings(max_examples=20, deadline=None, derandomize=True)


class Spy:
    """Passes calls on to a generator, and keeps what one kind of them returned."""

    def __init__(self, rng, name):
        self.rng, self.name, self.results = rng, name, []

    def __getattr__(self, name):
        def call(*arguments, **options):
            result = getattr(self.rng, name)(*arguments, **options)
            if name == self.name and "dtype" not in options:  # DQN's random actions have one
                self.results.append(result)
            return result

        return call


def weights(model):
    return parameters_to_vector(model.policy.parameters()).detach()


def learned(learning):
    metrics = [learning.learn(0) for _ in range(UPDATES)]
    return weights(learning.model), metrics[-1]


def both_loops(algorithm, rules, chosen, length, draw):
    """Trains by the fast loop. Returns the other learner, and the actions and draws to repeat."""
    chosen = chosen | {"defaults": "sb3", "steps": UPDATES * chosen["num_envs"] * length}
    fast, stock = (learner(algorithm, rules, **chosen, loop=loop) for loop in ("fast", "sb3"))
    fast._rng = spy = Spy(fast._rng, draw)
    with patch.object(fast, "_play", wraps=fast._play) as play:
        result = learned(fast)
    return result, stock, [call.args[0] for call in play.call_args_list], spy.results


def assert_alike(ours, theirs):
    torch.testing.assert_close(ours[0], theirs[0], atol=2e-5, rtol=0)
    for tag in ("train/learning_rate", "train/ent_coef", "train/entropy_loss"):
        assert ours[1].get(tag) == pytest.approx(theirs[1].get(tag), abs=1e-4)
    # Before 2.8, MaskablePPO also counts the epochs that target_kl has skipped.
    if not version("sb3-contrib").startswith("2.7."):
        assert ours[1].get("train/n_updates", 0) == theirs[1].get("train/n_updates", 0)


def check_actor_critic(algorithm, rules, chosen):
    steps, tables = chosen["n_steps"], chosen["num_envs"]
    ours, stock, actions, orders = both_loops(algorithm, rules, chosen, steps, "permutation")
    # The library numbers its samples table by table, and the fast loop step by step.
    orders = [order % tables * steps + order // tables for order in orders]
    with (
        patch("torch.distributions.Categorical.sample", side_effect=map(torch.tensor, actions)),
        patch("numpy.random.permutation", side_effect=orders or np.arange),
    ):
        assert_alike(ours, learned(stock))


@drawn
@given(GAMES, st.fixed_dictionaries(ACTOR_CRITIC | ADAM | PPO_OWN))
@example(UNSEEN, {"network": "lines", "num_envs": 8, "n_steps": 8, "adam_eps": 1e-3})
def test_ppo(rules, chosen):
    check_actor_critic("ppo", rules, chosen)


@drawn
@given(
    GAMES,
    st.fixed_dictionaries(ACTOR_CRITIC | RMS_PROP)
    | st.fixed_dictionaries(ACTOR_CRITIC | ADAM | {"use_rms_prop": st.just(False)}),
)
def test_a2c(rules, chosen):
    check_actor_critic("a2c", rules, chosen)


@drawn
@given(GAMES, st.fixed_dictionaries(SHARED | ADAM | DQN_OWN), st.integers(2, 30))
def test_dqn(rules, chosen, steps_kept):
    tables = chosen["num_envs"]
    chosen = chosen | {"buffer_size": steps_kept * tables}
    ours, stock, actions, places = both_loops(
        "dqn", rules, chosen, chosen["train_freq"], "integers"
    )
    steps_and_tables = [part for batch in places for part in divmod(batch, tables)]
    with (
        patch.object(stock.model, "_sample_action", side_effect=zip(actions, actions, strict=True)),
        patch("numpy.random.randint", side_effect=steps_and_tables),
    ):
        assert_alike(ours, learned(stock))


@pytest.mark.parametrize(("kind", "steps"), [(PPO, 256), (A2C, 100), (DQN, 400)])
def test_the_librarys_defaults_and_loop_are_one_plain_call_of_learn(kind, steps):
    short = {"n_steps": 128} if kind is PPO else {}
    ours = learner(kind.__name__.lower(), Rules(), defaults="sb3", loop="sb3", steps=steps, **short)
    while ours.steps < steps:
        ours.learn(steps)
    plain = kind("MlpPolicy", BlackjackVecEnv(), seed=0, **short)
    plain.set_random_seed(0)
    torch.testing.assert_close(weights(ours.model), weights(plain.learn(steps)), atol=1e-5, rtol=0)


@pytest.mark.parametrize("kind", [PPO, A2C, DQN])
def test_the_librarys_defaults_are_those_of_the_installed_library(kind):
    ours = learner(kind.__name__.lower(), Rules(), defaults="sb3")._settings.model_dump()
    theirs = {name: each.default for name, each in signature(kind).parameters.items()}
    shared = ours.keys() & theirs.keys()
    assert len(shared) >= 10
    assert {name: ours[name] for name in shared} == {name: theirs[name] for name in shared}
