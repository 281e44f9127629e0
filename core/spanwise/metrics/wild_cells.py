"""Warns where a wild cell or two, such as a mistyped number, set a feature's scale."""

import numpy as np

from spanwise.data.intervals import Intervals
from spanwise.data.names import name_or_place
from spanwise.errors import MAX_FAULTS
from spanwise.metrics.metric import Metric
from spanwise.metrics.scaling import tame_span

_FLATTENING = 8  # how many times wider they make the range
_OBJECTS_PER_WILD, _MOST_WILD = 8, 3  # at each end of a feature
_GLANCED_AT = 128


def wild_cell_warnings(data: Intervals, metric: Metric) -> list[str]:
    """Names each feature of `data` that a few cells flatten under `metric`, and its wildest."""
    most = min(len(data) // _OBJECTS_PER_WILD, _MOST_WILD)
    is_scaled = metric.definition.has_units and metric.scale not in ("none", "robust")
    if not most or not (is_scaled or metric.definition.over_range):
        return []
    bounds, least, greatest = data.bound_extrema
    narrow = (greatest[:, 1] - least[:, 0]) / _FLATTENING
    # Some of the objects span no more than all do, so a glance clears nearly every feature.
    low, high = tame_span(bounds[:: max(1, len(data) // _GLANCED_AT)], most)
    said = []
    for feature in np.flatnonzero((high - low < narrow) & (np.array(metric.weights or 1) > 0)):
        cells = bounds[:, feature]
        low, high = tame_span(cells, most)
        if 0 < high - low < narrow[feature]:
            row = int(np.maximum(low - cells[:, 0], cells[:, 1] - high).argmax())
            said.append(
                f"A wild cell sets the scale of feature {data.feature_name(int(feature))}, and "
                f"flattens it: object {name_or_place(data.ids, row)} has [{cells[row, 0]:g}, "
                f"{cells[row, 1]:g}], where nearly all lie within [{low:g}, {high:g}]. Correct "
                "it, or use scale robust, or /cluster/auto, which sets such objects aside."
            )
    return said[:MAX_FAULTS]
