"""Operations on several numbers at once, which LLVM does not find in a loop by itself.

They are written on its portable vectors, so it picks the instructions for each processor. No index
is checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

TILE = 8
"""The side of the square that `transpose_tile` copies."""
MASK_BITS = 64

_INDEX, _WORD = ir.IntType(32), ir.IntType(64)


def _vector_at(builder: Any, data: Any, offset: Any, length: int) -> Any:
    kind = ir.VectorType(ir.DoubleType(), length)
    return builder.bitcast(builder.gep(data, [offset]), kind.as_pointer())


def _data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


@intrinsic  # type: ignore[untyped-decorator]
def transpose_tile(
    typing_context: Any, source: Any, width: Any, objects: Any, target: Any, stride: Any
) -> Any:
    """Sets `target[j * stride + i] = source[objects[i] * width + j]`, for i and j under TILE.

    If the `objects` are fewer, the last is repeated.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        reading, indices, writing = (
            _data(context, builder, signature.args[place], values[place]) for place in (0, 2, 3)
        )
        count = context.make_array(objects)(context, builder, values[2]).nitems
        last, rows = builder.sub(count, _WORD(1)), []
        for row in map(_WORD, range(TILE)):
            place = builder.select(builder.icmp_signed("<", row, last), row, last)
            first = builder.mul(builder.load(builder.gep(indices, [place])), values[1])
            rows.append(builder.load(_vector_at(builder, reading, first, TILE), align=8))
        for step in (1, 2, 4):  # swaps the off-diagonal quarters of ever larger squares
            for upper in (row for row in range(TILE) if not row & step):
                pair = rows[upper], rows[upper + step]
                for half in (0, step):
                    picks = [(i & ~step) + half + (TILE if i & step else 0) for i in range(TILE)]
                    mask = ir.Constant(ir.VectorType(_INDEX, TILE), picks)
                    rows[upper + half] = builder.shuffle_vector(*pair, mask)
        for place, row in enumerate(rows):
            offset = builder.mul(values[4], _WORD(place))
            builder.store(row, _vector_at(builder, writing, offset, TILE), align=8)
        return context.get_dummy_value()

    return types.void(source, types.int64, objects, target, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def mask_at_most(typing_context: Any, values: Any, limits: Any, first: Any) -> Any:
    """Returns a bit for each of MASK_BITS `values` from `first`, set where it is within its limit.

    `limits` is one number for all, or an array in step with `values`.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def load(place: int) -> Any:
            data = _data(context, builder, signature.args[place], arguments[place])
            return builder.load(_vector_at(builder, data, arguments[2], MASK_BITS), align=8)

        compared = load(0)
        if isinstance(limits, types.Array):
            most = load(1)
        else:
            most = builder.insert_element(compared, arguments[1], _INDEX(0))
            most = builder.shuffle_vector(most, most, ir.VectorType(_INDEX, MASK_BITS)(None))
        return builder.bitcast(builder.fcmp_ordered("<=", compared, most), ir.IntType(MASK_BITS))

    return types.int64(values, limits, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(typing_context: Any, mask: Any) -> Any:
    """Returns the place of the lowest bit that is set in `mask`, which must not be 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), generate
