"""The decorators for compiled code. Numba is imported only when something must be compiled."""

import os
import threading
from collections.abc import Callable
from functools import cached_property, update_wrapper
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.interpreter import interpreted

Function = TypeVar("Function", bound=Callable[..., Any])

ROW_WIDTH = 32  # of the arrays that a `rowwise` helper takes

# A step is one decision at one table, or as much other work.
STEPS_WORTH_COMPILING = 20_000  # they take as long in Python as loading Numba and its cache
STEPS_WORTH_SPECIALISING = 10**7

_JIT_IS_OFF = os.environ.get("NUMBA_DISABLE_JIT", "0") != "0"
_new_helpers: list[tuple[Any, int | None]] = []  # not yet known to Numba; each with its row width
_lock = threading.Lock()


def inlined(function: Function) -> Function:
    """Mark a helper that kernels call. To Python it stays a plain function."""
    _new_helpers.append((function, None))
    return function


def rowwise(function: Function) -> Function:
    """Mark a helper such as `out[:] = a * b + c`, of floats and contiguous rows of `ROW_WIDTH`."""
    _new_helpers.append((function, ROW_WIDTH))
    return function


def kernel(function: Function) -> Function:
    """Mark an entry point that Python calls. It releases the GIL and is cached on disk.

    A kernel can call helpers, but no other kernel.
    """
    return cast(Function, Kernel(function))


class Kernel:
    """A function that is compiled on its first call, or as `for_steps` decides."""

    def __init__(self, function: Any) -> None:
        self.function = function
        self._steps = 0.0
        self._specialised: dict[bytes, Kernel] = {}
        update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)

    @cached_property
    def compiled(self) -> Callable[..., Any]:
        if _JIT_IS_OFF:
            return interpreted(self.function, only_records=True)
        from blackjack_env.compiled import compiler

        with _lock:
            while _new_helpers:
                compiler.register(*_new_helpers.pop())
            return compiler.entry_point(self.function)

    def for_steps(
        self, steps: float, compiled_rules: NDArray[Any] | None = None
    ) -> Callable[..., Any]:
        """The kernel in the form that suits a job of this size. All give the same results.

        It is plain Python until its jobs add up to enough to compile for. A long job gets a copy
        in which `rules_in` gives these rules as constants, so that no rule is ever tested.
        """
        self._steps += steps
        if self._steps < STEPS_WORTH_COMPILING or _JIT_IS_OFF:
            return interpreted(self.function)
        if compiled_rules is None or steps < STEPS_WORTH_SPECIALISING:
            return self.compiled
        key = compiled_rules.tobytes()
        if key not in self._specialised:
            # Globals in place of a closure, which Numba would not find again in its cache.
            fixed = FunctionType(_fixed_rules.__code__, globals() | {"_RULES": compiled_rules})
            scope = self.function.__globals__ | {"rules_in": inlined(fixed)}
            self._specialised[key] = Kernel(FunctionType(self.function.__code__, scope))
        return self._specialised[key].compiled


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
