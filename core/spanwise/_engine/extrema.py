"""Passes over a whole data set, to find what its working units should be."""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Flags, Floats
from spanwise._engine.compilation import kernel
from spanwise._engine.intrinsics import flat_view
from spanwise._engine.threads import in_parallel

TERMS_PER_NUMBER = 5


class ColumnExtrema(NamedTuple):
    """n x p x 2 numbers, with the least and the greatest of each column: both p x 2."""

    pairs: Floats
    least: Floats
    greatest: Floats


def column_extrema(pairs: Floats) -> ColumnExtrema:
    found: list[Floats] = []

    def work(start: int, stop: int) -> None:
        found.append(_extents(pairs[start:stop]))

    in_parallel(work, len(pairs), pairs.size * TERMS_PER_NUMBER)
    extents = found[0] if len(found) == 1 else _extents(read_only(np.concatenate(found)))
    return ColumnExtrema(pairs, extents[0], extents[1])


def read_only(array: Floats) -> Floats:
    """As a data set's arrays are. Numba would compile a second copy of a kernel for another."""
    array.flags.writeable = False
    return array


@kernel
def _extents(pairs: Floats) -> Floats:
    width = 2 * pairs.shape[1]
    extents = np.empty((2, pairs.shape[1], 2))
    least, greatest = flat_view(extents, 0, width), flat_view(extents, width, width)
    for column in range(width):
        least[column], greatest[column] = np.inf, -np.inf
    for row in range(len(pairs)):
        values = flat_view(pairs, row * width, width)
        for column in range(width):
            least[column] = min(least[column], values[column])
            greatest[column] = max(greatest[column], values[column])
    return extents


def inexact_shifts(pairs: Floats, shifts: Floats) -> Flags:
    """The features in which subtracting `shifts`, p x 2, would round some number."""
    inexact = np.zeros(len(shifts), np.bool_)

    def work(start: int, stop: int) -> None:
        _mark_inexact(pairs[start:stop], shifts.ravel(), inexact)

    in_parallel(work, len(pairs), pairs.size * TERMS_PER_NUMBER)
    return inexact


@kernel
def _mark_inexact(pairs: Floats, shifts: Floats, inexact: Flags) -> None:
    width = len(shifts)
    errors = np.zeros(width)
    for start in range(0, len(pairs), 256):
        for row in range(start, min(start + 256, len(pairs))):
            values = flat_view(pairs, row * width, width)
            for column in range(width):
                value, shift = values[column], shifts[column]
                moved = value - shift
                errors[column] += abs(moved + shift - value) + abs(value - moved - shift)
        undecided = 0
        for j in range(len(inexact)):
            if errors[2 * j] + errors[2 * j + 1] > 0:
                inexact[j] = True
            undecided += not inexact[j]
        if not undecided:
            return
