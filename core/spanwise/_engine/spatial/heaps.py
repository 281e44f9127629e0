"""Keeps the nearest neighbours that each object has found, in a heap with the farthest on top."""

import math
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import CompiledMetric
from spanwise._engine.compilation import inlined, kernel
from spanwise._engine.threads import Progress, in_parallel, paused_at

BYTES_PER_NEIGHBOR = 16

# A square is raised by more than it can have lost to rounding, or to underflow.
_ROUNDED_UP, _LEAST = 1 + 1e-15, 1e-300
_TERMS_PER_NEIGHBOR = 150


class Found(NamedTuple):
    """A row for each object that searched, by rising index.

    In a row the nearest comes first, and of equals the lowest index.
    """

    indices: Ints
    """Where fewer were found within the limit, the rest are one past the last object's index."""
    distances: Floats
    """D in working units, or for those the limit."""


def empty_heaps(rows: int, count: int, no_object: int, limits: Floats | float) -> Found:
    """Makes `rows` heaps, each for `count` neighbours within its entry in `limits`.

    They are filled with `no_object`, which is above every index, and so loses every tie.
    """
    found = Found(np.full((rows, count), no_object), np.empty((rows, count)))
    found.distances.T[:] = limits
    return found


def sort_heaps(found: Found, progress: Progress) -> None:
    """Sorts each row of `found` in place, from a heap to nearest first. `progress` is told 1."""

    def work(start: int, stop: int) -> None:
        _sort(found, start, stop)

    terms = found.indices.size * _TERMS_PER_NEIGHBOR
    in_parallel(work, len(found.indices), terms, paused_at(progress, 1))


@kernel
def offer_all(heaps: Found, more: Found) -> None:
    """Offers each row of `more` to the same row of `heaps`, which is written."""
    for row in range(len(more.indices)):
        for place in range(more.indices.shape[1]):
            offer(heaps, row, more.indices[row, place], more.distances[row, place])


@kernel
def _sort(found: Found, start: int, stop: int) -> None:
    """Sorts rows `start` to `stop` of `found` in place."""
    for row in range(start, stop):
        indices, costs = found.indices[row], found.distances[row]
        for size in range(len(costs) - 1, 0, -1):
            index, cost = indices[size], costs[size]
            indices[size], costs[size] = indices[0], costs[0]
            _replace_top(indices, costs, size, index, cost)


@inlined
def _is_nearer(cost: float, index: int, other_cost: float, other_index: int) -> bool:
    """Returns whether one neighbour comes before another: by distance, and then by index."""
    return (cost < other_cost) | ((cost == other_cost) & (index < other_index))


@inlined
def entry_limit(compiled: CompiledMetric, found: Found, row: int) -> float:
    """Returns a D^order beyond which nothing can enter the heap in one row of `found`."""
    farthest: float = found.distances[row, 0]
    return farthest * farthest * _ROUNDED_UP + _LEAST if compiled.order == 2 else farthest


@inlined
def push(compiled: CompiledMetric, found: Found, row: int, index: int, cost: float) -> None:
    """Pushes the object `index`, whose D^order is `cost`, onto a heap, if it is near enough."""
    # Before comparing, since a root can make two values equal.
    offer(found, row, index, math.sqrt(cost) if compiled.order == 2 else cost)


@inlined
def offer(found: Found, row: int, index: int, distance: float) -> None:
    """Puts `index` into the heap in one row of `found`, if its `distance` is near enough."""
    indices, kept = found.indices[row], found.distances[row]
    if _is_nearer(distance, index, kept[0], indices[0]):
        _replace_top(indices, kept, len(kept), index, distance)


@inlined
def _replace_top(indices: Ints, costs: Floats, size: int, index: int, cost: float) -> None:
    """Replaces the farthest neighbour in a heap with `index`, at distance `cost`.

    The heap is the first `size` entries of `indices` and `costs`, which are written.
    """
    place, left, last = np.uint64(0), np.uint64(1), np.uint64(size - 1)
    while left <= last:
        right = left + np.uint64(left < last)
        # The farther child, chosen without a branch, which could not be predicted.
        child = left + np.uint64(
            _is_nearer(costs[left], indices[left], costs[right], indices[right])
        )
        if _is_nearer(costs[child], indices[child], cost, index):
            break
        indices[place], costs[place] = indices[child], costs[child]
        place, left = child, child + child + np.uint64(1)
    indices[place], costs[place] = index, cost
