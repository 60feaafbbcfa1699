"""The exact policy gradient, and the comparison of a user's estimates with it."""

from dataclasses import dataclass
from functools import partial
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np

from blackjack_env.arrays import Floats, Masks
from blackjack_env.diagnosis.report import Verdict
from blackjack_env.errors import InputError
from blackjack_env.layout import STICK
from blackjack_env.matchup import MatchupLike, as_matchup
from blackjack_env.policies.answers import as_array
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.networks import Network, evaluation_mode, is_module
from blackjack_env.solver import Solution, solve

if TYPE_CHECKING:
    from torch import Tensor

_FEWEST_ESTIMATES = 10
_STANDARD_ERRORS = 10  # so many, as a squared length has a far longer tail than a normal variable
_TOLERANCE = 0.1  # as a share of the exact gradient's length


def policy_gradient(module: Any, env: MatchupLike) -> list["Tensor"]:
    """Return the exact gradient of a policy's expected return in one episode, with no discount.

    Args:
        module: A torch module that returns logits, probabilities or a `Categorical`, alone or
            beside a value; or a Stable-Baselines3 `model.policy`. The softmax of logits is taken
            over the legal actions.
        env: The env that it plays in, an env's id, a preset's name or a `Rules`.

    Returns:
        A tensor for each of `module.parameters()`. A loss's gradient has the opposite sign.

    Example:
        >>> import torch
        >>> actor = torch.nn.Linear(3, 2)
        >>> [tuple(part.shape) for part in bj.policy_gradient(actor, "Blackjack-v1")]
        [(2, 3), (2,)]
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
        if trained and not gain.requires_grad:
            raise InputError(
                "The module's output does not track gradients. Remove detach() or torch.no_grad() "
                "from its forward method."
            )
        gradients = torch.autograd.grad(gain, trained, materialize_grads=True) if trained else ()
    found_for = dict(zip(trained, gradients, strict=True))
    return [found_for.get(parameter, torch.zeros_like(parameter)) for parameter in parameters]


@dataclass(frozen=True, repr=False)
class GradientComparison:
    """What `gradient_error` found. The sizes are shares of the exact gradient's length.

    Attributes:
        verdict: `"sound"` if the estimates agree with the exact gradient to within 10%, `"bug"` if
            they point another way by more than their noise allows, and otherwise `"unproven"`.
        error: The distance from the mean of the estimates to the exact gradient.
        noise: The distance that sampling noise alone would give. It is NaN for one estimate.
        bias: The part of the error that noise does not account for.
        scale: The mean's length along the exact gradient, which is 1 for an unbiased estimator.
    """

    verdict: Verdict
    error: float
    noise: float
    bias: float
    scale: float
    _reason: str

    def __repr__(self) -> str:
        gap = f"The mean estimate is {self.error:.1%} from the exact gradient"
        if np.isfinite(self.noise):
            gap += f": noise accounts for {self.noise:.1%}, and bias for {self.bias:.1%}"
        return fill(f"Verdict: {self.verdict}. {gap}. {self._reason}", 96)


def gradient_error(estimates: Any, module: Any, env: MatchupLike) -> GradientComparison:
    """Compare estimates of the policy gradient with the exact one, and tell noise from bias.

    It tests estimators that should be unbiased, such as REINFORCE with any baseline. Use γ = 1, no
    entropy bonus and no bootstrapping, and do not update the module between the estimates.

    Args:
        estimates: Ten or more estimates of the gradient of the return, each from its own episodes.
            Each is a tensor for each of `module.parameters()`, as `torch.autograd.grad(-loss,
            parameters)` gives, or one flat vector.
        module: The actor, as `policy_gradient` takes it.
        env: The env that it plays in, an env's id, a preset's name or a `Rules`.

    Returns:
        A `GradientComparison`, with a `verdict` and the sizes of the error and the noise.

    Example:
        >>> import torch
        >>> actor = torch.nn.Linear(3, 2)
        >>> backwards = [-part for part in bj.policy_gradient(actor, "Blackjack-v1")]
        >>> bj.gradient_error([backwards] * 10, actor, "Blackjack-v1").verdict
        'bug'
    """
    exact = _flat(policy_gradient(module, env))
    try:
        given = _flat(estimates).reshape(-1, len(exact)) / np.linalg.norm(exact)
    except (TypeError, ValueError):
        raise InputError(
            f"Each estimate must hold {len(exact):,} numbers: a tensor for each of the module's "
            "parameters, or one flat vector."
        ) from None
    if not (len(given) and np.isfinite(given).all()):
        raise InputError("The estimates must be finite, and the exact gradient must not be 0.")
    direction = exact / np.linalg.norm(exact)
    steps = float(solve(env).assess(_source(module), stochastic=True).visits.sum())
    is_per_step = abs(np.mean(given @ direction) * steps - 1) < _TOLERANCE < 1 - 1 / steps
    given *= steps if is_per_step else 1
    error, scales = float(np.linalg.norm(given.mean(axis=0) - direction)), given @ direction
    noise = float(np.sqrt(given.var(axis=0).sum() / (len(given) - 1 or np.nan)))
    verdict, reason = _judged(scales, given - np.outer(scales, direction), noise)
    if is_per_step:
        reason += f" It was read as a mean over steps, of which an episode has {steps:.3g}."
    bias = float(np.sqrt(np.maximum(error**2 - noise**2, 0)))
    return GradientComparison(verdict, error, noise, bias, float(scales.mean()), reason)


def _judged(scales: Floats, across: Floats, noise: float) -> tuple[Verdict, str]:
    """Return a verdict on some estimates of the gradient, and a sentence that explains it.

    Each estimate is split into its length along the exact gradient (`scales`, ideally 1) and its
    part at right angles to that (`across`, ideally 0).
    """
    count, scale = len(scales), float(scales.mean())
    if count < _FEWEST_ESTIMATES:
        return "unproven", f"Pass {_FEWEST_ESTIMATES} or more estimates, to tell noise from bias."
    scale_error = 4 * float(scales.std(ddof=1)) / count**0.5
    if scale < -scale_error:
        return "bug", "It points backwards. If these are gradients of a loss, change their sign."
    # Noise cancels in the products of two different estimates, which leaves the squared bias.
    pairs, centred = np.triu_indices(count, 1), across - across.mean(axis=0)
    squared_bias = float((across @ across.T)[pairs].mean())
    standard_error = np.sqrt(np.mean((centred @ centred.T)[pairs] ** 2) / len(pairs[0]))
    is_skewed = squared_bias > max(_STANDARD_ERRORS * standard_error, (0.02 * scale) ** 2)
    if is_skewed and squared_bias > (_TOLERANCE / 2 * scale) ** 2:
        angle = np.degrees(np.arctan2(squared_bias**0.5, scale))
        return "bug", f"It points {angle:.0f}° away, which neither noise nor a rescaling explains."
    if noise > _TOLERANCE * scale or np.linalg.norm(across.mean(axis=0)) > _TOLERANCE * scale:
        return "unproven", "The noise could hide a bug. Use more episodes."
    if is_skewed:
        return "unproven", "Its direction is a little off, as a discount would make it."
    if abs(scale - 1) <= max(min(scale_error, _TOLERANCE), 0.03):
        return "sound", "It has the right direction and length."
    return "unproven", (
        f"It has the right direction, and {scale:.3g} times the length. That is harmless if you "
        "normalise the advantages or sum over episodes. Leave that out to test the rest."
    )


def _flat(nested: Any) -> Floats:
    if isinstance(nested, list | tuple):
        return np.concatenate([np.empty(0), *map(_flat, nested)])
    return as_array(nested).astype(float).ravel()


def _probabilities(module: Any, interface: Interface, best: Solution) -> "Tensor":
    network = Network(_source(module), interface)
    output = network.tensor(best.observations, best.masks).double()
    if network.gives_actions or output.isnan().any():
        raise InputError(
            f"The module must give {best.masks.shape[1]} logits or probabilities for each "
            "observation, and no NaN."
        )
    if network.gives_probabilities:
        return output / output.sum(dim=1, keepdim=True)
    return output.masked_fill(~output.new_tensor(best.masks).bool(), -np.inf).softmax(dim=1)


def _source(module: Any) -> Any:
    """Return the module itself, or for a Stable-Baselines3 policy, a function for its actor."""
    is_sb3_policy = hasattr(module, "get_distribution") and hasattr(module, "obs_to_tensor")
    return partial(_sb3_distribution, module) if is_sb3_policy else module


def _sb3_distribution(policy: Any, observations: Any, masks: Masks) -> Any:
    is_masked = type(policy).__name__.startswith("Maskable")
    inputs = policy.obs_to_tensor(observations)[0]
    return policy.get_distribution(inputs, *[masks] * is_masked).distribution
