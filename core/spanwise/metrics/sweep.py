"""The one loop that evaluates a metric: one object against a block of others.

Each term is compiled into its own sweep, and the algorithms call a sweep by its address. So they
are compiled once for all metrics, and Numba can cache them, which it cannot do for a kernel that
takes another as an argument.
"""

import threading
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import carray, types
from numba.extending import intrinsic

from spanwise.arrays import Floats, Ints
from spanwise.compiled import callback, inlined, kernel
from spanwise.metrics.table import Term

LANES = 128
"""Objects in a block. They lie feature by feature, so that a loop across them vectorises."""

_CACHE_LINE = 64
_POINTER = types.CPointer(types.float64)
_SIGNATURE = types.void(_POINTER, _POINTER, _POINTER, types.int64, types.int64, _POINTER)
_compiling = threading.Lock()


class Gauge(NamedTuple):
    """A metric as kernels take it."""

    address: int
    constants: Floats
    """A row for each feature: its weight, then its term's parameters."""
    order: int


def sweep_address(term: Term, order: int) -> int:
    with _compiling:  # a sweep that lost a race to the cache would be freed while in use
        return int(_compile_sweep(term, order).address)


@cache
def _compile_sweep(term: Term, order: int) -> Any:
    function = term.function
    fields = 4 if term.derive else 2
    third, fourth = fields - 2, fields - 1
    square = order > term.power

    def sweep(query: Any, block: Any, constants: Any, features: int, width: int, out: Any) -> None:
        xs = carray(query, (features, fields))
        ys = carray(block, (features, fields, LANES))
        table = carray(constants, (features, width))
        totals = carray(out, LANES)
        for lane in range(LANES):
            totals[lane] = 0.0
        for j in range(features):
            x = (xs[j, 0], xs[j, 1], xs[j, third], xs[j, fourth])
            weight, parameters = table[j, 0], table[j, 1:]
            for lane in range(LANES):
                y = (ys[j, 0, lane], ys[j, 1, lane], ys[j, third, lane], ys[j, fourth, lane])
                d = function(x, y, parameters)
                totals[lane] += weight * (d * d if square else d)

    # Numba names cache files and machine symbols after this, so each sweep needs its own.
    sweep.__qualname__ = f"sweep_{function.__name__}_{order}"
    return callback(sweep, _SIGNATURE)


@intrinsic  # type: ignore[untyped-decorator]
def _call(typing_context: Any, address: Any, arguments: Any) -> Any:
    """Call the sweep at `address` with a tuple of six machine words."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = ir.IntType(64)
        function_type = ir.FunctionType(ir.VoidType(), [word] * len(arguments))
        function = builder.inttoptr(values[0], function_type.as_pointer())
        builder.call(function, [builder.extract_value(values[1], i) for i in range(len(arguments))])
        return context.get_dummy_value()

    return types.void(address, arguments), generate


@inlined
def _row_address(array: Floats, row: int) -> int:
    return int(np.int64(array.ctypes.data) + row * array.strides[0])


@inlined
def measure(gauge: Gauge, cells: Floats, row: int, blocks: Floats, block: int, out: Floats) -> None:
    """Write D^order, from `cells[row]` to each object of `blocks[block]`, into `out`."""
    features, width = gauge.constants.shape
    query, others = _row_address(cells, row), _row_address(blocks, block)
    constants = _row_address(gauge.constants, 0)
    _call(gauge.address, (query, others, constants, features, width, _row_address(out, 0)))


@kernel
def aligned_empty(size: int) -> Floats:
    """A buffer that starts on a cache line: a vector that straddles two takes twice as long."""
    spare = np.empty(size + _CACHE_LINE // 8)
    start = -_row_address(spare, 0) % _CACHE_LINE // 8
    return spare[start : start + size]


@kernel
def pack(cells: Floats, objects: Ints) -> Floats:
    """The given objects in blocks: blocks x features x fields x LANES, padded with zeros."""
    _, features, fields = cells.shape
    numbers, count = features * fields, -(-len(objects) // LANES)
    source = cells.reshape(len(cells), numbers)
    blocks = aligned_empty(count * numbers * LANES).reshape(count, numbers, LANES)
    for block in range(count):
        members = objects[block * LANES : (block + 1) * LANES]
        for number in range(numbers):
            for lane in range(len(members)):
                blocks[block, number, lane] = source[members[lane], number]
            for lane in range(len(members), LANES):
                blocks[block, number, lane] = 0.0
    return blocks.reshape(count, features, fields, LANES)
