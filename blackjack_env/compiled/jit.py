"""How this project's code is compiled and cached."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core import event
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])

# Compiled code never allocates, so it needs no reference counts (`_nrt`), which would otherwise
# cost two atomic operations each time an array is handed to a helper.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "forceinline": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_HELPER_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
_kernels: set[Any] = set()
_copies: dict[tuple[Any, bytes], Any] = {}
_GENERAL: Any = None  # set for each copy of `_with_rules_fixed`
_RULES: Any = None


def inlined(function: Function) -> Function:
    """Compile a helper that only other compiled code calls."""
    return cast(Function, njit(**_HELPER_OPTIONS)(function))


@inlined
def unsigned_range(first: int, stop: int) -> range:
    """Indices that spare each array access its test for counting from the end."""
    return range(np.uint64(first), np.uint64(stop))


def kernel(function: Function) -> Function:
    """Compile an entry point that Python calls. It releases the GIL and is cached on disk."""
    # Numba names a cache file after the function, and overlooks edits to callees in other files.
    function.__qualname__ += "_" + _digest_of_callees(Path(function.__code__.co_filename).parent)
    try:
        compiled = njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder is writable
        compiled = njit(nogil=True, **_OPTIONS)(function)
    _kernels.add(compiled)
    return cast(Function, compiled)


def for_one_rule_set(general: Function, compiled_rules: NDArray[Any]) -> Function:
    """A copy of `general(first, stop, tables, compiled_rules, ...)` with the rules as constants.

    It takes about two seconds to compile, once, and drops every test of a rule from the code.
    """
    key = (general, compiled_rules.tobytes())
    if key not in _copies:
        # Globals in place of a closure, which Numba would not find again in its cache.
        constants = {"_GENERAL": general, "_RULES": compiled_rules}
        copy = FunctionType(_with_rules_fixed.__code__, globals() | constants)
        copy.__qualname__ = f"{general.__qualname__}_{hashlib.sha256(key[1]).hexdigest()[:16]}"
        _copies[key] = kernel(copy)
    return cast(Function, _copies[key])


def _with_rules_fixed(first: int, stop: int, tables: Any, _: Any, *others: Any) -> None:
    _GENERAL(first, stop, tables, _RULES, *others)


@cache
def _digest_of_callees(folder: Path) -> str:
    """A hash of the constants and the compiled helpers, here and in a kernel's own folder."""
    package = Path(__file__).parents[1]
    files = {*package.rglob("*.py"), *folder.glob("*.py")}
    names = ("compiled/jit.py", "rules/layout.py", "rules/rule_set.py", "engine/records.py")
    constants = {package / name for name in names}
    sources = {file: file.read_bytes() for file in sorted(files)}
    used = [text for file, text in sources.items() if file in constants or b"@inlined" in text]
    return hashlib.sha256(b"".join(used)).hexdigest()[:12]


class _CompileNotice(event.Listener):
    """Explains the pause, once, when a kernel is not in the cache."""

    given = False

    def on_start(self, compilation: event.Event) -> None:
        compiling = compilation.data["dispatcher"]
        if not self.given and compiling in _kernels:
            self.given = True
            cached = "later runs use the cache"
            uncached = "set NUMBA_CACHE_DIR to a writable folder to keep it"
            later = cached if compiling.stats.cache_path else uncached
            print(f"Compiling the blackjack engine; {later}.", file=sys.stderr)

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
