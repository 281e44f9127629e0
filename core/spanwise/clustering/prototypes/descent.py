"""The prototype of `hausdorff` and `mu_sigma` at order 2, by coordinate descent.

It is the (x, y) that minimises Σ (|x - centre| + |y - spread|)², which has no closed form. The sum
is convex and piecewise quadratic, and all its kinks run along the axes, so a point that is the
least along both axes is the least of all. Each axis is solved exactly, in turn.

A large cluster is first solved roughly. Few members have a kink near that point, and the others add
up to one polynomial there, so the exact search goes through those few alone.
"""

import math
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats
from spanwise._engine.blocks import FAR
from spanwise._engine.compilation import inlined, reduction, subroutine
from spanwise._engine.intrinsics import greater, lesser, square
from spanwise._engine.reductions import mean, moment_about
from spanwise._engine.vectors import MASK_BITS, lowest_bit, mask_at_most

_TOLERANCE = 1e-12
_MOST_ITERATIONS = 200
_SECANT_STEPS = 6
_WORTH_NARROWING = 1000
_ROUGH_TOLERANCE, _NEAR = 0.004, 0.012

Pair = tuple[float, float]


class _Others(NamedTuple):
    """The members that are not in hand. Their Σ |x - centre| · |y - spread| is this polynomial."""

    everyone: float
    """The number of all members, in hand or not."""
    per_xy: float
    per_x: float
    per_y: float


@subroutine
def descend(centres: Floats, spreads: Floats, scratch: Floats) -> Pair:
    """Returns the centre and spread that minimise the sum, for one feature of one cluster.

    Overwrites the members' `centres` and `spreads`, and `scratch`, which is MASK_BITS longer.
    """
    mean_centre, mean_spread = mean(centres), mean(spreads)
    for index in range(len(centres)):
        centres[index] -= mean_centre
        spreads[index] -= mean_spread
    x_size, y_size = math.sqrt(moment_about(centres, 0.0)), math.sqrt(moment_about(spreads, 0.0))
    if x_size == 0 or y_size == 0:
        return mean_centre, mean_spread
    size, point = x_size + y_size, (0.0, 0.0)
    # What the kinks add to the curvature, on average, if the cells are normally distributed.
    curvatures = 1 + 0.64 * y_size / x_size, 1 + 0.64 * x_size / y_size
    nobody = _Others(float(len(centres)), 0.0, 0.0, 0.0)
    if len(centres) >= _WORTH_NARROWING:
        point = _alternate(centres, spreads, nobody, point, curvatures, _ROUGH_TOLERANCE * size)
        box = _NEAR * size / curvatures[0], _NEAR * size / curvatures[1]
        others = _sum_up_far(centres, spreads, point, box, scratch)
        near = _move_near_to_front(centres, spreads, scratch)
        x, y = _alternate(
            centres[:near], spreads[:near], others, point, curvatures, _TOLERANCE * size
        )
        if abs(x - point[0]) < box[0] and abs(y - point[1]) < box[1]:
            return mean_centre + x, mean_spread + y
    x, y = _alternate(centres, spreads, nobody, point, curvatures, _TOLERANCE * size)
    return mean_centre + x, mean_spread + y


@reduction
def _sum_up_far(
    centres: Floats, spreads: Floats, point: Pair, box: Pair, margins: Floats
) -> _Others:
    """Sums up the members that have no kink within `box` of `point`, along either axis.

    Writes `margins`, which is above 0 for just those of the members' `centres` and `spreads`.
    """
    per_xy = per_x = per_y = 0.0
    for index in range(len(centres)):
        centre, spread = centres[index], spreads[index]
        margin = lesser(abs(centre - point[0]) - box[0], abs(spread - point[1]) - box[1])
        sign = 1.0 if (centre < point[0]) == (spread < point[1]) else -1.0
        sign, margins[index] = sign if margin > 0 else 0.0, margin
        per_xy, per_x, per_y = per_xy + sign, per_x - sign * spread, per_y - sign * centre
    return _Others(float(len(centres)), per_xy, per_x, per_y)


@inlined
def _move_near_to_front(centres: Floats, spreads: Floats, margins: Floats) -> int:
    """Moves the members whose `margins` are not above 0 to the front, and returns their count."""
    count = 0
    margins[len(centres) : len(centres) + MASK_BITS] = 1.0
    for first in range(0, len(centres), MASK_BITS):
        mask = mask_at_most(margins, 0.0, first)
        while mask:
            index = first + lowest_bit(mask)
            mask &= mask - 1
            centres[count], centres[index] = centres[index], centres[count]
            spreads[count], spreads[index] = spreads[index], spreads[count]
            count += 1
    return count


