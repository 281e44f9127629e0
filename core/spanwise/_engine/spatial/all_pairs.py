"""Nearest neighbours where no block can be skipped. Each pair is measured once, for both."""

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import LANES, CompiledMetric, aligned_empty, measure
from spanwise._engine.compilation import kernel
from spanwise._engine.spatial import Space
from spanwise._engine.spatial.heaps import Found, empty_heaps, entry_limit, push, sort_heaps
from spanwise._engine.threads import Progress, in_parallel, stages
from spanwise._engine.vectors import MASK_BITS, lowest_bit, mask_at_most


def round_count(objects: int) -> int:
    """How many rounds it takes until all blocks of so many `objects` have met."""
    return 1 << ((objects - 1) // LANES).bit_length()


def search_all_pairs(
    space: Space,
    objects: Ints,
    blocks: Floats,
    count: int,
    progress: Progress,
    rounds: slice = slice(None),
) -> Found:
    """Finds each object's `count` nearest others. `blocks` hold all the `objects`, in that order.

    In round r, block b meets block b xor r. So no two threads share a heap, and near blocks meet
    first, which leaves the later ones little to replace. It looks only in these `rounds`.
    """
    compiled, cells = space.compiled, space.cells
    found = empty_heaps(len(objects), count, len(objects), np.inf)
    limits = np.full(len(blocks) * LANES, -1.0)  # the padding wants no neighbour
    limits[: len(objects)] = np.inf
    every_block, turns = np.arange(len(blocks)), range(round_count(len(objects)))[rounds]
    for turn, report in zip(turns, stages(progress, len(turns)), strict=True):
        partners = every_block ^ turn
        pairs = np.column_stack([every_block, partners])
        pairs = pairs[(every_block <= partners) & (partners < len(blocks))]

        def work(start: int, stop: int, pairs: Ints = pairs) -> None:
            _meet(compiled, cells, objects, blocks, pairs[start:stop], limits, found)

        in_parallel(work, len(pairs), len(pairs) * LANES**2 * space.pair_cost, report)
    sort_heaps(found, progress)
    return found


@kernel
def _meet(
    compiled: CompiledMetric,
    cells: Floats,
    objects: Ints,
    blocks: Floats,
    pairs: Ints,
    limits: Floats,
    found: Found,
) -> None:
    """Offers each object of a block to each of another, and the reverse, for all `pairs` of blocks.

    Args:
        cells: n x p x fields, the objects in working units.
        limits: Updated: the `entry_limit` of each object in `blocks`.
        found: The heaps, written.
    """
    costs = aligned_empty(LANES)
    for source, target in pairs:
        base = target * LANES
        their_limits = limits[base:]
        for at in range(source * LANES, min((source + 1) * LANES, len(objects))):
            measure(compiled, cells, objects[at], blocks, target, costs)
            for first in range(0, LANES, MASK_BITS):
                mask = mask_at_most(costs, limits[at], first)
                if source != target:
                    mask |= mask_at_most(costs, their_limits, first)
                while mask:
                    lane = first + lowest_bit(mask)
                    mask &= mask - 1
                    if base + lane == at or base + lane >= len(objects):
                        continue
                    for own, other in ((at, base + lane), (base + lane, at)):
                        if costs[lane] <= limits[own] and (own == at or source != target):
                            push(compiled, found, objects[own], objects[other], costs[lane])
                            limits[own] = entry_limit(compiled, found, objects[own])
