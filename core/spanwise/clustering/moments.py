"""Each cell's μ and σ as plain numbers, and how finely the data give them."""

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise.data.intervals import Intervals

_GLANCED_AT = 2000
_ULPS_OF_A_POINT = 1e6
_UNEVEN = 1.25  # a grid in other units, rounded again, has steps such as 0.5 and 0.6
_TIED_STEPS = 3  # The mean and the skew of a few records are tied, and together step further
_COMMON = 0.1  # of the count of the commonest value


def cell_moments(data: Intervals, reads_moments: bool, rows: Ints | slice = slice(None)) -> Floats:
    """n x p x 2: μ and σ of those `rows`: as given if it `reads_moments`, or else as if uniform."""
    if reads_moments and data.moments is not None:
        return data.moments[rows]
    lower, upper = np.moveaxis(data.bounds[rows], -1, 0)
    return np.stack([(lower + upper) / 2, (upper - lower) / np.sqrt(12)], axis=-1)


def skews(bounds: Floats, means: Floats) -> Floats:
    """How far `means` lie from the middle of their `bounds`, over the width; or 0 for a point."""
    lower, upper = np.moveaxis(bounds, -1, 0)
    off_centre, found = means.clip(lower, upper) - (lower + upper) / 2, np.zeros(means.shape)
    is_wide = upper - lower > _ULPS_OF_A_POINT * np.spacing(abs(lower))
    np.divide(off_centre, upper - lower, out=found, where=is_wide)
    return found


def rounding_of(data: Intervals) -> Floats:
    """For each feature, a spread so small that it is only rounding."""
    _, least, greatest = data.bound_extrema
    return 8 * np.spacing(np.maximum(-least[:, 0], greatest[:, 1]))


def glance(count: int) -> slice:
    """Enough of `count` rows to show how they were rounded."""
    return slice(None, None, max(1, count // _GLANCED_AT))


def rounding_steps(data: Intervals) -> Floats:
    """p x 2: the steps in which μ and σ seem to come, such as those of whole numbers."""
    rows = glance(len(data))
    rounding, means = rounding_of(data), cell_moments(data, True, rows)[..., 0]
    of_bounds = column_steps(np.concatenate([data.lower[rows], data.upper[rows]]), rounding)
    of_means, on_a_grid = column_steps(means, rounding), _grid_steps(means, rounding)
    if data.mean is None:
        return np.stack([np.maximum(of_bounds, on_a_grid), of_bounds / np.sqrt(12)], axis=-1)
    # The mean of m records comes in steps m times as fine as theirs, and a small σ in √m times.
    of_stds = np.sqrt(np.minimum(of_means, of_bounds)) * np.sqrt(of_bounds)
    of_means = np.maximum(np.minimum(of_bounds, _TIED_STEPS * of_means), on_a_grid)
    return np.stack([of_means, of_stds], axis=-1)


def column_steps(columns: Floats, rounding: Floats | float) -> Floats:
    """In each column, the step of its grid, or else the least difference above `rounding`."""
    gaps = np.diff(np.sort(columns, axis=0), axis=0)
    least = np.where(gaps > rounding, gaps, np.inf).min(axis=0, initial=np.inf)
    return np.maximum(np.where(least < np.inf, least, 0), _grid_steps(columns, rounding))


def _grid_steps(columns: Floats, rounding: Floats | float) -> Floats:
    """In each column whose common values are evenly spaced, that step, and otherwise 0.

    A few values between them, such as filled gaps, do not hide it.
    """
    ordered, steps = np.sort(columns, axis=0), np.zeros(columns.shape[1])
    is_new = np.diff(ordered, axis=0, prepend=-np.inf) > rounding
    for feature in np.flatnonzero(is_new.mean(axis=0) <= 0.5):
        starts = np.flatnonzero(is_new[:, feature])
        counts = np.diff(starts, append=len(ordered))
        is_common = counts >= max(2, _COMMON * counts.max())
        gaps = np.diff(ordered[starts[is_common], feature])
        if len(gaps) > 1 and np.median(gaps) < _UNEVEN * gaps.min():
            steps[feature] = gaps[gaps < _UNEVEN * gaps.min()].max()
    return steps