@subroutine
def _alternate(
    centres: Floats,
    spreads: Floats,
    others: _Others,
    start: Pair,
    curvatures: Pair,
    tolerance: float,
) -> Pair:
    """Solves each axis in turn from `start`, until a step is within `tolerance`.

    `centres` and `spreads` are those of the members in hand, as deviations from the mean of all.
    """
    x, y = start
    mirrored = _Others(others.everyone, others.per_xy, others.per_y, others.per_x)
    for iteration in range(_MOST_ITERATIONS):
        y_step = _solve_axis(spreads, centres, mirrored, y, x, curvatures[1], tolerance) - y
        if iteration > 0 and abs(y_step) <= tolerance:
            break
        y += y_step
        x_step = _solve_axis(centres, spreads, others, x, y, curvatures[0], tolerance) - x
        x += x_step
        if abs(x_step) <= tolerance:
            break
        if iteration % 4 == 3:
            x, y = _extrapolate(centres, spreads, others, x, y, x_step, y_step)
    return x, y


@subroutine
def _solve_axis(
    along: Floats,
    across: Floats,
    others: _Others,
    x: float,
    y: float,
    curvature: float,
    tolerance: float,
) -> float:
    """Returns the best x for this y: where the slope, which jumps up at each kink, meets 0.

    `along` holds the members' values on the axis of x, and `across` those on the axis of y. The
    search starts at `x`, with `curvature` as its first guess of the second derivative.
    """
    low, high = -np.inf, np.inf
    last_x = last_slope = 0.0
    for step in range(len(along) + 2):  # each step passes a kink
        cross_slope, jump, below, above = _slope_at(along, across, x, y)
        slope = x + (cross_slope + others.per_xy * y + others.per_x) / others.everyone
        jump /= others.everyone
        if abs(slope) <= jump + tolerance:
            break
        slope -= math.copysign(jump, slope)
        root = x - slope  # if no kink lies on the way; kinks can only stop it sooner
        if below <= root <= above:
            return root
        if slope < 0:
            low, high = above, min(high, root)
        else:
            low, high = max(low, root), below
        if low >= high:
            return low if slope < 0 else high
        if step > 0:
            curvature = max(1.0, (slope - last_slope) / (x - last_x))
        last_x, last_slope = x, slope
        bisect = step >= _SECANT_STEPS and step % 2 == 0
        x = (low + high) / 2 if bisect else min(max(x - slope / curvature, low), high)
    return x


@reduction
def _slope_at(
    along: Floats, across: Floats, x: float, y: float
) -> tuple[float, float, float, float]:
    """Returns the cross term's slope at x, half its jump there, and the kinks on either side.

    `along` and `across` are as in `_solve_axis`.
    """
    cross_slope = jump = 0.0
    below, above = -FAR, FAR
    for index in range(len(along)):
        value, weight = along[index], abs(across[index] - y)
        cross_slope += (weight if value < x else 0.0) - (weight if value > x else 0.0)
        jump += weight if value == x else 0.0
        below = greater(below, value if value < x else -FAR)
        above = lesser(above, value if value > x else FAR)
    return cross_slope, jump, below, above


@subroutine
def _extrapolate(
    centres: Floats,
    spreads: Floats,
    others: _Others,
    x: float,
    y: float,
    x_step: float,
    y_step: float,
) -> tuple[float, float]:
    """Repeats a step from (x, y), doubling it while the sum falls, and returns where it ends.

    Steps along the axes alone would crawl along a diagonal valley. `centres` and `spreads` are the
    members'.
    """
    least = _criterion(centres, spreads, others, x, y)
    while True:
        criterion = _criterion(centres, spreads, others, x + x_step, y + y_step)
        if criterion >= least:
            return x, y
        least = criterion
        x, y = x + x_step, y + y_step
        x_step, y_step = 2 * x_step, 2 * y_step


@reduction
def _criterion(centres: Floats, spreads: Floats, others: _Others, x: float, y: float) -> float:
    """Returns the sum at (x, y), less a constant. The arguments are as in `_alternate`."""
    cross = others.per_xy * x * y + others.per_x * x + others.per_y * y
    for index in range(len(centres)):
        cross += abs(centres[index] - x) * abs(spreads[index] - y)
    return others.everyone * (square(x) + square(y)) + 2 * cross
