"""An error about a policy or an env gives the real cause, and advice that works when followed."""

from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from gymnasium.wrappers import ClipReward, TransformObservation
from stable_baselines3 import A2C
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

import blackjack_env as bj
from blackjack_env.env import BlackjackEnv

STICK_ON_17 = -0.0758516600  # from a separate enumeration of Blackjack-v1
ACTIONS = {(t, up, ace): int(t < 17) for t in range(4, 22) for up in range(1, 11) for ace in (0, 1)}


@pytest.fixture(autouse=True)
def few_repeats(monkeypatch):
    monkeypatch.setattr("blackjack_env.policies.playing._REPEATS", 2**11)


def error_of(rules, policy):
    with pytest.raises(bj.InputError) as refusal:
        bj.expected_return(rules, policy)
    return str(refusal.value)


def wrapper_for(rules, policy):
    code = error_of(rules, policy).rpartition("ass: ")[2]
    return eval(code, {"f": policy, "np": np, "torch": torch, "bj": bj})


def predict(rows):
    """Like a scikit-learn classifier's."""
    if np.ndim(rows) != 2:
        raise ValueError("Expected 2D array, got 1D array instead")
    return (np.asarray(rows)[:, 0] < 17).astype(int)


FUNCTIONS = {
    "three parameters": lambda total, up, ace: total < 17,
    "in another order": lambda ace, dealer_card, player_sum: player_sum < 17,
    "unknown names": lambda a, b, c: a < 17,
    "a classifier": predict,
    "with a log-probability": lambda obs: (int(obs[0] < 17), 0.0),
    "a batch with log-probabilities": lambda o, m: (o[:, 0] < 17, np.zeros(len(o))),
    "in a dict": lambda obs: {"action": int(obs[0] < 17), "why": "low"},
    "one observation and its mask": lambda obs, mask: obs[0] < 17 and mask[1],
    "epsilon": lambda obs, epsilon: 0 if epsilon > 0.5 else int(obs[0] < 17),
    "epsilon in a batch": lambda o, epsilon: (
        (1 - epsilon) * np.eye(2)[1 * (o[:, 0] < 17)] + epsilon / 2
    ),
    "probabilities by action": lambda obs: {0: float(obs[0] >= 17), 1: float(obs[0] < 17)},
    "of an array": lambda obs: int(obs.tolist()[0] < 17),
    "of a tensor": lambda x: torch.stack([x.relu()[0], torch.tensor(16.5, requires_grad=True)]),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_wrapper_in_a_functions_error_works(name):
    wrapper = wrapper_for("Blackjack-v1", FUNCTIONS[name])
    assert bj.expected_return("Blackjack-v1", wrapper) == pytest.approx(STICK_ON_17)


def test_a_wrapper_passes_each_field_by_its_meaning():
    def policy(total, up, ace):
        return total < (18 if ace else 13 if 2 <= up <= 6 else 17)

    right = bj.expected_return("Blackjack-v1", lambda obs: policy(*obs))
    wrapper = wrapper_for("sutton-barto", policy)
    assert bj.expected_return("sutton-barto", wrapper) == pytest.approx(right)


@pytest.mark.parametrize(
    "policy, cause",
    [
        (lambda obs: 1 // (obs[0] - 21) and 0, r"ZeroDivisionError: .* here \[21, .* line \d+ of"),
        (lambda o, m: o.mean(axis=2), "AxisError: .* a batch and its masks"),
        (lambda obs: "hit", "action's number .* it returned hit"),
        (lambda obs, q: q[obs].argmax(), "second parameter, q, gets the masks"),
        (lambda obs: 0.25, r"return \[1 - p, p\]"),
    ],
)
def test_no_wrapper_is_offered_for_a_policys_own_mistake(policy, cause):
    with pytest.raises(bj.InputError, match=cause) as refusal:
        bj.expected_return("Blackjack-v1", policy)
    assert "wrapper" not in str(refusal.value) and "per_observation" not in str(refusal.value)


@pytest.mark.parametrize(
    "policy, cause",
    [
        ({(16, 11, 0): 1}, "dealer_upcard is a whole number from 0 to 10, not 11. An ace is 1"),
        (dict.fromkeys(ACTIONS, -0.25), "V, does not say which action"),
        (type("Agent", (), {"get_action": print})(), "attribute get_action"),
    ],
)
def test_what_is_not_yet_a_policy_is_named(policy, cause):
    assert cause in error_of("Blackjack-v1", policy)


def test_keys_that_end_in_an_action_get_advice_that_works():
    table = {(*key, a): (a == best) - 0.5 for key, best in ACTIONS.items() for a in (0, 1)}
    mended = eval(error_of("Blackjack-v1", table).rpartition("pass: ")[2], {"table": table})
    assert bj.expected_return("Blackjack-v1", mended) == pytest.approx(STICK_ON_17)


def test_a_policy_in_the_place_of_the_rules_is_named():
    assert "order of the arguments" in error_of(predict, "twist")


def test_a_rivals_error_says_that_it_is_the_rivals():
    with pytest.raises(bj.InputError, match=r"The rival predict: .* Expected 2D"):
        bj.solve("twist", dealer=predict)


def test_a_function_of_gymnasiums_observations_is_sent_there():
    assert '"Blackjack-v1"' in error_of("twist", lambda obs: ACTIONS[tuple(obs)])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "table",
    [
        {str(key): action for key, action in ACTIONS.items()},
        {str(key): {"0": 0.0, "1": action - 0.5} for key, action in ACTIONS.items()},
        {"_".join(map(str, key)): action for key, action in ACTIONS.items()},
        ACTIONS | {(4, 1, 1): None, (30, 1, 0): None},
        {key: [-0.5, action - 1] for key, action in ACTIONS.items()} | {(4, 1, 1): None},
    ],
)
def test_a_dict_may_have_printed_keys_and_none(table):
    assert bj.expected_return("Blackjack-v1", table) == pytest.approx(STICK_ON_17)


@pytest.mark.parametrize("name", ["runs/mine", "latest", "q.npy"])
def test_a_path_is_sent_to_load_policy(name, tmp_path):
    for policy in (name, tmp_path / name):
        assert "load_policy(" in error_of("twist", policy)
        with pytest.raises(bj.InputError, match=r"load_policy\("):
            bj.solve("twist", dealer=policy)
    assert "Choose from" not in error_of("twist", name)


def test_an_id_may_name_its_module():
    found = bj.solve("blackjack_env:blackjack_env/Twist-v0")
    assert found.expected_return == bj.solve("twist").expected_return


def test_an_env_of_the_old_gym_package_is_named():
    old = type("BlackjackEnv", (), {"__module__": "gym.envs.toy_text.blackjack", "step": print})
    assert "old gym package" in error_of(old(), ACTIONS)


def sticks_on(total):
    return BlackjackEnv(bj.Rules.preset("sutton-barto", dealer_sticks_on=total))


def shifted(by):
    env = sticks_on(17)
    return TransformObservation(env, lambda obs: np.roll(obs, by), env.observation_space)


@pytest.mark.parametrize(
    "kind", [SyncVectorEnv, partial(AsyncVectorEnv, context="fork"), DummyVecEnv]
)
def test_a_vector_env_is_known_from_all_its_sub_envs(kind):
    same, mixed = (kind([partial(sticks_on, it) for it in (17, 17, last)]) for last in (17, 20))
    try:
        assert bj.expected_return(same, "stick-on-17") == pytest.approx(STICK_ON_17)
        assert "sub-envs 0 and 2, dealer_sticks_on is 17" in error_of(mixed, "stick-on-17")
    finally:
        same.close()
        mixed.close()


@pytest.mark.parametrize(
    "make, settings",
    [
        (shifted, (0, 1)),
        (lambda it: gymnasium.make("Blackjack-v1", sab=it), (True, False)),
        (lambda it: BlackjackEnv("twist", dealer=lambda obs: obs[0] < it), (17, 15)),
        (
            lambda it: ClipReward(sticks_on(17), 0) if it else sticks_on(17),
            (0, 1),
        ),
    ],
)
def test_sub_envs_may_differ_in_no_way(make, settings):
    assert "differ" in error_of(SyncVectorEnv([partial(make, it) for it in settings]), "random")
    assert bj.expected_return(SyncVectorEnv([partial(make, settings[0])] * 2), "random") < 0


def test_envs_in_other_processes_are_verified_or_refused():
    changed = AsyncVectorEnv([partial(gymnasium.make, "Blackjack-v1")] * 2, context="fork")
    hidden = SubprocVecEnv([partial(sticks_on, 17)], start_method="fork")
    try:
        changed.set_attr("sab", [True, False])
        assert "cannot be checked" in error_of(changed, "random")
        assert "cannot be checked" in error_of(hidden, "random")
    finally:
        changed.close()
        hidden.close()


def test_a_model_of_mixed_rules_is_scored_in_the_rules_given():
    model = A2C("MlpPolicy", DummyVecEnv([partial(sticks_on, it) for it in (20, 17)]), seed=0)

    def predicted(observations, masks):
        return model.predict(observations, deterministic=True)[0] * masks[:, 1]

    found = bj.expected_return("sutton-barto", bj.as_policy(model))
    assert found == bj.expected_return("sutton-barto", predicted)
