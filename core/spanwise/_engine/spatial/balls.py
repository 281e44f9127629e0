"""What the spatial search looks through: blocks of objects, bounded by balls and by pivots."""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import (
    FAR,
    LANES,
    UNDERFLOW,
    CompiledMetric,
    aligned_empty,
    measure,
    pack,
    take_roots,
)
from spanwise._engine.compilation import kernel
from spanwise._engine.reductions import greatest, least
from spanwise._engine.spatial import WORTH_ORDERING, Space

MIXED = -1
"""The group of a block whose objects are of several."""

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
    """The group of all of a block's objects, or `MIXED`."""
    least_sizes: Floats
    """The least of each block's `sizes`."""

    def regrouped(self, groups: Ints) -> "Balls":
        """The same balls with other `groups`, which are in the order of `objects`."""
        return self._replace(groups=groups, block_groups=_block_groups(groups))


def choose_pivots(space: Space) -> Floats:
    """The cells of a few objects of a sample, each the farthest from those before it."""
    if len(space.cells) < WORTH_ORDERING or not space.obeys_triangle:
        return space.cells[:0]
    sample = space.cells[:: len(space.cells) // _PIVOT_SAMPLE].copy()
    blocks = pack(sample, np.arange(len(sample)))
    chosen, nearest = [0], np.full(len(sample), np.inf)
    for _ in range(_PIVOTS):
        distances, _ = _measure_pivots(space.compiled, sample[chosen[-1:]], blocks)
        np.minimum(nearest, distances.ravel()[: len(sample)], out=nearest)
        chosen.append(int(nearest.argmax()))
    return sample[chosen[1:]]


def make_balls(
    space: Space, objects: Ints, groups: Ints, pivots: Floats, sizes: Floats = _NO_SIZES
) -> Balls:
    """Encloses some `objects`, whose order should keep near ones together.

    `groups`, `pivots` and `sizes` are as in `Balls`.
    """
    cells = space.cells
    blocks = pack(cells, objects)
    centres, radii = _enclose(space.compiled, cells, objects, blocks)
    if not space.obeys_triangle:
        radii[:] = FAR  # so that no block is ever skipped
    least_sizes = sizes
    if len(sizes):
        least_sizes = np.minimum.reduceat(sizes, np.arange(0, len(sizes), LANES))
    to_pivots, pivot_ranges = _measure_pivots(space.compiled, pivots, blocks)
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


def some_of(space: Space, balls: Balls, places: Ints) -> Balls:
    """New balls for the objects at these `places` in `balls`."""
    sizes = balls.sizes[places] if len(balls.sizes) else balls.sizes
    return make_balls(space, balls.objects[places], balls.groups[places], balls.pivots, sizes)


@kernel
def _block_groups(groups: Ints) -> Ints:
    """Returns the `block_groups` of `Balls`, from each object's group."""
    found = groups[::LANES].copy()
    for index, group in enumerate(groups):
        if group != found[index // LANES]:
            found[index // LANES] = MIXED
    return found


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
            radius = greatest(distances) + UNDERFLOW
            if radius < radii[block]:
                centres[block], radii[block] = centre, radius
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
