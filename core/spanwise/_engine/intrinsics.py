"""Processor instructions and unchecked array views that Numba does not offer."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.compilation import inlined

_ROWS_AHEAD = 16
_NUMBERS_AHEAD = 32
_NUMBERS_PER_LINE = 8


def _instruction(name: str) -> Callable[..., float]:
    """Wraps one of LLVM's operations on doubles as a function that kernels can call."""

    def instruction(typing_context: Any, *operands: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            double = ir.DoubleType()
            numbers = cgutils.unpack_tuple(builder, values[0])
            kind = ir.FunctionType(double, [double] * len(numbers))
            function = builder.module.declare_intrinsic(name, [double], kind)
            return builder.call(function, numbers, fastmath=["nnan", "nsz"])

        arguments = types.StarArgTuple.from_types([types.float64] * len(operands))
        return types.float64(arguments), generate

    return cast(Callable[..., float], intrinsic(instruction))


# For a running minimum or maximum: with Numba's `min` and `max`, the loop does not vectorise.
lesser, greater = _instruction("llvm.minnum"), _instruction("llvm.maxnum")
fused_multiply_add = _instruction("llvm.fma")


@inlined
def square(value: float) -> float:
    """Computes value². Numba compiles `**` once, with the rounding rules of its first caller."""
    return value * value


def _flat_view(typing_context: Any, array: Any, start: Any, count: Any) -> Any:
    kind = array.copy(ndim=1, layout="C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = context.make_array(array)(context, builder, values[0])
        view = context.make_array(kind)(context, builder)
        data = builder.gep(whole.data, [values[1]])
        populate_array(view, data, [values[2]], [whole.itemsize], whole.itemsize, None)
        return view._getvalue()

    return (kind(array, types.int64, types.int64), generate) if array.layout == "C" else None


flat_view = cast(Callable[[Floats, int, int], Floats], intrinsic(_flat_view))
"""`array.ravel()[start : start + count]`, unchecked. It does not keep `array` alive."""


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(typing_context: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [data.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.gep(data, [values[1]])
        for_reading, keep_in_all_caches, is_data = word(0), word(3), word(1)
        builder.call(function, [address, for_reading, keep_in_all_caches, is_data])
        return context.get_dummy_value()

    return types.void(array, types.int64), generate


@inlined
def prefetch_ahead(table: Floats, width: int, rows: Ints, index: int) -> None:
    """Prefetches a row that a loop over scattered `rows` will reach soon after `rows[index]`.

    Without it the loop would wait for memory at each row. A row of `table` has `width` numbers.
    """
    prefetch_row(table, width, rows[np.uint64(min(index + _ROWS_AHEAD, len(rows) - 1))])


@inlined
def prefetch_row(table: Floats, width: int, row: int) -> None:
    """Starts to load one `row` of `table`, whose rows have `width` numbers."""
    for offset in range(0, _NUMBERS_AHEAD + 1, _NUMBERS_PER_LINE):
        _prefetch(table, row * width + min(offset, width - 1))


@inlined
def prefetch_all(values: Floats) -> None:
    """Brings `values` into the cache in order, ahead of many reads in no order."""
    for offset in range(0, len(values), _NUMBERS_PER_LINE):
        _prefetch(values, offset)
