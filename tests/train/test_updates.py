"""The learners' updates are those of Stable-Baselines3, and credit goes where it should."""

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBufferSamples
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from stable_baselines3.common.utils import ConstantSchedule

from agents.sb3 import as_policy
from blackjack_env import Rules
from blackjack_env.layout import BET
from blackjack_env.matchup import Matchup
from train import a2c, dqn, ppo
from train.kelly import best_bankroll
from train.networks.actors import MergingActor
from train.networks.bets import BetCredit
from train.networks.off_policy import ReplayBuffer, Transitions, multi_step
from train.networks.rollout import estimate_advantages

UNSEEN = Rules.preset("vegas-shoe", counting="unseen")


def learner(command, rules, **settings):
    algorithm = command.ALGORITHM
    made = algorithm.learner(Matchup(rules), algorithm.settings(num_envs=256, **settings), 0)
    made.deal(0)
    return made


def gradient(model):
    return torch.cat([w.grad.flatten() for w in model.policy.parameters() if w.grad is not None])


def stock_gradient(model, *arguments):
    """Of the model's own `train`, which is kept from moving the weights."""
    model.set_logger(Logger(None, []))
    model.lr_schedule, model.max_grad_norm = ConstantSchedule(0), np.inf
    model.train(*arguments)
    return gradient(model)


def our_gradient(model, loss):
    model.policy.zero_grad()
    loss.backward()
    return gradient(model)


def record_play(learning):
    """Returns a list that gains each step's observations, masks and actions."""
    steps, play = [], learning._play

    def recording(actions):
        steps.append((learning._observations, learning._tables.action_masks(), actions))
        return play(actions)

    learning._play = recording
    return steps


