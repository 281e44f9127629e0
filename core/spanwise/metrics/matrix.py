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
    """Computes D^order for every pair: n rows, each padded to a whole number of blocks."""
    blocks = prepared.blocks
    matrix = aligned_empty(len(prepared) * len(blocks) * LANES).reshape(len(prepared), -1)

    def work(start: int, stop: int) -> None:
        _fill(prepared.compiled, prepared.cells[start:stop], blocks, matrix[start:stop])

    in_parallel(work, len(prepared), matrix.size * prepared.pair_cost, progress)
    return matrix


@kernel
def _fill(compiled: CompiledMetric, cells: Floats, blocks: Floats, matrix: Floats) -> None:
    """Writes the D^order from each of `cells` to each object in `blocks` into a row of `matrix`."""
    for block in range(len(blocks)):
        for row in range(len(cells)):
            measure(compiled, cells, row, blocks, block, matrix[row, block * LANES :])


@inlined
def precomputed_term(x: Cell, y: Cell, matrix: Floats) -> float:
    """Looks up a pair in the flat `matrix`. A cell holds its object's row offset and column."""
    return float(matrix[np.uint64(np.int32(x[0]) + np.int32(y[1]))])


_PRECOMPUTED = Term(precomputed_term, power=2)


def with_precomputed_distances(prepared: PreparedData, progress: Progress) -> PreparedData:
    """Returns prepared data that look their distances up in a matrix, which is computed now.

    Their cells are no longer bounds, so prototypes must be medoids.
    """
    matrix = powered_matrix(prepared, progress)
    places = np.arange(len(prepared), dtype=np.float64)[:, None, None] * [matrix.shape[1], 1]
    precomputed = prepared.with_cells(places)
    precomputed.compiled = CompiledMetric(
        address=block_kernel_address(_PRECOMPUTED, 2),
        weights=np.ones((1, 1)),
        parameters=matrix.ravel(),
        extents=np.array([[0, matrix.size]]),
        order=prepared.compiled.order,
    )
    precomputed.pair_cost = 8
    return precomputed
