"""Keeps the nearest neighbours that each object has found, in a heap with the farthest on top."""

import math
from typing import NamedTuple

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import (
    CompiledMetric,
    take_roots,
)
from spanwise._engine.compilation import inlined, no_refcount
from spanwise._engine.reductions import least


class Found(NamedTuple):
    """A row for each object that searched, by rising index.

    In a row the nearest comes first, and of equals the lowest index.
    """

    indices: Ints
    """Where fewer were found within the limit, the rest are one past the last object's index."""
    distances: Floats
    """D in working units, or for those the limit."""


@no_refcount
def sort_heap(found: Found, row: int) -> None:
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
def push_nearer(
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
