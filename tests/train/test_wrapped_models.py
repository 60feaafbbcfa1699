"""A Stable-Baselines3 model is scored on what its wrappers really show it, or is refused."""

import pickle

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces, wrappers
from sb3_contrib import RecurrentPPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
)

from agents.loading import load_policy
from blackjack_env import InputError, simulate
from blackjack_env.policies import NoExactValue, Player
from blackjack_env.sb3.scoring import ExactScoreCallback, as_policy
from blackjack_env.sb3.vec_env import BlackjackVecEnv
from blackjack_env.solver import solve
from evaluate.leaderboard import leaderboard

pytestmark = pytest.mark.filterwarnings("ignore::blackjack_env.policies.PolicyWarning")

SMALL = {"seed": 0, "policy_kwargs": {"net_arch": [16]}}


def twist(**options):
    return gymnasium.make("blackjack_env/Twist-v0", **options)


def one_hot():
    return twist(encoding="one-hot")


def scaled(env):
    space = spaces.Box(-1, 1, (len(env.observation_space),))
    return wrappers.TransformObservation(env, lambda seen: np.float32(seen) / 32, space)


def as_dict(env):
    space = spaces.Dict(hand=spaces.Discrete(32), upcard=spaces.Discrete(11))
    return wrappers.TransformObservation(env, lambda o: {"hand": o[0], "upcard": o[2]}, space)


def mirrored(env):
    """Keeps the observation space, so only the wrapper itself tells of it."""
    return wrappers.TransformObservation(env, lambda seen: seen[::-1], env.observation_space)


def vec(env):
    return DummyVecEnv([lambda: env])


