"""The one loop that evaluates a metric: one object against a block of others.

Each term is compiled into its own block kernel, which the algorithms call by its address. So they
are compiled once for all metrics, and Numba can cache them, which it cannot do for a kernel that
takes another as an argument.

Kernels share this notation. There are n objects, p features and k clusters. A cell is one feature
of one object, and has 2 or 4 fields. A lane is an object's position in its block. d is a metric's
term for one feature, and the distance is D = (Σ weight · d^order)^(1/order).
"""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import carray, types
from numba.core import cgutils
from numba.extending import intrinsic

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.compilation import callback, inlined, kernel, subroutine
from spanwise._engine.intrinsics import flat_view, greater, prefetch_ahead
from spanwise._engine.vectors import TILE, transpose_tile

LANES = 128
"""Objects in a block. They lie feature by feature, so that a loop across them vectorises."""

UNDERFLOW = 1e-105
"""More than a working distance can be off by, where a term's square is too small for a float."""

SAFE = 1 - 1e-9
"""Lowers a bound by far more than the rounding in a distance, or in a million steps from it."""

FAR = 1e290
"""Beyond any distance. It is finite, so that sums give no NaN, and minima still vectorise."""
UNRELATED = 1e250
"""The distance between two objects that share no feature."""

_CACHE_LINE = 64
_LINE = _CACHE_LINE // 8
_POINTER = types.CPointer(types.float64)
_SIGNATURE = types.void(
    _POINTER, _POINTER, _POINTER, types.CPointer(types.int64), _POINTER, types.int64, _POINTER
)
_compiling = threading.Lock()


Cell = tuple[float, float, float, float]
"""Lower and upper bound, then whatever the metric's row in the table derives from them."""


@dataclass(frozen=True)
class Term:
    """A metric's formula d for one feature, with what is needed to compile it."""

    function: Callable[[Cell, Cell, Floats], float]
    """Computes d^power from two cells and the feature's parameters."""
    power: int = 1
    """The power of d that the function returns: 2 saves a root that would be squared again."""
    derive: Callable[[Floats], list[Floats]] | None = None
    """Gives the third and fourth number of each `Cell`, from the bounds."""
    look_up: Callable[[Cell, Floats, Floats, Floats], None] | None = None
    """A part that cannot vectorise. It is run on a whole block, and gives each `y` a new y[2]."""
    cost: float = 1
    """Its time, relative to that of `hausdorff`."""
    skips_gaps: bool = False
    """Whether a cell has a third field, which is 0 for a gap and else 1. The sum is then a mean
    over the features that both objects have, or `UNRELATED` if there are none."""
    takes_greatest: bool = False
    """Whether the greatest of the features' terms takes the place of their sum."""
    form: tuple[float, float, float] | None = None
    """For a d² that is quadratic in the differences x and y of a cell's two numbers: its factors
    of x², of 2xy and of y²."""


class CompiledMetric(NamedTuple):
    """A metric in the form that kernels take."""

    address: int
    """Where its block kernel is in memory."""
    weights: Floats
    """Rows of one weight for each feature, or for a mixing kernel of a flat p x p matrix. Only
    adaptive distances have more than the first."""
    parameters: Floats
    """The numbers that the term takes, for all features end to end."""
    extents: Ints
    """p x 2: where each feature's parameters start and stop."""
    order: int


def block_kernel_address(term: Term, order: int) -> int:
    """Returns the address of the block kernel for a term and order, compiling it if need be."""
    with _compiling:  # of two threads' kernels, the uncached one would be freed while in use
        return int(_compile_block_kernel(term, order).address)


def mixing_kernel_address(term: Term) -> int:
    """Does as `block_kernel_address`, for a kernel that first mixes the features' differences.

    Its weights are an upper triangular matrix R. A term that has a `form` then gives the quadratic
    distance whose matrix is RᵀR.
    """
    with _compiling:
        return int(_compile_mixing_kernel(term).address)


@inlined
def _nothing_to_look_up(x: Cell, ys: Floats, parameters: Floats, out: Floats) -> None:
    """Does nothing, in place of a `Term.look_up`."""
    pass


