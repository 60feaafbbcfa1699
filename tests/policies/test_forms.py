"""Every form of one policy gets the same exact value, or a refusal that names the cause."""

from collections import defaultdict

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import wrappers

from agents.loading import load_policy
from blackjack_env import InputError, per_observation, simulate
from blackjack_env.policies import PolicyWarning
from blackjack_env.solver import expected_return, solve

# From a separate enumeration of Blackjack-v1.
STICK_ON_17, BEST = -0.0758516600, -0.0431131054
STATES = [(total, up, ace) for total in range(4, 22) for up in range(1, 11) for ace in (0, 1)]
ACTIONS = {state: int(state[0] < 17) for state in STATES}
Q = {state: [-0.3, -0.1] if action else [-0.1, -0.3] for state, action in ACTIONS.items()}


def array_of(table, *shape):
    array = np.zeros(shape)
    for state, entry in table.items():
        array[state] = entry
    return array


def linear(inputs, twist_weights, twist_bias):
    layer = torch.nn.Linear(inputs, 2)
    with torch.no_grad():
        layer.weight.copy_(torch.tensor([[0.0] * inputs, twist_weights]))
        layer.bias.copy_(torch.tensor([0.0, twist_bias]))
    return layer


FORMS = {
    "actions": ACTIONS,
    "bool keys": {(total, up, bool(ace)): action for (total, up, ace), action in ACTIONS.items()},
    "q-values": Q,
    "defaultdict": defaultdict(lambda: np.zeros(2), {s: np.array(q) for s, q in Q.items()}),
    "pairs": {(state, action): q[action] for state, q in Q.items() for action in (0, 1)},
    "nested": {state: dict(enumerate(q)) for state, q in Q.items()},
    "probabilities": {state: [1 - action, action] for state, action in ACTIONS.items()},
    "array of actions": array_of(ACTIONS, 32, 11, 2),
    "array of q-values": array_of(Q, 32, 11, 2, 2),
    "array without bust rows": array_of(Q, 22, 11, 2, 2),
    "tensor": torch.tensor(array_of(Q, 32, 11, 2, 2), requires_grad=True),
    "per_observation": per_observation(lambda obs: ACTIONS[obs]),
    "a dict's method": per_observation(ACTIONS.get),
    "with a mask": per_observation(lambda obs, mask: obs[0] < 17 and mask[1]),
    "one argument": lambda obs: ACTIONS[obs],
    "with a setting": lambda obs, limit=17: obs[0] < limit,
    "batch": lambda observations, masks: observations[:, 0] < 17,
    "torch": torch.nn.Sequential(torch.nn.Dropout(), linear(3, [-1.0, 0, 0], 16.5)),
    "one of ours": load_policy("stick-on-17", "Blackjack-v1"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS)
def test_a_form_scores_as_sticking_on_17(form):
    mine = solve("Blackjack-v1").assess(FORMS[form])
    assert mine.expected_return == pytest.approx(STICK_ON_17, abs=1e-9)
    assert mine.regret == pytest.approx(BEST - STICK_ON_17, abs=1e-9)
    assert mine.costs.sum() == pytest.approx(mine.regret)
    played = simulate("Blackjack-v1", FORMS[form], 2000, 0)
    assert played.mean == simulate("sutton-barto", FORMS["batch"], 2000, 0).mean


def test_the_users_things_are_left_as_they_were():
    table = defaultdict(lambda: np.zeros(2), {(20, 10, 0): np.array([0.4, -0.9])})
    with pytest.warns(PolicyWarning):
        solve("Blackjack-v1").assess(table)
    solve("Blackjack-v1").assess(FORMS["torch"])
    assert list(table) == [(20, 10, 0)]
    assert all(part.training for part in FORMS["torch"].modules())


@pytest.mark.parametrize(
    "env",
    [
        "blackjack_env/Blackjack-v1",
        "blackjack-v1",
        gymnasium.make("Blackjack-v1"),
        wrappers.RecordEpisodeStatistics(gymnasium.make("blackjack_env/Blackjack-v1")),
        gymnasium.make_vec("Blackjack-v1", 2),
    ],
)
def test_an_env_or_its_id_speaks_its_observations(env):
    best = solve(env)
    assert best.observations.shape == (280, 3)
    assert best.policy(np.array([[16, 10, 0], [13, 2, 0]]), None).tolist() == [1, 0]
    assert best.action_values((20, 10, 0)).argmax() == 0
    assert best.assess(best.policy).expected_return == pytest.approx(BEST, abs=1e-9)
    assert best.assess(best.observations[:, 0] < 17).expected_return == pytest.approx(STICK_ON_17)


@pytest.mark.parametrize("sab, natural", [(True, True), (False, False), (False, True)])
def test_gymnasiums_options_are_followed(sab, natural):
    """What sticking on a natural against a ten wins, worked out from Gymnasium's own dealer."""
    from gymnasium.envs.toy_text.blackjack import deck, sum_hand

    def ends_on_21(hand):
        if sum_hand(hand) >= 17:
            return sum_hand(hand) == 21
        return sum(ends_on_21([*hand, card]) for card in deck) / 13

    naturals = solve(gymnasium.make("Blackjack-v1", sab=sab, natural=natural))
    right = 12 / 13 if sab else (1 - ends_on_21([10])) * (1.5 if natural else 1)
    always_sticks = naturals.assess(lambda obs: 0)
    assert always_sticks.state_values((21, 10, 1)) == pytest.approx(right)


def test_an_encoding_and_observation_wrappers_are_followed():
    network = linear(45, [1.0] * 17 + [-1.0] * 15 + [0.0] * 13, 0.0)
    flat = wrappers.FlattenObservation(gymnasium.make("Blackjack-v1"))
    assert expected_return(flat, network) == pytest.approx(STICK_ON_17, abs=1e-9)
    for env in ("SuttonBartoOneHot-v0", gymnasium.make_vec("blackjack_env/SuttonBartoOneHot-v0")):
        below_17 = expected_return(env, lambda o, m: o[:, :17].any(axis=1))
        assert below_17 == pytest.approx(STICK_ON_17, abs=1e-9)


class Generous(type(gymnasium.make("Blackjack-v1").unwrapped)):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + 1, *rest


@pytest.mark.parametrize(
    "env, cause",
    [
        (wrappers.TransformReward(gymnasium.make("Blackjack-v1"), abs), "TransformReward"),
        (wrappers.NormalizeObservation(gymnasium.make("blackjack_env/TwistOneHot-v0")), "Normal"),
        (wrappers.FrameStackObservation(gymnasium.make("blackjack_env/Twist-v0"), 2), "FrameStack"),
        (gymnasium.make("blackjack_env/Twist-v0", max_episode_steps=2), "TimeLimit"),
        (Generous(), "Generous are not known"),
        (gymnasium.make("FrozenLake-v1"), "not known"),
        ("Twsit-v0", "Twist-v0"),
    ],
)
def test_an_env_whose_game_is_unknown_is_refused(env, cause):
    with pytest.raises(InputError, match=cause):
        solve(env)


@pytest.mark.parametrize(
    "rules, policy, cause",
    [
        ("sutton-barto", ACTIONS, "Blackjack-v1"),
        ("sutton-barto", {(*state, 0): 1 for state in STATES}, "usable_ace, dealer_upcard"),
        ("Blackjack-v1", {(total, ace, up): 1 for total, up, ace in STATES}, "has the key"),
        ("Blackjack-v1", np.zeros((10, 10, 2)), r"\(32, 11, 2\)"),
        ("Blackjack-v1", np.zeros((32, 2, 11)), r"\(32, 11, 2\)"),
        ("Blackjack-v1", dict.fromkeys(STATES, -0.25), "whole numbers"),
        ("Blackjack-v1", dict.fromkeys(STATES, "hit"), "action's number"),
        ("Blackjack-v1", lambda o, m: -np.ones(m.shape), "argmax"),
        ("twist", torch.nn.Linear(49, 2), "env that it was trained on"),
        ("twist", "runs/mine", "load_policy"),
        ("twist", Generous, "instance"),
        ("twist-classic", load_policy("basic", "vegas"), "observes"),
    ],
)
def test_a_policy_that_would_be_misread_is_refused(rules, policy, cause):
    with pytest.raises(InputError, match=cause):
        solve(rules).assess(policy)


def test_a_missing_state_is_reported_with_its_share():
    table = dict.fromkeys(STATES, 0)  # one decision a round
    del table[20, 10, 0]
    two_tens_against_a_ten = (4 / 13) ** 3
    with pytest.warns(PolicyWarning, match="2.91% .* lacks"):
        mine = solve("Blackjack-v1").assess(table)
    assert mine.missing_share == pytest.approx(two_tens_against_a_ten)
    with pytest.warns(PolicyWarning, match="lacks"):
        played = simulate("Blackjack-v1", table, 100_000, 0)
    assert abs(played.missing_share - mine.missing_share) < 4 * (mine.missing_share / 1e5) ** 0.5


def test_illegal_moves_are_counted():
    def always_twists(observations, masks):
        return (observations[:, 0] == 21) & (observations[:, 3] == 0)

    naturals = 2 * 4 / 13**2
    with pytest.warns(PolicyWarning, match="illegal"):
        assert solve("twist").assess(always_twists).illegal_share == pytest.approx(naturals)
    with pytest.warns(PolicyWarning, match="illegal"):
        played = simulate("twist", always_twists, 100_000, 0)
    assert abs(played.illegal_share - naturals) < 4 * (naturals / 1e5) ** 0.5


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_rounded_probabilities_are_accepted(dtype):
    def rounded(observations, masks):
        return torch.where(torch.tensor(masks[:, 1:]), torch.tensor([0.3, 0.7]), torch.eye(2)[0])

    coarse = expected_return("twist", lambda o, m: rounded(o, m).to(dtype))
    assert coarse == pytest.approx(expected_return("twist", rounded), abs=1e-3)


def test_a_file_is_named_by_its_path(tmp_path):
    (tmp_path / "my agent.py").write_text(f"from limits import *\ntable = {ACTIONS}\n")
    (tmp_path / "limits.py").write_text("policy = lambda obs: obs[0] < 17\n")
    for name in (f"{tmp_path}/my agent.py:table", f"{tmp_path}/my agent.py"):
        value = expected_return("sutton-barto", load_policy(name, "Blackjack-v1"))
        assert value == pytest.approx(STICK_ON_17, abs=1e-9)
    (tmp_path / "quits.py").write_text("raise SystemExit(0)\n")
    with pytest.raises(InputError, match="SystemExit"):
        load_policy(f"{tmp_path}/quits.py:policy")
