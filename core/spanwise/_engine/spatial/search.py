"""The spatial search behind nearest neighbours, large trees and the filling of gaps.

Objects lie in blocks. Each block lies within a ball, and within a range of distances from each of a
few far pivots. It is skipped where the triangle inequality then shows that it is too far away, with
a margin far above rounding, so the search is exact.
"""

import math
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.blocks import (
    FAR,
    LANES,
    SAFE,
    UNDERFLOW,
    CompiledMetric,
    aligned_empty,
    measure,
    pack,
    take_roots,
)
from spanwise._engine.compilation import inlined, kernel, subroutine
from spanwise._engine.intrinsics import greater
from spanwise._engine.reductions import least
from spanwise._engine.spatial import Space
from spanwise._engine.spatial.all_pairs import search_all_pairs
from spanwise._engine.spatial.balls import MIXED, Balls, choose_pivots, make_balls, some_of
from spanwise._engine.spatial.heaps import Found, empty_heaps, entry_limit, push, sort_heaps
from spanwise._engine.threads import Progress, in_parallel, paused_at
from spanwise._engine.vectors import MASK_BITS, lowest_bit, mask_at_most

_RING = 1.3  # how much farther each ring of the search reaches than its nearest block
_SAMPLE = 32
_MOST_FOR_ALL_PAIRS = 128  # neighbours. It turns from heap to heap, so large ones leave the cache
MOST_MEASURED = 0.5
"""Of the pairs, since the search measures each from both ends."""


class Wishes(NamedTuple):
    """Lets each source ask for several rows of neighbours, each among some of the targets."""

    starts: Ints
    """Source i has the rows from `starts[i]` to `starts[i + 1]`."""
    kinds: Ints
    """Each row's kind."""
    suited: Ints
    """For each kind, a bit for each target that suits it, from `as_bits`."""


