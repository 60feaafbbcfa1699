"""The error raised for bad input, and the checks that many modules share."""

import difflib
from collections.abc import Iterable
from importlib.util import find_spec
from numbers import Real


class InputError(ValueError):
    """The error for input that cannot be used. Its message names the cause and the fix.

    It is a `ValueError`. Commands print its message as one line, with no traceback.

    Example:
        >>> try:
        ...     bj.simulate("twist", "optimal", rounds=0)
        ... except bj.InputError as error:
        ...     print(error)
        rounds must be a whole number from 1 to 10,000,000,000,000, not 0.
    """


def suggestion(word: str, known: Iterable[str]) -> str:
    """Suggest the known word that is nearest to an unknown one, or else list them all."""
    known = list(known)
    nearest = difflib.get_close_matches(word, known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {', '.join(known)}."


def whole_number(name: str, value: object, low: int, high: int) -> int:
    """Return `value` as an int, if it is a whole number (1e6 is one) from `low` to `high`."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number: float = value  # type: ignore[assignment]
        if low <= number <= high and number == int(number):
            return int(number)
    raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def require_extra(extra: str, package: str) -> None:
    """Raise an error if `package` is missing, naming the pip extra that installs it."""
    if not find_spec(package):
        raise InputError(f"This needs {package}: pip install 'blackjack-env[{extra}]'.")
