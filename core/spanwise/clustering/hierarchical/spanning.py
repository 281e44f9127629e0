"""Single linkage, as the minimum spanning tree (Prim). It needs no rows at all."""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import FAR, LANES, CompiledMetric, aligned_empty, measure, pack
from spanwise._engine.compilation import kernel
from spanwise._engine.threads import Progress
from spanwise.clustering.hierarchical.linkage_state import place_of_least
from spanwise.metrics.prepared import PreparedData

_TERMS_PER_CALL = 200_000_000


class _Outside(NamedTuple):
    """The objects not yet in the tree, which are kept at the front of each array."""

    objects: Ints
    """Their indices in the data."""
    blocks: Floats
    """Their cells, packed."""
    source: Ints
    """Each one's nearest object in the tree."""
    nearest_distance: Floats
    """Its D^order to that."""


def spanning_tree(prepared: PreparedData, progress: Progress) -> tuple[Ints, Floats]:
    """Finds the minimum spanning tree. Returns its edges' ends, 2 x (n - 1), and their D^order."""
    edges = len(prepared) - 1
    objects = np.arange(1, len(prepared))
    blocks = pack(prepared.cells, objects)
    padded = len(blocks) * LANES
    outside = _Outside(objects, blocks, np.zeros(padded, np.int64), np.full(padded, FAR))
    pairs, heights = np.empty((2, edges), np.int64), np.empty(edges)
    step = max(1, int(_TERMS_PER_CALL / (len(prepared) * prepared.pair_cost)))
    for start in range(0, edges, step):
        progress(1 - (1 - start / edges) ** 2)
        stop = min(edges, start + step)
        _grow(prepared.compiled, prepared.cells, outside, start, stop, pairs, heights)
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
    """Adds edges `start` to `stop` to the tree, taking each new object out of `outside`.

    Args:
        cells: n x p x fields, the objects in working units.
        pairs: 2 x (n - 1), written: each edge's end in the tree, and the object that it adds.
        heights: n - 1, written: each edge's D^order.
    """
    objects, blocks, source, nearest_distance = outside
    numbers = blocks.reshape(len(blocks), -1, LANES)
    distances = aligned_empty(LANES)
    for edge in range(start, stop):
        newest = pairs[1, edge - 1] if edge else 0
        left = len(heights) - edge
        for block in range(-(-left // LANES)):
            measure(compiled, cells, newest, blocks, block, distances)
            for lane in range(LANES):
                at = np.uint64(block * LANES + lane)
                # Sets `source` to `newest` if that is nearer. An `if` would not vectorise.
                source[at] += (distances[lane] < nearest_distance[at]) * (newest - source[at])
                nearest_distance[at] = min(nearest_distance[at], distances[lane])
        best = place_of_least(nearest_distance[:left])
        pairs[0, edge] = source[best]
        pairs[1, edge] = objects[best]
        heights[edge] = nearest_distance[best]
        # The last object outside takes the place of the one that has joined.
        last = left - 1
        objects[best] = objects[last]
        source[best] = source[last]
        nearest_distance[best] = nearest_distance[last]
        for number in range(numbers.shape[1]):
            moved = numbers[last // LANES, number, last % LANES]
            numbers[best // LANES, number, best % LANES] = moved
