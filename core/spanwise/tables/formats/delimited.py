"""Text with commas, semicolons, tabs, bars or spaces between its cells."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from spanwise.errors import invalid_data
from spanwise.tables.formats.separators import find_separator, split_rows
from spanwise.tables.formats.text import decode
from spanwise.tables.header import Row
from spanwise.tables.table import (
    BYTES_PER_CELL,
    ROW,
    SAMPLE_ROWS,
    Table,
    check_size,
    table_of_rows,
)

HEAD_BYTES = 2**20


def open_delimited(path: Path, header_row: int | None, limit: int | None) -> Table:
    with path.open("rb") as file:
        start = file.read(HEAD_BYTES)
        whole = not file.read(1)
    if not whole:  # cut where a character ends, in UTF-16 too
        start = start[: max(start.rfind(b"\n"), start.rfind(b"\r")) // 4 * 4 or HEAD_BYTES]
        start = start.rstrip(bytes(range(128, 256))) if b"\0" not in start else start
    head = decode(start, whole=False)
    if head.content.count("\0") * 100 > len(head.content) + 1000:
        raise invalid_data("file", "is not text, Excel or Parquet. Save it as CSV, in UTF-8.")
    separator = find_separator(head.content)
    first = _first_rows(head.content, separator, whole)
    table, header = table_of_rows(
        lambda: split_rows(decode(path.read_bytes()).content, separator), first, header_row
    )
    table.separator = separator
    if head.encoding == "windows-1252":
        table.warnings.append("The file is not UTF-8, and was read as Windows-1252.")
    if limit is not None and path.stat().st_size * len(table.names) * BYTES_PER_CELL > limit:
        check_size(_count_lines(path) * len(table.names) * BYTES_PER_CELL, limit)
    # Polars is many times faster, but knows only UTF-8, and lines that end in a line feed.
    if whole or head.encoding != "utf-8" or "\n" not in head.content:
        return table
    if any("\n" in cell for row in first[: header.rows] for cell in row):
        return table
    return replace(table, load=partial(_load_quickly, path, table, header.rows))


def _count_lines(path: Path) -> int:
    with path.open("rb") as file:
        chunks = iter(partial(file.read, 2**18), b"")
        codes = (np.frombuffer(chunk, np.uint8) for chunk in chunks)
        ends = [np.count_nonzero(each == 10) or np.count_nonzero(each == 13) for each in codes]
    return int(np.sum(ends))


def _first_rows(text: str, separator: str, whole: bool) -> list[Row]:
    """Enough rows to know the table by. The last of a part of a file may be cut short."""
    rows: list[Row] = []
    filled = 0
    for row in split_rows(text, separator, whole):
        rows.append(row)
        filled += any(row)
        if filled > SAMPLE_ROWS:
            return rows
    return rows if whole else rows[:-1]


def _load_quickly(
    path: Path, table: Table, skipped: int, numbers: Collection[int], texts: Collection[int]
) -> pl.DataFrame:
    """Whatever Polars cannot read goes to the plain reader, which takes it or names the row."""
    as_text: dict[str, pl.DataType] = {str(place): pl.String() for place in range(len(table.names))}
    typed = {**as_text, **{str(place): pl.Float64() for place in numbers if place not in texts}}
    wanted = [str(place) for place in sorted({*numbers, *texts})]
    # With semicolons, 1.250 may be a thousand and more, which only its text can settle.
    for schema in [as_text] if table.separator == ";" else [typed, as_text]:
        with suppress(pl.exceptions.PolarsError):
            frame = pl.read_csv(
                path,
                has_header=False,
                separator=str(table.separator),
                skip_lines=skipped,
                schema=schema,
                glob=False,
            )
            # It takes a second space for an empty cell.
            if table.separator == " " and any(column.has_nulls() for column in frame):
                break
            if not any(map(_is_misread, frame.select(wanted).select(pl.col(pl.String)))):
                return _without_empty_rows(frame.with_row_index(ROW, skipped + 1)).select(
                    ROW, *wanted
                )
    return table.load(numbers, texts)


def _without_empty_rows(frame: pl.DataFrame) -> pl.DataFrame:
    cells = frame.drop(ROW)
    if not all(column.has_nulls() or column.dtype == pl.String for column in cells):
        return frame
    texts = pl.col(pl.String).str.strip_chars().fill_null("") == ""
    return frame.filter(~pl.all_horizontal(texts, pl.col(pl.Float64).is_null()))


def _is_misread(column: pl.Series) -> bool:
    """Polars keeps the quotes after a space, and the characters that the plain reader drops."""
    return bool(column.str.contains(r'^ +"|[\r\x00]').any())
