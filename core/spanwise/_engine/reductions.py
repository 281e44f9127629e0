"""Vectorised statistics of one column of numbers."""

import numpy as np

from spanwise._engine.arrays import Floats
from spanwise._engine.compilation import reduction, subroutine
from spanwise._engine.intrinsics import greater, lesser, square


@subroutine
def is_constant(values: Floats) -> bool:
    """Returns whether all `values` are equal."""
    index = 1
    while index < len(values) and values[index] == values[0]:
        index += 1
    return index == len(values)


@subroutine
def _deviation(value: float, origin: float) -> float:
    """Subtracts `origin` where a `reduction` cannot regroup it, which would lose the precision."""
    return value - origin


@reduction
def total(values: Floats) -> float:
    """Returns the sum of `values`."""
    added = 0.0
    for index in range(len(values)):
        added += values[index]
    return added


@reduction
def mean(values: Floats) -> float:
    """Returns the mean of `values`, summed as deviations from the first to keep its precision."""
    origin = values[0]
    added = 0.0
    for index in range(len(values)):
        added += _deviation(values[index], origin)
    return float(origin + added / len(values))


@reduction
def weighted_deviation(weights: Floats, values: Floats, origin: float) -> float:
    """Returns Σ weight · (value - origin), over as many `values` as there are `weights`."""
    added = 0.0
    for index in range(len(weights)):
        added += weights[index] * _deviation(values[index], origin)
    return added


@reduction
def moment_about(values: Floats, centre: float) -> float:
    """Returns the mean squared deviation of `values` from `centre`."""
    added = 0.0
    for index in range(len(values)):
        added += square(values[index] - centre)
    return added / len(values)


@subroutine
def median(values: Floats) -> float:
    """Returns the median of `values`, which it reorders.

    It is quickselect, without the branches that make Numba's own median slow.
    """
    low, high = 0, len(values)
    middle = len(values) // 2
    state = np.uint64(len(values))
    while True:
        # Pivots from a fixed pseudo-random stream, so that no order of the values is slow.
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        pivot = values[low + np.int64(state >> np.uint64(33)) % (high - low)]
        below = low + _move_to_front(values[low:high], pivot)
        if middle < below:
            high = below
            continue
        low = below + _move_to_front(values[below:high], np.nextafter(pivot, np.inf))
        if middle < low:
            break
    if len(values) % 2 or below < middle:
        return float(pivot)
    return float(greatest(values[:middle]) + pivot) / 2


@subroutine
def _move_to_front(values: Floats, limit: float) -> int:
    """Moves the `values` under `limit` to the front, in place, and returns their count."""
    count = 0
    for index in range(len(values)):
        value = values[index]
        values[index] = values[np.uint64(count)]
        values[np.uint64(count)] = value
        count += value < limit  # a branch here would be mispredicted half the time
    return count


@reduction
def least(values: Floats) -> float:
    """Returns the minimum of `values`."""
    found = float(values[0])
    for index in range(len(values)):
        found = lesser(found, values[index])
    return found


@reduction
def greatest(values: Floats) -> float:
    """Returns the maximum of `values`."""
    found = float(values[0])
    for index in range(len(values)):
        found = greater(found, values[index])
    return found
