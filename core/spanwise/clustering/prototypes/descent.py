"""The prototype of `hausdorff` and `mu_sigma` at order 2, by coordinate descent.

It is the (x, y) that minimises Σ (|x - centre| + |y - spread|)², which has no closed form. The sum
is convex and piecewise quadratic, and all its kinks run along the axes, so a point that is the
least along both axes is the least of all. Each axis is solved exactly, in turn.
"""

import math

import numpy as np

from spanwise._engine.arrays import Floats
from spanwise._engine.compilation import reduction, subroutine
from spanwise._engine.intrinsics import greater, lesser, square
from spanwise._engine.reductions import mean, moment_about

_TOLERANCE = 1e-12
_MOST_ITERATIONS = 200
_SECANT_STEPS = 6
_FAR = 1e290  # with infinity, LLVM turns `_slope_at` into a loop that does not vectorise


@subroutine
def descend(centres: Floats, spreads: Floats) -> tuple[float, float]:
    """Returns the centre and spread that minimise the sum, for one feature of one cluster.

    Overwrites the members' `centres` and `spreads` with deviations from their means.
    """
    mean_centre, mean_spread = mean(centres), mean(spreads)
    for index in range(len(centres)):
        centres[index] -= mean_centre
        spreads[index] -= mean_spread
    x_size, y_size = math.sqrt(moment_about(centres, 0.0)), math.sqrt(moment_about(spreads, 0.0))
    if x_size == 0 or y_size == 0:
        return mean_centre, mean_spread
    tolerance = _TOLERANCE * (x_size + y_size)
    # What the kinks add to the curvature, on average, if the cells are normally distributed.
    x_curvature, y_curvature = 1 + 0.64 * y_size / x_size, 1 + 0.64 * x_size / y_size
    x = y = 0.0
    for iteration in range(_MOST_ITERATIONS):
        y_step = _solve_axis(spreads, centres, y, x, y_curvature, tolerance) - y
        if iteration > 0 and abs(y_step) <= tolerance:
            break
        y += y_step
        x_step = _solve_axis(centres, spreads, x, y, x_curvature, tolerance) - x
        x += x_step
        if abs(x_step) <= tolerance:
            break
        if iteration % 4 == 3:
            x, y = _extrapolate(centres, spreads, x, y, x_step, y_step)
    return mean_centre + x, mean_spread + y


@subroutine
def _solve_axis(
    along: Floats, across: Floats, x: float, y: float, curvature: float, tolerance: float
) -> float:
    """Returns the best x for this y: where the slope, which jumps up at each kink, meets 0.

    `along` holds the members' values on the axis of x, and `across` those on the axis of y. The
    search starts at `x`, with `curvature` as its first guess of the second derivative.
    """
    low, high = -np.inf, np.inf
    last_x = last_slope = 0.0
    for step in range(len(along) + 2):  # each step passes a kink
        cross_slope, jump, below, above = _slope_at(along, across, x, y)
        slope = x + cross_slope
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
    """Returns the cross term's mean slope at x, half its jump there, and the kinks on either side.

    `along` and `across` are as in `_solve_axis`.
    """
    cross_slope = jump = 0.0
    below, above = -_FAR, _FAR
    for index in range(len(along)):
        value, weight = along[index], abs(across[index] - y)
        cross_slope += (weight if value < x else 0.0) - (weight if value > x else 0.0)
        jump += weight if value == x else 0.0
        below = greater(below, value if value < x else -_FAR)
        above = lesser(above, value if value > x else _FAR)
    return cross_slope / len(along), jump / len(along), below, above


@subroutine
def _extrapolate(
    centres: Floats, spreads: Floats, x: float, y: float, x_step: float, y_step: float
) -> tuple[float, float]:
    """Repeats a step from (x, y), doubling it while the sum falls, and returns where it ends.

    Steps along the axes alone would crawl along a diagonal valley. `centres` and `spreads` are the
    members'.
    """
    least = _criterion(centres, spreads, x, y)
    while True:
        criterion = _criterion(centres, spreads, x + x_step, y + y_step)
        if criterion >= least:
            return x, y
        least = criterion
        x, y = x + x_step, y + y_step
        x_step, y_step = 2 * x_step, 2 * y_step


@reduction
def _criterion(centres: Floats, spreads: Floats, x: float, y: float) -> float:
    """Returns Σ (|x - centre| + |y - spread|)² over the members' `centres` and `spreads`."""
    total = 0.0
    for index in range(len(centres)):
        total += square(abs(centres[index] - x) + abs(spreads[index] - y))
    return total
