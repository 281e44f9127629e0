"""Single linkage, as the minimum spanning tree (Prim). It needs no rows at all."""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import LANES, CompiledMetric, aligned_empty, measure, pack
from spanwise._engine.compilation import kernel
from spanwise._engine.threads import Progress
from spanwise.clustering.hierarchical.linkage_state import FAR, place_of_least
from spanwise.metrics.prepared import PreparedData

_TERMS_PER_CALL = 200_000_000


class _Outside(NamedTuple):
    """The objects not yet in the tree, kept at the front; and each one's shortest edge into it."""

    objects: Ints
    blocks: Floats
    source: Ints
    nearest_distance: Floats


def spanning_tree(prepared: PreparedData, progress: Progress) -> tuple[Ints, Floats]:
    """The two ends of each edge, and its D^order."""
    edges = len(prepared) - 1
    objects = np.arange(1, len(prepared))
    blocks = pack(prepared.cells, objects)
    padded = len(blocks) * LANES
    outside = _Outside(objects, blocks, np.zeros(padded, np.int64), np.full(padded, FAR))
    pairs, heights = np.empty((2, edges), np.int64), np.empty(edges)
    step = max(1, int(_TERMS_PER_CALL / (len(prepared) * prepared.pair_cost)))
    for start in range(0, edges, step):
        progress(1 - (1 - start / edges) ** 2)
        _grow(
            prepared.compiled,
            prepared.cells,
            outside,
            start,
            min(edges, start + step),
            pairs,
            heights,
        )
    return pairs, heights


@kernel
def _grow(
    compiled: CompiledMetric,
    cells: Floats,
    outside: _Outside,
    start: int,
    stop: int,
    pairs: Ints,
    heights: Floats,
) -> None:
    objects, blocks, source, nearest_distance = outside
    numbers = blocks.reshape(len(blocks), -1, LANES)
    distances = aligned_empty(LANES)
    for edge in range(start, stop):
        newest, left = pairs[1, edge - 1] if edge else 0, len(heights) - edge
        for block in range(-(-left // LANES)):
            measure(compiled, cells, newest, blocks, block, distances)
            for lane in range(LANES):
                at = np.uint64(block * LANES + lane)
                source[at] += (distances[lane] < nearest_distance[at]) * (newest - source[at])
                nearest_distance[at] = min(nearest_distance[at], distances[lane])
        best, last = place_of_least(nearest_distance[:left]), left - 1
        pairs[0, edge], pairs[1, edge], heights[edge] = (
            source[best],
            objects[best],
            nearest_distance[best],
        )
        objects[best], source[best], nearest_distance[best] = (
            objects[last],
            source[last],
            nearest_distance[last],
        )
        for number in range(numbers.shape[1]):
            moved = numbers[last // LANES, number, last % LANES]
            numbers[best // LANES, number, best % LANES] = moved
