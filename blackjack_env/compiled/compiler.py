"""Everything that is asked of Numba.

`_nrt`, the names of cache files and what the classes here replace are not its public interface.
So its version is bounded, and tests/env/test_compiler.py holds each of them.
"""

import hashlib
import sys
from collections.abc import Callable, Iterator
from copy import copy
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import njit
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys
from numba.extending import overload

from blackjack_env.compiled import simd

# Compiled code never allocates, so it needs no reference counts (`_nrt`).
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_ROOM_FOR_A_KERNEL = 2**22  # bytes in the cache

_helpers: set[FunctionType] = set()


class _LinkOnly(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _HelperCompiler(Compiler):
    """Numba would optimise a helper and make machine code of it, and again in each caller.

    This leaves both to the kernel, which does them once.
    """

    def __init__(self, typing: Any, target: Any, _: Any, *others: Any) -> None:
        codegen = copy(target.codegen())
        codegen.set_env = lambda *_: None  # it writes into the machine code
        super().__init__(typing, target, _LinkOnly(codegen, "helper"), *others)


class _QuickCache(FunctionCache):
    """Before it loads a kernel, Numba would import all that it needs to compile, SciPy too."""

    def load_overload(self, signature: Any, target: Any) -> Any:
        rtsys.initialize(target)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target)


def register(helper: FunctionType, row_width: int | None) -> None:
    """Let kernels call a helper. With a width, its arithmetic is on whole rows."""
    _helpers.add(helper)
    options: Any = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    options["pipeline_class"] = _HelperCompiler
    body = simd.vectorised(helper, row_width) if row_width else helper
    overload(helper, jit_options=options, strict=False)(lambda *_: body)


def entry_point(function: FunctionType) -> Callable[..., Any]:
    """Numba names its cache files after the function, so the name says all that it depends on.

    By itself it overlooks an edit in another file, and when the function's own file is touched
    it uses the old names for other code.
    """
    touched = Path(function.__code__.co_filename).stat().st_mtime_ns
    own = [Path(path).read_bytes() for path in (__file__, simd.__file__)]
    parts = [*own, str(touched).encode(), *_sources(function.__globals__, set())]
    named = FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    named.__qualname__ += "_" + hashlib.sha256(b"".join(parts)).hexdigest()[:12]
    cached, room = _state_of_cache(named)
    if not cached and "compiled_rules" in function.__code__.co_varnames:
        _announce("later runs use the cache" if room else "set NUMBA_CACHE_DIR to a free folder")
    dispatcher: Any = njit(nogil=True, **_OPTIONS)(named)
    if room:
        dispatcher._cache = _QuickCache(named)
    return dispatcher


@cache
def _announce(advice: str) -> None:
    print(f"Compiling the blackjack engine; {advice}.", file=sys.stderr)


def _state_of_cache(function: FunctionType) -> tuple[bool, bool]:
    """Whether the function has been cached, and whether it can be."""
    try:
        folder = Path(_QuickCache(function).cache_path)
        if any(folder.glob(f"*{function.__qualname__}*.nbc")):
            return True, True
        with TemporaryFile(dir=folder) as trial:
            trial.write(bytes(_ROOM_FOR_A_KERNEL))
    except (RuntimeError, OSError):  # no folder is writable, or the disk is full
        return False, False
    return False, True


def _sources(scope: dict[str, Any], seen: set[int]) -> Iterator[bytes]:
    """The text and the constants of a module, and of those whose helpers it can name."""
    seen.add(id(scope))
    yield Path(scope["__file__"]).read_bytes()
    for name, value in scope.items():
        if name.isupper() and isinstance(value, int | float | tuple | np.generic | np.ndarray):
            yield value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode()
        for held in vars(value).values() if isinstance(value, ModuleType) else [value]:
            is_helper = isinstance(held, FunctionType) and held in _helpers
            if is_helper and id(held.__globals__) not in seen:
                yield from _sources(held.__globals__, seen)
