"""Warns where the P-distance cannot tell near from far.

Any two different points have a position term of 1, however close they are, and narrow intervals
that do not overlap come near that.
"""

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.compilation import kernel
from spanwise.data.intervals import Intervals
from spanwise.data.names import crossing_warnings
from spanwise.errors import MAX_FAULTS
from spanwise.metrics.metric import Metric, check_metric
from spanwise.metrics.prepared import check_other
from spanwise.metrics.shadows import plane_warnings
from spanwise.metrics.terms import position
from spanwise.metrics.wild_cells import wild_cell_warnings

_SATURATED = 0.9
_PAIRS = 1000
# Fixed random places in [0, 1), which choose the pairs of a data set of any size.
_PLACES = np.random.default_rng(0).random((2, _PAIRS))


def metric_warnings(
    data: Intervals, metric: Metric | str | None = None, other: Intervals | None = None
) -> list[str]:
    """Lists reasons to doubt that a metric suits the data.

    It warns of features on which `p_distance` is saturated, so that near objects look as far apart
    as distant ones; of those whose scale is set by a wild cell; and where `hull_hausdorff` sees
    little of the data.

    Args:
        data: The objects.
        metric: A `Metric`, its name, or None for the default.
        other: The objects that `data` will be compared with. By default, with each other.

    Returns:
        The warnings, as sentences. The list is empty if there is no doubt.

    Examples:
        >>> points = sw.Intervals([[0], [1], [5]], [[0], [1], [5]])
        >>> sw.metric_warnings(points, "p_distance")[0].split(":")[0]
        'p_distance is saturated on feature 0'
        >>> sw.metric_warnings(points, "hausdorff")
        []
    """
    metric = check_metric(data, metric)
    said = wild_cell_warnings(data, metric) + plane_warnings(data, metric)
    return said + comparison_warnings(data, metric, other)


def comparison_warnings(data: Intervals, metric: Metric, other: Intervals | None) -> list[str]:
    """Those of `metric_warnings` that hold whichever data the scaling came from."""
    said = _saturation_warnings(data, metric, other)
    if other is not None and set(other.features or ()) != set(data.features or ()):
        said += crossing_warnings(other.features, data.features)
    return said


def _saturation_warnings(data: Intervals, metric: Metric, other: Intervals | None) -> list[str]:
    if metric.alpha is None or metric.alpha == 1:
        return []
    partners = data if other is None else check_other(data, other, metric)
    left, right = _pairs(len(data), len(partners), within_one_set=other is None)
    saturated = 2 * _count_saturated(data.bounds, partners.bounds, left, right) > len(left)
    features = np.flatnonzero(saturated & (np.array(metric.weights or 1) > 0))
    if not len(features):
        return []
    names = ", ".join(data.feature_name(index) for index in features[:MAX_FAULTS])
    more = f" and {len(features) - MAX_FAULTS} more" if len(features) > MAX_FAULTS else ""
    return [
        f"p_distance is saturated on feature {names}{more}: most pairs of intervals are so narrow "
        f"for their gap that the position term is over {_SATURATED}, and near looks like far. "
        "mu_sigma and hausdorff do not saturate."
    ]


def _pairs(count: int, partners: int, within_one_set: bool) -> tuple[Ints, Ints]:
    """Every pair if there are few, or else a sample. No object is paired with itself."""
    choices = partners - 1 if within_one_set else partners
    if count * choices <= _PAIRS:
        left, right = np.divmod(np.arange(count * choices), max(choices, 1))
    else:
        left, right = (_PLACES * [[count], [choices]]).astype(np.int64)
    if within_one_set:
        right = np.where(right >= left, right + 1, right)
    return left, right


@kernel
def _count_saturated(bounds: Floats, partners: Floats, left: Ints, right: Ints) -> Ints:
    """Counts for each feature the pairs whose position term is over `_SATURATED`.

    Pair i is `bounds[left[i]]` and `partners[right[i]]`, each p x 2.
    """
    counts = np.zeros(bounds.shape[1], np.int64)
    for pair in range(len(left)):
        for j in range(len(counts)):
            x = (bounds[left[pair], j, 0], bounds[left[pair], j, 1], 0.0, 0.0)
            y = (partners[right[pair], j, 0], partners[right[pair], j, 1], 0.0, 0.0)
            counts[j] += position(x, y) > _SATURATED
    return counts
