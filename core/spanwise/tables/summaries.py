"""Sums up raw values, cell by cell: bounds, mean, standard deviation, and where they fall."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spanwise.arrays import Floats, Ints
from spanwise.compiled import kernel
from spanwise.groups import group
from spanwise.table_options import RecordOptions

BINS = 10


class Values(NamedTuple):
    """One column's numbers, with NaN for none, and the cell that each belongs to."""

    numbers: Floats
    cells: Ints


class Summary(NamedTuple):
    """objects x features x 2 of each, NaN where a cell is missing; and features x `BINS` shares."""

    bounds: Floats
    moments: Floats
    histograms: Floats
    is_reversed: bool
    """Whether, in most cells, the lower column's mean is above the upper's."""


class _Totals(NamedTuple):
    """One number for each cell."""

    records: Floats
    least: Floats
    greatest: Floats
    mean: Floats


def summarise(columns: Sequence[Values], shape: tuple[int, int], options: RecordOptions) -> Summary:
    """Of one column, or of a lower and an upper. Cells are places in the flattened `shape`."""
    size = math.prod(shape)
    columns = [_prepared(column, size, options.trim, options.min_records) for column in columns]
    totals = [_Totals(*_add_up(*column, size).T) for column in columns]
    low, high = totals[0], totals[-1]
    whole = (low.records > 0) & (high.records > 0)
    is_reversed = 2 * np.count_nonzero(whole & (low.mean > high.mean)) > np.count_nonzero(whole)
    if is_reversed and options.inverted == "swap":
        low, high = high, low
    by_means = options.bounds == "means" and len(columns) > 1
    bounds = np.column_stack([low.mean, high.mean] if by_means else [low.least, high.greatest])

    ends, count = np.sort(bounds), sum(each.records for each in totals)
    share = high.records / np.maximum(low.records + high.records, 1)
    mean = (low.mean + share * (high.mean - low.mean)).clip(*ends.T)
    # Deviations are taken in shares of this, so that no square overflows or vanishes.
    reach = whole * (np.maximum(low.greatest, high.greatest) - np.minimum(low.least, high.least))
    cells, bins = np.column_stack([ends, mean, reach, np.zeros(size)]), np.zeros((shape[1], BINS))
    for column in columns:
        _add_spread(*column, cells, bins)
    moments = np.column_stack([mean, reach * np.sqrt(cells[:, 4] / np.maximum(1, count - 1))])
    bounds[~whole] = moments[~whole] = np.nan
    # A feature whose cells all have zero width shows no shape, and is taken as uniform.
    bins[~bins.any(axis=1)] = 1
    shares = bins / bins.sum(axis=1, keepdims=True)
    return Summary(bounds.reshape(*shape, 2), moments.reshape(*shape, 2), shares, bool(is_reversed))


def _prepared(column: Values, size: int, trim: float, least_count: int) -> Values:
    """Without NaN, the values of cells that have too few, and those that are trimmed."""
    numbers, cells = column
    if not (kept := ~np.isnan(numbers)).all():
        numbers, cells = numbers[kept], cells[kept]
    if least_count > 1:
        kept = (np.bincount(cells, minlength=size) >= min(least_count, len(cells) + 1))[cells]
        numbers, cells = numbers[kept], cells[kept]
    if trim:
        numbers, cells = _trim(numbers, cells, size, trim)
    numbers = np.require(numbers, requirements="C").view()
    numbers.flags.writeable = False  # as Polars gives them; or Numba would compile a second copy
    return Values(numbers, cells)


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
def _add_up(values: Floats, cells: Ints, size: int) -> Floats:
    """size x 4: the fields of `_Totals`, which are all 0 for a cell with no value."""
    totals, first = np.zeros((size, 4)), np.empty(size)
    count, least, greatest, mean = totals[:, 0], totals[:, 1], totals[:, 2], totals[:, 3]
    for index in range(len(values)):
        cell, value = np.uint64(cells[index]), values[index]
        if count[cell] == 0:
            least[cell] = greatest[cell] = first[cell] = value
        least[cell], greatest[cell] = min(least[cell], value), max(greatest[cell], value)
        mean[cell] += value - first[cell]  # so that copies of 0.1 have exactly that mean
        count[cell] += 1
    for at in range(size):
        if count[at]:
            mean[at] = min(max(first[at] + mean[at] / count[at], least[at]), greatest[at])
    return totals


@kernel
def _add_spread(values: Floats, cells: Ints, table: Floats, bins: Floats) -> None:
    """Adds each value's squared deviation to its cell, and counts it in its feature's `bins`.

    A row of `table` has a cell's lower and upper bound, mean, reach, and sum of squares. A value
    outside the bounds counts in the nearer end's bin.
    """
    lower, upper, mean, reach = table[:, 0], table[:, 1], table[:, 2], table[:, 3]
    feature = (np.arange(len(table)) % len(bins)).astype(np.uint64)
    for index in range(len(values)):
        cell, value = np.uint64(cells[index]), values[index]
        if reach[cell] > 0:
            table[cell, 4] += ((value - mean[cell]) / reach[cell]) ** 2
            width = upper[cell] - lower[cell]
            if width > 0:
                place = min(max((value - lower[cell]) * BINS / width, 0), BINS - 1)
                bins[feature[cell], np.uint64(place)] += 1
