"""Each object's closest neighbours, without the matrix."""

from typing import NamedTuple

import numpy as np

from spanwise.arrays import Floats, Ints
from spanwise.compiled import inlined, kernel, lean
from spanwise.errors import check_whole, invalid_parameter
from spanwise.intervals import Intervals
from spanwise.metrics.metric import Metric, check_metric
from spanwise.metrics.space import Space
from spanwise.metrics.sweep import LANES, Gauge, aligned_empty, measure, pack, take_roots
from spanwise.parallel import Progress, in_parallel, no_progress
from spanwise.statistics import least

# Rows that meet a block while it is in the processor's nearest cache.
_TILE = 32


class Neighbors(NamedTuple):
    """Both have a row for each object, nearest first. Of equals, the lower index comes first."""

    indices: Ints
    distances: Floats


def nearest(
    data: Intervals,
    count: int,
    metric: Metric | None = None,
    *,
    other: Intervals | None = None,
    progress: Progress = no_progress,
) -> Neighbors:
    """Each object's `count` nearest: among the rest of `data`, or among `other` if it is given."""
    metric = check_metric(data, metric)
    check_count(count, data, other)
    space = Space(data, metric, other)
    columns = len(space.other_cells)
    blocks = pack(space.other_cells, np.arange(columns))
    # The last index is no object's, and so loses every tie.
    found = Neighbors(np.full((len(data), count), columns), np.full((len(data), count), np.inf))

    def work(start: int, stop: int) -> None:
        _search(space.gauge, space.cells, start, stop, blocks, columns, other is None, found)

    in_parallel(work, len(data), len(data) * columns * space.pair_cost, progress)
    return Neighbors(found.indices, np.ldexp(found.distances, space.frame.unit))


def check_count(count: int, data: Intervals, other: Intervals | None) -> None:
    check_whole("nearest", count, 1)
    most = len(data) - 1 if other is None else len(other)
    if count > most:
        raise invalid_parameter(
            "nearest", f"is more than the {most} objects to choose from. Ask for fewer."
        )


@kernel
def _search(
    gauge: Gauge,
    cells: Floats,
    start: int,
    stop: int,
    blocks: Floats,
    columns: int,
    within: bool,
    found: Neighbors,
) -> None:
    """Each row of `found` is a heap with the farthest on top, until it is sorted at the end."""
    distances, count = aligned_empty(LANES), found.indices.shape[1]
    for tile in range(start, stop, _TILE):
        rows = range(tile, min(tile + _TILE, stop))
        # From their own block on: in sorted data the neighbours are there, and the rest lose.
        for step in range(len(blocks)):
            block = (tile // LANES + step) % len(blocks)
            for row in rows:
                measure(gauge, cells, row, blocks, block, distances)
                take_roots(gauge, distances)  # first, since a root can make two values equal
                _offer(found, row, distances, block * LANES, columns, row if within else -1)
        for row in rows:
            for size in range(count - 1, 0, -1):
                index, cost = found.indices[row, size], found.distances[row, size]
                found.indices[row, size] = found.indices[row, 0]
                found.distances[row, size] = found.distances[row, 0]
                _replace_top(found, row, size, index, cost)


@inlined
def _beats(cost: float, index: int, other_cost: float, other_index: int) -> bool:
    return (cost < other_cost) | ((cost == other_cost) & (index < other_index))


@lean
def _offer(found: Neighbors, row: int, costs: Floats, base: int, columns: int, own: int) -> None:
    indices, kept = found.indices[row], found.distances[row]
    if _beats(least(costs), base, kept[0], indices[0]):
        for index in range(base, min(base + LANES, columns)):
            cost = costs[np.uint64(index - base)]
            if _beats(cost, index, kept[0], indices[0]) and index != own:
                _replace_top(found, row, len(kept), index, cost)


@lean
def _replace_top(found: Neighbors, row: int, size: int, index: int, cost: float) -> None:
    indices, costs, place = found.indices[row], found.distances[row], 0
    while 2 * place + 1 < size:
        left, right = 2 * place + 1, min(2 * place + 2, size - 1)
        child = left + _beats(costs[left], indices[left], costs[right], indices[right])
        if _beats(costs[child], indices[child], cost, index):
            break
        indices[place], costs[place] = indices[child], costs[child]
        place = child
    indices[place], costs[place] = index, cost
