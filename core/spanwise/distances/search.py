"""The spatial search behind nearest neighbours, single linkage and Ward's linkage.

Objects lie in blocks. Each block lies within a ball, and within a range of distances from each of a
few far pivots. It is skipped where the triangle inequality then shows that it is too far away, with
a margin far above rounding, so the search is exact.
"""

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
from spanwise._engine.intrinsics import greater
from spanwise._engine.reductions import greatest, least
from spanwise._engine.threads import Progress, in_parallel
from spanwise.metrics.locality import WORTH_ORDERING
from spanwise.metrics.prepared import PreparedData

_SAFE = 1 - 1e-9  # far more than the rounding in a distance
_RING = 1.3  # how much farther each ring of the search reaches than its nearest block
_FAR = 1e290
_MIXED = -1
_SAMPLE = 32
_PIVOTS, _PIVOT_SAMPLE = 16, 8 * LANES
_NO_SIZES = np.empty(0)


class Balls(NamedTuple):
    """Objects in blocks. Each block lies within its radius of one of its objects, its centre."""

    objects: Ints
    """The objects' indices, in the order of the blocks."""
    groups: Ints
    """Each one's group, from 0. An object never finds one of its own group."""
    sizes: Floats
    """For Ward's distance, the size of the cluster that each is the mean of. Otherwise empty."""
    blocks: Floats
    """Their cells, packed."""
    centres: Floats
    """blocks x p x fields: each block's centre."""
    centre_blocks: Floats
    """The centres, packed."""
    radii: Floats
    """Each block's greatest D from its centre."""
    pivots: Floats
    """pivots x p x fields. Balls that are compared have the same ones."""
    to_pivots: Floats
    """blocks x pivots x LANES: each object's D to each pivot."""
    pivot_ranges: Floats
    """2 x pivots x blocks: the least and the greatest of those in each block."""
    block_groups: Ints
    """The group of all of a block's objects, or `_MIXED`."""
    least_sizes: Floats
    """The least of each block's `sizes`."""

    def regrouped(self, groups: Ints) -> "Balls":
        """The same balls with other `groups`, which are in the order of `objects`."""
        return self._replace(groups=groups, block_groups=_block_groups(groups))


class Found(NamedTuple):
    """A row for each object that searched, by rising index.

    In a row the nearest comes first, and of equals the lowest index.
    """

    indices: Ints
    """Where fewer were found within the limit, the rest are one past the last object's index."""
    distances: Floats
    """D in working units, or for those the limit."""


