"""The decorators and records of compiled code, and the choice of when to compile.

Numba is imported only when something must be compiled or loaded from the cache.
"""

import os
import threading
from collections.abc import Callable
from functools import cache, cached_property, partial, update_wrapper
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.interpreter import interpreted, interpreted_on

if TYPE_CHECKING:
    from blackjack_env.compiled.background import BackgroundJob
    from blackjack_env.compiled.compiler import CompiledKernel

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # one element of an array whose dtype was made by `record`
Records = NDArray[Any]

ROW_WIDTH = 32  # the length of the arrays that a `rowwise` helper takes

# A job's size is counted in steps. A step is one decision in one game, or as much other work.
STEPS_WORTH_COMPILING = 20_000  # these take as long in Python as loading Numba and its cache
STEPS_WORTH_SPECIALISING = 10**7
# The same threshold for a `BoundKernel`, whose caller never says how many steps will follow.
STEPS_BETWEEN_CACHE_CHECKS = 2_000
STEPS_WORTH_WAITING = 500_000  # these take about twice as long in Python as the compile

_JIT_IS_OFF = os.environ.get("NUMBA_DISABLE_JIT", "0") != "0"
_new_helpers: list[tuple[Any, int | None]] = []  # not yet known to Numba; each with its row width
_lock = threading.Lock()


def record(**fields: Any) -> np.dtype[Any]:
    """Return a dtype whose fields are attributes. Compiled code keeps its state in such records."""
    return np.dtype((np.record, list(fields.items())))


def inlined(function: Function) -> Function:
    """Mark a function as one that compiled code may call. Python can still call it as usual."""
    _new_helpers.append((function, None))
    return function


def rowwise(function: Function) -> Function:
    """Mark a function such as `out[:] = a * b + c`, so that it is compiled to run faster.

    It then uses the processor's instructions that add or multiply several numbers at once (SIMD).
    Each argument must be a float, or a contiguous array of exactly `ROW_WIDTH` floats.
    """
    _new_helpers.append((function, ROW_WIDTH))
    return function


def kernel(function: Function) -> Function:
    """Make a function a *kernel*: one that Numba compiles, and that Python code calls.

    It releases the GIL, and its machine code is cached on disk. It can call functions marked
    `@inlined` or `@rowwise`, but no other kernel.
    """
    return cast(Function, Kernel(function))


class Kernel:
    """A function that Numba compiles on its first call.

    To avoid compiling for a small job, call the result of `for_steps` instead.
    """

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
        return _compiled_kernel(self.function).for_any_types()

    def for_steps(
        self, steps: float, compiled_rules: NDArray[Any] | None = None
    ) -> Callable[..., Any]:
        """Return this function as plain Python or as compiled code, whichever is quicker overall.

        `steps` is the size of the job, counted in game decisions. The function runs as plain Python
        until its jobs add up to `STEPS_WORTH_COMPILING`. A very long job gets its own compiled
        copy, in which `compiled_rules` are constants, so that the compiler can remove every test of
        a rule. The results are the same in each case.
        """
        self._steps += steps
        if self._steps < STEPS_WORTH_COMPILING or _JIT_IS_OFF:
            return interpreted(self.function)
        if compiled_rules is None or steps < STEPS_WORTH_SPECIALISING:
            return self.compiled
        key = compiled_rules.tobytes()
        if key not in self._specialised:
            # The rules are a global, as Numba would not find a closure again in its cache.
            fixed = FunctionType(_fixed_rules.__code__, globals() | {"_RULES": compiled_rules})
            scope = self.function.__globals__ | {"rules_in": inlined(fixed)}
            self._specialised[key] = Kernel(FunctionType(self.function.__code__, scope))
        return self._specialised[key].compiled


class BoundKernel:
    """A function with its array arguments fixed: `step(number)` calls `function(*arrays, number)`.

    It runs as plain Python until its compiled code is ready, so that a single env never stands
    still for a compile that would cost more than it saves.
    """

    def __init__(self, function: Callable[..., Any], *arrays: NDArray[Any]) -> None:
        self._function, self._arrays = function, arrays
        self._progress = _progress_of(function)
        self.step: Callable[[int], Any] = self._step_until_compiled

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy or pickle only the arrays, as both forms of the kernel point into their memory."""
        return BoundKernel, (self._function, *self._arrays)

    def _step_until_compiled(self, number: int) -> Any:
        if _JIT_IS_OFF or not self._progress.is_ready(self._arrays):
            return self._interpreted(number)
        self.step = partial(self._progress.compile(self._arrays), *self._arrays)
        return self.step(number)

    @cached_property
    def _interpreted(self) -> Callable[[int], Any]:
        return interpreted_on(self._function, *self._arrays)


class _CompileProgress:
    """Decides when a function that has been running as plain Python switches to compiled code.

    Every few thousand steps it looks in the cache. If the code is not there, it has a child
    process compile it. Where that cannot help this run (one core, no cache) or takes too long, the
    caller waits for the compile, but only after playing long enough to make that worthwhile.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._steps, self._ready = function, 0, False
        self._background: BackgroundJob | None = None

    def is_ready(self, arrays: tuple[NDArray[Any], ...]) -> bool:
        """Count a step, and return whether it is time to call `compile`."""
        self._steps += 1
        if not self._ready and self._steps % STEPS_BETWEEN_CACHE_CHECKS == 0:
            self._ready = self._kernel.is_cached_for((*arrays, 0))
            if not self._ready:
                self._compile_in_background(arrays)
        return self._ready or self._steps > STEPS_WORTH_WAITING

    def compile(self, arrays: tuple[NDArray[Any], ...]) -> Callable[..., Any]:
        """Return the compiled code, from the cache if it is there."""
        if self._background:
            self._background.stop()
        return self._kernel.for_types_of((*arrays, 0))

    def __reduce__(self) -> tuple[Any, ...]:
        return _progress_of, (self._function,)

    @cached_property
    def _kernel(self) -> "CompiledKernel":
        # The Python around a single step takes far longer than unoptimised machine code does.
        return _compiled_kernel(self._function, optimised=False)

    def _compile_in_background(self, arrays: tuple[NDArray[Any], ...]) -> None:
        from blackjack_env.compiled.background import BackgroundJob

        if self._kernel.lock_file and not self._background:
            self._background = BackgroundJob(partial(self.compile, arrays), self._kernel.lock_file)


@cache
def _progress_of(function: Callable[..., Any]) -> _CompileProgress:
    return _CompileProgress(function)


def _compiled_kernel(function: Any, optimised: bool = True) -> "CompiledKernel":
    from blackjack_env.compiled import compiler

    with _lock:
        while _new_helpers:
            compiler.register(*_new_helpers.pop())
        return compiler.CompiledKernel(function, optimised)


@inlined
def rules_in(compiled_rules: NDArray[Any]) -> Any:
    """Return the rules, which are the only record in the array `compiled_rules`.

    For a very long job, `Kernel.for_steps` replaces this function with one that returns a constant.
    """
    return compiled_rules[0]


_RULES: Any = None  # set for each copy of `_fixed_rules`


def _fixed_rules(compiled_rules: NDArray[Any]) -> Any:
    return _RULES[0]


@inlined
def unsigned_range(first: int, stop: int) -> range:
    """Return a range of unsigned indices, which compiled code need not test for being negative."""
    return range(np.uint64(first), np.uint64(stop))
