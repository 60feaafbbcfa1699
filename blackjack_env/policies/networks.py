"""`Network`: the one place that calls a user's network and decides what its outputs mean.

A network is a torch module, or a function from any framework that returns logits, probabilities,
Q-values or a critic's values. Nothing is assumed about how it wants to be called. It is tried on
some observations, both together and one at a time, and is given batches only if the two agree.

This module never imports torch: whoever has a torch module has imported it already.
"""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from copy import copy
from functools import partial
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Floats, Masks
from blackjack_env.errors import InputError
from blackjack_env.policies.answers import (
    GREEDY,
    PROBABILITIES,
    SAMPLED,
    are_probabilities,
    as_array,
    greedy,
    softmax,
)
from blackjack_env.policies.functions import (
    is_for_masks,
    is_numeric,
    is_whole,
    numbers_of,
    parameters_of,
    parts_of,
    required_parameters,
    takes_masks,
)
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.jax_functions import require_no_fixed_key
from blackjack_env.policies.protocols import NOISE, STOP_DROPOUT, PolicyError, name_of, quoted

Role = Literal["policy", "critic", "values"]
"""What a network is asked for: a policy, state values V ("critic"), or V or Q ("values")."""

_MASKED_OUT = -1e6  # an output below this means that the network has ruled the action out


class _Conversion(NamedTuple):
    """A function that converts a network's input, such as to a float tensor.

    `code` is the same conversion as source code, for an error message to show.
    """

    apply: Callable[[Any], Any]
    code: str


class _Call(NamedTuple):
    """One way to call a network: how its inputs are converted, and whether they are batched."""

    observations: _Conversion
    masks: _Conversion
    feeding: Literal["batch", "batch of one", "one"]


_UNCHANGED = _Conversion(copy, "{}")
_FLOAT_ARRAY = _Conversion(partial(np.array, dtype=np.float32), "np.float32({})")


