"""Missing and inverted cells: an error that names them, or the repair that was asked for."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from spanwise._engine.arrays import Flags, Floats
from spanwise.data.gaps import Filled
from spanwise.data.intervals import Intervals, with_gap_report
from spanwise.errors import MAX_FAULTS, Fault, InputError, counted
from spanwise.file_options import FileOptions, RecordOptions
from spanwise.tables.report import Changes, Notes

Locate = Callable[[int, int, int | None], str]
"""Names an object's cell for a feature, or one bound of it."""


class Repaired(NamedTuple):
    """The fields of a `Reading` that repairs decide."""

    data: Intervals
    changes: Changes
    warnings: list[str]
    dropped: list[str]
    filled: list[Filled]


def repair(
    bounds: Floats,
    fields: Mapping[str, Any],
    options: FileOptions,
    locate: Locate,
    notes: Notes,
    frame_index: Any = None,
    moments: Floats | None = None,
) -> Repaired:
    """Builds the data set, after refusing or repairing its missing and inverted cells.

    Args:
        bounds: n x p x 2, with NaN for what is missing. It is changed, and the data set keeps it.
        fields: The other arguments of `Intervals.from_pairs`.
        locate: Names a cell in a message.
        frame_index: The objects' pandas index, if they have one.
        moments: n x p x 2, if we computed them. They are kept with no check, and so no copy.
    """

    def build(missing: str) -> Intervals:
        data = Intervals.from_pairs(bounds, **fields, missing=missing, copy=False)
        data.frame_index = frame_index
        return data if moments is None else data.with_cells(data.bounds, moments)

    if (bounds[..., 0] <= bounds[..., 1]).all():
        return Repaired(build("error"), Changes(), notes.warnings, [], [])
    # A cell of records lacks both its bounds or neither, and counts as one value.
    of_records = isinstance(options, RecordOptions)
    gaps = np.isnan(bounds[..., :1] if of_records else bounds)
    inverted = bounds[..., 0] > bounds[..., 1]
    kept = (np.count_nonzero(gaps, axis=(1, 2)) == 0) | (options.missing != "drop")
    swapped = inverted & kept[:, None]
    refused_gaps = gaps & (options.missing == "error")
    refused_swaps = swapped & (options.inverted == "error")
    if refused_gaps.any() or refused_swaps.any():
        faults = _faults(bounds, refused_gaps, refused_swaps, locate, of_records)
        raise InputError("invalid_data", faults)
    bounds[inverted] = bounds[inverted][:, ::-1]
    data = build("keep")
    changes = Changes(intervals_swapped=int(swapped.sum()))
    dropped: list[str] = []
    filled: list[Filled] = []
    if data.has_gaps:
        data, (objects, values, dropped, filled, warnings) = with_gap_report(data, options.missing)
        changes = Changes(objects, values // 2 if of_records else values, changes.intervals_swapped)
        notes.warn(*warnings)
    if data.has_gaps:
        count = counted(int(data.gaps.sum()), "missing cell")
        notes.warn(f"{count} kept, so these data can be assigned with a model, but not clustered.")
    if swapped.any():
        notes.warn(f"{counted(changes.intervals_swapped, 'inverted interval')} swapped.")
    return Repaired(data, changes, notes.warnings, dropped, filled)


def _faults(
    bounds: Floats, gaps: Flags, inverted: Flags, locate: Locate, of_records: bool
) -> Iterator[Fault]:
    """The totals, and then as many of each kind as there is room for."""
    kinds = 2 if gaps.any() and inverted.any() else 1
    room = MAX_FAULTS // kinds - 1
    if gaps.any():
        count = counted(int(gaps.sum()), "missing value")
        objects = gaps.any(axis=(1, 2))
        advice = "Use neighbors to fill them from the most similar objects, or else drop or median."
        if of_records:
            advice += " With min_records, cells that have few records count as missing too."
        else:
            advice += " If the rows are raw records, aggregate them with group_by."
        share = f"{objects.sum():,} of {counted(len(gaps), 'object')}"
        yield Fault("missing", f"the data have {count}, in {share}. {advice}")
    if inverted.any():
        count = counted(int(inverted.sum()), "inverted interval")
        yield Fault("inverted", f"the data have {count}. Correct them, or use swap.")
    for row, feature, side in np.argwhere(gaps)[:room]:
        yield Fault(locate(row, feature, side), "is missing.")
    for row, feature in np.argwhere(inverted)[:room]:
        lower, upper = bounds[row, feature]
        yield Fault(
            locate(row, feature, None), f"the lower bound {lower} is above the upper {upper}."
        )
