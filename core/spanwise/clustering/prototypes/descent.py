"""The prototype of `hausdorff` and `mu_sigma` at order 2, which has no closed form.

It is the (x, y) that minimises Σ (|x - centre| + |y - spread|)². The sum is convex and piecewise
quadratic, and all its creases run along the axes, so a point that is the least along both axes is
the least of all. Each axis is solved exactly, in turn.
"""

import math

import numpy as np

from spanwise._engine.arrays import Floats
from spanwise._engine.compilation import no_refcount, reduction
from spanwise._engine.intrinsics import greater, lesser
from spanwise._engine.reductions import mean, moment_about

_TOLERANCE = 1e-12
_MOST_SWEEPS = 200
_SECANT_STEPS = 6
_FAR = 1e290  # with infinity, LLVM rewrites `_probe` into a loop that it cannot vectorise


@no_refcount
def descend(centres: Floats, spreads: Floats) -> tuple[float, float]:
    """The best centre and spread. Overwrites the arrays with deviations from their means."""
    mean_centre, mean_spread = mean(centres), mean(spreads)
    for index in range(len(centres)):
        centres[index] -= mean_centre
        spreads[index] -= mean_spread
    x_size, y_size = math.sqrt(moment_about(centres, 0.0)), math.sqrt(moment_about(spreads, 0.0))
    if x_size == 0 or y_size == 0:
        return mean_centre, mean_spread
    tolerance = _TOLERANCE * (x_size + y_size)
    # What the creases add to the curvature, on average, if the cells are normally distributed.
    x_stiffness, y_stiffness = 1 + 0.64 * y_size / x_size, 1 + 0.64 * x_size / y_size
    x = y = 0.0
    for sweep in range(_MOST_SWEEPS):
        y_step = _solve_axis(spreads, centres, y, x, y_stiffness, tolerance) - y
        if sweep > 0 and abs(y_step) <= tolerance:
            break
        y += y_step
        x_step = _solve_axis(centres, spreads, x, y, x_stiffness, tolerance) - x
        x += x_step
        if abs(x_step) <= tolerance:
            break
        if sweep % 4 == 3:
            x, y = _stride(centres, spreads, x, y, x_step, y_step)
    return mean_centre + x, mean_spread + y


@no_refcount
def _solve_axis(
    along: Floats, across: Floats, x: float, y: float, stiffness: float, tolerance: float
) -> float:
    """The best x for this y: where the slope, which rises and jumps at each crease, meets 0."""
    low, high = -np.inf, np.inf
    last_x = last_slope = 0.0
    for step in range(len(along) + 2):  # each step passes a crease
        pull, jump, below, above = _probe(along, across, x, y)
        slope = x + pull
        if abs(slope) <= jump + tolerance:
            break
        slope -= math.copysign(jump, slope)
        root = x - slope  # if no crease lies on the way; creases can only stop it sooner
        if below <= root <= above:
            return root
        if slope < 0:
            low, high = above, min(high, root)
        else:
            low, high = max(low, root), below
        if low >= high:
            return low if slope < 0 else high
        if step > 0:
            stiffness = max(1.0, (slope - last_slope) / (x - last_x))
        last_x, last_slope = x, slope
        bisect = step >= _SECANT_STEPS and step % 2 == 0
        x = (low + high) / 2 if bisect else min(max(x - slope / stiffness, low), high)
    return x


@reduction
def _probe(along: Floats, across: Floats, x: float, y: float) -> tuple[float, float, float, float]:
    """The cross term's mean slope at x, half its jump there, and the creases on either side."""
    pull = jump = 0.0
    below, above = -_FAR, _FAR
    for index in range(len(along)):
        value, weight = along[index], abs(across[index] - y)
        pull += (weight if value < x else 0.0) - (weight if value > x else 0.0)
        jump += weight if value == x else 0.0
        below = greater(below, value if value < x else -_FAR)
        above = lesser(above, value if value > x else _FAR)
    return pull / len(along), jump / len(along), below, above


@no_refcount
def _stride(
    centres: Floats, spreads: Floats, x: float, y: float, x_step: float, y_step: float
) -> tuple[float, float]:
    """Repeat a step, doubling it while that helps: axes alone crawl along a diagonal valley."""
    least = _criterion(centres, spreads, x, y)
    while True:
        criterion = _criterion(centres, spreads, x + x_step, y + y_step)
        if criterion >= least:
            return x, y
        least, x, y = criterion, x + x_step, y + y_step
        x_step, y_step = 2 * x_step, 2 * y_step


@reduction
def _criterion(centres: Floats, spreads: Floats, x: float, y: float) -> float:
    total = 0.0
    for index in range(len(centres)):
        total += (abs(centres[index] - x) + abs(spreads[index] - y)) ** 2
    return total
