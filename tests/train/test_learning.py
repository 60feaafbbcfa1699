"""The learners learn, and their shortcuts give what Stable-Baselines3 would."""

import numpy as np
import pytest
import torch
from stable_baselines3.common.buffers import RolloutBuffer

from agents.loading import load_policy, named_matchup
from agents.runs.curve import read_curve
from agents.runs.run import Run
from blackjack_env import Rules
from blackjack_env.rules.layout import BET, layout_of
from blackjack_env.rules.presets import PRESETS
from blackjack_env.solver import expected_return
from train import a2c, dqn, ppo
from train.networks.rollout import Actor, Rollout, Step


def learner(command, rules, **settings):
    algorithm = command.ALGORITHM
    made = algorithm.learner(named_matchup(rules), algorithm.settings(num_envs=256, **settings), 0)
    made.deal(0)
    return made


def gradient(network, outputs):
    network.zero_grad()
    weights = torch.linspace(-1, 2, outputs[0].numel())
    sum((output.flatten() * weights).mean() for output in outputs).backward()
    return torch.cat([weight.grad.flatten() for weight in network.parameters()])


@pytest.mark.parametrize(
    ("algorithm", "flags"),
    [
        ("ppo", "--steps 1.5e6 --num-envs 1000 --n-steps 16 --batch-size 8000"),
        ("a2c", "--steps 1.5e6 --num-envs 1000 --n-steps 8"),
        ("dqn", "--steps 3e5 --num-envs 1000 --batch-size 4000 --buffer-size 3e5"),
    ],
)
def test_a_short_run_comes_close_to_best_play(train, algorithm, flags):
    folder = train(*flags.split(), algorithm=algorithm)
    first, *_, last = read_curve(folder)
    assert last["exact/regret"] < 0.01 < first["exact/regret"]  # stick-on-17 has 0.079
    saved = expected_return("twist", load_policy(folder))
    assert saved == pytest.approx(last["exact/expected_return"], abs=1e-12)


def test_a_trained_dealer_makes_the_best_player_a_loser(train):
    flags = "--seat dealer --steps 1e6 --num-envs 1000 --n-steps 8 --batch-size 2000"
    folder = train(*flags.split())
    assert (folder.name, Run.open(folder).config.rival) == ("ppo-twist-dealer-0", "optimal")
    last = read_curve(folder)[-1]
    assert last["exact/optimal_return"] == pytest.approx(0.0641299668, abs=1e-9)
    assert last["exact/expected_return"] > 0.04


@pytest.mark.parametrize("counting", ["hi-lo", "unseen", "revealed"])
def test_a_shoe_is_scored_by_simulation(train, capsys, counting):
    last = read_curve(train("--rules", "vegas-shoe", "--counting", counting, "--steps", "1024"))[-1]
    assert "simulated/score" in last and "exact/regret" not in last
    assert "simulated, with its 95% interval" in capsys.readouterr().out


@pytest.mark.parametrize("command", [ppo, a2c, dqn])
def test_every_preset_has_valid_defaults(command):
    settings = command.ALGORITHM.settings
    for name in PRESETS:
        assert settings.checked(settings.tuned(named_matchup(Rules.preset(name)))).steps >= 10**6


@pytest.mark.parametrize(
    "rules",
    [Rules(), Rules.preset("vegas"), Rules.preset("vegas-shoe", counting="unseen")],
    ids=str,
)
def test_distinct_rows_give_the_stock_outputs_and_gradient(rules):
    learning = learner(ppo, rules, n_steps=4)
    learning.learn(0)
    batch, network = next(learning._roll_out().get()), learning.model.policy
    masks = {} if rules == Rules() else {"action_masks": batch.action_masks}
    ours = network.evaluate_actions(batch.observations, batch.actions, **masks)
    stock = type(network).evaluate_actions(network, batch.observations, batch.actions, **masks)
    for our_output, stock_output in zip(ours, stock, strict=True):
        torch.testing.assert_close(our_output, stock_output.flatten())
    torch.testing.assert_close(batch.old_values, stock[0].flatten())
    torch.testing.assert_close(batch.old_log_prob, stock[1])
    torch.testing.assert_close(gradient(network, ours), gradient(network, stock))


def test_distinct_rows_give_the_stock_action_values():
    learning = learner(dqn, Rules.preset("vegas"))
    learning.learn(0)
    network, seen = learning.model.q_net, learning.model.replay_buffer.sample(500).observations
    torch.testing.assert_close(network(seen), type(network).forward(network, seen))


def test_advantages_are_those_of_the_stock_buffer():
    chance, spaces = np.random.default_rng(0), learner(ppo, Rules()).model
    stock = RolloutBuffer(6, spaces.observation_space, spaces.action_space, "cpu", 0.7, 1.0, 5)
    seen, actions, ended, steps = np.zeros((5, 4), int), np.zeros(5, int), np.ones(5, bool), []
    for _ in range(6):
        values, rewards, last_values = chance.normal(size=(3, 5)).astype(np.float32)
        stock.add(seen, actions, rewards, ended, torch.tensor(values), torch.zeros(5))
        ended = chance.random(5) < 0.4
        steps.append(Step(seen, np.ones((5, 2), bool), actions, values, values, rewards, ended))
    stock.compute_returns_and_advantage(torch.tensor(last_values), ended)
    ours = Rollout(steps, last_values, 0.7)
    np.testing.assert_allclose(ours.returns, stock.returns.flatten(), atol=1e-5)
    assert [len(batch.actions) for batch in ours.get(12)] == [12, 12, 6]


def test_actions_are_drawn_with_the_networks_chances():
    chances, count = np.array([0.2, 0, 0.5, 0.3, 0]), 100_000
    layout = layout_of(Rules.preset("vegas"))
    actor = Actor(lambda *_: (torch.zeros(1), torch.tensor(chances[None]).float().log()), layout)
    seen = np.zeros((count, len(layout.fields)), int)
    actions, _, _ = actor.act(seen, np.ones((count, 5), bool), np.random.default_rng(0))
    error = np.bincount(actions, minlength=5) / count - chances
    assert (abs(error) <= 4 * np.sqrt(chances * (1 - chances) / count)).all()


def test_a_bet_is_credited_with_its_own_round_only():
    rules = Rules.preset("vegas-shoe")
    batch = next(learner(ppo, rules, n_steps=40, gae_lambda=1)._roll_out().get())
    bets = (layout_of(rules).column(batch.observations.numpy(), "question") == BET)[: 256 * 10]
    smallest = bets & (batch.actions.numpy()[: len(bets)] == 0)
    won = batch.returns.numpy()[: len(bets)][smallest]
    assert len(won) > 100 and 0.5 < won.std() < 1.6  # a dozen rounds of mixed bets would give 25


def test_a_short_run_gets_small_enough_batches_to_learn():
    ppo.main(["--steps", "3e5", "--out", "short"])
    assert read_curve("short")[-1]["exact/regret"] < 0.01
