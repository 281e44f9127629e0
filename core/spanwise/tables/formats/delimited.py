"""Text with commas, semicolons, tabs, bars or spaces between its cells."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import clevercsv
import numpy as np
import polars as pl

from spanwise.errors import invalid_data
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
_SNIFFED_LINES, _SNIFFED_CHARACTERS = 40, 30_000
_SEPARATORS = [",", ";", "\t", "|", " "]


def open_delimited(path: Path, limit: int | None) -> Table:
    with path.open("rb") as file:
        start = file.read(HEAD_BYTES)
        whole = not file.read(1)
    if not whole:  # cut where a character ends, in UTF-16 too
        start = start[: max(start.rfind(b"\n"), start.rfind(b"\r")) // 4 * 4 or HEAD_BYTES]
        start = start.rstrip(bytes(range(128, 256))) if b"\0" not in start else start
    head = decode(start)
    if head.content.count("\0") * 100 > len(head.content) + 1000:
        raise invalid_data("file", "is not text, Excel or Parquet. Save it as CSV, in UTF-8.")
    separator = _sniff(head.content)
    first = _first_rows(head.content, separator, whole)
    table, header = table_of_rows(
        lambda: _rows(decode(path.read_bytes()).content, separator), first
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


def _sniff(text: str) -> str:
    if told := re.match(r'"?sep=([,;\t| ])', text):  # Excel's hint
        return told[1]
    lines = (line for line in io.StringIO(text.replace("\0", ""), newline=None) if line.strip())
    # Short numbers and single spaces tell it as much, and sooner.
    sample = re.sub(
        r"(?<=\d\d)\d+|(?<= ) +|(?m:^ +| +$)", "", "".join(islice(lines, _SNIFFED_LINES))
    )
    dialect = clevercsv.Detector().detect(sample[:_SNIFFED_CHARACTERS], _SEPARATORS)
    return dialect.delimiter if dialect and dialect.delimiter in _SEPARATORS else ","


def _first_rows(text: str, separator: str, whole: bool) -> list[Row]:
    """Enough rows to know the table by. The last of a part of a file may be cut short."""
    rows: list[Row] = []
    filled = 0
    for row in _rows(text, separator):
        rows.append(row)
        filled += any(row)
        if filled > SAMPLE_ROWS:
            return rows
    return rows if whole else rows[:-1]


def _rows(text: str, separator: str) -> Iterator[Row]:
    lines: Iterator[str] = io.StringIO(text.replace("\0", ""), newline=None)
    if separator == " ":
        lines = (line.strip(" \n") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        yield from reader
    except csv.Error:
        raise invalid_data(
            f"row {reader.line_num}",
            "is within a cell that does not end. Look above it for a quote that is never closed.",
        ) from None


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
            ).select(wanted)
            if not any(_is_misread(column) for column in frame.select(pl.col(pl.String))):
                return frame.with_row_index(ROW, skipped + 1)
    return table.load(numbers, texts)


def _is_misread(column: pl.Series) -> bool:
    """Polars keeps the quotes after a space, and the characters that the plain reader drops."""
    return bool(column.str.contains(r'^ +"|[\r\x00]').any())
