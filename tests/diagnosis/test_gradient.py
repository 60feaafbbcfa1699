from copy import deepcopy

import pytest
import torch
from stable_baselines3 import PPO
from torch import nn

from benchmarks.planted_networks import Reinforce
from blackjack_env import InputError, gradient_error, policy_gradient
from blackjack_env.solver import expected_return


def slope(network, rules, direction, probabilities, step=1e-6):
    """Of the exact return, by central differences."""

    def return_at(distance):
        moved = deepcopy(network)
        for parameter, part in zip(moved.parameters(), direction, strict=True):
            parameter.data += distance * part

        def policy(observations, masks):
            output = moved(torch.tensor(observations).double())
            return probabilities(output, torch.tensor(masks)).detach().numpy()

        return expected_return(rules, policy)

    return (return_at(step) - return_at(-step)) / (2 * step)


@pytest.mark.filterwarnings("ignore:.*illegal")
@pytest.mark.parametrize("gives_logits", [True, False])
@pytest.mark.parametrize(
    ("rules", "fields", "actions"), [("twist", 4, 2), ("Blackjack-v1", 3, 2), ("vegas", 8, 5)]
)
def test_the_gradient_is_the_slope_of_the_exact_return(rules, fields, actions, gives_logits):
    torch.manual_seed(0)
    layers = [nn.Linear(fields, 8), nn.Tanh(), nn.Linear(8, actions)]
    network = nn.Sequential(*layers, *[nn.Softmax(1)] * (not gives_logits)).double()
    direction = [torch.randn_like(parameter) for parameter in network.parameters()]

    def probabilities(output, masks):
        return output.masked_fill(~masks, -torch.inf).softmax(1) if gives_logits else output

    gradient = policy_gradient(network, rules)
    found = sum(
        (part * along).sum().item() for part, along in zip(gradient, direction, strict=True)
    )
    assert found == pytest.approx(slope(network, rules, direction, probabilities), rel=1e-5)
    assert network.training
    assert all(parameter.grad is None for parameter in network.parameters())


def test_a_critics_parameters_get_zeros():
    game = "blackjack_env/Twist-v0"
    policy = PPO("MlpPolicy", game, seed=0).policy
    gradient = dict(
        zip(dict(policy.named_parameters()), policy_gradient(policy, game), strict=True)
    )
    assert gradient["action_net.bias"].abs().min() > 0.01
    assert not gradient["value_net.weight"].any()


@pytest.mark.parametrize("module", [nn.Linear(3, 2), nn.Linear(4, 1), nn.Tanh(), len])
def test_a_module_that_does_not_fit_is_refused(module):
    with pytest.raises(InputError, match=r"module|Linear"):
        policy_gradient(module, "twist")


@pytest.mark.parametrize(
    ("settings", "verdict"),
    [
        ({}, "sound"),
        ({"baseline": -0.5}, "sound"),
        ({"bug": "forward_sum"}, "bug"),
        ({"bug": "loss_sign"}, "bug"),
        ({"bug": "probabilities_for_logs"}, "unproven"),  # it has half the length, at this policy
    ],
)
def test_a_reinforce_estimate_is_judged(settings, verdict):
    comparison = Reinforce(**settings).gradient_error()
    assert comparison.verdict == verdict, comparison
    assert (comparison.error < 0.1) == (verdict == "sound")


def test_noise_is_told_from_bias():
    torch.manual_seed(0)
    actor = nn.Sequential(nn.Linear(4, 50), nn.Linear(50, 2))
    exact = torch.cat([part.flatten() for part in policy_gradient(actor, "twist")])
    noises = torch.randn(101, len(exact)) * exact.norm() / len(exact) ** 0.5
    noisy = gradient_error(exact + 2 * noises[1:], actor, "twist")
    assert (noisy.verdict, noisy.noise) == ("unproven", pytest.approx(0.2, abs=0.01))
    biased = gradient_error(exact + 0.5 * noises[0] + 2 * noises[1:], actor, "twist")
    assert (biased.verdict, biased.bias) == ("bug", pytest.approx(0.5, abs=0.08))
    assert gradient_error(exact, actor, "twist").verdict == "unproven"
    for wrong, message in (exact[1:], "must hold 352 numbers"), (exact / 0, "finite"):
        with pytest.raises(InputError, match=message):
            gradient_error([wrong] * 10, actor, "twist")
