"""A torch module as a policy. Whoever has a module has imported torch, so this need not."""

import sys
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Masks
from blackjack_env.policies.answers import are_probabilities, as_array, greedy
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.protocols import PolicyError

_TRIAL_INPUTS = 64


class ModulePolicy:
    """A network from float observations to Q-values, logits, probabilities or a `Categorical`."""

    def __init__(self, module: Any, interface: Interface) -> None:
        self._module = module
        # A softmax adds up to 1 on any input, which one observation's values may do by chance.
        space = deepcopy(interface.space)
        space.seed(0)
        trial = outputs(module, np.array([space.sample() for _ in range(_TRIAL_INPUTS)]))
        self._gives_values = trial.ndim == 2 and not are_probabilities(trial).all()

    def __call__(self, observations: NDArray[Any], masks: Masks) -> NDArray[Any]:
        found = outputs(self._module, observations)
        valued = self._gives_values and found.shape == masks.shape and not np.isnan(found).any()
        return greedy(found, masks) if valued else found


def is_module(thing: Any) -> bool:
    return "torch" in sys.modules and isinstance(thing, sys.modules["torch"].nn.Module)


def outputs(module: Any, observations: NDArray[Any]) -> NDArray[Any]:
    """What the module gives for a batch, in eval mode. It is left in the mode that it had."""
    torch = sys.modules["torch"]
    like = next(module.parameters(), torch.zeros(0))
    modes = {part: part.training for part in module.modules()}
    try:
        with torch.no_grad():
            output = module.eval()(torch.as_tensor(observations).to(like))
    except Exception as error:
        raise PolicyError(
            f"The network cannot take observations of shape {observations.shape[1:]}: {error}. "
            "Pass the env that it was trained on, in place of the rules."
        ) from error
    finally:
        for part, training in modes.items():
            part.training = training
    if isinstance(output, tuple | list | dict):
        raise PolicyError(
            "The network returns several things. Pass only its actor, or a function of "
            "(observations, masks) that returns actions or probabilities."
        )
    return as_array(getattr(output, "probs", output))
