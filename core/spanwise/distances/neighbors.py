"""Each object's closest neighbours, without the matrix."""

import math
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import (
    LANES,
    UNDERFLOW,
    CompiledMetric,
    aligned_empty,
    measure,
    pack,
    take_roots,
)
from spanwise._engine.compilation import inlined, kernel, no_refcount
from spanwise._engine.reductions import least
from spanwise._engine.threads import Progress, in_parallel, no_progress
from spanwise.data.intervals import Intervals
from spanwise.errors import check_whole, invalid_parameter
from spanwise.metrics.locality import WORTH_ORDERING, local_order
from spanwise.metrics.metric import Metric, check_metric
from spanwise.metrics.prepared import PreparedData

_SAFE = 1 - 1e-9  # far more than the rounding in a distance
_RING = 1.3
_FAR = 1e290


class Neighbors(NamedTuple):
    """Both have a row for each object, nearest first. Of equals, the lower index comes first."""

    indices: Ints
    distances: Floats


class _Balls(NamedTuple):
    """Objects in blocks. Each block lies within its radius of one of its objects, its centre."""

    objects: Ints
    blocks: Floats
    centres: Floats
    centre_blocks: Floats
    radii: Floats


def nearest(
    data: Intervals,
    count: int,
    metric: Metric | str | None = None,
    *,
    other: Intervals | None = None,
    progress: Progress = no_progress,
) -> Neighbors:
    """Each object's `count` nearest: among the rest of `data`, or among `other` if it is given."""
    metric = check_metric(data, metric)
    check_count(count, data, other)
    prepared = PreparedData(data, metric, other)
    ordering = min(len(data), len(prepared.other_cells)) >= WORTH_ORDERING
    targets = _balls(prepared.of(prepared.other_cells), ordering, progress)
    sources = targets if other is None else _balls(prepared, ordering, progress)
    columns = len(targets.objects)
    # The last index is no object's, and so loses every tie.
    found = Neighbors(np.full((len(data), count), columns), np.full((len(data), count), np.inf))

    def work(start: int, stop: int) -> None:
        _search(
            prepared.compiled, prepared.cells, sources, targets, start, stop, other is None, found
        )

    in_parallel(work, len(sources.blocks), len(data) * columns * prepared.pair_cost, progress)
    return Neighbors(found.indices, np.ldexp(found.distances, prepared.normalisation.unit))


def check_count(count: int, data: Intervals, other: Intervals | None) -> None:
    check_whole("nearest", count, 1)
    most = len(data) - 1 if other is None else len(other)
    if count > most:
        raise invalid_parameter(
            "nearest", f"is more than the {most} objects to choose from. Ask for fewer."
        )


def _balls(prepared: PreparedData, ordering: bool, progress: Progress) -> _Balls:
    objects = local_order(prepared, progress) if ordering else np.arange(len(prepared))
    blocks = pack(prepared.cells, objects)
    centres, radii = _enclose(prepared.compiled, prepared.cells, objects, blocks)
    if not prepared.metric.definition.obeys_triangle:
        radii[:] = _FAR  # so that no block is ever skipped
    return _Balls(objects, blocks, prepared.cells[centres], pack(prepared.cells, centres), radii)


@kernel
def _enclose(
    compiled: CompiledMetric, cells: Floats, objects: Ints, blocks: Floats
) -> tuple[Ints, Floats]:
    """For each block, of a few of its objects that with the least radius; and that radius."""
    centres, radii = np.empty(len(blocks), np.int64), np.full(len(blocks), np.inf)
    distances = aligned_empty(LANES)
    for block in range(len(blocks)):
        for centre in objects[block * LANES : (block + 1) * LANES : LANES // 8]:
            measure(compiled, cells, centre, blocks, block, distances)
            take_roots(compiled, distances)
            if distances.max() + UNDERFLOW < radii[block]:
                centres[block], radii[block] = centre, distances.max() + UNDERFLOW
    return centres, radii


@kernel
def _search(
    compiled: CompiledMetric,
    cells: Floats,
    sources: _Balls,
    targets: _Balls,
    start: int,
    stop: int,
    within: bool,
    found: Neighbors,
) -> None:
    """Each row of `found` is a heap with the farthest on top, until it is sorted at the end."""
    distances, gaps = aligned_empty(LANES), aligned_empty(LANES)
    apart, count = aligned_empty(len(targets.centre_blocks) * LANES), len(targets.blocks)
    for source in range(start, stop):
        rows = sources.objects[source * LANES : (source + 1) * LANES]
        for block in range(len(targets.centre_blocks)):
            out = apart[block * LANES :]
            measure(compiled, sources.centres, source, targets.centre_blocks, block, out)
            take_roots(compiled, out)
        reach, done = np.inf, -1.0
        # In ever wider rings, so that the heaps soon hold near objects and the far ones lose.
        limit = least(apart[:count])
        while done < _FAR:
            beyond = _FAR
            for target in range(count):
                bound = apart[target] * _SAFE - targets.radii[target] - sources.radii[source]
                if apart[target] <= done or bound > reach:
                    continue
                if apart[target] > limit:
                    beyond = min(beyond, apart[target])
                    continue
                measure(compiled, targets.centres, target, sources.blocks, source, gaps)
                take_roots(compiled, gaps)
                objects, reach = targets.objects[target * LANES : (target + 1) * LANES], 0.0
                for lane, row in enumerate(rows):
                    if gaps[lane] * _SAFE - targets.radii[target] <= found.distances[row, 0]:
                        measure(compiled, cells, row, targets.blocks, target, distances)
                        _offer(compiled, found, row, distances, objects, row if within else -1)
                    reach = max(reach, found.distances[row, 0])
            done, limit = limit if beyond < _FAR else _FAR, beyond * _RING
        for row in rows:
            _sort_heap(found, row)


@no_refcount
def _sort_heap(found: Neighbors, row: int) -> None:
    indices, costs = found.indices[row], found.distances[row]
    for size in range(len(costs) - 1, 0, -1):
        index, cost = indices[size], costs[size]
        indices[size], costs[size] = indices[0], costs[0]
        _replace_top(indices, costs, size, index, cost)


@inlined
def _beats(cost: float, index: int, other_cost: float, other_index: int) -> bool:
    return (cost < other_cost) | ((cost == other_cost) & (index < other_index))


@no_refcount
def _offer(
    compiled: CompiledMetric, found: Neighbors, row: int, costs: Floats, objects: Ints, own: int
) -> None:
    indices, kept, lowest = found.indices[row], found.distances[row], least(costs)
    if (math.sqrt(lowest) if compiled.order == 2 else lowest) <= kept[0]:
        take_roots(compiled, costs)  # before comparing, since a root can make two values equal
        for lane, index in enumerate(objects):
            if (
                costs[lane] <= kept[0]
                and _beats(costs[lane], index, kept[0], indices[0])
                and index != own
            ):
                _replace_top(indices, kept, len(kept), index, costs[lane])


@no_refcount
def _replace_top(indices: Ints, costs: Floats, size: int, index: int, cost: float) -> None:
    place = 0
    while 2 * place + 1 < size:
        left, right = 2 * place + 1, min(2 * place + 2, size - 1)
        child = left + _beats(costs[left], indices[left], costs[right], indices[right])
        if _beats(costs[child], indices[child], cost, index):
            break
        indices[place], costs[place] = indices[child], costs[child]
        place = child
    indices[place], costs[place] = index, cost
