"""Calls a user's function as a policy, and suggests a fix when the call fails.

A fix is a *wrapper*: a line of code, such as `lambda obs: f(tuple(obs))`, that calls the user's
function `f` in another way. Fixes are never guessed from an exception. Several wrappers are run on
real observations, and an error message shows one only if it gave a valid answer to all of them.
"""

import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Masks
from blackjack_env.errors import InputError
from blackjack_env.policies.answers import are_probabilities, as_array
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.protocols import PolicyError, name_of, quoted
from blackjack_env.rules import Rules

_PLAIN_ACTION = (int, np.integer, np.bool_)

# The text with which a suggested wrapper starts. In its body, `f` is the user's function.
_OF_ONE = "lambda obs: "
_OF_A_BATCH = "lambda observations, masks: "
_OF_ONE_AND_MASK = "bj.per_observation(lambda obs, mask: "

# Words in a parameter's name, and the field that such a parameter usually stands for.
_FIELD_WORDS = {
    "usable_ace": "ace|soft",
    "dealer_upcard": "dealer|up|show",
    "hand_value": "total|sum|hand|player|score",
}


@dataclass
class PerObservation:
    """Makes a function of one observation take a batch, by calling it on each row in turn."""

    function: Callable[..., Any]
    takes_mask: bool
    interface: Interface | None = None

    def __post_init__(self) -> None:
        self.__name__ = name_of(self.function)
        self.repeatable = getattr(self.function, "repeatable", False)

    def __call__(self, observations: NDArray[Any], masks: Masks) -> NDArray[Any]:
        answers = []
        each = self.interface.unbatch(observations) if self.interface else observations
        for row, observation in enumerate(each):
            try:
                if self.takes_mask:
                    answer = self.function(observation, masks[row])
                else:
                    answer = self.function(observation)
            except InputError:
                raise
            except (Exception, SystemExit) as error:
                raise self._failure(raised(error), observations, masks, row, error) from error
            if (numbers := self._checked(answer, masks.shape[1])) is None:
                found = f"For an observation, it returned {str(answer)[:80]}."
                raise self._failure(f"{expected(masks)} {found}", observations, masks, row)
            answers.append(numbers)
        if len({answer.shape for answer in answers}) > 1:
            raise PolicyError("The function must always return an action, or always probabilities.")
        return np.array(answers)

    def _checked(self, answer: Any, actions: int) -> NDArray[Any] | None:
        """Return the answer as an array, or None unless it is one number or one for each action."""
        if isinstance(answer, _PLAIN_ACTION):  # the usual case, kept quick
            return np.asarray(answer)
        if self.interface and self.interface.shows_text:
            return as_array(answer).squeeze()  # a reply may be words
        if isinstance(answer, tuple) and len(parts_of(answer)) > 1:
            return None
        numbers = numbers_of(answer)
        numbers = (numbers if isinstance(numbers, np.ndarray) else as_array(numbers)).squeeze()
        return numbers if is_numeric(numbers) and numbers.shape in ((), (actions,)) else None

    def _failure(
        self, cause: str, shown: Any, masks: Masks, row: int, error: BaseException | None = None
    ) -> PolicyError:
        message = f"{cause} It is given one observation{' and its mask' * self.takes_mask}"
        if not (interface := self.interface):
            return PolicyError(f"{message}.")
        if interface.sizes:
            message += f", here {shown[row].tolist()}"
        advice = _advice(self.function, interface, shown[[row]], masks[[row]], self.takes_mask)
        return PolicyError(f"{message}: {interface}.{line_of(error)}{advice}")


def raised(error: BaseException) -> str:
    return f"The policy raised {quoted(error)}"


def expected(masks: Masks) -> str:
    return (
        f"The policy must return an action's number (0 sticks, 1 takes a card), or "
        f"{masks.shape[1]} probabilities, for each observation."
    )


