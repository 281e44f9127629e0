"""Sums up raw values, cell by cell: bounds, mean, standard deviation, and where they fall."""

import math
from typing import NamedTuple

import numpy as np

from spanwise.arrays import Floats, Ints
from spanwise.compiled import kernel
from spanwise.groups import group

BINS = 10


class Summary(NamedTuple):
    """objects x features of each, NaN where a cell has no value; and features x `BINS` counts."""

    lower: Floats
    upper: Floats
    mean: Floats
    std: Floats
    bins: Floats


def summarise(values: Floats, cells: Ints, shape: tuple[int, int], trim: float) -> Summary:
    """`cells` gives each value's place in the flattened `shape`. NaN values are passed over."""
    if not (present := ~np.isnan(values)).all():
        values, cells = values[present], cells[present]
    values = np.require(values, requirements="C").view()
    if trim:
        values, cells = _trim(values, cells, math.prod(shape), trim)
    values.flags.writeable = False  # as Polars gives them; or Numba would compile a second copy
    bounds_and_moments, bins, counts = _summarise(values, cells, *shape)
    bounds_and_moments[counts == 0] = np.nan
    lower, upper, mean, std = bounds_and_moments.T.reshape(4, *shape)
    return Summary(lower, upper, mean, std, bins)


def _trim(values: Floats, cells: Ints, size: int, share: float) -> tuple[Floats, Ints]:
    """Without each cell's ⌊share · count⌋ lowest and highest values, so one always stays."""
    members, starts = group(cells, size)
    values, counts = values[members], np.diff(starts)
    cuts = np.minimum(np.floor(share * counts + 1e-9).astype(np.int64), (counts - 1) // 2)
    kept = np.ones(len(values), np.bool_)
    for cell in np.flatnonzero(cuts > 0):
        start, stop, cut = starts[cell], starts[cell + 1], cuts[cell]
        values[start:stop].sort()
        kept[start : start + cut] = kept[stop - cut : stop] = False
    return values[kept], np.repeat(np.arange(size), counts)[kept]


@kernel
def _summarise(
    values: Floats, cells: Ints, objects: int, features: int
) -> tuple[Floats, Floats, Ints]:
    found, counts = np.zeros((objects * features, 4)), np.zeros(objects * features, np.int64)
    lower, upper, mean, std = found[:, 0], found[:, 1], found[:, 2], found[:, 3]
    first = np.empty(len(counts))
    for index in range(len(values)):
        cell, value = np.uint64(cells[index]), values[index]
        if counts[cell] == 0:
            lower[cell] = upper[cell] = first[cell] = value
        lower[cell], upper[cell] = min(lower[cell], value), max(upper[cell], value)
        mean[cell] += value - first[cell]  # so that copies of 0.1 have exactly that mean
        counts[cell] += 1
    feature = np.empty(len(counts), np.uint64)
    for at in range(len(counts)):
        if counts[at]:
            mean[at] = min(max(first[at] + mean[at] / counts[at], lower[at]), upper[at])
        feature[at] = at % features

    bins = np.zeros((features, BINS))
    for index in range(len(values)):
        cell, value = np.uint64(cells[index]), values[index]
        width = upper[cell] - lower[cell]
        if width > 0:  # in widths, so that no square overflows or vanishes
            std[cell] += ((value - mean[cell]) / width) ** 2
            bins[feature[cell], np.uint64(min((value - lower[cell]) * BINS / width, BINS - 1))] += 1
    for at in range(len(counts)):
        std[at] = (upper[at] - lower[at]) * math.sqrt(std[at] / max(1, counts[at] - 1))
    return found, bins, counts
