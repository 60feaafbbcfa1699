"""Compiles kernels with Numba, and keeps the machine code in a cache on disk.

This file uses private parts of Numba: `_nrt`, the names of cache files, and the methods that the
classes here replace. So Numba's version is bounded, and tests/env/test_compiler.py tests each use.
"""

import hashlib
import sys
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, typeof, types
from numba.core.caching import FunctionCache
from numba.core.cgutils import unpack_tuple
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys
from numba.extending import intrinsic, overload

# Compiled code never allocates, so it needs no reference counts (`_nrt`).
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_ROOM_FOR_A_KERNEL = 2**22  # bytes in the cache

_helpers: set[FunctionType] = set()


def register(helper: FunctionType, row_width: int | None) -> None:
    """Tell Numba about a function, so that compiled code can call it.

    With a `row_width`, its arithmetic on arrays of that length is compiled to SIMD instructions.
    """
    _helpers.add(helper)
    options: Any = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    options["pipeline_class"] = _HelperCompiler
    body = _vectorised(helper, row_width) if row_width else helper
    overload(helper, jit_options=options, strict=False)(lambda *_: body)


class CompiledKernel:
    """A function's machine code, loaded from the disk cache or compiled when first needed.

    With `optimised=False` it compiles sooner but runs slower, as the functions that it calls are
    not inlined.
    """

    def __init__(self, function: FunctionType, optimised: bool = True) -> None:
        named = _named_after_its_sources(function)
        pipeline = Compiler if optimised else _HastyCompiler
        self._dispatcher: Any = njit(nogil=True, pipeline_class=pipeline, **_OPTIONS)(named)
        self._plays = "compiled_rules" in function.__code__.co_varnames
        self._cache = _usable_cache(named)
        if self._cache:
            self._dispatcher._cache = self._cache

    @property
    def lock_file(self) -> Path | None:
        """The file that a process locks while compiling this code, or None without a cache."""
        return Path(self._cache.cache_path, f"{self._cache.name}.lock") if self._cache else None

    def is_cached_for(self, arguments: Sequence[Any]) -> bool:
        """Return whether the cache holds the machine code for arguments of these types."""
        codegen = self._dispatcher.targetctx.codegen()
        return self._cache is not None and self._cache.holds(_signature(arguments), codegen)

    def for_any_types(self) -> Callable[..., Any]:
        """Return a function that finds or compiles the code for the arguments of each call."""
        if not (self._cache and self._cache.has_files()):
            self._announce()
        return self._dispatcher

    def for_types_of(self, arguments: Sequence[Any]) -> Callable[..., Any]:
        """Return machine code for arguments of exactly these types.

        It is quicker to call than the result of `for_any_types`, as it checks no types.
        """
        signature = _signature(arguments)
        if signature not in self._dispatcher.overloads and not self.is_cached_for(arguments):
            self._announce()
        return self._dispatcher.compile(signature)

    def _announce(self) -> None:
        if self._plays:  # the other kernels compile too quickly to need a notice
            fix = "set NUMBA_CACHE_DIR to a free folder"
            _print_once("later runs use the cache" if self._cache else fix)


@cache
def _print_once(advice: str) -> None:
    print(f"Compiling the blackjack engine; {advice}.", file=sys.stderr)


def _signature(arguments: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(map(typeof, arguments))


# The cache


class _Cache(FunctionCache):
    def __init__(self, function: FunctionType) -> None:
        super().__init__(function)
        self.name = function.__qualname__

    def has_files(self) -> bool:
        return any(Path(self.cache_path).glob(f"*{self.name}*.nbc"))

    def holds(self, signature: Any, codegen: Any) -> bool:
        with self._guard_against_spurious_io_errors():
            return self._cache_file.load(self._index_key(signature, codegen)) is not None

    def load_overload(self, signature: Any, target: Any) -> Any:
        """Load cached machine code, without the slow imports that Numba's own method makes."""
        rtsys.initialize(target)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target)


def _usable_cache(function: FunctionType) -> _Cache | None:
    """Return the function's cache, or None if it is empty and cannot be written."""
    try:
        found = _Cache(function)
        if not found.has_files():
            with TemporaryFile(dir=found.cache_path) as trial:
                trial.write(bytes(_ROOM_FOR_A_KERNEL))
    except (RuntimeError, OSError):  # no folder is writable, or the disk is full
        return None
    return found


