"""Parquet, whose columns have names and types already."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from spanwise.errors import invalid_data
from spanwise.tables.cells import tidy
from spanwise.tables.table import BYTES_PER_CELL, ROW, SAMPLE_ROWS, Table, check_size, check_width

_PANDAS_INDEX = "__index_level_0__"


def open_parquet(path: Path, limit: int | None) -> Table:
    with _refusing_damage():
        _check_metadata(path, limit)
        scan = _scan(path)
        schema = scan.collect_schema()
        columns = [_plain(pl.nth(place), dtype) for place, dtype in enumerate(schema.dtypes())]
        scan = scan.select(column.alias(str(place)) for place, column in enumerate(columns))
        first = scan.head(SAMPLE_ROWS).collect()
        _check_texts(first, limit)

    def load(numbers: Collection[int], texts: Collection[int]) -> pl.DataFrame:
        with _refusing_damage():
            frame = scan.select(map(str, sorted({*numbers, *texts}))).collect()
        _check_texts(frame, limit)
        return frame.with_row_index(ROW, 1)

    sample = first.cast(pl.String).fill_null("").rows()
    return Table([_name(name) for name in schema], list(sample), load)


def _name(name: str) -> str:
    """pandas writes an unnamed index, and two rows of names, in its own ways."""
    if levels := re.fullmatch(r"\('(.*)', '(.*)'\)", name):
        return tidy(" ".join(levels.groups()))
    return "" if name == _PANDAS_INDEX else tidy(name)


def _scan(path: Path) -> pl.LazyFrame:
    """Through Arrow if it has what Polars fails on: pandas' own types, or zones such as +05:30."""
    if not any(
        _extension(field) or getattr(field.type, "tz", None) for field in pq.read_schema(path)
    ):
        return pl.scan_parquet(path, glob=False, hive_partitioning=False)
    stored, columns = pq.ParquetFile(path).read(), {}
    for field, column in zip(stored.schema, stored.columns, strict=True):
        if isinstance(field.type, pa.BaseExtensionType):
            column = pa.chunked_array(
                [part.storage for part in column.chunks], field.type.storage_type
            )
        if getattr(field.type, "tz", None):
            column = pc.local_timestamp(column)
        elif _extension(field) == "pandas.period":  # a count of periods, and no measurement
            column = pa.repeat("Period", len(column))
        columns[field.name] = column
    return pl.DataFrame(pa.table(columns)).lazy()


def _extension(field: pa.Field) -> str:
    declared = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    return str(getattr(field.type, "extension_name", declared))


def _check_metadata(path: Path, limit: int | None) -> None:
    metadata = pq.read_metadata(path)
    check_width(metadata.num_columns)
    groups = [metadata.row_group(place) for place in range(metadata.num_row_groups)]
    chunks = [group.column(place) for group in groups for place in range(group.num_columns)]
    sizes = (max(each.total_uncompressed_size, each.num_values * BYTES_PER_CELL) for each in chunks)
    check_size(sum(sizes), limit)


def _check_texts(frame: pl.DataFrame, limit: int | None) -> None:
    """A text is stored once, however many rows repeat it."""
    lengths = frame.select(pl.col(pl.String).str.len_bytes().cast(pl.Int64).sum())
    check_size(sum(lengths.row(0)) if lengths.width else 0, limit)


def _plain(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """As a number, a date or text. A list of two numbers becomes the text of an interval."""
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
        items = column.cast(pl.List(pl.String)).list.join(", ", ignore_nulls=False)
        return pl.format("[{}]", items)
    if isinstance(dtype, pl.Struct) and [field.name for field in dtype.fields] == ["left", "right"]:
        return pl.format("[{}, {}]", column.struct[0], column.struct[1])
    if dtype.is_numeric() or dtype in (pl.Date, pl.Datetime):
        return column
    if dtype.is_nested() or dtype in (pl.Binary, pl.Duration):
        return pl.when(column.is_not_null()).then(pl.lit(dtype.base_type().__name__))
    return column.cast(pl.String)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, pa.ArrowException, OSError):
        raise invalid_data(
            "file", "is a damaged or incomplete Parquet file. Write it, and send it, again."
        ) from None