def choose_pivots(prepared: PreparedData) -> Floats:
    """The cells of a few objects of a sample, each the farthest from those before it."""
    if len(prepared) < WORTH_ORDERING or not prepared.metric.definition.obeys_triangle:
        return prepared.cells[:0]
    sample = prepared.cells[:: len(prepared) // _PIVOT_SAMPLE].copy()
    blocks = pack(sample, np.arange(len(sample)))
    chosen, nearest = [0], np.full(len(sample), np.inf)
    for _ in range(_PIVOTS):
        distances, _ = _measure_pivots(prepared.compiled, sample[chosen[-1:]], blocks)
        np.minimum(nearest, distances.ravel()[: len(sample)], out=nearest)
        chosen.append(int(nearest.argmax()))
    return sample[chosen[1:]]


def make_balls(
    prepared: PreparedData, objects: Ints, groups: Ints, pivots: Floats, sizes: Floats = _NO_SIZES
) -> Balls:
    """Encloses some `objects`, whose order should keep near ones together.

    `groups`, `pivots` and `sizes` are as in `Balls`.
    """
    cells = prepared.cells
    blocks = pack(cells, objects)
    centres, radii = _enclose(prepared.compiled, cells, objects, blocks)
    if not prepared.metric.definition.obeys_triangle:
        radii[:] = _FAR  # so that no block is ever skipped
    least_sizes = sizes
    if len(sizes):
        least_sizes = np.minimum.reduceat(sizes, np.arange(0, len(sizes), LANES))
    to_pivots, pivot_ranges = _measure_pivots(prepared.compiled, pivots, blocks)
    return Balls(
        objects=objects,
        groups=groups,
        sizes=sizes,
        blocks=blocks,
        centres=cells[centres],
        centre_blocks=pack(cells, centres),
        radii=radii,
        pivots=pivots,
        to_pivots=to_pivots,
        pivot_ranges=pivot_ranges,
        block_groups=_block_groups(groups),
        least_sizes=least_sizes,
    )


@kernel
def _block_groups(groups: Ints) -> Ints:
    """Returns the `block_groups` of `Balls`, from each object's group."""
    found = groups[::LANES].copy()
    for index, group in enumerate(groups):
        if group != found[index // LANES]:
            found[index // LANES] = _MIXED
    return found


def search(
    prepared: PreparedData,
    sources: Balls,
    targets: Balls,
    count: int,
    progress: Progress,
    limits: Floats | float = np.inf,
) -> Found:
    """Finds the `count` nearest `targets` of each of `sources`, which are objects of `prepared`.

    With sizes, the distance is Ward's: D · √(2 · size · size' / (size + size')). Nothing is found
    beyond a source's entry in `limits`. The sources are all objects in any order, or some of them
    in rising order.
    """
    return _search_and_count(prepared, sources, targets, count, progress, limits)[0]


def share_measured(prepared: PreparedData, balls: Balls, progress: Progress) -> float:
    """Estimates the share of all pairs that a search for each one's nearest would measure."""
    chosen = np.linspace(0, len(balls.objects) - 1, min(_SAMPLE, len(balls.objects))).astype(int)
    sample = some_of(prepared, balls, chosen)
    # A scattered sample meets its neighbours late, so it searches again, knowing how near they are.
    found = search(prepared, sample, balls, 1, progress)
    _, measured = _search_and_count(prepared, sample, balls, 1, progress, found.distances[:, 0])
    return measured / (len(chosen) * len(balls.blocks))


def some_of(prepared: PreparedData, balls: Balls, places: Ints) -> Balls:
    """New balls for the objects at these `places` in `balls`."""
    sizes = balls.sizes[places] if len(balls.sizes) else balls.sizes
    return make_balls(prepared, balls.objects[places], balls.groups[places], balls.pivots, sizes)


def _search_and_count(
    prepared: PreparedData,
    sources: Balls,
    targets: Balls,
    count: int,
    progress: Progress,
    limits: Floats | float,
) -> tuple[Found, int]:
    """As `search`. Also counts how often an object was measured against a block."""
    rows, columns = len(sources.objects), len(targets.objects)
    # The last index is no object's, and so loses every tie.
    found = Found(np.full((rows, count), columns), np.empty((rows, count)))
    found.distances.T[:] = limits
    places = sources.objects if rows == len(prepared) else np.arange(rows)
    measured = []

    def work(start: int, stop: int) -> None:
        measured.append(
            _search(prepared.compiled, prepared.cells, sources, targets, start, stop, places, found)
        )

    in_parallel(work, len(sources.blocks), rows * columns * prepared.pair_cost, progress)
    return found, sum(measured)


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
def _measure_pivots(
    compiled: CompiledMetric, pivots: Floats, blocks: Floats
) -> tuple[Floats, Floats]:
    """Returns the `to_pivots` and `pivot_ranges` of `Balls`, for these `pivots` and `blocks`."""
    shape = len(blocks), len(pivots), LANES
    distances = aligned_empty(shape[0] * shape[1] * LANES).reshape(shape)
    ranges = np.empty((2, len(pivots), len(blocks)))
    for block in range(len(blocks)):
        for pivot in range(len(pivots)):
            own = distances[block, pivot]
            measure(compiled, pivots, pivot, blocks, block, own)
            take_roots(compiled, own)
            ranges[0, pivot, block], ranges[1, pivot, block] = least(own), greatest(own)
    return distances, ranges


@inlined
def _gap(low: float, high: float, other_low: float, other_high: float) -> float:
    """Returns the least D between two sets that lie in these ranges of D from one pivot."""
    return greater(low * _SAFE - other_high, other_low * _SAFE - high) - UNDERFLOW


@kernel
def _search(
    compiled: CompiledMetric,
    cells: Floats,
    sources: Balls,
    targets: Balls,
    start: int,
    stop: int,
    rows: Ints,
    found: Found,
) -> int:
    """Searches for the objects in blocks `start` to `stop` of `sources`, and counts the work.

    Args:
        cells: n x p x fields, the objects of `sources`.
        rows: Each source's row of `found`.
        found: Written. Each row is a heap with the farthest on top, until it is sorted at the end.
    """
    scratch = aligned_empty(2 * LANES).reshape(2, LANES)
    apart = aligned_empty(len(targets.centre_blocks) * LANES)  # D between the blocks' centres
    count, measured = len(targets.blocks), 0
    bounds = np.empty(count)  # the least D to each block
    for source in range(start, stop):
        for block in range(len(targets.centre_blocks)):
            out = apart[block * LANES :]
            measure(compiled, sources.centres, source, targets.centre_blocks, block, out)
            take_roots(compiled, out)
        for target in range(count):
            bounds[target] = apart[target] * _SAFE - targets.radii[target] - sources.radii[source]
        for pivot in range(len(targets.pivots)):
            low, high = (
                sources.pivot_ranges[0, pivot, source],
                sources.pivot_ranges[1, pivot, source],
            )
            lows, highs = targets.pivot_ranges[0, pivot], targets.pivot_ranges[1, pivot]
            for target in range(count):
                bounds[target] = greater(
                    bounds[target], _gap(low, high, lows[target], highs[target])
                )
        first, last = source * LANES, min((source + 1) * LANES, len(sources.objects))
        group = sources.block_groups[source]
        reach = np.inf  # the farthest neighbour that any of the block's objects holds
        done = -1.0  # the blocks with centres this near have been searched
        # In ever wider rings, so that the heaps soon hold near objects and the far ones lose.
        limit = least(apart[:count])
        while done < _FAR:
            beyond = _FAR
            for target in range(count):
                if apart[target] <= done or bounds[target] > reach:
                    continue
                if apart[target] > limit:
                    beyond = min(beyond, apart[target])
                elif group == _MIXED or group != targets.block_groups[target]:
                    more, reach = _search_block(
                        compiled, cells, sources, source, targets, target, scratch, rows, found
                    )
                    measured += more
            done = limit if beyond < _FAR else _FAR
            limit = beyond * _RING
        for row in rows[first:last]:
            _sort_heap(found, row)
    return measured


@inlined
def _ward_factor(size: float, other_size: float) -> float:
    """Returns what Ward's distance multiplies the D² between two clusters' means by."""
    return 2 * (size * other_size) / (size + other_size)


@no_refcount
def _search_block(
    compiled: CompiledMetric,
    cells: Floats,
    sources: Balls,
    source: int,
    targets: Balls,
    target: int,
    scratch: Floats,
    rows: Ints,
    found: Found,
) -> tuple[int, float]:
    """Offers the block `target` to each object of the block `source` that it may be near enough to.

    Returns how many those were, and the farthest neighbour that any of the objects now holds.
    `scratch` is 2 x LANES, and the other arrays are as in `_search`.
    """
    bounds, costs = scratch[0], scratch[1]  # each object's least D to the block
    measure(compiled, targets.centres, target, sources.blocks, source, bounds)
    take_roots(compiled, bounds)
    radius = targets.radii[target]
    for lane in range(LANES):
        bounds[lane] = bounds[lane] * _SAFE - radius
    for pivot in range(len(targets.pivots)):
        low, high = targets.pivot_ranges[0, pivot, target], targets.pivot_ranges[1, pivot, target]
        away = sources.to_pivots[source, pivot]
        for lane in range(LANES):
            bounds[lane] = greater(bounds[lane], _gap(low, high, away[lane], away[lane]))
    own = slice(target * LANES, (target + 1) * LANES)
    objects, groups, sizes = targets.objects[own], targets.groups[own], targets.sizes[own]
    first, measured, reach = source * LANES, 0, 0.0
    for at in range(first, min(first + LANES, len(sources.objects))):
        row, bound = rows[at], bounds[at - first]
        if len(sizes):
            bound *= math.sqrt(_ward_factor(sources.sizes[at], targets.least_sizes[target]))
        group = sources.groups[at]
        if bound <= found.distances[row, 0] and group != targets.block_groups[target]:
            measured += 1
            measure(compiled, cells, sources.objects[at], targets.blocks, target, costs)
            if len(sizes):
                size = sources.sizes[at]
                for lane in range(len(sizes)):
                    costs[lane] *= _ward_factor(size, sizes[lane])
            _push_nearer(compiled, found, row, costs, objects, groups, group)
        reach = max(reach, found.distances[row, 0])
    return measured, reach


@no_refcount
def _sort_heap(found: Found, row: int) -> None:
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
    compiled: CompiledMetric,
    found: Found,
    row: int,
    costs: Floats,
    objects: Ints,
    groups: Ints,
    own: int,
) -> None:
    """Pushes a block's nearer objects onto the heap in one row of `found`.

    Args:
        costs: LANES, the D^order to the block. May be overwritten with D.
        objects: The indices of the block's objects.
        groups: Their groups.
        own: The group to leave out.
    """
    indices, kept = found.indices[row], found.distances[row]
    lowest = least(costs)
    if (math.sqrt(lowest) if compiled.order == 2 else lowest) <= kept[0]:
        take_roots(compiled, costs)  # before comparing, since a root can make two values equal
        for lane, index in enumerate(objects):
            if (
                costs[lane] <= kept[0]
                and _is_nearer(costs[lane], index, kept[0], indices[0])
                and groups[lane] != own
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