def line_of(error: BaseException | None) -> str:
    """Return a sentence that names the line of the user's file where the error arose, or "".

    The commands print no traceback, so the error message has to say this.
    """
    frames = traceback.extract_tb(error.__traceback__)[1:] if error else []
    path = Path(frames[0].filename if frames else "")
    if not path.suffix or "site-packages" in path.parts:
        return ""
    line = [frame.lineno for frame in frames if frame.filename == frames[0].filename][-1]
    return f" It failed at line {line} of {path.name}."


def advice_for_batch_function(
    function: Callable[..., Any], interface: Interface, shown: NDArray[Any], masks: Masks
) -> str:
    """Return a sentence on how to fix a function that failed on this batch, or "" for no fix."""
    if advice := _advice(function, interface, shown, masks, None):
        return advice
    names = required_parameters(function)
    if len(names) > 1 and not is_for_masks(names[1]):
        return (
            f" Its second parameter, {names[1]}, gets the masks. If it is for something else, "
            f"give it a value yourself: lambda obs: f(obs, {names[1]}=...)"
        )
    return ""


def require_no_setting(function: Any, interface: Interface) -> None:
    """Raise `PolicyError` for a function such as `f(obs, epsilon)` or `f(key, obs)`.

    It would be given the masks as its second argument, and might give wrong results with no error.
    """
    names = required_parameters(function)
    if len(names) > 1 and re.fullmatch("obs(ervations?)?", names[1]):
        raise PolicyError(
            f"{name_of(function)} takes {names[0]} first, but a policy is given the observation "
            f"first. With f as your function, pass: lambda obs: f({names[0]}, obs)"
        )
    if setting := _setting_of(function):
        advice = "" if interface.shows_text else _wrapper(function, interface, interface.sample())
        raise PolicyError(
            f"The second parameter of {name_of(function)} would be given the masks, but it is "
            f"called {setting[0]}. Give {setting[0]} a value yourself.{advice}"
        )


def takes_masks(function: Any, if_any_number: bool = True, fix: str = "lambda obs: f(obs)") -> bool:
    """Return True if the function's second parameter is for the action masks.

    A setting with a default, such as `epsilon=0.1`, is not. `if_any_number` is the result for a
    function with `*args`. If the parameter's purpose is unclear, raise an error that suggests
    `fix`.
    """
    parameters = parameters_of(function)[:2]
    if any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters):
        return if_any_number
    if len(parameters) < 2 or (second := parameters[1]).kind > second.POSITIONAL_OR_KEYWORD:
        return False
    if second.default is None and "mask" not in second.name:
        raise PolicyError(
            f"{second.name}=None of {name_of(function)} may or may not be for the masks. Drop its "
            f"default if it is. If it is a memory, see with_memory. To leave it out, pass: {fix}"
        )
    return second.default is None or second.default is second.empty


def parts_of(output: Any) -> dict[Any, Any]:
    """Split an output such as `(logits, value)` into a dict of its parts, by index or by key.

    A tuple of plain numbers, such as `(0.3, 0.7)`, stays one part, unless it looks like `(action,
    log_prob)`.
    """
    if isinstance(output, Mapping):
        return dict(output)
    if isinstance(output, list) and output and hasattr(output[-1], "requires_grad"):
        if len({np.shape(part) for part in output}) > 1:
            return dict(enumerate(output))
    elif isinstance(output, tuple) and output:
        numbers = [numbers_of(part) for part in output]
        is_row = all(is_numeric(it) and not it.shape for it in numbers)
        if not is_row or (is_whole(numbers[0]) and not is_whole(numbers[-1])):
            return dict(enumerate(output))
    return {0: output}


def numbers_of(part: Any) -> Any:
    """Return a tensor as it is, a distribution as its probabilities, and the rest as an array."""
    if type(part).__module__ == "torch.distributions.bernoulli":  # `probs` is that of action 1
        return sys.modules["torch"].stack([1 - part.probs, part.probs], dim=-1)
    part = getattr(part, "probs", part)
    if hasattr(part, "requires_grad"):
        return part
    try:
        return as_array(part)
    except ValueError:  # its rows have different lengths
        return np.array(None)


def is_numeric(numbers: Any) -> bool:
    return not isinstance(numbers, np.ndarray) or numbers.dtype.kind not in "OSU"


