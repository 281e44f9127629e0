"""Parquet, whose columns have names and types already."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from spanwise.errors import invalid_data
from spanwise.tables.cells import tidy
from spanwise.tables.table import BYTES_PER_CELL, ROW, SAMPLE_ROWS, Table, check_size, check_width

_PANDAS_INDEX = "__index_level_0__"


def open_parquet(path: Path, limit: int | None) -> Table:
    with _refusing_damage():
        _check_metadata(path, limit)
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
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
    return Table(
        ["" if name == _PANDAS_INDEX else tidy(name) for name in schema], list(sample), load
    )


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
