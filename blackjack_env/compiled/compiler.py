"""Everything that is asked of Numba.

The option `_nrt`, the naming of cache files, the compile event and replacing `compile` are not its
public interface. So its version is bounded, and tests/env/test_compiler.py holds each of them.
"""

import hashlib
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import njit
from numba.core import event
from numba.extending import overload

from blackjack_env.compiled import simd

# Compiled code never allocates, so it needs no reference counts (`_nrt`), which would otherwise
# cost two atomic operations each time an array is handed to a helper.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "forceinline": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_helpers: set[FunctionType] = set()
_shared: set[FunctionType] = set()


def register(helper: FunctionType, kind: str) -> None:
    _helpers.add(helper)
    cached = kind == "shared"
    options: Any = _OPTIONS | {"no_cpython_wrapper": True, "cache": cached and _can_cache(helper)}
    if kind == "rowwise":
        simd.register(helper, options)
        return

    @overload(helper, jit_options=options, strict=False)
    def implementation(*arguments: Any, **keywords: Any) -> FunctionType:
        if cached and helper not in _shared:
            _shared.add(_with_cache_key(helper))
        return helper


def entry_point(function: FunctionType) -> Callable[..., Any]:
    """Compiled from a copy, so that it never shares a cache file with the function as a helper."""
    copy = FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    copy.__qualname__ += "_kernel"
    dispatcher = njit(cache=_can_cache(copy), nogil=True, **_OPTIONS)(_with_cache_key(copy))
    if hasattr(dispatcher, "compile"):  # under NUMBA_DISABLE_JIT it is a plain function
        dispatcher.compile = partial(_compile, dispatcher.compile, dispatcher.stats.cache_path)
    return dispatcher


def _compile(usual: Callable[[Any], Any], cache: str, signature: Any) -> Any:
    """On a full disk, Numba's error would not say what it was writing."""
    try:
        return usual(signature)
    except OSError as error:
        raise OSError(error.errno, error.strerror, error.filename or cache) from error


def _can_cache(function: FunctionType) -> bool:
    try:
        njit(cache=True)(function)
    except RuntimeError:  # no folder is writable
        return False
    return True


def _with_cache_key(function: FunctionType) -> FunctionType:
    """Numba names a cache file after the function, and overlooks edits in other files."""
    digest = hashlib.sha256(Path(__file__).read_bytes() + Path(simd.__file__).read_bytes())
    for part in _all_that_it_uses(function, set()):
        digest.update(part)
    function.__qualname__ = f"{function.__qualname__}_{digest.hexdigest()[:12]}"
    return function


def _all_that_it_uses(value: Any, seen: set[FunctionType]) -> Iterator[bytes]:
    """The bytecode and the constants of a function, and of the helpers that it calls."""
    if isinstance(value, int | float | tuple | np.generic | np.ndarray):
        yield value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode()
    elif isinstance(value, FunctionType) and (value in _helpers or not seen) and value not in seen:
        seen.add(value)
        for code in _nested(value.__code__):
            yield code.co_code
            constants = [each for each in code.co_consts if not isinstance(each, CodeType)]
            yield repr((code.co_names, constants)).encode()
            for used in _named(code, value.__globals__):
                yield from _all_that_it_uses(used, seen)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _named(code: CodeType, scope: dict[str, Any]) -> list[Any]:
    """What the code's names may stand for: globals, and attributes of the modules among those."""
    found = [scope[name] for name in code.co_names if name in scope]
    modules = [vars(each) for each in found if isinstance(each, ModuleType)]
    return found + [module[name] for module in modules for name in code.co_names if name in module]


class _CompileNotice(event.Listener):
    """Explains the long pause, the first time that a shared helper is compiled."""

    given = False

    def on_start(self, compilation: event.Event) -> None:
        compiling = compilation.data["dispatcher"]
        if self.given or compiling.py_func not in _shared:
            return
        self.given = True
        folder = compiling.stats.cache_path
        if not folder:
            self._say("set NUMBA_CACHE_DIR to a writable folder to keep it")
        elif not any(Path(folder).glob(f"*{compiling.py_func.__qualname__}*")):
            self._say("later runs use the cache")

    def on_end(self, compilation: event.Event) -> None:
        pass

    def _say(self, later: str) -> None:
        print(f"Compiling the blackjack engine; {later}.", file=sys.stderr)


event.register("numba:compile", _CompileNotice())
