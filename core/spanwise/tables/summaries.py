"""Sums up raw values, cell by cell: bounds, mean, standard deviation, and where they fall."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.compilation import kernel
from spanwise._engine.groups import group
from spanwise._engine.intrinsics import square
from spanwise._engine.threads import map_in_parallel
from spanwise.data.validation import LARGEST
from spanwise.errors import invalid_data, invalid_parameter, quoted
from spanwise.file_options import RecordOptions
from spanwise.tables.report import Notes

BINS = 10
TERMS_PER_VALUE = 40


class Values(NamedTuple):
    """One column's numbers, with NaN for none, and the cell that each belongs to."""

    numbers: Floats
    cells: Ints


_NO_VALUES = Values(np.empty(0), np.empty(0, np.int64))

Fetch = Callable[[], Iterable[Values]]
"""Gives one column's values in the order of their records, a stretch at a time."""


class Summary(NamedTuple):
    """What one column, or pair of columns, gives for each object and each of its features."""

    bounds: Floats
    """objects x features x 2: lower and upper bound, or NaN where a cell is missing."""
    moments: Floats
    """Likewise, the mean and the standard deviation."""
    bins: Floats
    """features x BINS: the number of values in each equal part of their cell's interval."""
    reversed_cells: tuple[int, int]
    """In how many cells the lower column's mean is above the upper's, and of how many."""


class Aggregates(NamedTuple):
    """All objects, before any repairs. The features are each pair's, slot by slot."""

    ids: list[str]
    keys: dict[str, list[str]]
    classes: list[str] | None
    slots: list[list[str]]
    """What each adds to the name of a feature."""
    bounds: Floats
    moments: Floats
    bins: Floats

    def histograms(self) -> Floats:
        """The `bins` as shares. A feature whose cells all have zero width is taken as uniform."""
        bins = np.where(self.bins.any(axis=1, keepdims=True), self.bins, 1)
        shares: Floats = bins / bins.sum(axis=1, keepdims=True)
        return shares


def check_order(titles: Sequence[str], options: RecordOptions, notes: Notes) -> None:
    """Refuses a pair of columns that is mostly reversed, unless it is to be swapped."""
    lower, upper = map(quoted, titles)
    finding = f"the lower column {lower} is mostly above its upper, {upper}"
    if options.inverted != "swap":
        raise invalid_parameter(
            "inverted",
            f"{finding}. Use swap to exchange them. If they are no pair of bounds, name them in "
            "columns.",
        )
    notes.warn(f"Exchanged, as {finding}.")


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


def summarise(
    columns: Sequence[Fetch],
    shape: tuple[int, int],
    options: RecordOptions,
    is_swapped: bool = False,
) -> Summary:
    """Summarises one column, or a lower and an upper one, for objects x features of `shape`.

    The columns' `cells` are indices into that shape, flattened.
    """
    size, fewest = math.prod(shape), options.min_records
    if options.trim:
        columns, fewest = [[_trimmed(each, size, options)].__iter__ for each in columns], 1
    cost = TERMS_PER_VALUE * sum(len(next(iter(each()), _NO_VALUES).cells) for each in columns)

    def add_up(column: Fetch) -> _Totals:
        sums, first = np.zeros((size, 4)), np.zeros(size)
        for stretch in map(_counted, column()):
            _add_up(*stretch, sums, first)
        _take_means(sums, first, float(min(fewest, 2**62)))
        return _Totals(*sums.T)

    totals = map_in_parallel(add_up, columns, cost)
    low, high = totals[0], totals[-1]
    whole = (low.records > 0) & (high.records > 0)
    counts = int(np.count_nonzero(whole & (low.mean > high.mean))), int(np.count_nonzero(whole))
    if is_swapped:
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
    features = np.tile(np.arange(shape[1], dtype=np.uint32), shape[0])

    def spread(column: Fetch) -> tuple[Floats, Floats]:
        squares, bins = np.zeros(size), np.zeros((shape[1], BINS))
        for stretch in map(_counted, column()):
            _spread(*stretch, table, features, squares, bins)
        return squares, bins

    spreads = map_in_parallel(spread, columns, cost)
    squares, bins = (np.sum(parts, axis=0) for parts in zip(*spreads, strict=True))
    moments = np.column_stack([mean, reach * np.sqrt(squares / np.maximum(1, count - 1))])
    if moments[:, 1].max(initial=0) > LARGEST:
        raise invalid_data("file", f"has a deviation beyond {LARGEST:g}. Use larger units.")
    bounds[~whole] = moments[~whole] = np.nan
    return Summary(bounds.reshape(*shape, 2), moments.reshape(*shape, 2), bins, counts)


def _counted(stretch: Values) -> _Counted:
    numbers = np.require(stretch.numbers, requirements="C").view()
    numbers.flags.writeable = False  # as Polars gives them; or Numba would compile a second copy
    return _Counted(numbers, stretch.cells, ~np.isnan(numbers))


def _trimmed(column: Fetch, size: int, options: RecordOptions) -> Values:
    """The values that are left by `trim`, in the cells that had enough before."""
    numbers, cells = map(np.concatenate, zip(_NO_VALUES, *column(), strict=True), strict=True)
    counted = ~np.isnan(numbers)
    counts = np.bincount(cells[counted], minlength=size)
    counted &= (counts >= min(options.min_records, len(cells) + 1))[cells]
    return Values(*_trim(numbers[counted], cells[counted], size, options.trim))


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
def _add_up(values: Floats, cells: Ints, counted: Flags, totals: Floats, first: Floats) -> None:
    """Adds a stretch of records to the cells x 4 `totals`, which have the fields of `_Totals`.

    `values`, their `cells` and whether each is `counted` have one entry for each record. Until
    `_take_means`, a mean is the sum of the differences from the cell's `first` value.
    """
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


@kernel
def _take_means(totals: Floats, first: Floats, fewest: float) -> None:
    """Finishes the `totals` of `_add_up`. A cell with under the `fewest` values gets 0 for all."""
    for at in range(len(totals)):
        count, least, greatest = totals[at, 0], totals[at, 1], totals[at, 2]
        if count >= fewest:
            totals[at, 3] = min(max(first[at] + totals[at, 3] / count, least), greatest)
        else:
            totals[at, 0] = totals[at, 1] = totals[at, 2] = totals[at, 3] = 0.0


@kernel
def _spread(
    values: Floats,
    cells: Ints,
    counted: Flags,
    table: Floats,
    feature: NDArray[np.uint32],
    squares: Floats,
    bins: Floats,
) -> None:
    """Adds to each cell's `squares` of deviations, and to each feature's count in its `bins`.

    A value outside the bounds counts in the nearer end's bin.

    Args:
        values: One for each record.
        cells: Each record's row of `table`.
        counted: Whether each record counts.
        table: cells x 4: the lower and upper bound, the mean, and the unit of the deviations.
        feature: Each cell's.
    """
    lower, upper, mean, reach = table[:, 0], table[:, 1], table[:, 2], table[:, 3]
    for index in range(len(values)):
        cell = np.uint64(cells[index])
        if counted[index] and reach[cell] > 0:
            value, width = values[index], upper[cell] - lower[cell]
            squares[cell] += square((value - mean[cell]) / reach[cell])
            if width > 0:
                place = min(max((value - lower[cell]) * BINS / width, 0), BINS - 1)
                bins[feature[cell], np.uint64(place)] += 1
