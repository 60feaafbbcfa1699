"""The exact policy gradient, to check an estimator against."""

from typing import TYPE_CHECKING, Any

import numpy as np

from blackjack_env.errors import InputError
from blackjack_env.layout import STICK
from blackjack_env.matchup import MatchupLike
from blackjack_env.policies.networks import is_module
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
    best, modes = solve(env), {part: part.training for part in module.modules()}
    with torch.enable_grad():
        try:
            probabilities = _probabilities(module.eval(), best)
        finally:
            for part, training in modes.items():
                part.training = training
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


def _probabilities(module: Any, best: Solution) -> "Tensor":
    inputs = next(module.parameters()).new_tensor(best.observations)
    masks = inputs.new_tensor(best.masks).bool()
    try:
        if hasattr(module, "get_distribution"):
            is_masked = type(module).__name__.startswith("Maskable")
            output = module.get_distribution(inputs, *[best.masks] * is_masked).distribution
        else:
            output = module(inputs)
    except (RuntimeError, TypeError) as error:
        raise InputError(
            f"The module cannot take a batch of this env's observations alone: {error}. Pass the "
            "env that it was made for."
        ) from error
    output = output[0] if isinstance(output, tuple) else output
    output = getattr(output, "probs", output)
    if getattr(output, "shape", None) != masks.shape or output.isnan().any():
        raise InputError(
            f"The module must give {masks.shape[1]} logits or probabilities for each observation, "
            "and no NaN."
        )
    output = output.double()
    if (output >= 0).all() and (abs(output.sum(dim=1) - 1) < 1e-4).all():
        return output / output.sum(dim=1, keepdim=True)
    return output.masked_fill(~masks, -np.inf).softmax(dim=1)
