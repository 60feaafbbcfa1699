"""Runs a kernel as plain Python, for jobs too small to be worth compiling.

Its arrays are handed over as ctypes arrays on the same memory. Their elements are Python numbers,
which are quicker than NumPy's scalars and, like compiled code, do not overflow at 8 bits.
"""

from collections.abc import Callable
from ctypes import Structure
from functools import cache
from typing import Any

import numpy as np
from numpy.ctypeslib import as_ctypes_type


@cache
def interpreted(function: Callable[..., Any], only_records: bool = False) -> Callable[..., Any]:
    """`only_records` leaves other arrays as they are, for a kernel that slices them."""

    def as_plain(argument: Any) -> Any:
        if isinstance(argument, tuple):  # of arrays, and perhaps named
            return tuple.__new__(type(argument), map(as_plain, argument))
        if not isinstance(argument, np.ndarray):
            return argument
        if only_records and argument.dtype.type is not np.record:
            return argument
        return _ctype(argument.dtype, argument.shape).from_buffer(argument)

    return lambda *arguments: function(*map(as_plain, arguments))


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
