"""Sums up raw values, cell by cell: bounds, mean, standard deviation, and where they fall."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.compilation import kernel
from spanwise._engine.groups import group
from spanwise._engine.intrinsics import square
from spanwise._engine.threads import map_in_parallel
from spanwise.file_options import RecordOptions

BINS = 10
TERMS_PER_VALUE = 40


class Values(NamedTuple):
    """One column's numbers, with NaN for none, and the cell that each belongs to."""

    numbers: Floats
    cells: Ints


class Summary(NamedTuple):
    """What one column, or pair of columns, gives for each object and each of its features."""

    bounds: Floats
    """objects x features x 2: lower and upper bound, or NaN where a cell is missing."""
    moments: Floats
    """Likewise, the mean and the standard deviation."""
    histograms: Floats
    """features x BINS: the share of the values in each equal part of their cell's interval."""
    is_reversed: bool
    """Whether, in most cells, the lower column's mean is above the upper's."""


class _Counted(NamedTuple):
    """The fields of `Values`, and whether each number counts."""

    numbers: Floats
    cells: Ints
    counted: Flags


class _Totals(NamedTuple):
    """The count, minimum, maximum and mean of each cell's values."""

    records: Floats
    least: Floats
    greatest: Floats
    mean: Floats


def summarise(columns: Sequence[Values], shape: tuple[int, int], options: RecordOptions) -> Summary:
    """Summarises one column, or a lower and an upper one, for objects x features of `shape`.

    The columns' `cells` are indices into that shape, flattened.
    """
    size = math.prod(shape)
    prepared = [_prepared(column, size, options.trim, options.min_records) for column in columns]
    cost = TERMS_PER_VALUE * sum(len(column.cells) for column in columns)

    def add_up(column: _Counted) -> _Totals:
        records, least, greatest, mean = _add_up(
            column.numbers, column.cells, column.counted, size
        ).T
        return _Totals(records, least, greatest, mean)

    totals = map_in_parallel(add_up, prepared, cost)
    low, high = totals[0], totals[-1]
    whole = (low.records > 0) & (high.records > 0)
    is_reversed = 2 * np.count_nonzero(whole & (low.mean > high.mean)) > np.count_nonzero(whole)
    if is_reversed and options.inverted == "swap":
        low, high = high, low
    by_means = options.bounds == "means" and len(columns) > 1
    bounds = np.column_stack([low.mean, high.mean] if by_means else [low.least, high.greatest])

    ends = np.sort(bounds)
    count = sum(each.records for each in totals)
    share = high.records / np.maximum(low.records + high.records, 1)
    mean = (low.mean + share * (high.mean - low.mean)).clip(ends[:, 0], ends[:, 1])
    # Deviations are taken in shares of this, so that no square overflows or vanishes.
    reach = np.maximum(low.greatest, high.greatest) - np.minimum(low.least, high.least)
    reach[~whole] = 0
    table = np.column_stack([ends, mean, reach])
    spreads = map_in_parallel(
        lambda column: _spread(column.numbers, column.cells, column.counted, table, shape[1]),
        prepared,
        cost,
    )
    squares, bins = (np.sum(parts, axis=0) for parts in zip(*spreads, strict=True))
    moments = np.column_stack([mean, reach * np.sqrt(squares / np.maximum(1, count - 1))])
    bounds[~whole] = moments[~whole] = np.nan
    # A feature whose cells all have zero width shows no shape, and is taken as uniform.
    bins[~bins.any(axis=1)] = 1
    shares = bins / bins.sum(axis=1, keepdims=True)
    return Summary(bounds.reshape(*shape, 2), moments.reshape(*shape, 2), shares, bool(is_reversed))


def _prepared(column: Values, size: int, trim: float, least_count: int) -> _Counted:
    """Trims a column, and marks what counts: no NaN, and nothing in a cell with too few values."""
    numbers, cells = column
    counted = ~np.isnan(numbers)
    if least_count > 1:
        counts = np.bincount(cells[counted], minlength=size)
        counted &= (counts >= min(least_count, len(cells) + 1))[cells]
    if trim:
        numbers, cells = _trim(numbers[counted], cells[counted], size, trim)
        counted = np.ones(len(cells), np.bool_)
    numbers = np.require(numbers, requirements="C").view()
    numbers.flags.writeable = False  # as Polars gives them; or Numba would compile a second copy
    return _Counted(numbers, cells, counted)


def _trim(values: Floats, cells: Ints, size: int, share: float) -> tuple[Floats, Ints]:
    """Drops each cell's ⌊share · count⌋ lowest and highest values, but always leaves one."""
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
def _add_up(values: Floats, cells: Ints, counted: Flags, size: int) -> Floats:
    """Computes the fields of `_Totals` for `size` cells: size x 4, with 0 for an empty cell.

    `values`, their `cells` and whether each is `counted` have one entry for each record.
    """
    totals, first = np.zeros((size, 4)), np.empty(size)
    count, least, greatest, mean = totals[:, 0], totals[:, 1], totals[:, 2], totals[:, 3]
    for index in range(len(values)):
        if not counted[index]:
            continue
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
def _spread(
    values: Floats, cells: Ints, counted: Flags, table: Floats, features: int
) -> tuple[Floats, Floats]:
    """Computes each cell's sum of squared deviations, and each feature's count in each of `BINS`.

    A value outside the bounds counts in the nearer end's bin.

    Args:
        values: One for each record.
        cells: Each record's row of `table`.
        counted: Whether each record counts.
        table: cells x 4: the lower and upper bound, the mean, and the unit of the deviations.
    """
    lower, upper, mean, reach = table[:, 0], table[:, 1], table[:, 2], table[:, 3]
    squares, bins = np.zeros(len(table)), np.zeros((features, BINS))
    feature = (np.arange(len(table)) % features).astype(np.uint64)
    for index in range(len(values)):
        cell = np.uint64(cells[index])
        if counted[index] and reach[cell] > 0:
            value, width = values[index], upper[cell] - lower[cell]
            squares[cell] += square((value - mean[cell]) / reach[cell])
            if width > 0:
                place = min(max((value - lower[cell]) * BINS / width, 0), BINS - 1)
                bins[feature[cell], np.uint64(place)] += 1
    return squares, bins
