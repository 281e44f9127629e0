"""Missing and inverted cells: an error that names them, or the repair that was asked for."""

import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from spanwise.arrays import Flags, Floats
from spanwise.choices import INVERTED, MISSING
from spanwise.errors import MAX_FAULTS, Fault, InputError, check_choice, invalid_data
from spanwise.tables.report import Changes, counted

Locate = Callable[[int, int, int | None], str]
"""Names an object's cell for a feature, or one bound of it."""


class Repaired(NamedTuple):
    bounds: Floats
    kept: Flags | slice
    changes: Changes
    warnings: list[str]


def check_repairs(missing: str, inverted: str = "error") -> None:
    check_choice("missing", missing, MISSING)
    check_choice("inverted", inverted, INVERTED)


def repair(
    bounds: Floats, missing: str, inverted: str, locate: Locate, whole_cells: bool = False
) -> Repaired:
    """`bounds` is n x p x 2, with NaN for what is missing. It is changed in place.

    With `whole_cells`, both bounds are missing together, and count as one value.
    """
    if (bounds[..., 0] <= bounds[..., 1]).all():
        return Repaired(bounds, slice(None), Changes(), [])
    gaps = np.isnan(bounds)
    kept: Flags = np.logical_or(missing != "drop", np.count_nonzero(gaps, axis=(1, 2)) == 0)
    reversed_ = (bounds[..., 0] > bounds[..., 1]) & kept[:, None]
    values = gaps[..., :1] if whole_cells else gaps
    refused = values & (missing == "error"), reversed_ & (inverted == "error")
    if refused[0].any() or refused[1].any():
        raise InputError("invalid_data", _faults(bounds, *refused, locate))
    if not kept.any():
        raise invalid_data("missing", "drop leaves no object, as each has a gap. Use median.")
    bounds[reversed_] = bounds[reversed_][:, ::-1]
    if missing == "median":
        _fill(bounds, gaps, locate)
    changes = Changes(int((~kept).sum()), int(values[kept].sum()), int(reversed_.sum()))
    notes = (
        f"{counted(changes.objects_dropped, 'object')} with missing values left out.",
        f"{counted(changes.values_filled, 'missing value')} filled with the median.",
        f"{counted(changes.intervals_swapped, 'inverted interval')} swapped.",
    )
    said = [note for note, count in zip(notes, changes, strict=True) if count]
    return Repaired(bounds[kept], kept, changes, said)


def medians(values: Floats) -> Floats:
    """Down the objects, passing over NaN."""
    with warnings.catch_warnings(action="ignore"):  # about a column that is all NaN
        found: Floats = np.nanmedian(values, axis=0)
    return found


def _fill(bounds: Floats, gaps: Flags, locate: Locate) -> None:
    middles = medians(bounds)
    for feature, side in np.argwhere(np.isnan(middles))[:1]:
        raise invalid_data(
            locate(0, feature, side), "is missing, as in every row, so it has no median. Remove it."
        )
    np.copyto(bounds, middles, where=gaps)
    # A bound that was filled in gives way to one that was given.
    lower, upper = bounds[..., 0], bounds[..., 1]
    np.minimum(lower, upper, out=lower, where=gaps[..., 0])
    np.maximum(lower, upper, out=upper)


def _faults(bounds: Floats, gaps: Flags, reversed_: Flags, locate: Locate) -> Iterator[Fault]:
    """The totals, and then as many of each kind as there is room for."""
    kinds = int(gaps.any()) + int(reversed_.any())
    room = MAX_FAULTS // kinds - 1
    if gaps.any():
        count = counted(int(gaps.sum()), "missing value")
        yield Fault("missing", f"the file has {count}. Fill them in, or use drop or median.")
    if reversed_.any():
        count = counted(int(reversed_.sum()), "inverted interval")
        yield Fault("inverted", f"the file has {count}. Correct them, or use swap.")
    for row, feature, side in np.argwhere(gaps)[:room]:
        yield Fault(locate(row, feature, side), "is missing.")
    for row, feature in np.argwhere(reversed_)[:room]:
        lower, upper = bounds[row, feature]
        yield Fault(
            locate(row, feature, None), f"the lower bound {lower} is above the upper {upper}."
        )
