"""Distances within a data set and between two."""

import math
from bisect import bisect_right
from collections.abc import Iterator

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import LANES, CompiledMetric, aligned_empty, measure, pack
from spanwise._engine.compilation import kernel
from spanwise._engine.threads import Progress, in_parallel, no_progress, stage
from spanwise._engine.working_units import two_factors
from spanwise.data.intervals import Intervals
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData

# Rows that meet a block while it is in the processor's nearest cache.
_TILE = 16


def pdist(
    data: Intervals, metric: Metric | str | None = None, *, progress: Progress = no_progress
) -> Floats:
    """The distance of every pair of objects, condensed in SciPy's order."""
    return _Matrix(data, None, metric).rows(0, len(data), progress)


def cdist(
    data: Intervals,
    other: Intervals,
    metric: Metric | str | None = None,
    *,
    progress: Progress = no_progress,
) -> Floats:
    """The matrix of distances from each object of `data` to each of `other`.

    Features are matched by name if both have names. Scaling is that of `data`.
    """
    return _Matrix(data, other, metric).rows(0, len(data), progress)


def distance_blocks(
    data: Intervals,
    other: Intervals | None = None,
    metric: Metric | str | None = None,
    *,
    size: int = 2**21,
    progress: Progress = no_progress,
) -> Iterator[Floats]:
    """`cdist`, or without `other` `pdist`, in consecutive blocks of about `size` distances."""
    matrix = _Matrix(data, other, metric)
    start, total = 0, max(1, matrix.before(len(data)))
    while start < len(data):
        done = matrix.before(start)
        stop = min(len(data), max(start + 1, matrix.row_at(done + size)))
        yield matrix.rows(start, stop, stage(progress, done / total, matrix.before(stop) / total))
        start = stop


class _Matrix:
    """The distances from `data` to `other`, or without `other` the upper triangle."""

    def __init__(
        self, data: Intervals, other: Intervals | None, metric: Metric | str | None
    ) -> None:
        self._prepared = PreparedData(data, metric, None if other is data else other)
        self._condensed, self._columns = other is None, len(self._prepared.other_cells)
        self._blocks = pack(self._prepared.other_cells, np.arange(self._columns))

    def before(self, row: int) -> int:
        """The number of distances in the rows above this one."""
        return row * self._columns - self._condensed * row * (row + 1) // 2

    def row_at(self, place: float) -> int:
        """The first row that starts after this many distances."""
        return bisect_right(range(len(self._prepared)), place, key=self.before)

    def rows(self, start: int, stop: int, progress: Progress) -> Floats:
        prepared, first, unit = (
            self._prepared,
            self.before(start),
            self._prepared.normalisation.unit,
        )
        out = np.empty(self.before(stop) - first)

        def work(low: int, high: int) -> None:  # split by distances, since rows differ in length
            top, bottom = self.row_at(first + low - 1), self.row_at(first + high - 1)
            layout = self._columns, self._condensed, self.before(top) - first
            _fill(prepared.compiled, prepared.cells, top, bottom, self._blocks, layout, unit, out)

        in_parallel(work, len(out), len(out) * prepared.pair_cost, progress)
        return out if self._condensed else out.reshape(stop - start, self._columns)


def distances_between(prepared: PreparedData, sources: Ints, targets: Ints, across: bool) -> Floats:
    """Of some objects, but under the scaling of all. `across` takes targets from the other set."""
    blocks = pack(prepared.other_cells if across else prepared.cells, targets)
    out, layout = np.empty(len(sources) * len(targets)), (len(targets), False, 0)
    _fill(
        prepared.compiled,
        prepared.cells[sources],
        0,
        len(sources),
        blocks,
        layout,
        prepared.normalisation.unit,
        out,
    )
    return out.reshape(len(sources), -1)


@kernel
def _fill(
    compiled: CompiledMetric,
    cells: Floats,
    start: int,
    stop: int,
    blocks: Floats,
    layout: tuple[int, bool, int],
    unit: int,
    out: Floats,
) -> None:
    """Rows `start` to `stop` of a flat matrix.

    `layout` is its columns, whether it is only the upper triangle, and row `start`'s place in it.
    """
    count, condensed, place = layout
    place -= start * count - condensed * start * (start + 1) // 2
    totals = aligned_empty(LANES)
    first_factor, second_factor = two_factors(unit)
    for tile in range(start, stop, _TILE):
        for block in range(tile // LANES if condensed else 0, len(blocks)):
            base = block * LANES
            for row in range(tile, min(tile + _TILE, stop)):
                measure(compiled, cells, row, blocks, block, totals)
                offset = place + base + row * count
                first = 0
                if condensed:
                    offset -= (row + 1) * (row + 2) // 2
                    first = max(0, row + 1 - base)
                # Unsigned indices spare Numba's test for negative ones, which stops vectorising.
                source, target = np.uint64(first), np.uint64(offset + first)
                for step in range(np.uint64(max(0, min(LANES, count - base) - first))):
                    total = totals[source + step]
                    distance = math.sqrt(total) if compiled.order == 2 else total
                    out[target + step] = distance * first_factor * second_factor
