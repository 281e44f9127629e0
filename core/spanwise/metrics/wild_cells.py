"""Finds wild cells, such as mistyped numbers, and warns where they do harm."""

import math
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Ints
from spanwise.data.intervals import Intervals
from spanwise.data.names import name_or_place
from spanwise.errors import MAX_FAULTS
from spanwise.metrics.metric import Metric
from spanwise.metrics.scaling import tame_span

_FLATTENING = 8  # how many times wider they make the range
_OBJECTS_PER_WILD, _MOST_WILD = 8, 3  # at each end of a feature
_GLANCED_AT, _SPANNED_BY = 128, 1000
_LEFT_OUT = 0.06  # of the objects at each end, of a span that no wild cell stretches
_REMEDY = "Correct it, or use /cluster/auto, which sets such objects aside."


def wild_cell_warnings(data: Intervals, metric: Metric) -> list[str]:
    """Names each feature of `data` that a few cells flatten under `metric`, and its wildest."""
    return [
        f"A wild cell sets the scale of feature {cell.feature}, and flattens it: {cell.words}. "
        f"{_REMEDY} With scale robust the feature keeps its weight, but that object may take a "
        "cluster."
        for cell in (_wild_cells(data, metric) if _follows_them(metric) else [])
    ]


def lone_wild_warnings(data: Intervals, metric: Metric, labels: Ints) -> list[str]:
    """Where they set no scale, names the wild cells that have taken one of the clusters."""
    sizes = np.bincount(labels)
    if _follows_them(metric) or not metric.definition.has_units or sizes.min() > _MOST_WILD:
        return []
    return [
        f"A wild cell in feature {cell.feature} has taken a cluster: {cell.words}. {_REMEDY}"
        for cell in _wild_cells(data, metric)
        if sizes[labels[cell.row]] <= _MOST_WILD
    ]


def _follows_them(metric: Metric) -> bool:
    is_scaled = metric.definition.has_units and metric.scale not in ("none", "robust")
    return is_scaled or metric.definition.over_range


class _WildCell(NamedTuple):
    row: int
    feature: str
    words: str


def _wild_cells(data: Intervals, metric: Metric) -> list[_WildCell]:
    """The wildest cell of each weighted feature whose range a few cells widen many times."""
    most = min(len(data) // _OBJECTS_PER_WILD, _MOST_WILD)
    if not most:
        return []
    bounds, least, greatest = data.bound_extrema
    narrow = (greatest[:, 1] - least[:, 0]) / _FLATTENING
    # Some of the objects span no more than all do, so a glance clears nearly every feature.
    low, high = tame_span(bounds[:: max(1, len(data) // _GLANCED_AT)], most)
    found = []
    for feature in np.flatnonzero((high - low < narrow) & (np.array(metric.weights or 1) > 0)):
        cells = bounds[:, feature]
        low, high = tame_span(cells, most)
        if 0 < high - low < narrow[feature]:
            row = int(np.maximum(low - cells[:, 0], cells[:, 1] - high).argmax())
            words = (
                f"object {name_or_place(data.ids, row)} has [{cells[row, 0]:g}, "
                f"{cells[row, 1]:g}], where nearly all lie within [{low:g}, {high:g}]"
            )
            found.append(_WildCell(row, data.feature_name(int(feature)), words))
    return found[:MAX_FAULTS]


def wild_members(data: Intervals, labels: Ints) -> Ints:
    """The few objects with a cell far beyond nearly all others, in a cluster that is not like that.

    They would swamp its means, its silhouettes and its pictures.
    """
    bounds, least, greatest = data.bound_extrema
    glanced = bounds[:: max(1, len(data) // _SPANNED_BY)]
    low, high = tame_span(
        glanced, min(math.ceil(_LEFT_OUT * len(glanced)), len(glanced) // _OBJECTS_PER_WILD)
    )
    margin = np.where(high > low, _FLATTENING * (high - low), np.inf)
    low, high, is_wild = low - margin, high + margin, np.zeros(len(data), bool)
    for at in np.flatnonzero((least[:, 0] < low) | (greatest[:, 1] > high)):
        is_wild |= (bounds[:, at, 0] < low[at]) | (bounds[:, at, 1] > high[at])
    wild = np.flatnonzero(is_wild)
    if not 0 < len(wild) <= 2 * _LEFT_OUT * len(data):
        return wild[:0]
    sizes = np.bincount(labels)
    return wild[2 * np.bincount(labels[wild])[labels[wild]] < sizes[labels[wild]]]
