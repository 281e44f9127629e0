"""Prototypes in the caller's units."""

import numpy as np

from spanwise.arrays import Floats
from spanwise.clustering.prototypes.best import Prototypes
from spanwise.intervals import Intervals
from spanwise.metrics.frame import to_callers, to_working
from spanwise.metrics.space import Space
from spanwise.reading import LARGEST


def shown(space: Space, prototypes: Prototypes) -> Intervals:
    """With as much of the data's `mean`, `std` and `histograms` as the metric reads."""
    data, medoids = space.data, prototypes.medoids
    if medoids is not None:
        bounds, pairs = data.bounds[medoids], space.metric.pairs(data)[medoids]
    else:
        bounds = pairs = to_callers(space.frame, prototypes.cells).clip(-LARGEST, LARGEST)
        if space.on_moments:
            reach = pairs[..., 1:] * [-space.frame.stretch, space.frame.stretch]
            bounds = (pairs[..., :1] + reach).clip(-LARGEST, LARGEST)
    moments = (pairs[..., 0], pairs[..., 1]) if space.on_moments else (None, None)
    histograms = data.histograms if space.metric.reads_histograms else None
    return Intervals.from_pairs(
        bounds, *moments, features=data.features, histograms=histograms, copy=False
    )


def remainders_of(space: Space, prototypes: Prototypes, rounded: Intervals) -> Floats | None:
    """What `shown` lost of them, in the caller's units. None if nothing."""
    lost = prototypes.cells - to_working(space.frame, space.metric.pairs(rounded))
    return np.ldexp(lost, -space.frame.exponents[:, None]) if lost.any() else None
