"""Distances within a data set and between two."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import LANES, CompiledMetric, aligned_empty, measure, pack
from spanwise._engine.compilation import kernel
from spanwise._engine.threads import Progress, in_parallel, no_progress, stage
from spanwise._engine.working_units import two_factors
from spanwise.data.intervals import Intervals
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData
from spanwise.parts import Kept, Parts, Piece, share_of

# Rows that meet a block while it is in the processor's nearest cache.
_TILE = 16
_BLOCK_SIZE = 2**21


def pdist(
    data: Intervals, metric: Metric | str | None = None, *, progress: Progress = no_progress
) -> Floats:
    """Computes the distance between every pair of objects.

    Args:
        data: The objects.
        metric: A `Metric`, its name, or None for the default.
        progress: Called with the share of the work done. Raising in it stops the work.

    Returns:
        The n (n - 1) / 2 distances, condensed in SciPy's order: (0, 1), (0, 2), and so on.

    Examples:
        >>> data = sw.Intervals([[0], [1], [5]], [[2], [3], [7]])
        >>> sw.pdist(data, "hausdorff").tolist()
        [1.0, 5.0, 4.0]
    """
    return _Matrix(data, None, metric).rows(0, len(data), progress)


def cdist(
    data: Intervals,
    other: Intervals,
    metric: Metric | str | None = None,
    *,
    progress: Progress = no_progress,
) -> Floats:
    """Computes the distance from each object of one data set to each object of another.

    Args:
        data: The objects of the rows. Any scaling is fitted to these.
        other: The objects of the columns. Features are matched by name if both have names.
        metric: A `Metric`, its name, or None for the default.
        progress: Called with the share of the work done. Raising in it stops the work.

    Returns:
        The len(data) x len(other) matrix.

    Examples:
        >>> data = sw.Intervals([[0], [1]], [[2], [3]])
        >>> other = sw.Intervals([[5]], [[7]])
        >>> sw.cdist(data, other, "hausdorff").tolist()
        [[5.0], [4.0]]
    """
    return _Matrix(data, other, metric).rows(0, len(data), progress)


def distance_blocks(
    data: Intervals,
    other: Intervals | None = None,
    metric: Metric | str | None = None,
    *,
    size: int = _BLOCK_SIZE,
    progress: Progress = no_progress,
) -> Iterator[Floats]:
    """Computes `cdist` or `pdist` a few rows at a time, for a matrix too large to hold.

    Args:
        data: The objects of the rows.
        other: The objects of the columns, as in `cdist`. Without it, the result is that of `pdist`.
        metric: A `Metric`, its name, or None for the default.
        size: About how many distances a block holds. It always holds whole rows.
        progress: Called with the share of the work done. Raising in it stops the work.

    Returns:
        An iterator over consecutive blocks, which `np.concatenate` would join into the whole
        result.

    Examples:
        >>> data = sw.Intervals([[0], [1], [5]], [[2], [3], [7]])
        >>> [block.tolist() for block in sw.distance_blocks(data, data, "hausdorff", size=1)]
        [[[0.0, 1.0, 5.0]], [[1.0, 0.0, 4.0]], [[5.0, 4.0, 0.0]]]
    """
    matrix = _Matrix(data, other, metric)
    yield from matrix.blocks(matrix.block_starts(size), progress)


def blocks_in_parts(
    data: Intervals, other: Intervals | None, metric: Metric, parts: Parts, progress: Progress
) -> Kept:
    """Does as `distance_blocks`, in `parts` that each put their blocks away."""
    matrix = _Matrix(data, other, metric)
    starts = matrix.block_starts(min(_BLOCK_SIZE, -(-matrix.before(len(data)) // parts.wanted)))
    count = min(parts.wanted, len(starts) - 1)

    def compute(place: int, report: Progress) -> Piece:
        own = share_of(len(starts) - 1, place, count)
        blocks = matrix.blocks(starts[own.start : own.stop + 1], report)
        return {"blocks": list(map(parts.keep, blocks))}

    pieces = parts.run(count, compute, progress)
    return Kept(parts, [handle for piece in pieces for handle in piece["blocks"]])


class _Matrix:
    """The distances from `data` to `other`, or without `other` the upper triangle."""

    def __init__(
        self, data: Intervals, other: Intervals | None, metric: Metric | str | None
    ) -> None:
        self._prepared = PreparedData(data, metric, None if other is data else other)
        self._condensed = other is None
        self._columns = len(self._prepared.other_cells)
        self._blocks = pack(self._prepared.other_cells, np.arange(self._columns))

    def before(self, row: int) -> int:
        """Counts the distances in the rows above this one."""
        if self._condensed:
            return row * self._columns - row * (row + 1) // 2
        return row * self._columns

    def row_at(self, place: float) -> int:
        """Finds the first row that starts after this many distances."""
        return bisect_right(range(len(self._prepared)), place, key=self.before)

    def block_starts(self, size: int) -> list[int]:
        """The first row of each block of about `size` distances, and then the number of rows."""
        starts, count = [0], len(self._prepared)
        while (start := starts[-1]) < count:
            starts.append(min(count, max(start + 1, self.row_at(self.before(start) + size))))
        return starts

    def blocks(self, starts: list[int], progress: Progress) -> Iterator[Floats]:
        """Computes the rows from each of `starts` to the next."""
        first = self.before(starts[0])
        total = max(1, self.before(starts[-1]) - first)
        for start, stop in pairwise(starts):
            shares = ((self.before(row) - first) / total for row in (start, stop))
            yield self.rows(start, stop, stage(progress, *shares))

    def rows(self, start: int, stop: int, progress: Progress) -> Floats:
        """Computes rows `start` to `stop`: as a matrix, or flat if they are condensed."""
        prepared = self._prepared
        unit = prepared.normalisation.unit
        first = self.before(start)
        out = np.empty(self.before(stop) - first)

        def work(low: int, high: int) -> None:  # split by distances, since rows differ in length
            top, bottom = self.row_at(first + low - 1), self.row_at(first + high - 1)
            layout = self._columns, self._condensed, self.before(top) - first
            _fill(prepared.compiled, prepared.cells, top, bottom, self._blocks, layout, unit, out)

        in_parallel(work, len(out), len(out) * prepared.pair_cost, progress)
        return out if self._condensed else out.reshape(stop - start, self._columns)


def distances_between(prepared: PreparedData, sources: Ints, targets: Ints, across: bool) -> Floats:
    """Computes the distances from the objects `sources` to `targets`, under the scaling of all.

    With `across`, `targets` index the other data set.
    """
    blocks = pack(prepared.other_cells if across else prepared.cells, targets)
    out = np.empty(len(sources) * len(targets))
    cells = prepared.cells[sources]
    layout = (len(targets), False, 0)
    _fill(prepared.compiled, cells, 0, len(cells), blocks, layout, prepared.normalisation.unit, out)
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
    """Computes rows `start` to `stop` of a distance matrix, in the caller's units.

    Args:
        cells: n x p x fields, the objects of the rows.
        blocks: The objects of the columns, packed.
        layout: The number of columns, whether only the upper triangle is kept, and where row
            `start` begins in `out`.
        unit: Each working distance is multiplied by 2^unit.
        out: The flat matrix, written.
    """
    count, condensed, place = layout
    place -= start * count
    if condensed:
        place += start * (start + 1) // 2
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