def is_whole(numbers: Any) -> bool:
    return "int" in str(numbers.dtype) or "bool" in str(numbers.dtype)


def _advice(
    function: Any, interface: Interface, shown: Any, masks: Masks, with_mask: bool | None
) -> str:
    """Return a sentence on how to fix a function that failed, or "" if no fix is found.

    `with_mask` says how it was called: None for a batch, True for one observation and its mask, and
    False for one observation alone.
    """
    if interface.shows_text:  # each trial might be a paid request to a language model
        return ""
    sample, sample_masks = interface.sample()
    trial = np.concatenate([shown, sample]), np.concatenate([masks, sample_masks])
    as_called = {
        None: (_OF_A_BATCH, "f(observations, masks)"),
        True: (_OF_ONE_AND_MASK, "f(obs, mask)"),
        False: (_OF_ONE, "f(obs)"),
    }[with_mask]
    # If some observations get through, then the way of passing them is not the trouble.
    singly = (
        _run(function, interface, *as_called, sample[[at]], sample_masks[[at]]) for at in range(8)
    )
    always_raises = not any(singly)
    if found := _completed(function, interface, *as_called, *trial):
        failed_only_once = found[1] == as_called[1]
        return "" if failed_only_once else _in_words(as_called[0], *found)
    if (always_raises or with_mask is None) and (advice := _wrapper(function, interface, trial)):
        return advice
    gym = Interface(Rules.preset("sutton-barto"), encoding="blackjack-v1")
    if interface.is_native and always_raises:
        for start, call in [as_called, *_calls(function, gym)]:
            if _completed(function, gym, start, call, *gym.sample()):
                return (
                    f" It runs on {gym}, so it may be written for Gymnasium's env. If so, score "
                    'it on "Blackjack-v1".'
                )
    return ""


def _wrapper(function: Any, interface: Interface, trial: tuple[Any, Masks]) -> str:
    """Try other ways to call a function. Return advice that shows the first one that works."""
    for start, call in _calls(function, interface):
        if found := _completed(function, interface, start, call, *trial):
            return _in_words(start, *found)
    return ""


def _in_words(start: str, condition: str, body: str) -> str:
    code = f"{start}{body}{')' * (start == _OF_ONE_AND_MASK)}"
    use = f"{condition}, and with" if condition else "With"
    return f" A wrapper makes it run. {use} f as your function, pass: {code}"


def _calls(function: Any, interface: Interface) -> Iterator[tuple[str, str]]:
    """Yield other ways to call a function, each as the two halves of a lambda's source code.

    An example is `("lambda obs: ", "f(tuple(obs))")`.
    """
    names = required_parameters(function)
    if len(names) > 1 and is_for_masks(names[1]):
        yield _OF_ONE_AND_MASK, "f(obs, mask)"
        return
    if setting := _setting_of(function):
        yield _OF_ONE, "f(obs, {}={})".format(*setting)
        yield _OF_A_BATCH, "f(observations, {}={})".format(*setting)
        return
    if len(names) > 1 and interface.sizes and not interface.wrappers:
        fields = [_field_named(name, interface) for name in names]
        if None not in fields and len(set(fields)) == len(names):
            pairs = (f"{name}=obs[{at}]" for name, at in zip(names, fields, strict=True))
            yield _OF_ONE, f"f({', '.join(pairs)})"
    if len(names) > 1:
        yield _OF_ONE, "f(*obs)"
        return
    yield from ((_OF_ONE, f"f({it})") for it in ("tuple(obs)", "np.array(obs)", "*obs"))
    yield _OF_ONE, "f(torch.tensor(obs, dtype=torch.float32))"
    yield _OF_A_BATCH, "f(observations)"
    yield _OF_A_BATCH, "f(torch.tensor(observations, dtype=torch.float32))"


