"""Every pair's D^order, held in memory for the few algorithms that read each many times."""

import numpy as np

from spanwise._engine.arrays import Floats
from spanwise._engine.blocks import (
    LANES,
    Cell,
    CompiledMetric,
    Term,
    aligned_empty,
    block_kernel_address,
    measure,
)
from spanwise._engine.compilation import inlined, kernel
from spanwise._engine.threads import Progress, in_parallel
from spanwise.metrics.prepared import PreparedData

MOST_PRECOMPUTED = 4096
"""The most objects: 134 MB."""


def powered_matrix(prepared: PreparedData, progress: Progress) -> Floats:
    """Its rows are padded to whole blocks."""
    blocks = prepared.blocks
    matrix = aligned_empty(len(prepared) * len(blocks) * LANES).reshape(len(prepared), -1)

    def work(start: int, stop: int) -> None:
        _fill(prepared.compiled, prepared.cells[start:stop], blocks, matrix[start:stop])

    in_parallel(work, len(prepared), matrix.size * prepared.pair_cost, progress)
    return matrix


@kernel
def _fill(compiled: CompiledMetric, cells: Floats, blocks: Floats, matrix: Floats) -> None:
    for block in range(len(blocks)):
        for row in range(len(cells)):
            measure(compiled, cells, row, blocks, block, matrix[row, block * LANES :])


@inlined
def precomputed_term(x: Cell, y: Cell, matrix: Floats) -> float:
    """A cell is where an object's row starts, and its column."""
    return float(matrix[np.uint64(np.int32(x[0]) + np.int32(y[1]))])


_PRECOMPUTED = Term(precomputed_term, power=2)


def with_precomputed_distances(prepared: PreparedData, progress: Progress) -> PreparedData:
    """The same distances, looked up. The objects have no bounds, so prototypes must be medoids."""
    matrix = powered_matrix(prepared, progress)
    places = np.arange(len(prepared), dtype=np.float64)[:, None, None] * [matrix.shape[1], 1]
    memory, extents = prepared.of(places), np.array([[0, matrix.size]])
    address, order = block_kernel_address(_PRECOMPUTED, 2), prepared.compiled.order
    memory.compiled = CompiledMetric(address, np.ones((1, 1)), matrix.ravel(), extents, order)
    memory.pair_cost = 8
    return memory
