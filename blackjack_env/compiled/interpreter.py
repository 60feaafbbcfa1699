"""Runs a kernel as plain Python, for jobs too small to be worth compiling.

Its arrays are handed over as ctypes arrays on the same memory. Their elements are Python numbers,
which are quicker than NumPy's scalars and, like compiled code, do not overflow at 8 bits.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.ctypeslib import as_ctypes_type


@cache
def interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: function(*map(_as_plain, arguments))


def _as_plain(argument: Any) -> Any:
    if isinstance(argument, np.ndarray):
        return _array_type(argument.dtype, argument.shape).from_buffer(argument)
    if isinstance(argument, tuple):  # a NamedTuple of arrays
        return type(argument)(*map(_as_plain, argument))
    return argument


def _array_type(dtype: np.dtype[Any], shape: tuple[int, ...]) -> Any:
    ctype = _element_type(dtype)
    for length in reversed(shape):
        ctype *= length
    return ctype


_element_type: Any = cache(as_ctypes_type)
