import json
from copy import deepcopy
from pathlib import Path

import pytest
import torch
from stable_baselines3 import PPO
from torch import nn

from blackjack_env import InputError, policy_gradient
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


def test_the_class_notebook_runs():
    notebook = Path(__file__).parents[2] / "examples" / "class.ipynb"
    scope, shown = {}, []
    for cell in json.loads(notebook.read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            *lines, last = cell["source"]
            is_shown = not last.startswith(" ")
            exec("".join(lines if is_shown else cell["source"]), scope)
            shown += [eval(last, scope)] if is_shown else []
    _, sound, _, board, *planted = shown
    assert [report.bugs for report in (sound, *planted)] == [
        (),
        ("terminal_bootstrap",),
        ("aliased_observation",),
        ("step_size",),
    ]
    assert "<table" in board._repr_html_()
    assert "<img" in planted[0]._repr_html_()
    variances = scope["variances"]
    assert variances["V"] / 0.95 < variances["none"] < variances["-2"] / 2
    assert min(scope["cosines"].values()) > 0.95
