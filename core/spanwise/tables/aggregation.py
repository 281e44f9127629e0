"""Turns raw records into one interval object for each group."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.threads import map_in_parallel
from spanwise.errors import invalid_parameter, quoted
from spanwise.file_options import RecordOptions
from spanwise.options import taking
from spanwise.resources import available_memory
from spanwise.tables.formats import open_tables
from spanwise.tables.keys import CodedKeys, combine, in_natural_order, join_names
from spanwise.tables.periods import check_periods, feature_periods, object_periods
from spanwise.tables.records import Records
from spanwise.tables.repairs import repair
from spanwise.tables.report import Notes, Reading
from spanwise.tables.sources import Files, check_size, unpack
from spanwise.tables.stack import Stack
from spanwise.tables.summaries import TERMS_PER_VALUE, Summary, summarise

_BYTES_PER_CELL = 64
_THE_ONE_GROUP = "all"


class _Objects(NamedTuple):
    """Each record's object, and each object's id and keys."""

    codes: Ints
    ids: list[str]
    keys: dict[str, list[str]]


@taking(RecordOptions)
def aggregate(path: Files, options: RecordOptions) -> Reading:
    r"""Reads raw records, and makes one interval object of each group of them.

    Each cell keeps its bounds, mean and standard deviation, and each feature its histogram.

    Args:
        path: A file, or a list of them: delimited text, Excel, Parquet or NetCDF, each plain,
            compressed or in an archive. An open file, or a pandas or Polars frame, may stand for
            one.

    Returns:
        The data, with a report of how they were read.

    Examples:
        >>> import io
        >>> from spanwise import tables
        >>> file = io.StringIO("station,temp\nOslo,1\nOslo,5\nRome,12\nRome,20\n")
        >>> data = tables.aggregate(file, group_by="station").data
        >>> list(data.ids), data.bounds.tolist()
        (['Oslo', 'Rome'], [[[1.0, 5.0]], [[12.0, 20.0]]])
    """
    check_periods(options.objects_per, options.features_per)
    sources = unpack(path, options.members, options.max_bytes)
    notes = Notes()
    records = Records(Stack(open_tables(sources, options, notes)), options, notes)
    objects = _group(records, options)
    records.check_pooling(objects.codes)
    slots, slot_names = _divide(records, options)
    shape = len(objects.ids), len(slot_names)
    size = shape[0] * shape[1] * len(records.features) * _BYTES_PER_CELL
    check_size(size, options.max_bytes or available_memory())
    cells = objects.codes
    if slots is not None:
        cells = cells * shape[1]
        cells += slots
    summaries = _summarise(records, cells, shape, options, notes)

    features = join_names([(pair.name, *slot) for pair in records.features for slot in slot_names])
    moments = np.hstack([each.moments for each in summaries])
    fields = {
        "mean": moments[..., 0],
        "std": moments[..., 1],
        "ids": objects.ids,
        "keys": objects.keys,
        "features": features,
        "classes": records.classes(CodedKeys(objects.codes, objects.ids)),
        "histograms": np.vstack([each.histograms for each in summaries]),
    }

    def locate(row: int, feature: int, side: int | None) -> str:
        return f"group {quoted(objects.ids[row])}, feature {quoted(features[feature])}"

    bounds = np.hstack([each.bounds for each in summaries])
    if options.missing == "error" and options.objects_per and _lacks_only_whole_objects(bounds):
        # One publisher lists the years in which nothing was measured, and another does not.
        options = replace(options, missing="neighbors")
    return Reading(
        feature_columns=[
            list(map(records.variables.title, dict.fromkeys(pair[1:])))
            for pair in records.features
            for _ in slot_names
        ],
        class_column=records.class_column,
        ignored_columns=records.ignored_columns,
        **repair(bounds, fields, options, locate, notes)._asdict(),
    )


def _lacks_only_whole_objects(bounds: Floats) -> bool:
    gaps = set(np.count_nonzero(np.isnan(bounds[..., 0]), axis=1).tolist())
    return gaps == {0, bounds.shape[1]}


def _group(records: Records, options: RecordOptions) -> _Objects:
    keys = records.keys
    period = options.objects_per
    if records.dates is not None and period:
        name = f"{period} of the date" if period in keys else period
        keys[name] = object_periods(records.dates, period, options.features_per)
    if not keys:
        return _Objects(np.zeros(len(records), np.int64), [_THE_ONE_GROUP], {})
    codes, parts = combine(list(keys.values()))
    return _Objects(
        codes, join_names(list(zip(*parts, strict=True))), dict(zip(keys, parts, strict=True))
    )


def _divide(records: Records, options: RecordOptions) -> tuple[Ints | None, list[tuple[str, ...]]]:
    """Which of a column's features each record belongs to, and what those add to its name."""
    keys = []
    if records.features_by is not None:
        keys.append(in_natural_order(records.features_by))
    if records.dates is not None and options.features_per:
        keys.append(feature_periods(records.dates, options.features_per, options.objects_per))
    if not keys:
        return None, [()]
    codes, parts = combine(keys, in_order=True)
    return codes, list(zip(*parts, strict=True))


def _summarise(
    records: Records, cells: Ints, shape: tuple[int, int], options: RecordOptions, notes: Notes
) -> list[Summary]:
    """A summary for each column, or pair of columns."""
    features = records.features
    values = records.values(cells)
    summaries = map_in_parallel(
        lambda pair: summarise([values[at] for at in dict.fromkeys(pair[1:])], shape, options),
        features,
        TERMS_PER_VALUE * len(cells) * len(values),
    )
    for pair, summary in zip(features, summaries, strict=True):
        if summary.is_reversed:
            lower, upper = (quoted(records.variables.title(place)) for place in pair[1:])
            finding = f"the lower column {lower} is mostly above its upper, {upper}"
            if options.inverted != "swap":
                raise invalid_parameter(
                    "inverted",
                    f"{finding}. Use swap to exchange them. If they are no pair of bounds, name "
                    "them in columns.",
                )
            notes.warn(f"Exchanged, as {finding}.")
    return summaries
