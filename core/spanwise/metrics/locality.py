"""An order of the objects in which near ones lie together, so that work on them stays local."""

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import (
    LANES,
    CompiledMetric,
    aligned_empty,
    empty_blocks,
    load_block,
    measure,
)
from spanwise._engine.compilation import kernel
from spanwise._engine.threads import Progress, in_parallel, paused_at
from spanwise.metrics.prepared import PreparedData

_TERMS_PER_OBJECT = 30
_TRIES = 8


def local_order(prepared: PreparedData, progress: Progress) -> Ints:
    """Returns the objects' indices in an order where near objects lie together.

    It splits the objects between two pivots, and each side again, down to single blocks.
    """
    order = np.arange(len(prepared))
    stretches = [(0, len(prepared))]
    while True:
        stretches = [(low, high) for low, high in stretches if high - low > LANES]
        if not stretches:
            return order
        middles = _split_all(prepared, order, stretches, paused_at(progress, 0))
        halves = []
        for (low, high), middle in zip(stretches, middles, strict=True):
            halves += [(low, middle), (middle, high)]
        stretches = halves


def _split_all(
    prepared: PreparedData, order: Ints, stretches: list[tuple[int, int]], progress: Progress
) -> list[int]:
    """Partitions each stretch of `order` in place, and returns where each one's halves meet."""
    middles = [0] * len(stretches)

    def work(start: int, stop: int) -> None:
        for place, (low, high) in enumerate(stretches[start:stop], start):
            objects = order[low:high]
            differences = _pivot_differences(prepared.compiled, prepared.cells, objects)
            # Split between whole blocks; and not near an end, or it could take a split for each.
            blocks = -(-len(objects) // LANES)
            nearer = round(np.count_nonzero(differences < 0) / LANES)
            count = LANES * min(max(nearer, -(-blocks // 8)), blocks * 7 // 8)
            objects[:] = objects[np.argpartition(differences, count)]
            middles[place] = low + count

    objects = sum(high - low for low, high in stretches)
    in_parallel(work, len(stretches), objects * _TERMS_PER_OBJECT * prepared.pair_cost, progress)
    return middles


@kernel
def _pivot_differences(compiled: CompiledMetric, cells: Floats, objects: Ints) -> Floats:
    """Returns each object's D^order to one pivot, minus that to another.

    Of several pairs of pivots, it takes the one that lies nearest to a sample of the objects.
    `objects` are rows of the n x p x fields `cells`.
    """
    block = empty_blocks(cells, 1)
    sample = objects[np.arange(LANES) * len(objects) // LANES]
    load_block(cells, sample, block, 0)
    tried = sample[:: LANES // _TRIES]
    costs = aligned_empty(_TRIES * LANES).reshape(_TRIES, LANES)
    for one in range(_TRIES):
        measure(compiled, cells, tried[one], block, 0, costs[one])
    best, pivots = np.inf, (0, 0)
    for one in range(_TRIES):
        for other in range(one):
            served = 0.0
            for lane in range(LANES):
                served += min(costs[one, lane], costs[other, lane])
            if served < best:
                best, pivots = served, (tried[one], tried[other])
    differences = np.empty(len(objects))
    for base in range(0, len(objects), LANES):
        load_block(cells, objects[base : base + LANES], block, 0)
        for side in range(2):
            measure(compiled, cells, pivots[side], block, 0, costs[side])
        for lane in range(min(LANES, len(objects) - base)):
            differences[base + lane] = costs[0, lane] - costs[1, lane]
    return differences
