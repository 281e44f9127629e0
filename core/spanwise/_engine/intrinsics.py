"""What kernels need of the processor, and Numba has no word for."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.compilation import inlined

_ROWS_AHEAD, _NUMBERS_AHEAD, _NUMBERS_PER_LINE = 16, 48, 8


def _instruction(name: str) -> Callable[..., float]:
    """One of LLVM's operations on doubles."""

    def instruction(typing_context: Any, *operands: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            double, numbers = ir.DoubleType(), cgutils.unpack_tuple(builder, values[0])
            kind = ir.FunctionType(double, [double] * len(numbers))
            function = builder.module.declare_intrinsic(name, [double], kind)
            return builder.call(function, numbers, fastmath=["nnan", "nsz"])

        return types.float64(
            types.StarArgTuple.from_types([types.float64] * len(operands))
        ), generate

    return cast(Callable[..., float], intrinsic(instruction))


# For a running minimum or maximum: with Numba's `min` and `max`, the loop does not vectorise.
lesser, greater = _instruction("llvm.minnum"), _instruction("llvm.maxnum")
fused_multiply_add = _instruction("llvm.fma")


def _flat_view(typing_context: Any, array: Any, start: Any, count: Any) -> Any:
    kind = array.copy(ndim=1, layout="C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = context.make_array(array)(context, builder, values[0])
        view, data = (
            context.make_array(kind)(context, builder),
            builder.gep(whole.data, [values[1]]),
        )
        populate_array(view, data, [values[2]], [whole.itemsize], whole.itemsize, None)
        return view._getvalue()

    return (kind(array, types.int64, types.int64), generate) if array.layout == "C" else None


flat_view = cast(Callable[[Floats, int, int], Floats], intrinsic(_flat_view))
"""`array.ravel()[start : start + count]`, unchecked. It does not keep `array` alive."""


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(typing_context: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, word = context.make_array(array)(context, builder, values[0]).data, ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [data.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read_and_keep = word(0), word(3), word(1)
        builder.call(function, [builder.gep(data, [values[1]]), *to_read_and_keep])
        return context.get_dummy_value()

    return types.void(array, types.int64), generate


@inlined
def prefetch_row(table: Floats, width: int, rows: Ints, index: int) -> None:
    """In a loop over scattered `rows`, ask for a later one, or it would wait for memory at each."""
    later, count = rows[min(index + _ROWS_AHEAD, len(rows) - 1)] * width, min(width, _NUMBERS_AHEAD)
    for offset in range(0, count, _NUMBERS_PER_LINE):
        _prefetch(table, later + offset)
    _prefetch(table, later + count - 1)


@inlined
def prefetch_all(values: Floats) -> None:
    """Bring an array into the cache in order, ahead of many reads in no order."""
    for offset in range(0, len(values), _NUMBERS_PER_LINE):
        _prefetch(values, offset)
