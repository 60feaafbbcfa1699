"""Runs a kernel as plain Python, when the job is small or the compiled code is not ready.

The kernel is given ctypes arrays that share their memory with the NumPy arrays. Their elements are
Python numbers, which are quicker than NumPy's scalars and, like compiled code, do not overflow at
8 bits.
"""

from collections.abc import Callable
from ctypes import Array, Structure
from dataclasses import make_dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.ctypeslib import as_ctypes_type
from numpy.typing import NDArray


@cache
def interpreted(function: Callable[..., Any], only_records: bool = False) -> Callable[..., Any]:
    """Wrap a function that was written for Numba, so that it runs correctly as plain Python.

    The wrapper converts its NumPy arguments to ctypes arrays that share their memory. With
    `only_records`, it converts only arrays of records, for a function that slices the others.
    """

    def converted(argument: Any) -> Any:
        if isinstance(argument, tuple):  # of arrays, and perhaps a named tuple
            return tuple.__new__(type(argument), map(converted, argument))
        if not isinstance(argument, np.ndarray):
            return argument
        if only_records and argument.dtype.type is not np.record:
            return argument
        return _as_ctypes(argument)

    return lambda *arguments: function(*map(converted, arguments))


def interpreted_on(function: Callable[..., Any], *arrays: NDArray[Any]) -> Callable[..., Any]:
    """Prepare a function written for Numba to run as plain Python on these first arguments.

    This takes longer to set up than `interpreted`, and each call is then about three times as
    quick. The argument named `compiled_rules` never changes, so its values are copied out.
    """
    named = zip(function.__code__.co_varnames, map(_as_ctypes, arrays), strict=False)
    ready = [_copied(it) if name == "compiled_rules" else _with_parts(it) for name, it in named]
    return partial(function, *ready)


def _as_ctypes(array: NDArray[Any]) -> Any:
    return _ctype(array.dtype, array.shape).from_buffer(array)


def _ctype(dtype: np.dtype[Any], shape: tuple[int, ...]) -> Any:
    ctype = _element_type(dtype)
    for length in reversed(shape):
        ctype *= length
    return ctype


@cache
def _element_type(dtype: np.dtype[Any]) -> Any:
    if dtype.names is None:
        return as_ctypes_type(dtype)
    fields = [(name, _ctype(dtype[name].base, dtype[name].shape)) for name in dtype.names]
    return type("record", (Structure,), {"_layout_": "ms", "_pack_": 1, "_fields_": fields})


def _with_parts(view: Any) -> Any:
    """Return a ctypes view of the same memory, whose nested records and arrays are cached.

    This saves time. Otherwise ctypes makes a new object each time that `table.seats[0].hands` is
    read.
    """
    if isinstance(view, Array):
        holds_numbers = not issubclass(view._type_, Structure | Array)
        return view if holds_numbers else _KeptElements(map(_with_parts, view))
    kind, names = _type_that_keeps_parts(view.__class__)
    record = kind.from_buffer(view)
    vars(record).update({name: _with_parts(getattr(view, name)) for name in names})
    return record


@cache
def _type_that_keeps_parts(kind: Any) -> tuple[Any, list[str]]:
    names = [name for name, field in kind._fields_ if issubclass(field, Structure | Array)]
    parts = {name: _KeptField(getattr(kind, name)) for name in names}
    return type("record", (kind,), parts), names


class _KeptField:
    """A descriptor that passes writes on to a ctypes field, and lets reads use a cached object.

    It has no `__get__`, so Python reads the attribute from the instance's own dict.
    """

    def __init__(self, field: Any) -> None:
        self._field = field

    def __set__(self, record: Any, value: Any) -> None:
        self._field.__set__(record, value)


class _KeptElements(tuple[Any, ...]):
    """A cached tuple of the records in a ctypes array.

    Assigning to an element copies the new bytes into the array, as it does under Numba.
    """

    def __setitem__(self, index: int, value: Any) -> None:
        memoryview(self[index]).cast("B")[:] = bytes(value)


def _copied(view: Any) -> Any:
    """Return the values in a ctypes view as plain objects, which cannot be changed."""
    if isinstance(view, Array):
        return tuple(map(_copied, view))
    if isinstance(view, Structure):
        names = tuple(field[0] for field in view._fields_)
        return _frozen_type(names)(*(_copied(getattr(view, name)) for name in names))
    return view


@cache
def _frozen_type(names: tuple[str, ...]) -> type:
    return make_dataclass("record", names, frozen=True, slots=True, eq=False, repr=False)