def as_bits(flags: Flags) -> Ints:
    """Packs kinds x targets `flags`, in the order of the targets' blocks, for `Wishes.suited`."""
    packed = np.zeros((len(flags), -(-flags.shape[1] // LANES) * LANES // 8), np.uint8)
    packed[:, : -(-flags.shape[1] // 8)] = np.packbits(flags, axis=1, bitorder="little")
    return packed.view("<i8")


def search(
    space: Space,
    sources: Balls,
    targets: Balls,
    count: int,
    progress: Progress,
    limits: Floats | float = np.inf,
    wishes: Wishes | None = None,
) -> Found:
    """Finds the `count` nearest `targets` of each of `sources`, which are objects of `space`.

    With sizes, the distance is Ward's: D · √(2 · size · size' / (size + size')). Nothing is found
    beyond a source's entry in `limits`. Each source gets one row, unless `wishes` ask for more. If
    they are all the objects, the rows are by index, and otherwise in the order of the sources.
    """
    return _search_and_count(space, sources, targets, count, progress, limits, wishes)[0]


def search_among(space: Space, objects: Ints, count: int, progress: Progress) -> Found:
    """Finds each object's `count` nearest others. `objects` are all of them, in a `local_order`."""
    if (balls := balls_if_they_help(space, objects, count, progress)) is not None:
        return search(space, balls, balls, count, progress)
    return search_all_pairs(space, objects, pack(space.cells, objects), count, progress)


def balls_if_they_help(space: Space, objects: Ints, count: int, progress: Progress) -> Balls | None:
    """The balls for `search_among`, or None if it would be quicker to measure all pairs."""
    pivots, has_large_heaps = choose_pivots(space), count > _MOST_FOR_ALL_PAIRS
    if len(pivots) or has_large_heaps:
        balls, quietly = make_balls(space, objects, objects, pivots), paused_at(progress, 0)
        if has_large_heaps or share_measured(space, balls, balls, count, quietly) < MOST_MEASURED:
            return balls
    return None


def share_measured(
    space: Space, sources: Balls, targets: Balls, count: int, progress: Progress
) -> float:
    """Estimates the share of all pairs that `search` would measure, given the same arguments."""
    last = len(sources.objects) - 1
    chosen = np.linspace(0, last, min(_SAMPLE, last + 1)).astype(int)
    sample = some_of(space, sources, chosen)
    # A scattered sample meets its neighbours late, so it searches again, knowing how near they are.
    limits = search(space, sample, targets, count, progress).distances[:, -1]
    _, measured = _search_and_count(space, sample, targets, count, progress, limits)
    return measured / (len(chosen) * len(targets.blocks))


def _search_and_count(
    space: Space,
    sources: Balls,
    targets: Balls,
    count: int,
    progress: Progress,
    limits: Floats | float,
    wishes: Wishes | None = None,
) -> tuple[Found, int]:
    """As `search`. Also counts how often an object was measured against a block."""
    rows, columns = len(sources.objects), len(targets.objects)
    if wishes is None:
        any_target = as_bits(np.ones((1, columns), np.bool_))
        wishes = Wishes(np.arange(rows + 1), np.zeros(rows, np.int64), any_target)
    found = empty_heaps(len(wishes.kinds), count, int(targets.objects.max()) + 1, limits)
    places = sources.objects if rows == len(space.cells) else np.arange(rows)
    measured = []

    def work(start: int, stop: int) -> None:
        measured.append(
            _search(
                space.compiled, space.cells, sources, targets, start, stop, places, wishes, found
            )
        )

    in_parallel(work, len(sources.blocks), rows * columns * space.pair_cost, progress)
    sort_heaps(found, progress)
    return found, sum(measured)


@inlined
def _gap(low: float, high: float, other_low: float, other_high: float) -> float:
    """Returns the least D between two sets that lie in these ranges of D from one pivot."""
    return greater(low * SAFE - other_high, other_low * SAFE - high) - UNDERFLOW


@kernel
def _search(
    compiled: CompiledMetric,
    cells: Floats,
    sources: Balls,
    targets: Balls,
    start: int,
    stop: int,
    places: Ints,
    wishes: Wishes,
    found: Found,
) -> int:
    """Searches for the objects in blocks `start` to `stop` of `sources`, and counts the work.

    Args:
        cells: n x p x fields, the objects of `sources`.
        places: Each source's place in `wishes`.
        found: Written. Each row is a heap with the farthest on top.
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
            bounds[target] = apart[target] * SAFE - targets.radii[target] - sources.radii[source]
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
        group = sources.block_groups[source]
        reach = np.inf  # the farthest neighbour that any of the block's objects holds
        done = -1.0  # the blocks with centres this near have been searched
        # In ever wider rings, so that the heaps soon hold near objects and the far ones lose.
        limit = least(apart[:count])
        while done < FAR:
            beyond = FAR
            for target in range(count):
                if apart[target] <= done or bounds[target] > reach:
                    continue
                if apart[target] > limit:
                    beyond = min(beyond, apart[target])
                elif group == MIXED or group != targets.block_groups[target]:
                    more, reach = _search_block(
                        compiled,
                        cells,
                        sources,
                        source,
                        targets,
                        target,
                        scratch,
                        places,
                        wishes,
                        found,
                    )
                    measured += more
            done = limit if beyond < FAR else FAR
            limit = beyond * _RING
    return measured


@inlined
def ward_factor(size: float, other_size: float) -> float:
    """Returns what Ward's distance multiplies the D² between two clusters' means by."""
    return 2 * (size * other_size) / (size + other_size)


@subroutine
def _search_block(
    compiled: CompiledMetric,
    cells: Floats,
    sources: Balls,
    source: int,
    targets: Balls,
    target: int,
    scratch: Floats,
    places: Ints,
    wishes: Wishes,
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
        bounds[lane] = bounds[lane] * SAFE - radius
    for pivot in range(len(targets.pivots)):
        low, high = targets.pivot_ranges[0, pivot, target], targets.pivot_ranges[1, pivot, target]
        away = sources.to_pivots[source, pivot]
        for lane in range(LANES):
            bounds[lane] = greater(bounds[lane], _gap(low, high, away[lane], away[lane]))
    own = slice(target * LANES, (target + 1) * LANES)
    objects, groups, sizes = targets.objects[own], targets.groups[own], targets.sizes[own]
    first, measured, reach = source * LANES, 0, 0.0
    for at in range(first, min(first + LANES, len(sources.objects))):
        rows = range(wishes.starts[places[at]], wishes.starts[places[at] + 1])
        bound, group, farthest = bounds[at - first], sources.groups[at], 0.0
        if len(sizes):
            bound *= math.sqrt(ward_factor(sources.sizes[at], targets.least_sizes[target]))
        for row in rows:
            farthest = max(farthest, found.distances[row, 0])
        if bound <= farthest and group != targets.block_groups[target]:
            measured, farthest, size = measured + 1, 0.0, sources.sizes[at] if len(sizes) else 0.0
            measure(compiled, cells, sources.objects[at], targets.blocks, target, costs)
            for lane in range(len(sizes)):
                costs[lane] *= ward_factor(size, sizes[lane])
            for row in rows:
                for start in range(0, len(objects), MASK_BITS):
                    mask = mask_at_most(costs, entry_limit(compiled, found, row), start)
                    mask &= wishes.suited[wishes.kinds[row], (target * LANES + start) // MASK_BITS]
                    while mask:
                        lane = start + lowest_bit(mask)
                        mask &= mask - 1
                        if groups[lane] != group:
                            push(compiled, found, row, objects[lane], costs[lane])
                farthest = max(farthest, found.distances[row, 0])
        reach = max(reach, farthest)
    return measured, reach