class Bonus(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward + 1


class NeverTwistsOnTwenty(gymnasium.Wrapper):
    def reset(self, **options):
        self.seen, info = self.env.reset(**options)
        return self.seen, info

    def step(self, action):
        self.seen, *rest = self.env.step(0 if self.seen[0] == 20 else action)
        return self.seen, *rest


class Unknown(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        return self.venv.step_wait()


def opinionated(model):
    """Large weights make each observation matter, with no training."""
    for weight in model.policy.parameters():
        torch.nn.init.normal_(weight, std=3 if weight.ndim > 1 else 0.01)
    return model


def frozen(model):
    """Gathers running statistics for a while, and then stops."""
    model.learn(100)
    if normalizer := model.get_vec_normalize_env():
        normalizer.training = False
    model.env.unwrapped.envs[0].set_wrapper_attr("update_running_mean", False)
    return opinionated(model)


def assert_plays_as_predict(model, policy, native):
    """Plays the model at its own env, and the policy on the same cards as the engine shows them."""
    player, played, state = Player(policy), set(), None
    model.env.seed(1)
    shown, (observation, _), starts = model.env.reset(), native.reset(seed=1), np.ones(1, bool)
    for _ in range(150):
        own, state = model.predict(shown, state, starts, deterministic=True)
        mask = native.unwrapped.action_masks()
        assert player.act(observation[None], mask[None], starts) == own * mask[own]
        shown, _, starts, _ = model.env.step(own)
        observation = native.step(own[0])[0]
        if starts[0]:
            observation, _ = native.reset()
        played.add(own[0])
    assert played == {0, 1}


WRAPPED = {
    "VecNormalize": lambda: VecMonitor(VecNormalize(vec(one_hot()))),
    "scaled": lambda: scaled(twist()),
    "scaled and normalised": lambda: VecNormalize(vec(scaled(twist())), clip_obs=1.5),
    "mirrored": lambda: mirrored(one_hot()),
    "NormalizeObservation": lambda: wrappers.NormalizeObservation(one_hot()),
    "rewards only": lambda: wrappers.NormalizeReward(Bonus(twist())),
    "dict": lambda: as_dict(twist()),
    "VecFrameStack": lambda: VecNormalize(VecFrameStack(vec(one_hot()), 3)),
    "FrameStackObservation": lambda: wrappers.FlattenObservation(
        wrappers.FrameStackObservation(one_hot(), 3)
    ),
    "FrameStackObservation of zeros": lambda: wrappers.FrameStackObservation(
        one_hot(), 2, padding_type="zero"
    ),
}


@pytest.mark.parametrize("name", WRAPPED)
def test_a_wrapped_model_plays_as_at_its_own_env(name):
    network = "MultiInputPolicy" if name == "dict" else "MlpPolicy"
    model = frozen(A2C(network, WRAPPED[name](), n_steps=100, **SMALL))
    policy = as_policy(model)
    assert policy.has_memory == ("FrameStack" in name)
    assert_plays_as_predict(model, policy, twist())


def test_recurrent_ppo_plays_with_its_memory():
    model = RecurrentPPO(
        "MlpLstmPolicy", one_hot(), seed=0, policy_kwargs={"lstm_hidden_size": 8, "net_arch": []}
    )
    assert_plays_as_predict(opinionated(model), as_policy(model), twist())
    with pytest.raises(NoExactValue):
        solve("twist").assess(model)
    model.save("recurrent.zip")
    loaded = load_policy("recurrent.zip", allow_code=True)
    played = [simulate("twist", policy, 500, 0).mean for policy in (as_policy(model), loaded)]
    assert played[0] == played[1]


def test_a_normalised_model_is_scored_bare_and_after_pickling():
    env, best = VecNormalize(BlackjackVecEnv(50, encoding="one-hot")), solve("twist")
    model = opinionated(A2C("MlpPolicy", env, **SMALL).learn(250))
    raw = env.unwrapped.tables.matchup.layout
    hot = np.hstack([np.eye(size)[best.observations[:, at]] for at, size in enumerate(raw.sizes)])
    own, _ = model.predict(env.normalize_obs(hot), deterministic=True)
    right = best.assess({tuple(seen): a for seen, a in zip(best.observations, own, strict=True)})
    for policy in (model, pickle.loads(pickle.dumps(as_policy(model)))):
        assert best.assess(policy).regret == right.regret
    assert (own != model.predict(hot, deterministic=True)[0]).any()


def test_scoring_moves_no_running_statistics():
    env = wrappers.NormalizeObservation(one_hot())
    solve("twist").assess(as_policy(A2C("MlpPolicy", env, **SMALL)))
    assert env.obs_rms.count < 1 and env.update_running_mean


def test_a_model_of_gymnasiums_own_blackjack():
    env = wrappers.FlattenObservation(gymnasium.make("Blackjack-v1"))
    model, best = opinionated(DQN("MlpPolicy", env, buffer_size=1, **SMALL)), solve("Blackjack-v1")
    own = best.assess(lambda seen: model.predict(env.observation(seen), deterministic=True)[0])
    assert solve("sutton-barto").assess(model).regret == own.regret
    model.save("flat.zip")
    loaded = DQN.load("flat.zip")
    assert solve(env).assess(loaded).regret == own.regret
    for named in (as_policy(loaded), load_policy("flat.zip", allow_code=True)):
        assert solve(env).assess(named).regret == own.regret
    assert leaderboard("flat.zip", env, rounds=9, allow_code=True)["flat.zip"].regret == own.regret
    scores = ExactScoreCallback(env)
    loaded.set_env(env)
    loaded.learn(1, scores)
    assert scores.curve[0]["exact/regret"] == own.regret
    loaded = DQN.load("flat.zip")
    with pytest.raises(InputError, match="trained through wrappers"):
        best.assess(loaded)


@pytest.mark.parametrize("kind", [A2C, DQN])
def test_a_model_that_was_saved_without_its_normalisation_is_refused(kind):
    """This also guards the private fields that are read: `_last_obs` and its original."""
    model = kind("MlpPolicy", VecNormalize(vec(one_hot())), **SMALL).learn(20)
    model.save("model.zip")
    model.env.save("statistics.pkl")
    with pytest.raises(InputError, match=r"VecNormalize\.load"):
        as_policy(kind.load("model.zip"), "twist")
    with pytest.raises(InputError, match=r"VecNormalize\.load"):
        load_policy("model.zip", "twist", allow_code=True)
    mended = kind.load("model.zip", env=VecNormalize.load("statistics.pkl", vec(one_hot())))
    regrets = [solve("twist").assess(as_policy(each)).regret for each in (model, mended)]
    assert regrets[0] == regrets[1]


@pytest.mark.parametrize(
    ("name", "env"),
    [
        ("NeverTwistsOnTwenty", lambda: NeverTwistsOnTwenty(twist())),
        ("TransformAction", lambda: wrappers.TransformAction(twist(), lambda a: 1 - a, None)),
        ("DelayObservation", lambda: wrappers.DelayObservation(twist(), 1)),
        ("ActionMasker", lambda: ActionMasker(twist(), lambda _: np.array([True, False]))),
        ("Unknown", lambda: Unknown(vec(twist()))),
        ("CartPole", lambda: gymnasium.make("CartPole-v1")),
    ],
)
def test_what_cannot_be_repeated_is_refused_by_name(name, env):
    with pytest.raises(InputError, match=name):
        as_policy(PPO("MlpPolicy", env(), **SMALL))


@pytest.mark.parametrize("kind", [A2C, DQN])
@pytest.mark.parametrize("normalised", [False, True])
def test_lost_normalisation_is_known_on_an_unbounded_box(kind, normalised):
    env = wrappers.TransformObservation(twist(), np.float32, spaces.Box(-np.inf, np.inf, (4,)))
    model = kind("MlpPolicy", VecNormalize(vec(env)) if normalised else env, **SMALL).learn(20)
    model.save("model.zip")
    best, loaded = solve(env), kind.load("model.zip")
    if normalised:
        with pytest.raises(InputError, match=r"VecNormalize\.load"):
            best.assess(loaded)
    else:
        assert best.assess(loaded).regret == best.assess(model).regret


def test_a_wrapper_in_another_process_is_refused():
    env = SubprocVecEnv([lambda: mirrored(one_hot())], start_method="fork")
    try:
        with pytest.raises(InputError, match="TransformObservation, in another process"):
            as_policy(A2C("MlpPolicy", env, **SMALL), "twist")
    finally:
        env.close()


@pytest.mark.parametrize("kind", [A2C, DQN])
def test_a_bare_model_has_its_illegal_moves_counted(kind):
    model = opinionated(kind("MlpPolicy", BlackjackVecEnv(1, "european"), **SMALL))
    bare, legal = (solve("european").assess(policy) for policy in (model, as_policy(model)))
    assert bare.illegal_share > 0.05 and legal.illegal_share == 0
    assert bare.expected_return == legal.expected_return
