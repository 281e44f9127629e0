"""Turns raw records into one interval object for each group."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from spanwise._engine.arrays import Floats
from spanwise._engine.threads import map_in_parallel, stage
from spanwise.errors import InputError, quoted
from spanwise.file_options import RecordOptions
from spanwise.options import taking
from spanwise.parts import Parts
from spanwise.resources import available_memory
from spanwise.tables.batches import LargeFile
from spanwise.tables.formats import open_tables
from spanwise.tables.in_batches import aggregate_in_batches
from spanwise.tables.keys import CodedKeys, combine, combined_codes, join_names, names_of_objects
from spanwise.tables.record_columns import RecordColumns
from spanwise.tables.records import Records, one_class_each
from spanwise.tables.repairs import repair
from spanwise.tables.report import Notes, Reading
from spanwise.tables.sources import Files, Source, as_sources, check_size, unpack
from spanwise.tables.stack import Stack
from spanwise.tables.summaries import TERMS_PER_VALUE, Aggregates, check_order, summarise

MOST_AT_ONCE = 2**28
"""The bytes of records, once unpacked, above which they are read in batches."""

_BYTES_PER_CELL = 64
_COPIES = 4  # of the unpacked table, at the peak of reading it at once


@taking(RecordOptions)
def aggregate(path: Files, options: RecordOptions) -> Reading:
    r"""Reads raw records, and makes one interval object of each group of them.

    Each cell keeps its bounds, mean and standard deviation, and each feature its histogram. Large
    files are read in batches, through a temporary folder, unless there is a `max_bytes`.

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
    sources = as_sources(path)
    files = [LargeFile(each.name, each.size, each.open) for each in sources]
    if options.max_bytes is not None or _seem_small(files):
        return _at_once(sources, options)
    with tempfile.TemporaryDirectory(prefix="spanwise-") as folder:
        return _in_batches(files, options, available_memory(), _PartsOnDisk(Path(folder)))


def aggregate_in_parts(
    files: Sequence[LargeFile], options: RecordOptions, memory: int, parts: Parts
) -> Reading:
    r"""Does as `aggregate`, for a job: within a limit of memory, and in parts.

    Args:
        files: The records.
        options: How to read them.
        memory: The most bytes that any one part, or the result, may take.
        parts: What computes the parts, and keeps the values between them.

    Returns:
        The data, with a report of how they were read.

    Examples:
        >>> import io
        >>> from spanwise import tables
        >>> from spanwise.file_options import RecordOptions
        >>> from spanwise.methods import Parts
        >>> file = tables.LargeFile("a.csv", 12, lambda: io.BytesIO(b"at,t\nx,1\nx,5"))
        >>> tables.aggregate_in_parts([file] * 2, RecordOptions("at"), 10**9, Parts(2)).data.mean
        array([[3.]])
    """
    if parts.wanted == 1 and _seem_small(files):
        try:
            sources = [Source(file.name, file.read()) for file in files]
            return _at_once(sources, replace(options, max_bytes=memory // _COPIES))
        except InputError as error:  # they may be packed far tighter than is usual
            if error.code != "file_too_large":
                raise
    return _in_batches(files, options, memory, parts)


def _seem_small(files: Sequence[LargeFile]) -> bool:
    size = sum(file.size for file in files)
    if not MOST_AT_ONCE // LargeFile.PACKING < size <= MOST_AT_ONCE:
        return size <= MOST_AT_ONCE
    return sum(file.likely_bytes() for file in files) <= MOST_AT_ONCE


class _PartsOnDisk(Parts):
    """Keeps arrays in a `folder`."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder, self._count = folder, 0

    def keep(self, array: np.ndarray) -> Any:
        self._count += 1
        np.save(path := self._folder / f"{self._count}.npy", array)
        return path

    def fetch(self, handle: Any, rows: slice = slice(None)) -> np.ndarray:
        return np.array(np.load(handle, mmap_mode="r")[rows])


def _in_batches(
    files: Sequence[LargeFile], options: RecordOptions, memory: int, parts: Parts
) -> Reading:
    notes, progress = Notes(), stage(options.progress, 0, 0.95)
    columns, found = aggregate_in_batches(files, options, memory, parts, notes, progress)
    return _as_reading(columns, found, options, notes)


def _at_once(sources: list[Source], options: RecordOptions) -> Reading:
    notes = Notes()
    sources = unpack(sources, options.members, options.max_bytes)
    records = Records(Stack(open_tables(sources, options, notes)), options, notes)
    options.progress(0.6)
    keys, features = records.object_keys(), records.columns.features
    objects, firsts = combined_codes(list(keys.values()), len(records))
    ids, key_names = names_of_objects(
        [CodedKeys(key.codes[firsts], key.names) for key in keys.values()]
    )
    records.check_pooling(objects)
    cells, slot_names = objects, [list[str]()]
    if slot_keys := records.slot_keys():
        slots, names = combine(slot_keys, in_order=True)
        slot_names = list(map(list, zip(*names, strict=True)))
        cells = objects * len(slot_names)
        cells += slots
    shape = len(ids), len(slot_names)
    size = shape[0] * shape[1] * len(features) * _BYTES_PER_CELL
    check_size(size, options.max_bytes or available_memory())

    values = records.values(cells)
    columns = [[[values[at]].__iter__ for at in dict.fromkeys(pair[1:])] for pair in features]
    terms = TERMS_PER_VALUE * len(cells) * len(values)
    summaries = map_in_parallel(lambda own: summarise(own, shape, options), columns, terms)
    for place, pair in enumerate(features):
        reversed_cells, whole_cells = summaries[place].reversed_cells
        if 2 * reversed_cells > whole_cells:
            check_order(records.columns.titles(pair), options, notes)
            summaries[place] = summarise(columns[place], shape, options, is_swapped=True)
    classes = records.class_key()
    found = Aggregates(
        ids,
        dict(zip(keys, key_names, strict=True)),
        None if classes is None else one_class_each(CodedKeys(objects, ids), classes),
        slot_names,
        np.hstack([each.bounds for each in summaries]),
        np.hstack([each.moments for each in summaries]),
        np.vstack([each.bins for each in summaries]),
    )
    return _as_reading(records.columns, found, options, notes)


def _as_reading(
    columns: RecordColumns, found: Aggregates, options: RecordOptions, notes: Notes
) -> Reading:
    pairs = [(pair, slot) for pair in columns.features for slot in found.slots]
    features = join_names([(pair.name, *slot) for pair, slot in pairs])
    fields = {name: getattr(found, name) for name in ("ids", "keys", "classes")}
    fields |= {"features": features, "histograms": found.histograms()}

    def locate(row: int, feature: int, side: int | None) -> str:
        return f"group {quoted(found.ids[row])}, feature {quoted(features[feature])}"

    if (
        options.missing == "error"
        and options.objects_per
        and _lacks_only_whole_objects(found.bounds)
    ):
        # One publisher lists the years in which nothing was measured, and another does not.
        options = replace(options, missing="neighbors")
    repaired = repair(found.bounds, fields, options, locate, notes, moments=found.moments)
    options.progress(1.0)
    return Reading(
        feature_columns=[columns.titles(pair) for pair, _ in pairs],
        class_column=columns.class_column,
        ignored_columns=columns.ignored,
        **repaired._asdict(),
    )


def _lacks_only_whole_objects(bounds: Floats) -> bool:
    gaps = set(np.count_nonzero(np.isnan(bounds[..., 0]), axis=1).tolist())
    return gaps == {0, bounds.shape[1]}
