"""Each object's closest neighbours, without the matrix."""

import math
from typing import TYPE_CHECKING, NamedTuple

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
from spanwise.declaration import picture
from spanwise.errors import check_whole, counted, invalid_parameter
from spanwise.metrics.locality import WORTH_ORDERING, local_order
from spanwise.metrics.metric import Metric, check_metric
from spanwise.metrics.prepared import PreparedData

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_SAFE = 1 - 1e-9  # far more than the rounding in a distance
_RING = 1.3  # how much farther each ring of the search reaches than its nearest block
_FAR = 1e290


class _Nearest(NamedTuple):
    """Both are n x count. In the search, each row is a heap with the farthest on top."""

    indices: Ints
    distances: Floats


class Neighbors(_Nearest):
    """The result of `nearest`. It unpacks into `indices` and `distances`.

    Attributes:
        indices: n x count: each object's neighbours, nearest first, and of equals the lowest index.
        distances: n x count: the distances to them.

    Examples:
        >>> data = sw.Intervals([[0], [1], [5]], [[2], [3], [7]], ids=["a", "b", "c"])
        >>> sw.nearest(data, 2, "hausdorff").to_frame().loc["a"].to_dict("list")
        {'rank': [1, 2], 'other_id': ['b', 'c'], 'distance': [1.0, 5.0]}
    """

    _data: Intervals
    _other: Intervals | None
    _metric: Metric

    def __repr__(self) -> str:
        objects, count = self.indices.shape
        return f"<Neighbors: the {count:,} nearest to each of {counted(objects, 'object')}>"

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with each neighbour's `rank`, `other_id` and `distance`, under the id."""
        import pandas as pd

        ids, other_ids = self._data.pandas_index(), (self._other or self._data).pandas_index()
        rows, ranks = np.indices(self.indices.shape).reshape(2, -1)
        columns = {
            "other_id": other_ids.to_flat_index()[self.indices.ravel()],
            "distance": self.distances.ravel(),
        }
        return pd.DataFrame({"rank": ranks + 1, **columns}, index=ids[rows])

    def plot(self) -> "Figure":
        """A Matplotlib figure of the distances among which it searched, as a heat map."""
        return picture(self._data, "heatmap", metric=self._metric, other=self._other)


class _Balls(NamedTuple):
    """Objects in blocks. Each block lies within its radius of one of its objects, its centre."""

    objects: Ints
    """The objects' indices, in the order of the blocks."""
    blocks: Floats
    """Their cells, packed."""
    centres: Floats
    """blocks x p x fields: each block's centre."""
    centre_blocks: Floats
    """The centres, packed."""
    radii: Floats
    """Each block's greatest D from its centre."""


def nearest(
    data: Intervals,
    count: int,
    metric: Metric | str | None = None,
    *,
    other: Intervals | None = None,
    progress: Progress = no_progress,
) -> Neighbors:
    """Finds each object's nearest neighbours, without holding the distance matrix.

    Args:
        data: The objects whose neighbours to find.
        count: How many neighbours each gets.
        metric: A `Metric`, its name, or None for the default.
        other: The objects to search among. By default, the rest of `data`.
        progress: Called with the share of the work done. Raising in it stops the work.

    Returns:
        The neighbours' indices and distances, nearest first.

    Examples:
        >>> data = sw.Intervals([[0], [1], [5]], [[2], [3], [7]])
        >>> sw.nearest(data, 1, "hausdorff").indices.tolist()
        [[1], [0], [1]]
    """
    metric = check_metric(data, metric)
    check_count(count, data, other)
    prepared = PreparedData(data, metric, other)
    ordering = min(len(data), len(prepared.other_cells)) >= WORTH_ORDERING
    targets = _balls(prepared.with_cells(prepared.other_cells), ordering, progress)
    sources = targets if other is None else _balls(prepared, ordering, progress)
    columns = len(targets.objects)
    # The last index is no object's, and so loses every tie.
    found = _Nearest(np.full((len(data), count), columns), np.full((len(data), count), np.inf))

    def work(start: int, stop: int) -> None:
        _search(
            prepared.compiled, prepared.cells, sources, targets, start, stop, other is None, found
        )

    in_parallel(work, len(sources.blocks), len(data) * columns * prepared.pair_cost, progress)
    neighbors = Neighbors(found.indices, np.ldexp(found.distances, prepared.normalisation.unit))
    neighbors._data, neighbors._other, neighbors._metric = data, other, metric
    return neighbors