class Network:
    """Wraps a user's torch module or function, and finds by trial how it must be called.

    It is tried on sample observations from `interface`, or on the observations and masks in
    `trial`. Afterwards `is_repeatable` is False if one observation got different outputs, which
    means that the network samples or has memory.
    """

    def __init__(
        self,
        source: Any,
        interface: Interface,
        role: Role = "policy",
        trial: tuple[NDArray[Any], Masks] | None = None,
    ) -> None:
        self._source, self._interface, self._role = source, interface, role
        self._actions = interface.layout.actions
        shown, masks = trial or interface.sample()
        if is_module(source):
            _require_forward(source, interface)
            self._takes_masks = _forward_takes_masks(source)
        else:
            self._takes_masks = takes_masks(source)
        try:
            self._call = self._find_call(shown, masks)
        except PolicyError:
            if is_module(source) or self._takes_masks == takes_masks(source, if_any_number=False):
                raise
            self._takes_masks = False  # it has `*args`, as Flax's `apply` does
            self._call = self._find_call(shown, masks)
        outputs = self.outputs(shown, masks)
        # A softmax adds up to 1 on every input, which one row of values may do by coincidence.
        self.gives_probabilities = outputs.ndim == 2 and bool(
            are_probabilities(np.where(masks, outputs, np.nan_to_num(outputs))).all()
        )
        self.gives_actions = role == "policy" and outputs.ndim == 1
        if self.gives_actions and not np.isin(outputs, range(self._actions)).all():
            raise self._one_output(outputs)
        if self._takes_masks and outputs.ndim == 2 and (outputs[masks] < _MASKED_OUT).all():
            raise PolicyError(
                f"{name_of(source)} rules out every legal action. A mask here is True where an "
                "action is legal, so use masked_fill(~mask, ...)."
            )

    @property
    def takes_batches(self) -> bool:
        """True if it accepts a batch, and gives each row the output that the row gets alone."""
        return self._call.feeding == "batch"

    @property
    def needs_batches_of_one(self) -> bool:
        """True if it is deterministic, but only gives right outputs for batches of a single row."""
        return self._call.feeding == "batch of one" and self.is_repeatable

    def outputs(self, shown: NDArray[Any], masks: Masks | None = None) -> Floats:
        """Return a number for each observation, or a row with a number for each action."""
        masks = np.ones((len(shown), self._actions), bool) if masks is None else masks
        return self._outputs(self._call, shown, masks)

    def tensor(self, shown: NDArray[Any], masks: Masks) -> Any:
        """Return the outputs as one torch tensor that tracks gradients."""
        if not self.is_repeatable:
            raise PolicyError(
                f"{name_of(self._source)} samples or remembers: one observation got different "
                f"outputs, even in eval mode. So it has no exact gradient. {STOP_DROPOUT}"
            )
        torch = sys.modules["torch"]
        with torch.enable_grad():
            return torch.cat(self._run(self._call, shown, masks))

    def _find_call(self, shown: NDArray[Any], masks: Masks) -> _Call:
        """Return a way to call the network that works, found by trying each type of input in turn.

        Whole batches are used only if they give the same outputs as single observations do.
        """
        failures: list[PolicyError] = []

        def attempt(call: _Call, step: int = 1) -> Floats | None:
            try:
                return self._outputs(call, shown[::step].copy(), masks[::step].copy())[::step]
            except PolicyError as failure:
                failures.append(failure)
                return None

        for types in self._possible_types(shown):
            calls = [_Call(*types, "batch of one"), _Call(*types, "one")]
            if not (is_module(self._source) or self._takes_masks):
                calls.reverse()  # such a function is documented to take one observation
            alone = {it.feeding: found for it in calls if (found := attempt(it)) is not None}
            if is_module(self._source):
                # A `forward` that ends in `[0]` drops the batch axis, or else all but one action.
                alone = {it: found for it, found in alone.items() if found.ndim == 2} or alone
            if not alone:
                continue
            # A network that works along axis 0, as softmax(dim=0) does, must not get a batch axis.
            single = _Call(*types, "one" if "one" in alone else "batch of one")
            # Asking in reverse order shows up both random outputs and a memory of earlier calls.
            self.is_repeatable = _agree(attempt(single, step=-1), alone[single.feeding])
            if not self.is_repeatable:
                return single
            batch = _Call(*types, "batch")
            together = attempt(batch)
            require_no_fixed_key(self._source, partial(attempt, batch), together)
            if _agree(together, next(iter(alone.values()))):
                return batch
            require_no_fixed_key(self._source, partial(attempt, single), alone[single.feeding])
            return single
        raise self._explained(failures)

    def _possible_types(self, shown: NDArray[Any]) -> list[tuple[_Conversion, _Conversion]]:
        """List the conversions of observations and masks to try, the likeliest first."""
        arrays = [(_UNCHANGED, _UNCHANGED), (_FLOAT_ARRAY, _UNCHANGED)]
        if shown.dtype.kind not in "biuf":
            if is_module(self._source):
                raise PolicyError(
                    f"A torch module takes numbers, but an observation here is {self._interface}. "
                    "Pass the env that it was trained on."
                )
            return arrays[:1]
        if not (torch := sys.modules.get("torch")):
            return arrays
        module = _module_of(self._source)
        like = next(iter([]) if module is None else module.parameters(), torch.zeros(0))
        device = "" if like.is_cpu else f", device='{like.device}'"
        floats, integers, booleans = (
            _Conversion(
                partial(torch.tensor, dtype=dtype, device=like.device),
                f"torch.tensor({{}}, dtype={dtype}{device})",
            )
            for dtype in (like.dtype, torch.long, torch.bool)
        )
        inputs = [floats, integers] if shown.dtype.kind in "iu" else [floats]
        if _has_layer(module, "Embedding"):
            inputs.reverse()  # so that an error is reported for the type that it needs
        tensors = list(product(inputs, [booleans, floats][: 1 + self._takes_masks]))
        return tensors + arrays if is_module(self._source) else arrays + tensors

    def _outputs(self, call: _Call, shown: NDArray[Any], masks: Masks) -> Floats:
        with sys.modules["torch"].no_grad() if "torch" in sys.modules else nullcontext():
            pieces = self._run(call, shown, masks)
        found = [as_array(piece) for piece in pieces if piece is not None]
        if len({piece.shape[1] for piece in found}) > 1:
            raise _Unreadable(
                f"{name_of(self._source)} must always return one number, or always {self._actions}."
            )
        rows = np.concatenate(found) if found else np.empty((0, 1))
        outputs = np.full((len(shown), rows.shape[1]), np.nan)
        outputs[np.repeat([it is not None for it in pieces], len(shown) // len(pieces))] = rows
        return outputs if outputs.shape[1] > 1 else outputs[:, 0]

    def _run(self, call: _Call, shown: NDArray[Any], masks: Masks) -> list[Any]:
        """Run the network on these observations, and return a list with the result of each call.

        A result is a 2-D array or tensor, or None where a value function has no estimate.
        """
        inputs: Any = [(shown, masks)]
        if call.feeding == "batch of one":
            inputs = zip(shown[:, None], masks[:, None], strict=True)
        elif call.feeding == "one":
            inputs = zip(self._interface.unbatch(shown), masks, strict=True)
        pieces, rows = [], len(shown) if call.feeding == "batch" else 1
        with evaluation_mode(_module_of(self._source)):
            for given, mask in inputs:
                try:
                    second = [call.masks.apply(mask)] if self._takes_masks else []
                    output = self._source(call.observations.apply(given), *second)
                except InputError:
                    raise
                except (Exception, SystemExit) as error:
                    what = "one observation" if call.feeding == "one" else "a batch"
                    raise PolicyError(
                        f"{name_of(self._source)} raised {quoted(error)} It was given {what} of "
                        f"shape {np.shape(given)}{', and the mask' * self._takes_masks}."
                    ) from error
                pieces.append(self._numbers_in(output, rows, call))
        return pieces

    def _numbers_in(self, output: Any, rows: int, call: _Call) -> Any:
        """Pick the numbers that the role needs out of an output, such as `(logits, value)`.

        They are returned with one row for each observation. Raise if it is unclear which they are.
        """
        if output is None and call.feeding == "one" and self._role != "policy":
            return None
        if isinstance(output, Mapping) and output.keys() <= set(range(self._actions)):
            output = [output.get(action, np.nan) for action in range(self._actions)]
        parts = {key: numbers_of(part) for key, part in parts_of(output).items()}
        widths = {key: _width(part, rows) for key, part in parts.items()}
        wanted = {1} if self._role == "critic" else {self._actions, *[1] * (len(parts) == 1)}
        fitting = [key for key in parts if widths[key] in wanted]
        holds_an_action = any(widths[key] == 1 and is_whole(parts[key]) for key in parts)
        is_plain = len(parts) == 1 or not (holds_an_action or self._role == "values")
        if len(fitting) == 1 and is_plain:
            return parts[fitting[0]].reshape(rows, -1)
        if len(parts) > 1:
            raise self._several_outputs(parts, widths, call)
        [numbers] = parts.values()
        found = f"the shape {tuple(numbers.shape)}" if is_numeric(numbers) else repr(output)[:80]
        row = f"{self._actions} numbers (one for each action)"
        right = {"policy": row, "critic": "a number", "values": f"a number, or {row}"}[self._role]
        if _has_layer(self._source, "Embedding"):
            found += (
                ". If it takes the number of a state, pass a function that works that number out, "
                "as in lambda obs: net(torch.tensor(state_number(obs))).argmax()"
            )
        raise _Unreadable(
            f"The output of {name_of(self._source)} for an observation must be {right}. "
            f"It returned {found}."
        )

    def _explained(self, failures: list[PolicyError]) -> PolicyError:
        """Return the most helpful error to show, when every way of calling the network failed."""
        for failure in failures:
            if isinstance(failure, _Unreadable):  # it ran, so its output is the trouble
                return failure
        by_cause = {str(it.__cause__): str(it) for it in reversed(failures[:2])}
        message = " ".join(reversed(by_cause.values()))
        message += f" An observation here is {self._interface}."
        cause = failures[0].__cause__
        if isinstance(cause, RuntimeError) and re.search("shape|size", str(cause)):
            message += " If it expects others, pass the env that it was trained on."
        error = PolicyError(message)
        error.__cause__ = cause
        return error

    def _several_outputs(
        self, parts: dict[Any, Any], widths: dict[Any, int | None], call: _Call
    ) -> PolicyError:
        shapes = ", ".join(str(tuple(part.shape)) for part in parts.values())
        message = f"{name_of(self._source)} returns {len(parts)} things, of the shapes {shapes}."
        width = 1 if self._role == "critic" else self._actions
        keys = [key for key in parts if widths[key] == width and not is_whole(parts[key])]
        if self._role == "policy" and not keys:
            keys = [key for key in parts if widths[key] == 1 and is_whole(parts[key])]
        if not keys:
            return _Unreadable(f"{message} None of them has {width} for each observation.")
        part, picked, ending = parts[keys[0]], f"[{keys[0]!r}]", ""
        is_row = self._role == "policy" and not is_whole(part)
        if is_row and not are_probabilities(as_array(part).reshape(-1, width)).all():
            ending = ".argmax()"
        wrapper = self._wrapper(call, f"{{}}{picked}{ending}")
        use = f"play {picked} greedily" if ending else f"use {picked}"
        return _Unreadable(f"{message} To {use}, {wrapper}")

    def _one_output(self, outputs: Floats) -> PolicyError:
        message = (
            f"{name_of(self._source)} returns one number for an observation, such as "
            f"{outputs[~np.isin(outputs, range(self._actions))][0]:.3g}, and there are "
            f"{self._actions} actions."
        )
        if self._actions > 2:
            return PolicyError(f"{message} Pass the network that has an output for each action.")
        if not is_module(self._source):
            return PolicyError(f"{message} If p is the probability of action 1, return [1 - p, p].")
        is_probability = ((outputs >= 0) & (outputs <= 1)).all()
        meaning = "probability" if is_probability else "logit"
        number = "{}.item()" if is_probability else "1 / (1 + np.exp(-{}.item()))"
        wrapper = self._wrapper(self._call, f"[1 - (p := {number}), p]")
        return PolicyError(f"{message} If it is the {meaning} of action 1 (take a card), {wrapper}")

    def _wrapper(self, call: _Call, result: str) -> str:
        """Return the end of an error message, which shows a lambda to pass in place of the network.

        `result` is the lambda's body, with `{}` where the network's call goes, as in "{}.argmax()".
        """
        arguments = [call.observations.code.format("obs"), call.masks.code.format("mask")]
        if call.feeding != "one":
            arguments = [f"{it}[None]" if "(" in it else f"np.array([{it}])" for it in arguments]
        body = result.format(f"net({', '.join(arguments[: 1 + self._takes_masks])})")
        code = f"lambda obs: {body}"
        if self._takes_masks:
            code = f"bj.per_observation(lambda obs, mask: {body})"
        needs_eval = _has_layer(_module_of(self._source), "Dropout", "BatchNorm")
        return f"and with net as your network, {'call net.eval() and ' * needs_eval}pass: {code}"


class NetworkAsPolicy:
    """Turns a network's outputs into actions or action probabilities.

    Probabilities are used as they are. Q-values and logits are played greedily, or with
    `stochastic`, put through a softmax.
    """

    def __init__(self, network: Network, stochastic: bool) -> None:
        self.network = network
        self.read_as: str | None = None
        if network.gives_probabilities:
            self.read_as = PROBABILITIES
        elif not network.gives_actions:
            self.read_as = SAMPLED if stochastic else GREEDY

    def __call__(self, shown: NDArray[Any], masks: Masks) -> NDArray[Any]:
        outputs = self.network.outputs(shown, masks)
        if self.read_as not in (GREEDY, SAMPLED):
            return outputs
        best = np.where(masks, outputs, -np.inf).max(axis=1)
        for row in np.flatnonzero(~np.isfinite(best))[:1]:
            raise PolicyError(
                f"The network returned {outputs[row].tolist()} for the observation "
                f"{shown[row].tolist()}. Outputs must be finite: its training may have diverged."
            )
        return (greedy if self.read_as == GREEDY else softmax)(outputs, masks)


class _Unreadable(PolicyError):
    """A network ran, but returned something other than the numbers that were wanted."""


def is_module(thing: Any) -> bool:
    return "torch" in sys.modules and isinstance(thing, sys.modules["torch"].nn.Module)


@contextmanager
def evaluation_mode(module: Any) -> Iterator[None]:
    """Put a torch module in eval mode for a `with` block, and then restore its earlier mode.

    This turns off dropout and batch statistics. `module` may be None. `module.eval()` is not used
    because it calls `module.train(False)`, and many users name their training loop `train`.
    """
    training = [part for part in module.modules() if part.training] if is_module(module) else []
    try:
        for part in training:
            part.training = False
        yield
    finally:
        for part in training:
            part.training = True


def _width(numbers: Any, rows: int) -> int | None:
    """Return how many numbers an output has for each observation, or None if that is unclear."""
    shape = tuple(numbers.shape)
    if not is_numeric(numbers) or (rows > 1 and shape[:1] != (rows,)):
        return None
    lengths = [length for length in shape[rows > 1 :] if length != 1]
    return None if len(lengths) > 1 else max(lengths, default=1)


def _agree(together: Floats | None, alone: Floats) -> bool:
    if together is None or together.shape != alone.shape:
        return False
    return bool(np.allclose(together, alone, rtol=NOISE, atol=NOISE / 10, equal_nan=True))


def _module_of(source: Any) -> Any:
    """Return `source` if it is a torch module, or its module if it is a method, or else None."""
    owner = getattr(source, "__self__", source)
    return owner if is_module(owner) else None


def _has_layer(module: Any, *names: str) -> bool:
    layers = module.modules() if is_module(module) else []
    return any(type(layer).__name__.startswith(names) for layer in layers)


def _forward_takes_masks(module: Any) -> bool:
    """Return True if a module's `forward` takes the masks. Raise if it needs other arguments."""
    # A wrapper such as `DataParallel` or `torch.compile` hands its `*args` to its only child.
    while _takes_any_arguments(module.forward) and len(children := list(module.children())) == 1:
        [module] = children
    names = required_parameters(module.forward)
    for name in [name for name in names[1:] if not is_for_masks(name)][:1]:
        raise PolicyError(
            f"The forward method of {name_of(module)} needs {name}, but a module is given only "
            f"observations and masks. If {name} is the mask, call it mask. If it is a memory, see "
            "with_memory. If it is a setting, give it a default value."
        )
    return takes_masks(module.forward, if_any_number=False, fix="torch.nn.Sequential(net)")


def _takes_any_arguments(function: Any) -> bool:
    return any(it.kind is it.VAR_POSITIONAL for it in parameters_of(function)[:1])


def _require_forward(module: Any, interface: Interface) -> None:
    """Raise `PolicyError` for a torch module with no `forward`, such as CleanRL's `Agent`.

    If one of its submodules looks like the actor, the message suggests passing that.
    """
    if getattr(module.forward, "__func__", None) is not sys.modules["torch"].nn.Module.forward:
        return
    message = f"{name_of(module)} has no forward method, so it cannot be called."
    for name, child in module.named_children():
        with suppress(PolicyError):
            if not Network(child, interface).gives_actions:
                message += (
                    f" Its part {name} takes an observation and has an output for each action. "
                    f"If that is the policy, and with net as your network, pass: net.{name}"
                )
                break
    else:
        message += (
            " Pass the layers that lead from an observation to the logits, as in "
            "torch.nn.Sequential(net.body, net.actor)."
        )
    raise PolicyError(message)
