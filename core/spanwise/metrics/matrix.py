"""Every pair's D^order, held in memory for the few algorithms that read each many times."""

import numpy as np

from spanwise._engine.arrays import Floats
from spanwise._engine.blocks import LANES, Cell, Gauge, Term, aligned_empty, measure, sweep_address
from spanwise._engine.compilation import inlined, kernel
from spanwise._engine.threads import Progress, in_parallel
from spanwise.metrics.prepared import Space

WORTH_HOLDING = 4096
"""The most objects: 134 MB."""


def powered_matrix(space: Space, progress: Progress) -> Floats:
    """Its rows are padded to whole blocks."""
    blocks = space.blocks
    matrix = aligned_empty(len(space) * len(blocks) * LANES).reshape(len(space), -1)

    def work(start: int, stop: int) -> None:
        _fill(space.gauge, space.cells[start:stop], blocks, matrix[start:stop])

    in_parallel(work, len(space), matrix.size * space.pair_cost, progress)
    return matrix


@kernel
def _fill(gauge: Gauge, cells: Floats, blocks: Floats, matrix: Floats) -> None:
    for block in range(len(blocks)):
        for row in range(len(cells)):
            measure(gauge, cells, row, blocks, block, matrix[row, block * LANES :])


@inlined
def recalled(x: Cell, y: Cell, matrix: Floats) -> float:
    """A cell is where an object's row starts, and its column."""
    return float(matrix[np.uint64(np.int32(x[0]) + np.int32(y[1]))])


_RECALLED = Term(recalled, power=2)


def remembered(space: Space, progress: Progress) -> Space:
    """The same distances, looked up. The objects have no bounds, so prototypes must be medoids."""
    matrix = powered_matrix(space, progress)
    places = np.arange(len(space), dtype=np.float64)[:, None, None] * [matrix.shape[1], 1]
    memory, extents = space.of(places), np.array([[0, matrix.size]])
    address, order = sweep_address(_RECALLED, 2), space.gauge.order
    memory.gauge = Gauge(address, np.ones((1, 1)), matrix.ravel(), extents, order)
    memory.pair_cost = 8
    return memory
