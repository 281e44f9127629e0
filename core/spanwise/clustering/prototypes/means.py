"""Means from sums that are kept to twice a float's precision.

So copies of a cell have exactly that cell as their mean, and a sum can lose and gain members
without being added up again.
"""

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.compilation import inlined, no_refcount
from spanwise._engine.intrinsics import flat_view, fused_multiply_add, greater, prefetch_row

SUMS = 3
"""The rows of `sums`: each column's sum, what rounding took from it, and the most that has been."""


@inlined
def add_row(row: Floats, sign: float, sums: Floats) -> None:
    for column in range(len(row)):
        value, before = sign * row[column], sums[0, column]
        sums[0, column] = after = before + value
        taken = after - before
        sums[1, column] += (before - (after - taken)) + (value - taken)
        sums[2, column] = greater(sums[2, column], abs(sums[1, column]))


@no_refcount
def add_rows(cells: Floats, objects: Ints, sums: Floats) -> None:
    width = sums.shape[1]
    for index in range(len(objects)):
        prefetch_row(cells, width, objects, index)
        add_row(flat_view(cells, objects[index] * width, width), 1.0, sums)


@no_refcount
def has_lost_precision(sums: Floats) -> bool:
    """Whether members so large have come and gone that the rest may have lost digits."""
    worn = False
    for column in range(sums.shape[1]):
        worn |= sums[2, column] * 2.0**20 > abs(sums[0, column] + sums[1, column])
    return worn


@no_refcount
def divide(sums: Floats, count: int, prototype: Floats) -> None:
    out = flat_view(prototype, 0, sums.shape[1])
    for column in range(len(out)):
        rough = (sums[0, column] + sums[1, column]) / count
        rest = fused_multiply_add(-rough, float(count), sums[0, column]) + sums[1, column]
        out[column] = rough + rest / count
