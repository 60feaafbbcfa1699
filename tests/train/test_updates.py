"""What only the fast loop does: drawing actions, crediting bets, and DQN's longer targets."""

import numpy as np
import pytest
import torch

from agents.learned.kelly import best_bankroll
from blackjack_env import Rules
from blackjack_env.layout import BET, INSURE
from blackjack_env.matchup import as_matchup
from blackjack_env.sb3.scoring import as_policy
from blackjack_env.solver import expected_return
from tests.train import learners
from train.dqn import ReplayBuffer, Transitions, multi_step
from train.networks.actors import MergingActor
from train.networks.bets import BetCredit
from train.networks.learner import RecentEpisodes

UNSEEN = Rules.preset("vegas-shoe", counting="unseen")


def ppo(rules, **settings):
    return learners.learner("ppo", rules, num_envs=256, **settings)


def record_play(learning):
    """Returns a list that gains each step's observations, masks and actions."""
    steps, play = [], learning._play

    def recording(actions):
        steps.append((learning._observations, learning._env.action_masks(), actions))
        return play(actions)

    learning._play = recording
    return steps


def test_a_network_of_lines_plays_as_its_stock_predict():
    learning = ppo(UNSEEN, n_steps=30, network="lines")
    learning.learn(0)
    seen, masks = learning._observations, learning._env.action_masks()
    own, _ = learning.model.predict(seen, action_masks=masks, deterministic=True)
    np.testing.assert_array_equal(as_policy(learning.model)(seen, masks), own)


def test_actions_are_drawn_with_the_networks_chances():
    chances, count = np.array([0.2, 0, 0.5, 0.3, 0]), 100_000
    layout = as_matchup(Rules.preset("vegas")).layout
    log_probs = torch.tensor(chances[:, None]).float().log()
    actor = MergingActor(
        lambda seen, _: (torch.zeros(len(seen)), log_probs[:, : len(seen)]), layout
    )
    actor.start_rollout()
    seen, draws = np.zeros((count, len(layout.fields)), int), np.random.default_rng(0).random(count)
    actions, _ = actor.act(seen, np.ones((count, 5), bool), draws.astype(np.float32))
    error = np.bincount(actions, minlength=5) / count - chances
    assert (abs(error) <= 4 * np.sqrt(chances * (1 - chances) / count)).all()


@pytest.mark.parametrize("bets", [(1, 2, 4, 8, 12), None])
def test_each_round_of_a_shoe_is_credited_on_its_own_and_per_unit_bet(bets):
    learning = ppo(Rules.preset("vegas-shoe", bets=bets), n_steps=40, edge_of="sampling")
    _, _, returns = learning._play_rollout()
    assert 0.9 < returns[:20].std() < 2  # mixed bets would give 8, and a dozen rounds 4 times more


@pytest.mark.parametrize(
    ("objective", "best_bets"), [("mean", [1, 12, 12, 12]), ("score", [1, 2, 4, 12])]
)
def test_a_bets_advantage_follows_from_the_critics_edge(objective, best_bets):
    matchup = as_matchup(Rules.preset("vegas-shoe"))
    edges = np.float32([-0.002, 0.005, 0.01, 0.03]).repeat(5)
    seen = np.zeros((20, len(matchup.layout.fields)), int)
    seen[:, matchup.layout.fields.index("question")] = BET
    credit, advantages = BetCredit(matchup, objective, 20), np.zeros((1, 20), np.float32)
    won = credit.record(seen, np.arange(20) % 5, np.float32(matchup.rules.bets * 4), np.ones(20))
    credit.credit(advantages, edges[None], edges[None].copy())
    assert (won == 1).all()
    assert (
        np.take(matchup.rules.bets, advantages.reshape(4, 5).argmax(axis=1)).tolist() == best_bets
    )