@cache
def _compile_block_kernel(term: Term, order: int) -> Any:
    function = term.function
    tabulated = term.look_up is not None
    look_up = term.look_up or _nothing_to_look_up
    skips_gaps, takes_greatest = term.skips_gaps, term.takes_greatest
    fields = 4 if term.derive else 3 if skips_gaps else 2
    third, fourth = min(2, fields - 1), fields - 1
    square = order > term.power

    def block_kernel(
        query: Any, block: Any, weights: Any, extents: Any, numbers: Any, features: int, out: Any
    ) -> None:
        """Writes D^order from the object `query` to each object of `block` into `out`.

        The arrays come as pointers. `weights`, `extents` and `numbers` point into those of a
        `CompiledMetric`, the last into its `parameters`.
        """
        xs = carray(query, (features, fields))
        ys = carray(block, (features, fields, LANES))
        totals = carray(_on_the_stack(), LANES)  # not `out`, so that they can stay in registers
        shared = carray(_on_the_stack(), LANES)
        looked_up = carray(_on_the_stack(), 2 * LANES)
        for lane in range(LANES):
            totals[lane] = shared[lane] = 0.0
        for j in range(features):
            x = (xs[j, 0], xs[j, 1], xs[j, third], xs[j, fourth])
            weight = weights[j]
            parameters = carray(numbers, extents[2 * j + 1])[extents[2 * j] :]
            look_up(x, ys[j], parameters, looked_up)
            for lane in range(LANES):
                size = looked_up[lane] if tabulated else ys[j, third, lane]
                y = (ys[j, 0, lane], ys[j, 1, lane], size, ys[j, fourth, lane])
                d = function(x, y, parameters)
                if skips_gaps:
                    d *= x[2] * y[2]
                    shared[lane] += x[2] * y[2]
                if takes_greatest:
                    totals[lane] = greater(totals[lane], weight * (d * d if square else d))
                else:
                    totals[lane] += weight * (d * d if square else d)
        for lane in range(LANES):
            if skips_gaps:
                totals[lane] = totals[lane] / shared[lane] if shared[lane] else UNRELATED
            out[lane] = totals[lane]

    # Numba names cache files and machine symbols after this, so each kernel needs its own.
    block_kernel.__qualname__ = f"block_kernel_{function.__name__}_{order}_{takes_greatest:d}"
    return callback(block_kernel, _SIGNATURE)


@cache
def _compile_mixing_kernel(term: Term) -> Any:
    function = term.function

    def mixing_kernel(
        query: Any, block: Any, weights: Any, extents: Any, numbers: Any, features: int, out: Any
    ) -> None:
        """Does as a block kernel, on R times the differences. `weights` points to R."""
        xs, ys = carray(query, (features, 2)), carray(block, (features, 2, LANES))
        matrix, parameters = carray(weights, (features, features)), carray(numbers, 0)
        totals, mixed = carray(_on_the_stack(), LANES), carray(_on_the_stack(), (2, LANES))
        for lane in range(LANES):
            totals[lane] = mixed[0, lane] = mixed[1, lane] = 0.0
        for i in range(features):
            for j in range(i, features):
                factor, first, second = matrix[i, j], xs[j, 0], xs[j, 1]
                for lane in range(LANES):
                    mixed[0, lane] += factor * (ys[j, 0, lane] - first)
                    mixed[1, lane] += factor * (ys[j, 1, lane] - second)
            for lane in range(LANES):
                difference = (mixed[0, lane], mixed[1, lane], 0.0, 0.0)
                totals[lane] += function(difference, (0.0, 0.0, 0.0, 0.0), parameters)
                mixed[0, lane] = mixed[1, lane] = 0.0
        for lane in range(LANES):
            out[lane] = totals[lane]

    mixing_kernel.__qualname__ = f"mixing_kernel_{function.__name__}"
    return callback(mixing_kernel, _SIGNATURE)


@intrinsic  # type: ignore[untyped-decorator]
def _on_the_stack(typing_context: Any) -> Any:
    """Allocates two numbers for each lane on the stack."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.DoubleType(), size=2 * LANES)
        room.align = _CACHE_LINE
        return room

    return _POINTER(), generate


@intrinsic  # type: ignore[untyped-decorator]
def _call(typing_context: Any, address: Any, arguments: Any) -> Any:
    """Calls the block kernel at `address` with a tuple of machine words."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = ir.IntType(64)
        function_type = ir.FunctionType(ir.VoidType(), [word] * len(arguments))
        function = builder.inttoptr(values[0], function_type.as_pointer())
        builder.call(function, [builder.extract_value(values[1], i) for i in range(len(arguments))])
        return context.get_dummy_value()

    return types.void(address, arguments), generate


@inlined
def _row_address(array: Floats | Ints, row: int) -> int:
    """Returns the memory address of `array[row]`."""
    return int(np.int64(array.ctypes.data) + row * array.strides[0])