def check_count(count: int, data: Intervals, other: Intervals | None) -> None:
    """Refuses a `count` of neighbours that `other`, or else the rest of `data`, cannot supply."""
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
    """Returns a centre for each block, and its radius: the least among a few of its objects.

    Args:
        cells: n x p x fields, the objects in working units.
        objects: The rows of `cells` that are in the blocks, in order.
        blocks: blocks x p x fields x LANES, packed objects.
    """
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
    found: _Nearest,
) -> None:
    """Finds the neighbours of the objects in blocks `start` to `stop` of `sources`.

    A block of `targets` is skipped if the triangle inequality shows that it is too far away.

    Args:
        cells: n x p x fields, the objects of `sources`.
        within: Whether both are one data set, so that an object must not find itself.
        found: Written. Each row is a heap with the farthest on top, until it is sorted at the end.
    """
    distances, to_centre = aligned_empty(LANES), aligned_empty(LANES)
    apart = aligned_empty(len(targets.centre_blocks) * LANES)  # D between the blocks' centres
    count = len(targets.blocks)
    for source in range(start, stop):
        rows = sources.objects[source * LANES : (source + 1) * LANES]
        for block in range(len(targets.centre_blocks)):
            out = apart[block * LANES :]
            measure(compiled, sources.centres, source, targets.centre_blocks, block, out)
            take_roots(compiled, out)
        reach = np.inf  # the farthest neighbour that any of the rows holds
        done = -1.0  # the blocks with centres this near have been searched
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
                measure(compiled, targets.centres, target, sources.blocks, source, to_centre)
                take_roots(compiled, to_centre)
                objects = targets.objects[target * LANES : (target + 1) * LANES]
                reach = 0.0
                for lane, row in enumerate(rows):
                    if to_centre[lane] * _SAFE - targets.radii[target] <= found.distances[row, 0]:
                        measure(compiled, cells, row, targets.blocks, target, distances)
                        _push_nearer(
                            compiled, found, row, distances, objects, row if within else -1
                        )
                    reach = max(reach, found.distances[row, 0])
            done = limit if beyond < _FAR else _FAR
            limit = beyond * _RING
        for row in rows:
            _sort_heap(found, row)


@no_refcount
def _sort_heap(found: _Nearest, row: int) -> None:
    """Sorts one row of `found` in place, from a heap to nearest first."""
    indices, costs = found.indices[row], found.distances[row]
    for size in range(len(costs) - 1, 0, -1):
        index, cost = indices[size], costs[size]
        indices[size], costs[size] = indices[0], costs[0]
        _replace_top(indices, costs, size, index, cost)


@inlined
def _is_nearer(cost: float, index: int, other_cost: float, other_index: int) -> bool:
    """Returns whether one neighbour comes before another: by distance, and then by index."""
    return (cost < other_cost) | ((cost == other_cost) & (index < other_index))


@no_refcount
def _push_nearer(
    compiled: CompiledMetric, found: _Nearest, row: int, costs: Floats, objects: Ints, own: int
) -> None:
    """Pushes a block's nearer objects onto the heap in one row of `found`.

    Args:
        costs: LANES, the D^order to the block. May be overwritten with D.
        objects: The indices of the block's objects.
        own: The index to leave out, or -1.
    """
    indices, kept = found.indices[row], found.distances[row]
    lowest = least(costs)
    if (math.sqrt(lowest) if compiled.order == 2 else lowest) <= kept[0]:
        take_roots(compiled, costs)  # before comparing, since a root can make two values equal
        for lane, index in enumerate(objects):
            if (
                costs[lane] <= kept[0]
                and _is_nearer(costs[lane], index, kept[0], indices[0])
                and index != own
            ):
                _replace_top(indices, kept, len(kept), index, costs[lane])


@no_refcount
def _replace_top(indices: Ints, costs: Floats, size: int, index: int, cost: float) -> None:
    """Replaces the farthest neighbour in a heap with `index`, at distance `cost`.

    The heap is the first `size` entries of `indices` and `costs`, which are written.
    """
    place = 0
    while 2 * place + 1 < size:
        left, right = 2 * place + 1, min(2 * place + 2, size - 1)
        # The farther child, chosen without a branch, which could not be predicted.
        child = left + _is_nearer(costs[left], indices[left], costs[right], indices[right])
        if _is_nearer(costs[child], indices[child], cost, index):
            break
        indices[place], costs[place] = indices[child], costs[child]
        place = child
    indices[place], costs[place] = index, cost
