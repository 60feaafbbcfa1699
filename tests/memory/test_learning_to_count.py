"""What the memory learns, and the targets that it learns from."""

import numpy as np
import pytest
import torch

from agents.learned.recurrent import MemoryPolicy, RecurrentNetwork, nearest_bets
from blackjack_env import Rules
from blackjack_env.layout import BET, cards_by_value
from blackjack_env.solver import betting_correlation
from blackjack_env.vector import BlackjackVectorEnv
from train.kelly import best_bankroll
from train.memory import __main__ as picture
from train.memory.probe import played_shoes, rank_effects
from train.memory.rollout import Rollout

EASY = Rules.preset("memory-easy")


@pytest.fixture(scope="module")
def shoes(counter):
    return played_shoes(counter.policy.network, EASY, seed=0)


def test_the_forecast_follows_the_unseen_cards(shoes):
    deck = cards_by_value(1)
    unseen = (deck - shoes.revealed.cumsum(axis=0))[shoes.betting]
    surplus = 52 * unseen / unseen.sum(axis=1, keepdims=True) - deck
    assert np.mean((shoes.forecasts[shoes.betting] - surplus) ** 2) < 0.1 * np.mean(surplus**2)


def test_its_bets_follow_the_effects_of_removal(counter, shoes):
    assert betting_correlation(EASY, rank_effects(counter.policy.network, shoes)) > 0.8


def test_the_picture_is_drawn_and_its_figures_printed(counter, tmp_path, capsys):
    picture.main([str(counter.folder), "--out", "new/count.png"])
    assert (tmp_path / "new/count.png").read_bytes().startswith(b"\x89PNG")
    assert "betting correlation" in capsys.readouterr().out


def test_the_policy_forecasts_as_in_training_and_forgets_at_a_shuffle(counter):
    policy, env = counter.policy, BlackjackVectorEnv(64, EASY, autoreset_mode="SameStep")
    observations, _ = env.reset(seed=0)
    memory, starts, bets, seen = None, np.ones(64, bool), [], []
    for _ in range(40):
        actions, memory = policy.step(observations, env.action_masks(), memory, starts)
        assert env.action_masks()[np.arange(64), actions].all()
        assert not memory[starts].any()
        seen = [*([] if starts[0] else seen), policy.network.split(observations[:1])[0]]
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


def test_a_return_is_the_rounds_result_plus_the_cost_of_exploring_later():
    betting = np.array([1, 0, 0, 1, 0, 0], bool)
    playing = np.array([0, 1, 1, 0, 1, 0], bool)
    costs, rewards = np.array([0, 0.5, 0.25, 0, 0, 0]), np.array([0, 0, -2.0, 0, 1.5, 0])
    rollout = Rollout(None, None, betting, playing, None, None, costs, rewards)
    assert rollout.returns().tolist() == [-1.25, -1.75, -2, 1.5, 1.5, 0]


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
