"""Missing cells: dropping or filling them, and saying what was done."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.threads import Progress
from spanwise.data.donors import NO_DONOR, nearest_donors
from spanwise.errors import counted, invalid_data, listed, quoted

MOST_NAMED = 5000
"""The dropped objects, and the filled cells, that a report names."""

_SOURCES = {"median": "with the median", "neighbors": "from the nearest objects"}
_IN_A_WARNING = 5
_IF_EMPTY = "Give both bounds of some cells, or for records lower min_records"


class Filled(NamedTuple):
    r"""An object in which missing cells were filled.

    Attributes:
        id: The object's id.
        features: The names of the features that were filled.

    Examples:
        >>> import io
        >>> from spanwise import tables
        >>> file = io.StringIO("id,x_min,x_max\na,1,2\nb,,\nc,3,4\n")
        >>> tables.read_intervals(file, missing="median").filled
        [Filled(id='b', features=['x'])]
    """

    id: str
    features: list[str]


class GapReport(NamedTuple):
    """What was done about missing cells. The lists stop at `MOST_NAMED` objects and cells."""

    objects_dropped: int
    bounds_filled: int
    dropped: list[str]
    filled: list[Filled]
    warnings: list[str]


class WithoutGaps(NamedTuple):
    """The data after `fill_or_drop`."""

    kept: Ints
    """The indices of the objects that are kept."""
    bounds: Floats
    """kept x p x 2: their bounds."""
    moments: Floats | None
    """kept x p x 2: their means and standard deviations, if the data have them."""
    report: GapReport


def fill_or_drop(
    bounds: Floats,
    moments: Floats | None,
    missing: str,
    ids: Sequence[str],
    names: Sequence[str],
    progress: Progress,
) -> WithoutGaps:
    """Drops or fills the NaN in n x p x 2 arrays, as `missing` says. `names` are the features'.

    `keep` fills nothing, and drops only the objects that have no cell at all.
    """
    gaps = np.isnan(bounds)
    dropped = np.zeros(len(bounds), np.bool_)
    if missing == "drop":
        dropped[:] = gaps.any(axis=(1, 2))
    elif missing in ("neighbors", "keep"):
        dropped[:] = (gaps[..., 0] | gaps[..., 1]).all(axis=1)
    if dropped.all():
        remedy = "Use neighbors" if missing == "drop" else _IF_EMPTY
        raise invalid_data("missing", f"{missing} leaves no object, as each has a gap. {remedy}.")
    kept = np.flatnonzero(~dropped)
    bounds, gaps = bounds[kept], gaps[kept]
    moments = None if moments is None else moments[kept]
    if missing == "keep":
        gaps[:] = False
    whole = ~(gaps[..., 0] | gaps[..., 1])

    if not whole.all():
        given = ~gaps if missing == "median" else whole[..., None]
        lacking = np.flatnonzero(np.count_nonzero(given, axis=0).min(axis=1) == 0).tolist()
        if lacking:
            raise invalid_data(
                "missing",
                f"feature {listed(names[at] for at in lacking)} is missing in "
                "every object, so it has no median or neighbors. Leave it out, as with where; or "
                "use keep, to assign these objects with a model.",
            )
        estimate = _medians(whole)
        if missing == "neighbors":
            donors = nearest_donors(bounds, moments, whole, progress)
            without_donor = np.argwhere(~whole)[donors[:, 0] == NO_DONOR]
            if len(without_donor):
                row, feature = without_donor[0]
                raise invalid_data(
                    "missing",
                    f"object {quoted(ids[kept[row]])} has no neighbors, as none that has feature "
                    f"{quoted(names[feature])} shares another with it. Use median or drop.",
                )
            estimate = _means_of(donors, whole)
        _fill(bounds, moments, whole, estimate)

    left_out = [ids[at] for at in np.flatnonzero(dropped)[:MOST_NAMED]]
    filled: dict[int, Filled] = {}
    for row, feature in np.argwhere(~whole)[:MOST_NAMED].tolist():
        filled.setdefault(row, Filled(ids[kept[row]], [])).features.append(names[feature])
    report = GapReport(int(dropped.sum()), int(gaps.sum()), left_out, list(filled.values()), [])
    report.warnings.extend(_warnings(report, missing, whole))
    return WithoutGaps(kept, bounds, moments, report)


_Estimate = Callable[[Floats], Floats]
"""From n x p x 2 bounds or moments, a pair for each cell that is not whole."""


def _medians(whole: Flags) -> _Estimate:
    def estimate(pairs: Floats) -> Floats:
        with warnings.catch_warnings(action="ignore"):  # about moments that are all NaN
            medians: Floats = np.nan_to_num(np.nanmedian(pairs, axis=0))
        return medians[np.nonzero(~whole)[1]]

    return estimate


def _means_of(donors: Ints, whole: Flags) -> _Estimate:
    def estimate(pairs: Floats) -> Floats:
        given = pairs[donors, np.nonzero(~whole)[1][:, None]]
        means: Floats = given.mean(axis=1, where=(donors != NO_DONOR)[..., None])
        return means

    return estimate


def _fill(bounds: Floats, moments: Floats | None, whole: Flags, estimate: _Estimate) -> None:
    """Fills the cells that are not `whole`, in place. A filled bound never crosses a given one."""
    given = bounds[~whole]
    lower, upper = np.where(np.isnan(given), estimate(bounds), given).T
    lower = np.where(np.isnan(given[:, 0]), np.minimum(lower, upper), lower)
    upper = np.maximum(lower, upper)
    if moments is not None:
        mean, std = estimate(moments).T
        moments[~whole] = np.column_stack([mean.clip(lower, upper), std])
    bounds[~whole] = np.column_stack([lower, upper])


def _warnings(report: GapReport, missing: str, whole: Flags) -> list[str]:
    said = []
    if count := report.objects_dropped:
        reason = "missing values" if missing == "drop" else "no cell at all"
        names = listed(report.dropped, count)
        said.append(f"{counted(count, 'object')} with {reason} left out: {names}.")
    if report.filled:
        objects = int((~whole).any(axis=1).sum())
        cells = [
            f"{quoted(name)} ({listed(features, most=3)})"
            for name, features in report.filled[:_IN_A_WARNING]
        ]
        if objects > len(cells):
            cells.append(f"and {objects - len(cells):,} more")
        said.append(
            f"{counted(int((~whole).sum()), 'missing cell')} filled {_SOURCES[missing]}, in "
            f"{counted(objects, 'object')}: {', '.join(cells)}."
        )
    return said
