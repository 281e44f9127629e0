"""Parquet, whose columns have names and types already."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from uuid import UUID

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from spanwise.errors import InputError, invalid_data
from spanwise.tables.cells import text_of_bytes, tidy
from spanwise.tables.keys import factorize
from spanwise.tables.sources import Source, check_size, naming_errors
from spanwise.tables.table import (
    BYTES_PER_CELL,
    SAMPLE_ROWS,
    Table,
    TableHead,
    WantedColumns,
    check_width,
    numbered,
)

_DAMAGE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, pa.ArrowException, OSError)
_DAMAGED_METADATA = (ValueError, KeyError, TypeError, AttributeError, OverflowError)


def open_parquet(sources: Sequence[Source], limit: int | None, named: bool) -> Iterator[Table]:
    """Opens a table for each run of files with the same columns.

    `limit` is the most bytes that a table may take. With `named`, errors name their file.
    """
    runs: list[list[_File]] = []
    for source in sources:
        with naming_errors(source, named), _refusing_damage():
            file = _File(source)
        if runs and file.is_like(runs[-1][0]):
            runs[-1].append(file)
        else:
            runs.append([file])
    for files in runs:
        with naming_errors(files[0].source, named), _refusing_damage():
            table = _table(files, limit)
        yield table


def _table(files: list["_File"], limit: int | None) -> Table:
    first = files[0]
    sources = [file.source for file in files]
    size = 0 if limit is None else sum(file.size for file in files)
    check_size(size, limit)
    counts = [file.metadata.num_rows for file in files]

    def read(wanted: WantedColumns, sources: list[Source], rows: int) -> pl.DataFrame:
        frame = first.read(wanted, sources, rows)
        if limit is not None:  # a text is stored once, however many rows repeat it
            texts = (column for column in frame if column.dtype == pl.String)
            check_size(sum(int(each.str.len_bytes().cast(pl.Int64).sum()) for each in texts), limit)
        return frame

    def load(wanted: WantedColumns) -> pl.DataFrame:
        with _refusing_damage():
            return numbered(read(wanted, sources, sum(counts)), [0] * len(files), counts)

    sample = read(
        WantedColumns((), range(len(first.names)), {}), sources[:SAMPLE_ROWS], SAMPLE_ROWS
    )
    texts = sample.cast(pl.String).fill_null("").select(pl.all().str.strip_chars())
    samples: list[Sequence[str]] = [column.to_list() for column in texts]
    return Table(
        TableHead(list(map(_name, first.names)), samples, labels=first.index), load, sources, size
    )


class _File:
    """One file. Its columns are those stored, and then any index that pandas kept as a range."""

    def __init__(self, source: Source) -> None:
        self.source = source
        with source.open() as file:
            self.metadata = pq.read_metadata(file)
        check_width(self.metadata.num_columns)
        self._schema = self.metadata.schema.to_arrow_schema()
        self.names: list[str] = self._schema.names
        self.index: list[int] = []
        self._ranges: list[range] = []
        for level in (self._schema.pandas_metadata or {}).get("index_columns", ()):
            if isinstance(level, str):
                self.index += [at for at, name in enumerate(self.names) if name == level]
                continue
            numbers = range(level["start"], level["stop"], level["step"])
            is_plain = level["name"] is None and numbers == range(len(numbers))
            if len(numbers) == self.metadata.num_rows and not is_plain:
                self.index.append(len(self.names))
                self.names.append("" if level["name"] is None else str(level["name"]))
                self._ranges.append(numbers)

    @property
    def size(self) -> int:
        """About how many bytes it takes once loaded."""
        groups = map(self.metadata.row_group, range(self.metadata.num_row_groups))
        chunks = (group.column(place) for group in groups for place in range(group.num_columns))
        return sum(max(c.total_uncompressed_size, c.num_values * BYTES_PER_CELL) for c in chunks)

    def is_like(self, other: "_File") -> bool:
        """Returns whether Polars can read this file and `other` as one."""
        is_plain = not (self._ranges or other._ranges or other._needs_arrow)
        same_home = type(self.source.content) is type(other.source.content)
        return (
            is_plain and same_home and self.index == other.index and self._schema == other._schema
        )

    def read(self, wanted: WantedColumns, sources: list[Source], rows: int) -> pl.DataFrame:
        """Reads the first `rows` of `sources`, files like this one, as numbers, dates or text."""
        places = wanted.places
        stored = [place for place in places if place < len(self._schema)]
        if self._needs_arrow:
            scan = self._through_arrow
        else:
            contents: Any = [source.content for source in sources]
            scan = pl.scan_parquet(contents, glob=False, hive_partitioning=False)
        scan = scan.select(pl.nth(at).alias(str(at)) for at in stored).head(rows)
        frame = wanted.with_categories(scan).collect()
        columns = {str(at): _plain(frame[str(at)], self._schema.field(at)) for at in stored}
        for place, whole in enumerate(self._ranges, start=len(self._schema)):
            if place in places:
                part = whole[:rows]
                columns[str(place)] = pl.int_range(part.start, part.stop, part.step, eager=True)
        return pl.DataFrame(columns)

    @cached_property
    def _needs_arrow(self) -> bool:
        """Whether Polars would fail on it: on pandas' own types, or on zones such as +05:30."""
        return any(_extension(field) or _has_offset(field) for field in self._schema)

    @cached_property
    def _through_arrow(self) -> pl.LazyFrame:
        with self.source.open() as file:
            stored = pq.ParquetFile(file).read()
        columns = {}
        for place, (field, column) in enumerate(zip(stored.schema, stored.columns, strict=True)):
            if isinstance(field.type, pa.BaseExtensionType):
                parts = [part.storage for part in column.chunks]
                column = pa.chunked_array(parts, field.type.storage_type)
            columns[str(place)] = pc.local_timestamp(column) if _has_offset(field) else column
        return pl.DataFrame(pa.table(columns)).lazy()


