"""Policies whose answer is more than a function of the observation."""

import numpy as np
import pytest
import torch

from blackjack_env import (
    InputError,
    Rules,
    collect_episodes,
    per_observation,
    simulate,
    with_memory,
)
from blackjack_env.policies import NoExactValue
from blackjack_env.regret import shoe_regret
from blackjack_env.solver import expected_return, solve

REVEALED = Rules.preset("vegas-shoe", counting="revealed")
TAGS = np.array([-1, 1, 1, 1, 1, 1, 0, 0, 0, -1])


def below_17(observations, masks):
    return (observations[:, 0] < 17) & masks[:, 1]


def exploring(epsilon):
    rng = np.random.default_rng(0)

    def policy(observations, masks):
        flipped = rng.random(len(masks)) < epsilon
        return (below_17(observations, masks) ^ flipped) & masks[:, 1]

    return policy


@pytest.mark.parametrize("epsilon", [0.5, 0.05, 0.001])
def test_a_sampler_has_no_exact_value(epsilon):
    with pytest.raises(NoExactValue, match="probability"):
        solve("twist").assess(exploring(epsilon))
    with pytest.raises(InputError, match="probability"):
        simulate("twist", below_17, 10, dealer=exploring(epsilon))


@pytest.mark.parametrize("seed", range(3))
def test_a_coin_is_simulated_with_a_toss_for_each_decision(seed):
    played = simulate("twist", exploring(0.5), 200_000, seed)
    exact = expected_return("twist", lambda o, m: m / m.sum(axis=1, keepdims=True))
    assert played.sampled
    assert abs(played.mean - exact) < 4 * played.standard_error


def test_a_sampler_of_one_observation_is_seen():
    rng = np.random.default_rng(0)
    policy = per_observation(lambda obs: rng.integers(2) if obs[0] == 16 else obs[0] < 17)
    assert simulate("Blackjack-v1", policy, 2000, 0).sampled
    assert not simulate("Blackjack-v1", lambda obs: obs[0] < 17, 2000, 0).sampled


def by_count(observations, masks, count):
    question = observations[:, -1]
    return np.where(question == 0, below_17(observations, masks), (question == 3) * 4 * (count > 5))


class Counter:
    def step(self, observations, masks, memory, starts):
        count = np.where(starts, 0, 0 if memory is None else memory)
        count = count + observations[:, -11:-1] @ TAGS
        return by_count(observations, masks, count), count


class CountsOnTheSide:
    count = np.zeros(0)

    def __call__(self, observations, masks):
        if len(self.count) != len(masks):
            self.count = np.zeros(len(masks))
        self.count += observations[:, -11:-1] @ TAGS
        return by_count(observations, masks, self.count)


def test_memory_sees_every_card_on_the_same_deals():
    def told(observations, masks):
        return by_count(observations, masks, -observations[:, -11:-1] @ TAGS)

    remembering = simulate(REVEALED, Counter(), 50_000, 1)
    assert remembering.mean_bet > 2
    assert remembering.mean == simulate(REVEALED.replace(counting="unseen"), told, 50_000, 1).mean
    parts = [simulate(REVEALED, Counter(), 50_000, 1, part=(k, 2), threads=2) for k in range(2)]
    assert (parts[0] + parts[1]).mean == remembering.mean


def test_memory_has_no_exact_value():
    with pytest.raises(NoExactValue, match="memory"):
        solve("vegas").assess(Counter())


def test_state_outside_the_protocol_is_refused():
    def alternates(observations, masks):
        calls.append(1)
        return below_17(observations, masks) * (len(calls) % 2)

    calls = []
    cases = [(REVEALED, CountsOnTheSide()), ("twist", alternates)]
    for rules, policy in cases:
        with pytest.raises(InputError, match=r"step\(observations, masks, memory, starts\)"):
            simulate(rules, policy, 20_000, 0)
    with pytest.raises(InputError, match="rest of the batch"):
        solve("twist").assess(lambda o, m: m[:, 1] & (o[:, 0] < o[0, 0]))


def twists_once_at_most():
    last = [0]

    def policy(obs):
        last[0] = int(obs[0] < 17 and not last[0])
        return last[0]

    return policy


def test_a_function_that_remembers_is_played_as_its_authors_loop_plays_it():
    """A plain loop over 400,000 rounds of Gymnasium's own env gave -0.105 ± 0.004."""
    played = simulate("Blackjack-v1", twists_once_at_most(), 150_000, 0)
    assert abs(played.mean + 0.105) < 3 * played.standard_error
    with pytest.raises(NoExactValue, match="remembers"):
        solve("Blackjack-v1").assess(twists_once_at_most())
    with pytest.raises(NoExactValue, match="with_memory"):
        collect_episodes("Blackjack-v1", twists_once_at_most(), 100)


def test_a_function_that_proves_deterministic_is_asked_no_more():
    calls = []
    played = simulate("open-hand", lambda obs: calls.append(1) or obs[0] < 17, 300_000, 0)
    assert played.mean == simulate("open-hand", below_17, 300_000, 0).mean
    assert len(calls) < 100_000 and not played.sampled


def counting_closure():
    """It knows that a new shoe has begun from the cards that it has seen."""
    seen = np.zeros(10, int)

    def policy(obs):
        seen[:] = 0 if obs[-1] == 3 and not obs[-11:-1].any() else seen + obs[-11:-1]
        return 4 * (seen @ TAGS > 5) if obs[-1] == 3 else obs[-1] == 0 and obs[0] < 17 and obs[5]

    return policy


def test_a_closure_that_counts_cards_scores_as_a_policy_with_memory():
    for way in (simulate, shoe_regret):
        closure, declared = (way(REVEALED, it, 500, 0) for it in (counting_closure(), Counter()))
        assert repr(closure) == repr(declared)
    with pytest.raises(InputError, match="earlier calls"):
        shoe_regret(REVEALED, CountsOnTheSide(), 500, 0)


def test_a_step_that_may_be_a_learning_update_is_never_called():
    class Learner:
        def step(self, state, action, reward, next_state):
            pytest.fail("The update was called.")

    class Network(torch.nn.Linear):
        def step(self, o, m, mem, st):
            return st & m[:, 1], mem

    for agent in (Learner(), Network(4, 2)):
        with pytest.raises(InputError, match=r"with_memory\(agent.step\)"):
            simulate("twist", agent, 100, 0)
    declared = simulate("twist", with_memory(Network(4, 2).step), 500, 0)
    assert declared.mean == simulate("twist", lambda o, m: m[:, 1] & (o[:, 3] == 0), 500, 0).mean


def test_only_simulations_of_one_length_are_paired():
    with pytest.raises(InputError, match="100 and 2,000 rounds"):
        simulate("twist", below_17, 100, 0).difference(simulate("twist", below_17, 2000, 0))
