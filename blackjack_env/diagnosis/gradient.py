"""The exact policy gradient, to check an estimator against."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from blackjack_env.arrays import Masks
from blackjack_env.errors import InputError
from blackjack_env.layout import STICK
from blackjack_env.matchup import MatchupLike, as_matchup
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.networks import Network, evaluation_mode, is_module
from blackjack_env.solver import Solution, solve

if TYPE_CHECKING:
    from torch import Tensor


def policy_gradient(module: Any, env: MatchupLike) -> list["Tensor"]:
    """The gradient of a round's expected return: a tensor for each of `module.parameters()`.

    The torch module takes a batch of float observations, and returns logits, probabilities or a
    `Categorical`, alone or first in a tuple; or it is a Stable-Baselines3 policy. The softmax of
    logits is over the legal actions. Otherwise an illegal action is played as the env plays it.
    """
    import torch  # late, as it is slow to import

    if not is_module(module) or not (parameters := list(module.parameters())):
        found = type(module).__name__
        raise InputError(f"policy_gradient takes a torch module with parameters, not a {found}.")
    best, interface = solve(env), as_matchup(env).interface
    with torch.enable_grad(), evaluation_mode(module):
        probabilities = _probabilities(module, interface, best)
        table = probabilities.numpy(force=True) * best.masks
        table[:, STICK] = np.maximum(1 - table[:, STICK + 1 :].sum(axis=1), 0)
        played = best.assess(table)
        values = played.action_values(best.observations)
        values = np.where(best.masks, values, values[:, [STICK]])
        # The policy gradient theorem: visits and action values count as constants.
        gain = (probabilities * probabilities.new_tensor(played.visits[:, None] * values)).sum()
        trained = [parameter for parameter in parameters if parameter.requires_grad]
        gradients = torch.autograd.grad(gain, trained, materialize_grads=True) if trained else ()
    found_for = dict(zip(trained, gradients, strict=True))
    return [found_for.get(parameter, torch.zeros_like(parameter)) for parameter in parameters]


def _probabilities(module: Any, interface: Interface, best: Solution) -> "Tensor":
    source = partial(_sb3_distribution, module) if _is_sb3_policy(module) else module
    network = Network(source, interface)
    output = network.tensor(best.observations, best.masks).double()
    if network.gives_actions or output.isnan().any():
        raise InputError(
            f"The module must give {best.masks.shape[1]} logits or probabilities for each "
            "observation, and no NaN."
        )
    if network.gives_probabilities:
        return output / output.sum(dim=1, keepdim=True)
    return output.masked_fill(~output.new_tensor(best.masks).bool(), -np.inf).softmax(dim=1)


def _is_sb3_policy(module: Any) -> bool:
    return hasattr(module, "get_distribution") and hasattr(module, "obs_to_tensor")


def _sb3_distribution(policy: Any, observations: Any, masks: Masks) -> Any:
    is_masked = type(policy).__name__.startswith("Maskable")
    inputs = policy.obs_to_tensor(observations)[0]
    return policy.get_distribution(inputs, *[masks] * is_masked).distribution
