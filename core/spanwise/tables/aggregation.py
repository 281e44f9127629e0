"""Turns raw records into one interval object for each group."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from spanwise.arrays import Floats
from spanwise.choices import DATE_ORDERS, DECIMALS
from spanwise.errors import check_optional_choice, invalid_parameter, quoted
from spanwise.intervals import Intervals
from spanwise.parallel import in_parallel
from spanwise.tables.formats import open_table
from spanwise.tables.grouping import check_periods
from spanwise.tables.records import Records, Wanted
from spanwise.tables.repairs import check_repairs, medians, repair
from spanwise.tables.report import Reading, counted
from spanwise.tables.summaries import BINS, Summary, summarise
from spanwise.tables.table import check_size

_BYTES_PER_CELL = 64


def aggregate(
    path: str | PathLike[str],
    group_by: str | Sequence[str] = (),
    *,
    columns: Sequence[str] | None = None,
    class_column: str | None = None,
    trim: float = 0,
    date_column: str | None = None,
    objects_per: str | None = None,
    features_per: str | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    missing: str = "error",
    decimal: str | None = None,
    max_bytes: int | None = None,
) -> Reading:
    """Each group's bounds, mean and standard deviation, and each feature's histogram.

    `trim` is the share of each cell's values to cut from each end first. `max_bytes` limits what
    the file may unpack to. docs/data.md describes the other options.
    """
    keys = [group_by] if isinstance(group_by, str) else list(group_by)
    check_repairs(missing)
    check_periods(date_column, objects_per, features_per)
    check_optional_choice("date_order", date_order, DATE_ORDERS)
    check_optional_choice("decimal", decimal, DECIMALS)
    if not 0 <= trim < 0.5:
        raise invalid_parameter("trim", "must be from 0 to under 0.5, such as 0.05.")
    if not keys and not objects_per:
        raise invalid_parameter(
            "group_by", "is missing. Name the column that gives each record's group."
        )

    table = open_table(Path(path), sheet, header_row, max_bytes)
    records = Records(
        table,
        Wanted(
            keys, columns, class_column, date_column, {objects_per, features_per} <= {"year", None}
        ),
        decimal,
        date_order,
        missing,
    )
    objects, periods = records.objects(objects_per), records.periods(features_per, objects_per)
    shape = len(objects.names), len(periods.names) if periods else 1
    check_size(shape[0] * shape[1] * len(records.values) * _BYTES_PER_CELL, max_bytes)
    cells = objects.codes * shape[1] + periods.codes if periods else objects.codes
    titles, values = list(records.values), list(records.values.values())
    summaries: dict[int, Summary] = {}

    def work(start: int, stop: int) -> None:
        for at in range(start, stop):
            summaries[at] = summarise(values[at], cells, shape, trim)

    in_parallel(work, len(values), 40 * len(cells) * len(values))
    parts = list(zip(*(summaries[at] for at in range(len(values))), strict=True))
    lower, upper, mean, std = (np.hstack(part) for part in parts[:4])
    sources = [title for title in titles for _ in range(shape[1])]
    features = (
        [f"{title}_{name}" for title in titles for name in periods.names] if periods else titles
    )

    def locate(row: int, feature: int, side: int | None) -> str:
        return f"group {quoted(objects.names[row])}, feature {quoted(features[feature])}"

    fixed = repair(np.stack([lower, upper], axis=-1), missing, "error", locate, whole_cells=True)
    mean, std = (
        np.where(np.isnan(each), medians(each), each) if fixed.changes.values_filled else each
        for each in (mean, std)
    )
    classes = records.classes(objects)
    kept = np.arange(shape[0])[fixed.kept].tolist()
    data = Intervals.from_pairs(
        fixed.bounds,
        mean[kept],
        std[kept],
        ids=[objects.names[at] for at in kept],
        features=features,
        classes=classes and [classes[at] for at in kept],
        histograms=_shares(np.vstack(parts[4])),
    )
    gaps = [(title, int(np.isnan(column).sum())) for title, column in records.values.items()]
    skipped = [
        f"{quoted(t)}: {counted(count, 'missing value')} passed over." for t, count in gaps if count
    ]
    warnings = table.warnings + records.warnings + skipped + fixed.warnings
    columns_of = [[source] for source in sources]
    return Reading(
        data, columns_of, None, records.class_title, records.ignored, fixed.changes, warnings
    )


def _shares(counts: Floats) -> Floats:
    """A feature whose cells all have zero width shows no shape, and is taken as uniform."""
    totals = counts.sum(axis=1, keepdims=True)
    return np.where(totals > 0, counts / np.maximum(totals, 1), 1 / BINS)