def test_the_critic_learns_the_edge_of_greedy_play():
    learning = learners.learner("ppo", Rules.preset("vegas-shoe"), num_envs=4096, n_steps=24)
    steps = record_play(learning)
    with torch.no_grad():
        learning.model.policy.action_net.bias[0] = 1  # so greedy play always sticks
    returns = learning._play_rollout()[2][:12]
    edges = returns[np.array([seen[:, -1] == BET for seen, _, _ in steps[:12]])]
    always_stick = expected_return("vegas", lambda seen, masks: np.zeros(len(seen), int))
    assert abs(edges.mean() - always_stick) < 4 * edges.std() / np.sqrt(len(edges)) < 0.07


def test_the_default_rollouts_are_long_enough_to_show_that_insurance_loses():
    learning, won = learners.learner("ppo", Rules.preset("vegas-shoe")), ([], [])
    steps = record_play(learning)
    with torch.no_grad():
        learning.model.policy.action_net.bias[2:] = -20  # no doubles or splits, for less noise
    while learning.steps < 8_000_000:
        returns = learning._play_rollout()[2]
        for (seen, _, actions), step_returns in zip(steps, returns, strict=False):
            for insures in (0, 1):
                won[insures].append(step_returns[(seen[:, -1] == INSURE) & (actions == insures)])
        steps.clear()
    declined, insured = map(np.concatenate, won)
    error = np.sqrt(declined.var() / len(declined) + insured.var() / len(insured))
    assert abs(insured.mean() - declined.mean() - (3 * 96 / 311 - 1) / 2) < 3 * error < 0.015


def test_a_round_that_is_sat_out_tells_the_critic_nothing():
    rules = Rules.preset("vegas-shoe", bets=(0, 5))
    learning = ppo(rules, n_steps=1, objective="score", edge_of="sampling")
    steps = record_play(learning)
    advantages, values, returns = learning._play_rollout()
    ((_, _, actions),) = steps
    np.testing.assert_array_equal(returns[0] == values[0], actions == 0)
    assert np.isfinite(advantages).all()


def test_the_best_bankroll_bets_in_proportion_to_the_edge():
    bets = np.float32([1, 2, 4, 8])
    assert 0.75 * 500 < best_bankroll(bets / 500, bets) < 1.5 * 500  # these all round alike


def test_a_transition_runs_to_its_rounds_end_and_gets_back_what_exploring_cost():
    over = np.array([[0, 0, 1], [0, 0, 0], [1, 0, 0]], bool)  # by step and table
    discounts = 0.5 * ~over
    costs = [np.full(3, 0.5), np.full(3, 0.25), np.full(3, 0.125)]
    steps = [
        Transitions(np.full(3, at), np.zeros(3), over[at] * -2.0, np.full(3, at + 1), discounts[at])
        for at in range(3)
    ]
    first = multi_step(steps, costs)[0]
    assert first.rewards.tolist() == [0.25 / 2 + (0.125 - 2) / 4, 0.25 / 2 + 0.125 / 4, -2]
    assert first.discounts.tolist() == [0, 0.125, 0]
    assert first.next_states[1] == 3


@pytest.mark.parametrize("shuffle", [False, True])
def test_the_replay_buffer_keeps_the_latest_transitions(shuffle):
    buffer, rng = ReplayBuffer(10), np.random.default_rng(0)
    for start in (0, 4, 8):
        buffer.add(Transitions(*[np.arange(start, start + 4)] * 5))
        drawn = np.concatenate([buffer.sample(3, rng, shuffle).actions for _ in range(50)])
        assert set(drawn) == set(range(max(start - 6, 0), start + 4))


def test_recent_episodes_add_up_rewards_and_steps_across_calls():
    episodes = RecentEpisodes(2)
    episodes.add(np.array([1.0, 2.0]), np.array([False, False]))
    assert episodes.metrics() == {}
    episodes.add(np.array([4.0, -1.0]), np.array([True, False]))
    episodes.add(np.array([-3.0, 0.0]), np.array([True, True]))
    assert episodes.metrics() == {"rollout/ep_rew_mean": (5 - 3 + 1) / 3, "rollout/ep_len_mean": 2}
