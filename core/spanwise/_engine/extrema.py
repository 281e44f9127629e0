"""Passes over a whole data set, to find what its working units should be."""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Flags, Floats
from spanwise._engine.compilation import kernel
from spanwise._engine.intrinsics import flat_view
from spanwise._engine.threads import in_parallel

TERMS_PER_NUMBER = 5


class ColumnExtrema(NamedTuple):
    """An array with the minimum and maximum of each of its columns."""

    pairs: Floats
    """n x p x 2: bounds, or means and standard deviations."""
    least: Floats
    """p x 2: the minima."""
    greatest: Floats
    """p x 2: the maxima."""


def column_extrema(pairs: Floats) -> ColumnExtrema:
    """Finds the minimum and maximum of each column of the n x p x 2 array `pairs`."""
    found: list[Floats] = []

    def work(start: int, stop: int) -> None:
        found.append(_min_and_max(pairs[start:stop]))

    in_parallel(work, len(pairs), pairs.size * TERMS_PER_NUMBER)
    extrema = found[0] if len(found) == 1 else _min_and_max(read_only(np.concatenate(found)))
    return ColumnExtrema(pairs, extrema[0], extrema[1])


def read_only(array: Floats) -> Floats:
    """Marks an array as read-only, like a data set's, or Numba would compile a kernel twice."""
    array.flags.writeable = False
    return array


@kernel
def _min_and_max(pairs: Floats) -> Floats:
    """Returns the column minima and maxima of the n x p x 2 `pairs`, as 2 x p x 2."""
    width = 2 * pairs.shape[1]
    extrema = np.empty((2, pairs.shape[1], 2))
    least, greatest = flat_view(extrema, 0, width), flat_view(extrema, width, width)
    for column in range(width):
        least[column], greatest[column] = np.inf, -np.inf
    for row in range(len(pairs)):
        values = flat_view(pairs, row * width, width)
        for column in range(width):
            least[column] = min(least[column], values[column])
            greatest[column] = max(greatest[column], values[column])
    return extrema


def inexact_shifts(pairs: Floats, shifts: Floats) -> Flags:
    """Flags each feature in which subtracting `shifts`, p x 2, would round one of `pairs`."""
    inexact = np.zeros(len(shifts), np.bool_)

    def work(start: int, stop: int) -> None:
        _mark_inexact(pairs[start:stop], shifts.ravel(), inexact)

    in_parallel(work, len(pairs), pairs.size * TERMS_PER_NUMBER)
    return inexact


@kernel
def _mark_inexact(pairs: Floats, shifts: Floats, inexact: Flags) -> None:
    """Flags each feature in which subtracting its shift would round some number.

    Args:
        pairs: n x p x 2, the numbers.
        shifts: 2p, one for each column.
        inexact: p, written. Flags are only ever set, so threads can share it.
    """
    width = len(shifts)
    errors = np.zeros(width)
    for start in range(0, len(pairs), 256):
        for row in range(start, min(start + 256, len(pairs))):
            values = flat_view(pairs, row * width, width)
            for column in range(width):
                value, shift = values[column], shifts[column]
                moved = value - shift
                errors[column] += abs(moved + shift - value) + abs(value - moved - shift)
        undecided = False
        for j in range(len(inexact)):
            if errors[2 * j] + errors[2 * j + 1] > 0:
                inexact[j] = True
            if not inexact[j]:
                undecided = True
        if not undecided:
            return
