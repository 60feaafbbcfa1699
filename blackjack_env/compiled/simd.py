"""Compiles arithmetic on whole rows into vector instructions, with no loop around them.

A plain loop of this length spends most of its time in getting started, and LLVM gives it vectors
of half the width that the processor may have.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import unpack_tuple
from numba.extending import intrinsic


class _Row:
    """Stands in for an argument, and writes the instruction for whatever is done with it."""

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


def vectorised(helper: Callable[..., None], width: int) -> Callable[..., Any]:
    def typed(_: Any, kinds: Any) -> Any:
        def write(context: Any, builder: Any, _: Any, arguments: Any) -> None:
            given = zip(kinds, unpack_tuple(builder, arguments[0]), strict=True)
            helper(*(_Row.of(context, builder, width, *argument) for argument in given))

        return types.void(kinds), write

    traced: Any = intrinsic(typed)
    return lambda *rows: traced(rows)