def _name(name: str) -> str:
    """Tidies a column's name, undoing how pandas writes an unnamed index or two rows of names."""
    if levels := re.fullmatch(r"\('(.*)', '(.*)'\)", name):
        return tidy(" ".join(levels.groups()))
    return "" if re.fullmatch(r"__index_level_\d+__", name) else tidy(name)


def _extension(field: pa.Field) -> str:
    declared = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    return str(getattr(field.type, "extension_name", declared))


def _has_offset(field: pa.Field) -> bool:
    return (getattr(field.type, "tz", None) or "").startswith(("+", "-"))


def _plain(column: pl.Series, field: pa.Field) -> pl.Series:
    """Converts a column to numbers, dates or text. Two numbers become the text of an interval."""
    cell = pl.first()
    dtype = column.dtype
    extension = _extension(field)
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
        items = cell.cast(pl.List(pl.String)).list.join(", ", ignore_nulls=False)
        cell = pl.format("[{}]", items)
    elif isinstance(dtype, pl.Struct) and [each.name for each in dtype.fields] == ["left", "right"]:
        cell = pl.format("[{}, {}]", cell.struct[0], cell.struct[1])
    elif dtype == pl.Time:
        cell = cell.dt.to_string("%T%.f")
    elif dtype.is_nested():
        return pl.Series(
            [None if each is None else str(each) for each in column.to_list()], dtype=pl.String
        )
    elif dtype in (pl.Binary, pl.Duration) or extension == "pandas.period":
        codes, values = factorize(column)
        return pl.Series(_as_texts(values, field), dtype=pl.String).gather(codes)
    elif dtype.is_numeric() or isinstance(
        dtype, pl.Date | pl.Datetime | pl.String | pl.Categorical
    ):
        return column
    return column.to_frame().select(cell.cast(pl.String)).to_series()


def _as_texts(values: pl.Series, field: pa.Field) -> list[str | None]:
    """Spells bytes, durations or periods. Different values stay different, as they may be keys."""
    if values.dtype == pl.Binary:
        is_uuid = _extension(field) == "arrow.uuid"
        spell = (lambda each: str(UUID(bytes=each))) if is_uuid else text_of_bytes
        return [None if each is None else spell(each) for each in values]
    import pandas as pd

    typed: list[object]
    if values.dtype == pl.Duration:
        typed = list(pd.TimedeltaIndex(values.to_numpy()))
    else:
        frequency = getattr(field.type, "freq", None)
        frequency = frequency or json.loads(field.metadata[b"ARROW:extension:metadata"])["freq"]
        typed = list(pd.PeriodIndex.from_ordinals(values.fill_null(0).to_numpy(), freq=frequency))
    return [None if gap else str(each) for each, gap in zip(typed, values.is_null(), strict=True)]


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (*_DAMAGE, *_DAMAGED_METADATA):
        raise invalid_data(
            "file",
            "is a damaged or incomplete Parquet file, or has a type that is not standard. Write "
            "it, and send it, again.",
        ) from None