def _named_after_its_sources(function: FunctionType) -> FunctionType:
    """Return a copy of the function whose name ends in a hash of all that it depends on.

    Numba names its cache files after the function. Without the hash it would overlook an edit to a
    helper in another file, and it would reuse a file's name for different code.
    """
    modified = Path(function.__code__.co_filename).stat().st_mtime_ns
    parts = [Path(__file__).read_bytes(), str(modified).encode()]
    parts += _sources(function.__globals__, set())
    named = FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    named.__qualname__ += "_" + hashlib.sha256(b"".join(parts)).hexdigest()[:12]
    return named


def _sources(scope: dict[str, Any], seen: set[int]) -> Iterator[bytes]:
    """Yield the source and constants of a module, and of the modules whose compiled code it calls.

    `scope` is the module's globals, and `seen` holds the ids of the scopes already visited.
    """
    seen.add(id(scope))
    yield Path(scope["__file__"]).read_bytes()
    for name, value in scope.items():
        if name.isupper() and isinstance(value, int | float | tuple | np.generic | np.ndarray):
            yield value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode()
        for held in vars(value).values() if isinstance(value, ModuleType) else [value]:
            is_helper = isinstance(held, FunctionType) and held in _helpers
            if is_helper and id(held.__globals__) not in seen:
                yield from _sources(held.__globals__, seen)


# Shorter compiles


class _Unoptimised(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass


class _LinkOnly(_Unoptimised):
    def _finalize_final_module(self) -> None:
        self._finalized = True


class _HelperCompiler(Compiler):
    """Compiles a function that only compiled code calls, stopping at LLVM's intermediate code.

    Numba would optimise each helper and make machine code of it, and do both again in each caller.
    """

    def __init__(self, typing: Any, target: Any, _: Any, *others: Any) -> None:
        codegen = copy(target.codegen())
        codegen.set_env = lambda *_: None  # it writes into the machine code, and there is none
        super().__init__(typing, target, _LinkOnly(codegen, "helper"), *others)


class _HastyCompiler(Compiler):
    """A Numba compiler that saves time by skipping the final optimisation, its slowest stage."""

    def __init__(self, typing: Any, target: Any, _: Any, *others: Any) -> None:
        library = _Unoptimised(target.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing, target, library, *others)


# Arithmetic on whole rows


class _Row:
    """Stands in for a short array during compilation: `+`, `-` and `*` emit SIMD instructions.

    The arguments of a function marked `@rowwise` are replaced by these.

    A plain loop over so short a row spends most of its time in getting started, and LLVM gives it
    vectors of half the width that the processor may have.
    """

    def __init__(self, builder: Any, value: Any, address: Any = None) -> None:
        self._builder, self._value, self._address = builder, value, address

    @classmethod
    def of(cls, context: Any, builder: Any, width: int, kind: Any, argument: Any) -> "_Row":
        row = ir.VectorType(ir.DoubleType(), width)
        if isinstance(kind, types.Array):
            data = context.make_array(kind)(context, builder, argument).data
            address = builder.bitcast(data, row.as_pointer())
            return cls(builder, builder.load(address, align=8), address)
        first = builder.insert_element(row(None), argument, ir.IntType(32)(0))
        everywhere = ir.VectorType(ir.IntType(32), width)(None)
        return cls(builder, builder.shuffle_vector(first, first, everywhere))

    def __add__(self, other: "_Row") -> "_Row":
        return self._combined(self._builder.fadd, other)

    def __sub__(self, other: "_Row") -> "_Row":
        return self._combined(self._builder.fsub, other)

    def __mul__(self, other: "_Row") -> "_Row":
        return self._combined(self._builder.fmul, other)

    def __setitem__(self, _: slice, row: "_Row") -> None:
        self._builder.store(row._value, self._address, align=8)

    def _combined(self, operation: Any, other: "_Row") -> "_Row":
        return _Row(self._builder, operation(self._value, other._value, flags=["contract"]))


def _vectorised(helper: Callable[..., None], width: int) -> Callable[..., Any]:
    """Return a version of `helper` that uses SIMD instructions on arrays of `width` floats."""

    def typed(_: Any, kinds: Any) -> Any:
        def write(context: Any, builder: Any, _: Any, arguments: Any) -> None:
            given = zip(kinds, unpack_tuple(builder, arguments[0]), strict=True)
            helper(*(_Row.of(context, builder, width, *argument) for argument in given))

        return types.void(kinds), write

    traced: Any = intrinsic(typed)
    return lambda *rows: traced(rows)
