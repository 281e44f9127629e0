"""Distances within a data set and between two."""

import math
from collections.abc import Callable

import numpy as np

from spanwise.arrays import Floats, Ints
from spanwise.compiled import kernel
from spanwise.intervals import Intervals
from spanwise.metrics.frame import two_factors
from spanwise.metrics.metric import Metric
from spanwise.metrics.space import Space
from spanwise.metrics.sweep import LANES, Gauge, aligned_empty, measure, pack
from spanwise.parallel import Progress, in_parallel, no_progress

# Rows that meet a block while it is in the processor's nearest cache.
_TILE = 16
_SCRATCH_DISTANCES = 2**17


def pdist(
    data: Intervals, metric: Metric | None = None, *, progress: Progress = no_progress
) -> Floats:
    """The distance of every pair of objects, condensed in SciPy's order."""
    space = Space(data, metric)
    count, blocks = len(space), space.blocks
    out = np.empty(count * (count - 1) // 2)

    def rows_before(share: float) -> int:  # later rows are shorter, so split by pairs
        return count - round(count * math.sqrt(1 - share))

    def work(start: int, stop: int) -> None:
        rows = rows_before(start / count), rows_before(stop / count)
        _fill(space.gauge, space.cells, *rows, blocks, count, True, space.frame.unit, out)

    in_parallel(work, count, len(out) * space.pair_cost, progress)
    return out


def cdist(
    data: Intervals,
    other: Intervals,
    metric: Metric | None = None,
    *,
    progress: Progress = no_progress,
) -> Floats:
    """The matrix of distances from each object of `data` to each of `other`.

    Features are matched by name if both have names. Scaling is that of `data`.
    """
    space = Space(data, metric, None if other is data else other)
    count = len(other)
    blocks = pack(space.other_cells, np.arange(count))
    out = np.empty(len(data) * count)

    def work(start: int, stop: int) -> None:
        _fill(space.gauge, space.cells, start, stop, blocks, count, False, space.frame.unit, out)

    in_parallel(work, len(data), len(out) * space.pair_cost, progress)
    return out.reshape(len(data), count)


def visit_distances(
    space: Space,
    sources: Ints,
    targets: Ints,
    visit: Callable[[slice, Floats], None],
    progress: Progress = no_progress,
) -> None:
    """Show `visit` the working distances from `sources[rows]` to `targets`, a few rows at a time.

    It is called from several threads.
    """
    cells, blocks, count = space.cells[sources], pack(space.cells, targets), len(targets)
    step = max(_TILE // 2, _SCRATCH_DISTANCES // count)

    def work(start: int, stop: int) -> None:
        scratch = np.empty(min(step, stop - start) * count)
        for first in range(start, stop, step):
            rows = min(step, stop - first)
            _fill(space.gauge, cells[first:], 0, rows, blocks, count, False, 0, scratch)
            visit(slice(first, first + rows), scratch[: rows * count].reshape(rows, count))

    in_parallel(work, len(sources), len(sources) * count * space.pair_cost, progress)


@kernel
def _fill(
    gauge: Gauge,
    cells: Floats,
    start: int,
    stop: int,
    blocks: Floats,
    count: int,
    condensed: bool,
    unit: int,
    out: Floats,
) -> None:
    """Rows `start` to `stop` of a flat matrix with `count` columns, or of its upper triangle."""
    totals = aligned_empty(LANES)
    first_factor, second_factor = two_factors(unit)
    for tile in range(start, stop, _TILE):
        for block in range(tile // LANES if condensed else 0, len(blocks)):
            base = block * LANES
            for row in range(tile, min(tile + _TILE, stop)):
                measure(gauge, cells, row, blocks, block, totals)
                offset = base + row * count
                first = 0
                if condensed:
                    offset -= (row + 1) * (row + 2) // 2
                    first = max(0, row + 1 - base)
                # Unsigned indices spare Numba's test for negative ones, which stops vectorising.
                source, target = np.uint64(first), np.uint64(offset + first)
                for step in range(np.uint64(max(0, min(LANES, count - base) - first))):
                    total = totals[source + step]
                    distance = math.sqrt(total) if gauge.order == 2 else total
                    out[target + step] = distance * first_factor * second_factor
