"""Labels new objects with a model."""

from copy import copy
from typing import NamedTuple

import numpy as np

from spanwise.arrays import Floats, Ints
from spanwise.clustering.model import Model
from spanwise.clustering.partitioning.fuzzy import memberships
from spanwise.clustering.prototypes.closest import closest
from spanwise.errors import invalid_data
from spanwise.intervals import Intervals
from spanwise.metrics.space import Calibration, Space, check_other
from spanwise.parallel import Progress, no_progress, stage

_ROUNDING_ULPS = 4


class Assignment(NamedTuple):
    """Each object's nearest prototype, and its distance. A fuzzy model gives `memberships` too."""

    labels: Ints
    distances: Floats
    memberships: Floats | None = None


def assign(data: Intervals, model: Model, *, progress: Progress = no_progress) -> Assignment:
    """Features are matched by name if both sides have names. Scaling is that of the model."""
    data = check_assignment(data, model)
    calibration = Calibration(model.scaling, model.ranges, model.origin)
    space = Space(model.prototypes, model.metric, data, calibration)
    order = np.arange(len(model.prototypes)) if model.priority is None else model.priority
    prototypes, space = _exact_prototypes(space, model)[order], space.of(space.other_cells)
    if model.feature_weights is not None:
        space = space.weighted(model.feature_weights[order])
    places, costs = closest(space, prototypes, stage(progress, 0, 0.5 if model.fuzziness else 1))
    with np.errstate(over="ignore"):
        found = Assignment(
            order[places], np.ldexp(costs ** (1 / model.metric.power), space.frame.unit)
        )
    if not np.isfinite(found.distances).all():
        raise invalid_data("data", "lies too far from the model to measure. Check its units.")
    if model.fuzziness is None:
        return found
    shares = memberships(space, prototypes, float(model.fuzziness), stage(progress, 0.5, 1))
    return found._replace(memberships=shares.take(np.argsort(order), axis=1))


def check_assignment(data: Intervals, model: Model) -> Intervals:
    """`data` with the model's order of features, and its histograms."""
    if not isinstance(data, Intervals) or not isinstance(model, Model):
        raise TypeError("Give an Intervals, then a result's model or Model.from_dict(model).")
    aligned = copy(check_other(model.prototypes, data, model.metric, "data"))
    aligned.histograms = model.prototypes.histograms
    return aligned


def _exact_prototypes(space: Space, model: Model) -> Floats:
    if model.remainders is None or model.origin is None:
        return space.cells
    sizes = np.maximum(np.abs(model.metric.pairs(model.prototypes)), np.abs(space.frame.origin))
    limits = _ROUNDING_ULPS * np.spacing(sizes) * (sizes > 0)
    remainders = model.remainders.clip(-limits, limits)
    cells: Floats = space.cells + np.ldexp(remainders, space.frame.exponents[:, None])
    return cells
