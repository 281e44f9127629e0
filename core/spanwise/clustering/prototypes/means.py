"""Means from sums that are kept to twice a float's precision.

So copies of a cell have exactly that cell as their mean, and a sum can lose and gain members
without being added up again.
"""

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.compilation import inlined, subroutine
from spanwise._engine.intrinsics import flat_view, fused_multiply_add, greater, prefetch_ahead

SUMS = 3
"""The rows of `sums`: each column's sum, its rounding error, and that error's peak so far."""

_MOST_ERROR = 2.0**-20  # as a share of its sum


@inlined
def add_row(row: Floats, sign: float, sums: Floats) -> None:
    """Adds `sign` times one object's 2p numbers, `row`, to the SUMS x 2p `sums`, in place.

    The rounding error of each addition is found exactly, and summed apart.
    """
    for column in range(len(row)):
        value, before = sign * row[column], sums[0, column]
        sums[0, column] = after = before + value
        taken = after - before
        sums[1, column] += (before - (after - taken)) + (value - taken)
        sums[2, column] = greater(sums[2, column], abs(sums[1, column]))


@subroutine
def add_rows(cells: Floats, objects: Ints, sums: Floats) -> None:
    """Adds the rows `objects` of the n x p x 2 `cells` to the SUMS x 2p `sums`, in place."""
    width = sums.shape[1]
    for index in range(len(objects)):
        prefetch_ahead(cells, width, objects, index)
        add_row(flat_view(cells, objects[index] * width, width), 1.0, sums)


@subroutine
def has_lost_precision(sums: Floats) -> bool:
    """Returns whether members so large have joined and left that `sums` may have lost digits."""
    lost = False
    for column in range(sums.shape[1]):
        lost |= sums[2, column] > _MOST_ERROR * abs(sums[0, column] + sums[1, column])
    return lost


@subroutine
def divide(sums: Floats, count: int, prototype: Floats) -> None:
    """Writes the mean of `count` members, from SUMS x 2p `sums`, into the p x 2 `prototype`."""
    out = flat_view(prototype, 0, sums.shape[1])
    for column in range(len(out)):
        rough = (sums[0, column] + sums[1, column]) / count
        rest = fused_multiply_add(-rough, float(count), sums[0, column]) + sums[1, column]
        out[column] = rough + rest / count
