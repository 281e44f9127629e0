"""Each cluster's nearest clusters by their linkage, without a row of them all.

A linkage only grows as more members are measured. So a stack of clusters is given up as soon as all
of them are too far, which under complete linkage is mostly after one member of each.
"""

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import FAR, LANES, CompiledMetric, aligned_empty
from spanwise._engine.compilation import inlined, kernel
from spanwise._engine.groups import Groups, group
from spanwise._engine.spatial.heaps import Found, empty_heaps, offer, sort_heaps
from spanwise._engine.threads import Progress, in_parallel
from spanwise._engine.vectors import MASK_BITS, mask_at_most
from spanwise.clustering.hierarchical.linkage_state import (
    Clusters,
    Linkage,
    accumulate,
    link_to_block,
    ward_criterion,
)
from spanwise.clustering.hierarchical.stacks import Stacks, stack_members
from spanwise.metrics.prepared import PreparedData

_TILE = 64  # clusters that meet a stack while it is in the processor's cache


def nearest_clusters(
    prepared: PreparedData, linkage: Linkage, clusters: Clusters, count: int, progress: Progress
) -> Found:
    """Finds the `count` nearest others of each of `clusters`. Distances are as the rows hold them.

    It is quickest if clusters with near numbers lie near each other.
    """
    everyone = np.arange(len(clusters.size))
    compiled, cells, groups = (
        prepared.compiled,
        prepared.cells,
        group(clusters.owner, len(everyone)),
    )
    stacks = stack_members(cells, groups, clusters.weight, everyone, len(cells))
    found = empty_heaps(len(everyone), count, len(everyone), FAR)
    middles = stacks.columns[np.minimum(everyone[::LANES] + LANES // 2, everyone[-1])]
    tiles = np.array_split(everyone, -(-len(everyone) // _TILE))

    def work(start: int, stop: int) -> None:
        for tile in tiles[start:stop]:
            near_first = np.argsort(abs(middles - tile[len(tile) // 2]))
            _scan(compiled, cells, linkage.value, clusters, groups, stacks, near_first, tile, found)

    in_parallel(work, len(tiles), len(cells) ** 2 * prepared.pair_cost, progress)
    sort_heaps(found, progress)
    return found


@kernel
def _scan(
    compiled: CompiledMetric,
    cells: Floats,
    linkage: int,
    clusters: Clusters,
    groups: Groups,
    stacks: Stacks,
    order: Ints,
    sources: Ints,
    found: Found,
) -> None:
    """Offers each cluster in `stacks` to the heaps of the clusters `sources`, in `found`.

    Args:
        cells: n x p x fields, the objects in working units.
        groups: The members of `clusters`.
        order: The stacks, in the order to visit them.
    """
    _, weight, size, spread, _ = clusters
    parts = aligned_empty(2 * LANES).reshape(2, LANES)
    totals, sizes, spreads, criteria = aligned_empty(4 * LANES).reshape(4, LANES)
    linkages = criteria if linkage == Linkage.WARD else totals
    for stack in order:
        others = stacks.columns[stack * LANES : (stack + 1) * LANES]
        for lane in range(LANES):
            other = others[min(lane, len(others) - 1)]
            sizes[lane], spreads[lane] = size[other], spread[other]
        top = stacks.starts[stack]
        layers = stacks.starts[stack + 1] - top
        for source in sources:
            own = groups.members[groups.starts[source] : groups.starts[source + 1]]
            totals.fill(0.0)
            is_near, step = True, 0
            while is_near and step < layers * len(own):
                # Along diagonals, since new members on both sides raise a maximum soonest.
                at = step % len(own)
                block = top + (step // len(own) + at) % layers
                link_to_block(
                    compiled, linkage, cells, own[at : at + 1], weight, stacks.blocks, block, parts
                )
                shares = stacks.weights[block]
                for lane in range(LANES):
                    totals[lane] = accumulate(linkage, totals[lane], parts[0, lane], shares[lane])
                for lane in range(LANES if linkage == Linkage.WARD else 0):
                    criteria[lane] = ward_criterion(
                        totals[lane], spread[source] + spreads[lane], size[source], sizes[lane]
                    )
                is_near, step = _any_within(linkages, found.distances[source, 0]), step + 1
            for lane in range(len(others) if is_near else 0):
                if others[lane] != source:
                    offer(found, source, others[lane], linkages[lane])


@inlined
def _any_within(values: Floats, limit: float) -> bool:
    """Returns whether any of the LANES `values` is at most `limit`."""
    mask = 0
    for first in range(0, LANES, MASK_BITS):
        mask |= mask_at_most(values, limit, first)
    return mask != 0