@pytest.mark.parametrize(
    ("command", "rules", "network"),
    [
        (ppo, Rules(), "mlp"),
        (ppo, Rules.preset("vegas"), "mlp"),
        (ppo, UNSEEN, "mlp"),
        (ppo, UNSEEN, "lines"),
        (a2c, Rules.preset("vegas"), "mlp"),
    ],
)
def test_the_gradient_is_that_of_the_stock_update(command, rules, network):
    once = {"n_epochs": 1} if command is ppo else {}
    learning = learner(command, rules, n_steps=6, network=network, **once)
    learning.learn(0)
    model, steps = learning.model, record_play(learning)
    advantages, values, returns = learning._roll_out()
    (batch,) = learning._minibatches(advantages, returns)
    seen, masks, actions = (torch.from_numpy(np.concatenate(c)) for c in zip(*steps, strict=True))
    masking = {"action_masks": masks} if isinstance(model, MaskablePPO) else {}
    with torch.no_grad():
        old_values, log_probs, _ = model.policy.evaluate_actions(seen, actions, **masking)
        for weight in model.policy.parameters():  # so that PPO has something to clip
            weight += 0.12 * torch.randn_like(weight)
    np.testing.assert_allclose(values.ravel(), old_values.ravel(), atol=1e-5)
    targets = (torch.from_numpy(column.ravel()) for column in (advantages, returns))
    samples = MaskableRolloutBufferSamples(seen, actions, old_values, log_probs, *targets, masks)
    model.rollout_buffer.get = lambda *_, **__: [samples]
    loss, figures = learning._loss(batch)
    assert figures.get("clip_fraction", 1) > 0.02
    assert len(batch.actions) < len(actions) or rules == UNSEEN
    torch.testing.assert_close(
        our_gradient(model, loss), stock_gradient(model), atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("rules", [Rules.preset("vegas"), UNSEEN], ids=str)
def test_dqns_gradient_is_that_of_the_stock_update(rules):
    learning = learner(dqn, rules, buffer_size=5000, batch_size=500)
    learning.learn(0)
    model, batch = learning.model, learning._replay.sample(500, np.random.default_rng(0))
    seen, later = batch.states, batch.next_states
    if learning._cache:
        seen, later = (learning._cache.index.observations[rows] for rows in (seen, later))
    over = batch.round_over.astype(np.float32)
    columns = seen, batch.actions[:, None], later, over[:, None], batch.rewards[:, None]
    model.replay_buffer.sample = lambda *_, **__: ReplayBufferSamples(*map(torch.tensor, columns))
    ours = our_gradient(model, learning._loss(batch))
    torch.testing.assert_close(ours, stock_gradient(model, 1, 500))


def test_a_network_of_lines_plays_as_its_stock_predict():
    learning = learner(ppo, UNSEEN, n_steps=30, network="lines")
    learning.learn(0)
    seen, masks = learning._observations, learning._tables.action_masks()
    own, _ = learning.model.predict(seen, action_masks=masks, deterministic=True)
    np.testing.assert_array_equal(as_policy(learning.model)(seen, masks), own)


def test_advantages_are_those_of_the_stock_buffer():
    rng, model = np.random.default_rng(0), learner(ppo, Rules()).model
    stock = RolloutBuffer(6, model.observation_space, model.action_space, "cpu", 0.7, 1.0, 5)
    values, rewards = rng.normal(size=(2, 7, 5)).astype(np.float32)
    starts = rng.random((7, 5)) < 0.4
    for step in range(6):
        seen, actions, estimates = np.zeros((5, 4)), np.zeros(5), torch.tensor(values[step])
        stock.add(seen, actions, rewards[step], starts[step], estimates, torch.zeros(5))
    stock.compute_returns_and_advantage(torch.tensor(values[6]), starts[6])
    ours = estimate_advantages(rewards[:6], starts[1:], values, 0.7)
    np.testing.assert_allclose(ours, stock.advantages, atol=1e-5)


def test_actions_are_drawn_with_the_networks_chances():
    chances, count = np.array([0.2, 0, 0.5, 0.3, 0]), 100_000
    layout = Matchup(Rules.preset("vegas")).layout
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
    learning = learner(ppo, Rules.preset("vegas-shoe", bets=bets), n_steps=40, gae_lambda=1)
    _, _, returns = learning._roll_out()
    assert 0.9 < returns[:20].std() < 2  # mixed bets would give 8, and a dozen rounds 4 times more


@pytest.mark.parametrize(
    ("objective", "best_bets"), [("mean", [1, 12, 12, 12]), ("score", [1, 2, 4, 12])]
)
def test_a_bets_advantage_follows_from_the_critics_edge(objective, best_bets):
    matchup = Matchup(Rules.preset("vegas-shoe"))
    edges = np.float32([-0.002, 0.005, 0.01, 0.03]).repeat(5)
    seen = np.zeros((20, len(matchup.layout.fields)), int)
    seen[:, matchup.layout.fields.index("question")] = BET
    credit, advantages = BetCredit(matchup, objective, 20), np.zeros((1, 20), np.float32)
    won = credit.per_unit(seen, np.arange(20) % 5, np.float32(matchup.rules.bets * 4))
    credit.credit(advantages, edges[None], edges[None].copy())
    assert (won == 1).all()
    assert (
        np.take(matchup.rules.bets, advantages.reshape(4, 5).argmax(axis=1)).tolist() == best_bets
    )


def test_a_round_that_is_sat_out_tells_the_critic_nothing():
    rules = Rules.preset("vegas-shoe", bets=(0, 5))
    learning = learner(ppo, rules, n_steps=1, objective="score")
    steps = record_play(learning)
    advantages, values, returns = learning._roll_out()
    ((_, _, actions),) = steps
    np.testing.assert_array_equal(returns[0] == values[0], actions == 0)
    assert np.isfinite(advantages).all()


def test_the_best_bankroll_bets_in_proportion_to_the_edge():
    bets = np.float32([1, 2, 4, 8])
    assert 0.75 * 500 < best_bankroll(bets / 500, bets) < 1.5 * 500  # these all round alike


def test_a_transition_runs_to_its_rounds_end_and_gets_back_what_exploring_cost():
    over = np.array([[0, 0, 1], [0, 0, 0], [1, 0, 0]], bool)  # by step and table
    costs = [np.full(3, 0.5), np.full(3, 0.25), np.full(3, 0.125)]
    steps = [
        Transitions(np.full(3, at), np.zeros(3), over[at] * -2.0, np.full(3, at + 1), over[at])
        for at in range(3)
    ]
    first = multi_step(steps, costs)[0]
    assert first.rewards.tolist() == [-2 + 0.375, 0.375, -2]
    assert first.round_over.tolist() == [True, False, True]
    assert first.next_states[1] == 3


def test_the_replay_buffer_keeps_the_latest_transitions():
    buffer, rng = ReplayBuffer(10), np.random.default_rng(0)
    for start in (0, 4, 8):
        buffer.add(Transitions(*[np.arange(start, start + 4)] * 5))
        drawn = np.concatenate([buffer.sample(3, rng).actions for _ in range(50)])
        assert set(drawn) == set(range(max(start - 6, 0), start + 4))