@inlined
def measure_part(
    compiled: CompiledMetric,
    part: tuple[int, int, int],
    cells: Floats,
    row: int,
    blocks: Floats,
    block: int,
    out: Floats,
) -> None:
    """Does as `measure`, with a chosen row of the weights and a range of the features.

    `part` is that row, the first feature to take, and how many to take.
    """
    weight_row, first, features = part
    arguments = (
        _row_address(cells, row) + first * cells.strides[1],
        _row_address(blocks, block) + first * blocks.strides[1],
        _row_address(compiled.weights, weight_row) + first * compiled.weights.strides[1],
        _row_address(compiled.extents, first),
        _row_address(compiled.parameters, 0),
        features,
        _row_address(out, 0),
    )
    _call(compiled.address, arguments)


@inlined
def measure(
    compiled: CompiledMetric, cells: Floats, row: int, blocks: Floats, block: int, out: Floats
) -> None:
    """Computes D^order from one object, `cells[row]`, to each object of `blocks[block]`.

    Args:
        cells: n x p x fields, the objects in working units.
        blocks: blocks x p x fields x LANES, packed objects.
        out: LANES, written.
    """
    measure_part(compiled, (0, 0, len(compiled.extents)), cells, row, blocks, block, out)


@inlined
def take_roots(compiled: CompiledMetric, totals: Floats) -> None:
    """Turns the LANES values of D^order in `totals` into D, in place."""
    if compiled.order == 2:
        for lane in range(LANES):
            totals[lane] = math.sqrt(totals[lane])


@kernel
def aligned_empty(size: int) -> Floats:
    """Allocates `size` floats, starting on a cache line.

    A vector that straddles two lines takes twice as long to load.
    """
    spare = np.empty(size + _LINE)
    start = -_row_address(spare, 0) % _CACHE_LINE // 8
    return spare[start : start + size]


@kernel
def empty_blocks(cells: Floats, count: int) -> Floats:
    """Allocates `count` blocks for objects like `cells`: count x p x fields x LANES."""
    _, features, fields = cells.shape
    return aligned_empty(count * features * fields * LANES).reshape(count, features, fields, LANES)


@subroutine
def gather(cells: Floats, objects: Ints, first: int, numbers: int, target: Floats) -> None:
    """Copies some numbers of each of `objects` into a column of `target`.

    Args:
        cells: n x p x fields, the objects in working units.
        objects: The rows of `cells` to copy.
        first: The first of an object's p · fields numbers to copy.
        numbers: How many to copy.
        target: numbers x columns, flat, written. The columns are a multiple of TILE.
    """
    width, stride = cells.shape[1] * cells.shape[2], len(target) // numbers
    source = flat_view(cells, 0, cells.size)
    if numbers < TILE:
        for column, row in enumerate(objects):
            prefetch_ahead(cells, width, objects, column)
            for number in range(TILE):
                if number < numbers:  # a loop of unknown length would compile to far more code
                    target[number * stride + column] = source[row * width + first + number]
        return
    for column in range(len(objects)):
        prefetch_ahead(cells, width, objects, column)
        for number in range(0, numbers if column % TILE == 0 else 0, TILE):
            shift = min(number, numbers - TILE)  # the last tile may overlap the one before
            out = target[shift * stride + column :]
            transpose_tile(source[first + shift :], width, objects[column:], out, stride)


@subroutine
def load_block(cells: Floats, objects: Ints, blocks: Floats, block: int) -> None:
    """Copies 1 to LANES objects into `blocks[block]`, and pads it with copies of the last.

    Args:
        cells: n x p x fields, the objects in working units.
        objects: The rows of `cells` to copy.
        blocks: blocks x p x fields x LANES, written.
    """
    numbers = cells.shape[1] * cells.shape[2]
    out = flat_view(blocks, block * numbers * LANES, numbers * LANES)
    gather(cells, objects, 0, numbers, out)
    if len(objects) < LANES:
        for number in range(numbers):
            padding = out[number * LANES + len(objects) - 1 : (number + 1) * LANES]
            last = padding[0]
            for lane in range(len(padding)):
                padding[lane] = last


@kernel
def pack(cells: Floats, objects: Ints) -> Floats:
    """Copies the rows `objects` of `cells` into new blocks: blocks x p x fields x LANES."""
    blocks = empty_blocks(cells, -(-len(objects) // LANES))
    for block in range(len(blocks)):
        load_block(cells, objects[block * LANES : (block + 1) * LANES], blocks, block)
    return blocks