def _completed(
    function: Any, interface: Interface, start: str, call: str, shown: Any, masks: Masks
) -> tuple[str, str] | None:
    """Try the code `call`, and add whatever turns its output into actions or probabilities.

    For example, `f(obs)` becomes `np.argmax(f(obs), -1)` if it gives Q-values. Return a phrase that
    says what was assumed, and the new code. Return None if nothing works.
    """
    outputs, actions = _run(function, interface, start, call, shown, masks), masks.shape[1]
    if outputs and isinstance(outputs[0], Mapping) and outputs[0].keys() <= set(range(actions)):
        row = f"[{call}[action] for action in range({actions})]"
        return _completed(function, interface, start, row, shown, masks)
    parts = parts_of(outputs[0]) if outputs else {}
    is_split = len(parts) > 1 or any(isinstance(output, Mapping) for output in outputs)
    for key in parts:
        try:
            each = [as_array(numbers_of(it[key] if is_split else it)) for it in outputs]
            numbers = each[0] if start == _OF_A_BATCH else np.array([it.squeeze() for it in each])
        except (LookupError, TypeError, ValueError):
            continue
        code = f"{call}[{key!r}]" if is_split else call
        doubts = ["the fields are in its order"] * ("*obs" in call)
        doubts += [f"its choice is at [{key!r}]"] * is_split
        condition = f"If {' and '.join(doubts)}" if doubts else ""
        if not is_numeric(numbers) or numbers.shape not in (masks.shape, masks.shape[:1]):
            continue
        if numbers.ndim == 2:
            if are_probabilities(numbers).all():
                return condition, code
            return "To play its values greedily", f"np.argmax({code}{_listed(outputs[0])}, -1)"
        if np.isin(numbers, range(actions)).all():
            return condition, code
        if actions == 2 and start != _OF_A_BATCH and ((numbers >= 0) & (numbers <= 1)).all():
            return "If it gives the probability of action 1", f"[1 - (p := {code}), p]"
    return None


def _run(
    function: Any, interface: Interface, start: str, call: str, shown: Any, masks: Masks
) -> list[Any]:
    """Run the code `call` on these observations. Return a list of outputs, or [] if it raises.

    This is the very code that the advice would show, so the advice is known to run.
    """
    scope = {"f": function, "np": np, "torch": sys.modules.get("torch")}
    with suppress(Exception, SystemExit):
        if start == _OF_A_BATCH:
            return [eval(call, scope | {"observations": shown.copy(), "masks": masks.copy()})]
        code, each = compile(call, "wrapper", "eval"), interface.unbatch(shown.copy())
        return [eval(code, scope | {"obs": o, "mask": m}) for o, m in zip(each, masks, strict=True)]
    return []


def _listed(output: Any) -> str:
    """Return ".tolist()" if the output holds a torch tensor, which NumPy may not read, or ""."""
    return ".tolist()" * any(hasattr(it, "requires_grad") for it in parts_of(output).values())


def _field_named(name: str, interface: Interface) -> int | None:
    words = _FIELD_WORDS.items()
    field = name if name in interface.fields else None
    field = field or next((it for it, known in words if re.search(known, name.lower())), None)
    return interface.fields.index(field) if field in interface.fields else None


def _setting_of(function: Any) -> tuple[str, int] | None:
    """Find a second parameter such as `epsilon` or `temperature`, or return None.

    Return its name and a value to suggest for it: 0 for an epsilon, and 1 for a temperature.
    """
    for name in required_parameters(function)[1:2]:
        if match := re.match("(eps)|temp|tau$", name.lower()):
            return name, 0 if match[1] else 1
    return None


def is_for_masks(name: str) -> bool:
    return bool(re.search("^m$|^_|mask|legal|valid|avail|allow", name))


def required_parameters(function: Any) -> list[str]:
    """Return the names of the function's positional parameters that have no default value."""
    plain = (it for it in parameters_of(function) if it.kind <= it.POSITIONAL_OR_KEYWORD)
    return [it.name for it in plain if it.default is it.empty]


def parameters_of(function: Any) -> list[inspect.Parameter]:
    if not inspect.isbuiltin(function):  # the second parameter of dict.get is not a mask
        with suppress(
            TypeError, ValueError
        ):  # a callable that is written in C may have no signature
            return list(inspect.signature(function).parameters.values())
    return []
