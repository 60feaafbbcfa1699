"""What the memory learns, and the targets that it learns from."""

import numpy as np
import pytest
import torch

from agents.learned.kelly import best_bankroll, nearest_bets
from agents.learned.recurrent import MemoryPolicy, RecurrentNetwork
from blackjack_env import Rules
from blackjack_env.layout import BET, cards_by_value
from blackjack_env.matchup import as_matchup
from blackjack_env.solver import betting_correlation, effects_of_removal
from blackjack_env.vector import BlackjackVectorEnv
from evaluate.learned_count import played_bets, rank_effects
from train.recurrent import Rollout, play_shoes

EASY = Rules.preset("memory-easy")


def test_the_forecast_follows_the_unseen_cards(counter):
    env, deck = BlackjackVectorEnv(500, EASY), cards_by_value(1)
    env.reset(seed=0)
    shoes = play_shoes(env, counter.policy.network, 0, np.random.default_rng(0))
    assert (shoes.revealed.sum(axis=(0, 2)) >= 26).all()  # the last round's cards are there too
    unseen = (deck - shoes.revealed.cumsum(axis=0) + shoes.revealed)[shoes.betting]
    surplus = 52 * unseen / unseen.sum(axis=1, keepdims=True) - deck
    assert np.mean((shoes.terms[shoes.betting][:, 1:] - surplus) ** 2) < 0.1 * np.mean(surplus**2)


def test_its_edge_and_its_bets_follow_the_effects_of_removal(counter):
    slopes = counter.policy.network.edge_slopes.detach().numpy()
    assert np.corrcoef(-slopes, effects_of_removal(EASY))[0, 1] > 0.9
    effects, _ = rank_effects(played_bets(as_matchup(EASY), counter.policy, seed=0))
    assert betting_correlation(EASY, effects) > 0.9


def test_the_policy_forecasts_as_in_training_and_forgets_at_a_shuffle(counter):
    policy, env = counter.policy, BlackjackVectorEnv(64, EASY, autoreset_mode="SameStep")
    observations, _ = env.reset(seed=0)
    memory, starts, bets, seen = None, np.ones(64, bool), [], []
    for _ in range(40):
        actions, memory = policy.step(observations, env.action_masks(), memory, starts)
        assert env.action_masks()[np.arange(64), actions].all()
        assert not memory[starts].any()
        seen = [
            *([] if starts[0] else seen),
            torch.tensor(policy.network.revealed(observations[:1])),
        ]
        _, state = policy.network.memory(torch.stack(seen), torch.zeros_like(memory[:1]))
        assert torch.allclose(state, memory[:1], atol=1e-5)
        bets += actions[observations[:, -1] == BET].tolist()
        observations, _, starts, _, _ = env.step(actions)
    assert {0, 4} <= set(bets)


@pytest.mark.parametrize("remembers", [True, False])
def test_only_a_learned_memory_carries_anything_over(remembers):
    policy = MemoryPolicy(RecurrentNetwork(EASY, 4, 4, remembers))
    observations, info = BlackjackVectorEnv(1, EASY).reset(seed=0)
    _, memory = policy.step(observations, info["action_mask"], torch.ones(1, 4), np.zeros(1, bool))
    assert bool(memory.any()) == remembers


def test_a_step_gets_its_rounds_later_cards_and_result_and_the_cost_of_exploring():
    betting = np.array([1, 0, 0, 1, 0, 0], bool)
    playing = np.array([0, 1, 1, 0, 1, 0], bool)
    costs, rewards = np.array([0, 0.5, 0.25, 0, 0, 0]), np.array([0, 0, -2.0, 0, 1.5, 0])
    rollout = Rollout(
        np.ones((6, 1, 1)),
        None,
        None,
        *(it[:, None] for it in (betting, playing, costs, costs, rewards)),
    )
    assert rollout.returns().ravel().tolist() == [-1.25, -1.75, -2, 1.5, 1.5, 0]
    assert rollout.cards_drawn().ravel().tolist() == [3, 2, 1, 2, 1, 1]


@pytest.mark.parametrize(
    ("bets", "edges", "made"),
    [
        ((0, 1, 2, 4), (-0.01, 0.01, 0.02, 0.04), [0, 1, 2, 4]),  # Kelly's, where they are on offer
        ((1, 12), (-0.01, -0.01, -0.01, 0.02), [1, 1, 1, 12]),
        ((0, 1), (-0.02, -0.01), [0, 0]),
    ],
)
def test_bets_are_sized_for_score(bets, edges, made):
    bets, edges = np.array(bets), np.array(edges)
    bankroll = best_bankroll(edges.repeat(1000), bets)
    assert bets[nearest_bets(bankroll * edges, bets)].tolist() == made


def test_the_bankroll_leaves_no_count_on_the_brink_of_another_bet():
    bets, edges = np.array([1, 2, 4, 8, 12]), np.array([-0.008, 0.005, 0.01, 0.015, 0.025])
    bankroll = best_bankroll(edges, bets, rounds=np.array([0.73, 0.115, 0.065, 0.04, 0.05]))
    for error in (0.95, 1, 1.05):
        assert bets[nearest_bets(bankroll * error * edges, bets)].tolist() == [1, 4, 8, 12, 12]
