"""The decorators for compiled code. Numba is imported only when something must be compiled."""

import threading
from collections.abc import Callable
from functools import cached_property, update_wrapper
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.interpreter import interpreted

Function = TypeVar("Function", bound=Callable[..., Any])

ROW_WIDTH = 64  # of the arrays that a `rowwise` helper takes

_new_helpers: list[tuple[Any, str]] = []  # not yet known to Numba; each with its decorator's name
_lock = threading.Lock()


def inlined(function: Function) -> Function:
    """Mark a helper that kernels call. To Python it stays a plain function."""
    _new_helpers.append((function, "inlined"))
    return function


def shared(function: Function) -> Function:
    """Mark a large helper that is cached by itself, so that it is compiled once for all kernels."""
    _new_helpers.append((function, "shared"))
    return function


def rowwise(function: Function) -> Function:
    """Mark a helper such as `out[:] = a * b + c`, of floats and contiguous rows of `ROW_WIDTH`."""
    _new_helpers.append((function, "rowwise"))
    return function


def kernel(function: Function) -> Function:
    """Mark an entry point that Python calls. It releases the GIL and is cached on disk.

    A kernel can call helpers, but no other kernel.
    """
    return cast(Function, Kernel(function))


class Kernel:
    """A function that is compiled on its first call."""

    def __init__(self, function: Any) -> None:
        self.function = function
        self._work = 0.0
        self._copies: dict[bytes, Kernel] = {}
        update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)

    @cached_property
    def compiled(self) -> Callable[..., Any]:
        from blackjack_env.compiled import compiler

        with _lock:
            while _new_helpers:
                compiler.register(*_new_helpers.pop())
            return compiler.entry_point(self.function)

    def for_job(self, size: float) -> Callable[..., Any]:
        """The kernel as plain Python, until the sizes of its jobs add up to 1; then compiled.

        Both give the same results. A size of 1 stands for about a second as plain Python, which
        is what importing Numba and loading from the cache would take.
        """
        self._work += size
        return self.compiled if self._work > 1 else interpreted(self.function)

    def for_one_rule_set(self, compiled_rules: NDArray[Any]) -> Callable[..., Any]:
        """A compiled copy in which `rules_in` gives a constant, so that no rule is ever tested."""
        key = compiled_rules.tobytes()
        if key not in self._copies:
            # Globals in place of a closure, which Numba would not find again in its cache.
            fixed = FunctionType(_fixed_rules.__code__, globals() | {"_RULES": compiled_rules})
            scope = self.function.__globals__ | {"rules_in": inlined(fixed)}
            self._copies[key] = Kernel(FunctionType(self.function.__code__, scope))
        return self._copies[key].compiled


@inlined
def rules_in(compiled_rules: NDArray[Any]) -> Any:
    return compiled_rules[0]


_RULES: Any = None  # set for each copy of `_fixed_rules`


def _fixed_rules(compiled_rules: NDArray[Any]) -> Any:
    return _RULES[0]


@inlined
def unsigned_range(first: int, stop: int) -> range:
    """Indices that spare each array access its test for counting from the end."""
    return range(np.uint64(first), np.uint64(stop))
