"""The one interval object that stands for a cluster, in working units and in the data's."""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.compilation import kernel
from spanwise._engine.groups import Groups
from spanwise._engine.intrinsics import flat_view
from spanwise._engine.threads import Progress
from spanwise._engine.working_units import to_data_units, to_working_units
from spanwise.clustering.prototypes.centres import best_centres
from spanwise.clustering.prototypes.medoids import find_medoids
from spanwise.data.intervals import Intervals
from spanwise.data.validation import LARGEST
from spanwise.metrics.prepared import PreparedData


class Prototypes(NamedTuple):
    """One prototype for each cluster."""

    cells: Floats
    """k x p x fields, in working units."""
    medoids: Ints | None = None
    """k: their indices in the data, if they are medoids."""

    def take(self, order: Ints) -> "Prototypes":
        """Returns the prototypes at the indices `order`."""
        return Prototypes(self.cells[order], None if self.medoids is None else self.medoids[order])


def best_prototypes(prepared: PreparedData, groups: Groups, progress: Progress) -> Prototypes:
    """Finds each group's prototype: by the metric's own rule, or else its medoid."""
    if prepared.metric.centre is None:
        medoids = find_medoids(prepared, groups, progress)
        return Prototypes(prepared.cells[medoids], medoids)
    return Prototypes(best_centres(prepared, groups, prepared.metric.centre, progress))


def in_data_units(prepared: PreparedData, prototypes: Prototypes, labels: Ints) -> Intervals:
    """Converts the prototypes of the clusters `labels` to `Intervals` in the data's units.

    They have as much of the data's `mean`, `std` and `histograms` as the metric reads.
    """
    data, medoids = prepared.data, prototypes.medoids
    if medoids is not None:
        bounds, pairs = data.bounds[medoids], prepared.metric.pairs(data)[medoids]
    else:
        pairs = to_data_units(prepared.normalisation, prototypes.cells).clip(-LARGEST, LARGEST)
        bounds = pairs
        if prepared.on_moments:
            bounds = _mean_bounds(data.bounds, labels, pairs[..., 0])
    mean, std = (pairs[..., 0], pairs[..., 1]) if prepared.on_moments else (None, None)
    histograms = data.histograms if prepared.metric.reads_histograms else None
    found = Intervals.from_pairs(
        bounds, mean, std, features=data.features, histograms=histograms, copy=False
    )
    found.has_column_labels = data.has_column_labels
    return found


def rounding_remainders(
    prepared: PreparedData, prototypes: Prototypes, rounded: Intervals
) -> Floats | None:
    """Returns what `in_data_units` lost in giving `rounded`, in the caller's units, or None."""
    kept = to_working_units(prepared.normalisation, prepared.metric.pairs(rounded))
    lost = prototypes.cells - kept
    return np.ldexp(lost, -prepared.normalisation.exponents[:, None]) if lost.any() else None


def _mean_bounds(bounds: Floats, labels: Ints, means: Floats) -> Floats:
    """Each cluster's mean lower and upper bounds, widened if need be to hold its k x p `means`.

    μ ± √3 σ would leave the cluster's hull where points are skewed: rain below 0, say.
    """
    totals = np.zeros((*means.shape, 2))
    sizes = np.bincount(labels + 1, minlength=len(means) + 1)[1:]
    _add_bounds(bounds, labels, totals)
    found = np.stack([means, means], axis=-1)  # which an empty cluster keeps
    np.divide(totals, sizes[:, None, None], out=found, where=sizes[:, None, None] > 0)
    found = np.stack([np.minimum(found[..., 0], means), np.maximum(found[..., 1], means)], axis=-1)
    return found.clip(-LARGEST, LARGEST)


@kernel
def _add_bounds(bounds: Floats, labels: Ints, totals: Floats) -> None:
    """Adds each of the n x p x 2 `bounds` to its label's row of the k x p x 2 `totals`, if any."""
    width = 2 * bounds.shape[1]
    for index, label in enumerate(labels):
        if label < 0:
            continue
        row = flat_view(bounds, index * width, width)
        total = flat_view(totals, label * width, width)
        for column in range(width):
            total[column] += row[column]
