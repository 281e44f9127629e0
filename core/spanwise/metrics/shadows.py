"""The shadows of boxes on a plane, for `hull_hausdorff` (Irpino & Tontodonato 2006).

The Hausdorff distance between two convex shadows is the greatest of those between the intervals
that they cover in each direction. So a shadow becomes its intervals in a fan of directions.

As the direction turns, that distance follows a cosine, except that it has a corner wherever the
direction is square to a feature's edge. The fan has all those directions, and no gap over
`_WIDEST_GAP`, so it finds at least the cosine of half that gap times the true distance.
"""

import math

import numpy as np

from spanwise._engine.arrays import Floats
from spanwise._engine.threads import in_parallel
from spanwise.data.intervals import Intervals
from spanwise.errors import invalid_data
from spanwise.metrics.metric import Metric
from spanwise.metrics.principal_axes import Axes, fit_axes
from spanwise.metrics.scaling import divisors

_WIDEST_GAP = math.radians(16)  # which loses 0.97%
MOST_FILLED_IN = math.ceil(math.pi / _WIDEST_GAP)
"""The directions that a fan may have beyond one for each feature."""

_ROUNDING = 1e-13  # in a loading
_FARTHEST = 1e200
_CELLS_AT_ONCE, _TERMS_PER_CELL = 2**14, 400
_TOO_LITTLE, _TIED = 0.5, 1e-9  # as shares of the variance


def _leading_axes(data: Intervals, metric: Metric, count: int) -> Axes:
    weights = np.array(metric.weights or np.ones(data.n_features))
    scaling = divisors(data, str(metric.scale))
    return fit_axes(data, min(count, data.n_features), scaling, weights=weights)


def fit_plane(data: Intervals, metric: Metric) -> Floats:
    """2 x p: the first two principal axes of the centres, as `metric` scales and weighs them."""
    plane, loadings = np.zeros((2, data.n_features)), _leading_axes(data, metric, 2).loadings
    plane[: len(loadings)] = np.where(abs(loadings) > _ROUNDING, loadings, 0)
    return plane


def plane_warnings(data: Intervals, metric: Metric) -> list[str]:
    """Says so if `metric` sees only a plane, and that is arbitrary or shows little of `data`."""
    weighed = np.count_nonzero(metric.weights) if metric.weights else data.n_features
    if not metric.definition.on_shadows or weighed < 3:
        return []
    first, second, third = _leading_axes(data, metric, 3).explained
    if second - third <= _TIED:
        return [
            f"{metric.name} measures on the first two principal components, but the centres of "
            "these objects do not settle which those are. Use hausdorff."
        ]
    if first + second < _TOO_LITTLE:
        return [
            f"{metric.name} sees only the first two principal components, which hold "
            f"{first + second:.0%} of the variance. hausdorff sees all of it."
        ]
    return []


def cast_shadows(
    data: Intervals, plane: Floats, origin: Floats, scaling: Floats, weights: Floats
) -> Floats:
    """n x directions x 2: the interval that each object's shadow on `plane` covers in each.

    Each feature has its `origin` subtracted, is divided by its `scaling`, and takes its `weights`.
    """
    seen = np.flatnonzero(plane.any(axis=0) & (weights > 0))
    if not len(seen):
        return np.zeros((len(data), 1, 2))
    # As complex numbers, so that a product turns them.
    edges = (plane[0] + 1j * plane[1])[seen] * weights[seen]
    angles = np.angle(edges) % math.pi
    order = np.argsort(angles, kind="stable")
    seen, edges, angles = seen[order], edges[order], angles[order]
    upright, fan = abs(edges) * np.exp(1j * angles), _fan(angles)
    passed = np.searchsorted(angles, fan, side="right") - 1
    sines, cosines = np.sin(fan), np.cos(fan)
    found, step = np.empty((len(data), len(fan), 2)), 1 + _CELLS_AT_ONCE // len(fan)

    def across(points: np.ndarray) -> Floats:
        """How far the `points` lie to the right of each line of the fan."""
        lengths: Floats = points.real * sines - points.imag * cosines
        return lengths

    # Running sums, unlike products of matrices, give equal objects the same last digits. They also
    # take each feature once, and not once for each direction.
    def work(start: int, stop: int) -> None:
        for first in range(start * step, stop * step, step):
            lower, upper = np.moveaxis(data.bounds[first : first + step].take(seen, axis=1), -1, 0)
            with np.errstate(over="ignore", invalid="ignore"):
                centres = ((lower - origin[seen]) + (upper - origin[seen])) / scaling[seen] / 2
                middle = across(_running_sums(centres, edges)[:, -1:])
                sums = _running_sums((upper - lower) / scaling[seen] / 2, upright)
                reach = across(2 * sums.take(passed, axis=1) - sums[:, -1:])
                np.stack([middle - reach, middle + reach], axis=-1, out=found[first : first + step])

    in_parallel(work, -(-len(data) // step), found.size * _TERMS_PER_CELL)
    if not max(found.max(), -found.min()) < _FARTHEST:
        raise invalid_data("data", "makes distances too large to represent. Check its units.")
    return found


def _running_sums(lengths: Floats, edges: np.ndarray) -> np.ndarray:
    """n x p: the sums of the first, the first two, and so on, of the `edges` at those `lengths`."""
    sums: np.ndarray = np.cumsum(lengths * edges, axis=1)
    return sums


def _fan(angles: Floats) -> Floats:
    """The sorted `angles` of a half turn, and others at even steps in any wide gap between them."""
    distinct = np.unique(angles)
    gaps = np.diff(distinct, append=distinct[0] + math.pi)
    steps = np.maximum(1, np.ceil(gaps / _WIDEST_GAP)).astype(np.int64)
    within = np.arange(steps.sum()) - np.repeat(np.cumsum(steps) - steps, steps)
    fan: Floats = np.repeat(distinct, steps) + within * np.repeat(gaps / steps, steps)
    return fan
