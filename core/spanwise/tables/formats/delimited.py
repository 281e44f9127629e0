"""Text with commas, semicolons, tabs, bars or spaces between its cells."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from spanwise.errors import invalid_data
from spanwise.file_options import FileOptions
from spanwise.tables.cells import Kind, kind_of
from spanwise.tables.formats.grid import FIRST_ROWS, Grid
from spanwise.tables.formats.separators import find_separator, split_rows
from spanwise.tables.formats.text import decode
from spanwise.tables.header import Row
from spanwise.tables.report import Notes
from spanwise.tables.sources import Source, naming_errors
from spanwise.tables.table import BYTES_PER_CELL, FILE, ROW, Table, WantedColumns, numbered

HEAD_BYTES = 2**20
WORTH_POLARS = 2**14
"""The bytes from which Polars is quicker than the plain reader."""

_JOINED_BYTES = 2**25
_EXTRA_TITLE_LINES = 10


class Body(NamedTuple):
    """Where a file's data begin: after `skipped` rows, and if it is known `offset` bytes."""

    source: Source
    skipped: int
    offset: int | None


class Delimited:
    """A reader for files with the layout of `source`. It reads them as one, which is quicker."""

    def __init__(self, source: Source, options: FileOptions, notes: Notes) -> None:
        start = _start_of(source)
        text = decode(start, notes, whole=False)
        if text.count("\0") * 100 > len(text) + 1000:
            raise invalid_data("file", "is not text, Excel, Parquet or NetCDF. Save it as CSV.")
        self._separator = find_separator(text)
        self._notes = notes
        first = _first_rows(text, self._separator, whole=len(start) == source.size)
        self._grid = Grid(first, self._separator, options, notes)
        header = self._grid.header
        # With semicolons, 1.250 may be a thousand and more, which only its text can settle.
        self._may_be_typed = self._separator != ";" and options.decimal != "comma"

        # Polars knows only lines that end in a line feed, and rows are then counted by those.
        lines = list(islice(io.BytesIO(start), header.rows + 1))
        above = b"".join(lines[: header.rows])
        is_plain = len(lines) > header.rows and b"\0" not in start[:1000]
        is_plain &= not any("\n" in cell for row in first[: header.rows] for cell in row)
        is_plain &= len(above.splitlines()) == header.rows
        self._header_bytes = b"".join(lines[header.above : header.rows])
        self._is_plain = is_plain
        self.first = Body(source, header.rows, len(above) if is_plain else None)

    def find_body(self, source: Source) -> Body | None:
        """Finds where the data begin in another file, or returns None if its layout differs."""
        header = self._grid.header
        start = source.read(2**12 + 2 * (self.first.offset or 0))
        if not self._is_plain:
            return None
        if not header.lines:
            return Body(source, 0, 0) if not header.rows and self._is_data(start) else None
        place = (b"\n" + start).find(b"\n" + self._header_bytes)
        title = start[:place]
        most = header.rows + _EXTRA_TITLE_LINES if header.title else header.rows
        skipped = len(title.splitlines()) + header.rows - header.above
        if place < 0 or skipped > most or any(line.count(b'"') % 2 for line in title.split(b"\n")):
            return None
        offset = place + len(self._header_bytes)
        has_data = start[offset:].strip() and not self._are_units(start[offset:])
        return Body(source, skipped, offset) if has_data else None

    def tables(self, bodies: list[Body], named: bool, measured: bool) -> list[Table]:
        """Joins the files into a few tables of limited size.

        With `named`, errors name their file. A table's `size` is 0 unless it is to be `measured`.
        """
        batches: list[list[Body]] = []
        room = 0
        for body in bodies:
            room -= body.source.size
            if room < 0:
                batches.append([])
                room = _JOINED_BYTES - body.source.size
            batches[-1].append(body)
        row_bytes = len(self._grid.head.names) * BYTES_PER_CELL
        return [
            Table(
                self._grid.head,
                partial(self._load, batch, named),
                [body.source for body in batch],
                row_bytes * sum(_count_lines(body.source) for body in batch) if measured else 0,
            )
            for batch in batches
        ]

    def _kinds_of_values(self, start: bytes) -> set[Kind] | None:
        """Those in the first line's columns of values, or None if it has another width."""
        line = start.partition(b"\n")[0].decode("ascii", "replace")
        row = line.strip(" \r").split(self._separator)
        if len(row) != len(self._grid.head.names):
            return None
        return {kind_of(row[at].strip('"')) for at in self._grid.header.values}

    def _is_data(self, start: bytes) -> bool:
        kinds = self._kinds_of_values(start)
        return kinds is not None and Kind.TEXT not in kinds

    def _are_units(self, start: bytes) -> bool:
        return (self._kinds_of_values(start) or set()) - {Kind.MISSING} == {Kind.TEXT}

    def _load(self, bodies: list[Body], named: bool, wanted: WantedColumns) -> pl.DataFrame:
        """Loads with Polars, or else with the plain reader, which succeeds or names the bad row."""
        if self._is_plain and sum(body.source.size for body in bodies) >= WORTH_POLARS:
            frame = self._load_quickly(bodies, wanted)
            if frame is not None:
                return frame
        if len(bodies) > 1:  # in halves, so that one odd file does not slow them all
            half = len(bodies) // 2
            as_text = WantedColumns((), wanted.places, {})
            first, second = (
                self._load(part, named, as_text) for part in (bodies[:half], bodies[half:])
            )
            return pl.concat([first, second.with_columns(pl.col(FILE) + half)], how="diagonal")
        source, skipped, _ = bodies[0]
        with naming_errors(source, named):
            rows = split_rows(decode(source.read(), self._notes), self._separator)
            frame = self._grid.load(rows, skipped, wanted.places)
        return frame.with_columns(pl.lit(0, pl.UInt32).alias(FILE))

    def _load_quickly(self, bodies: list[Body], wanted: WantedColumns) -> pl.DataFrame | None:
        head = self._grid.head
        as_text: dict[str, pl.DataType] = {str(place): pl.String() for place in head.places}
        floats = [at for at in wanted.numbers if at not in wanted.texts]
        attempts: list[list[str]] = [[]]
        if floats and self._may_be_typed and all(_are_plain(head.samples[at]) for at in floats):
            attempts.insert(0, list(map(str, floats)))
        content, skipped, counts = _joined(bodies)
        for typed in attempts:
            with suppress(pl.exceptions.PolarsError):
                scan = pl.scan_csv(
                    content,
                    has_header=False,
                    separator=self._separator,
                    skip_lines=skipped,
                    schema=as_text | dict.fromkeys(typed, pl.Float64()),
                    null_values=dict.fromkeys(typed, "NA"),
                    glob=False,
                )
                frame = wanted.with_categories(scan).collect()
                if counts and sum(counts) != len(frame):  # a cell has a line break
                    return None
                return self._checked(
                    numbered(frame, [body.skipped for body in bodies], counts), wanted
                )
        return None

    def _checked(self, frame: pl.DataFrame, wanted: WantedColumns) -> pl.DataFrame | None:
        """The wanted columns of the rows of data. None if Polars may have misread them."""
        # It takes a second space for an empty cell.
        if self._separator == " " and any(column.has_nulls() for column in frame):
            return None
        columns = list(map(str, wanted.places))
        # It keeps the quotes after a space, and the characters that the plain reader drops.
        odd = (
            texts.filter(texts.str.contains_any(['"', "\r", "\0"]))
            for texts in map(_texts, frame[columns])
        )
        if any(texts.str.contains(r'^ +"|[\r\x00]').any() for texts in odd):
            return None
        data = self._without_headers(frame)
        return None if data is None else _without_empty_rows(data).select(ROW, FILE, *columns)

    def _without_headers(self, frame: pl.DataFrame) -> pl.DataFrame | None:
        """Drops repeated headers, or returns None if only the plain reader can follow them."""
        header = self._grid.header
        names = enumerate(header.lines[0] if header.lines else ())
        words = {str(at): name for at, name in names if kind_of(name) == Kind.TEXT}
        if not words or any(frame.schema.get(at, pl.Float64) == pl.Float64 for at in words):
            return frame  # a header among the numbers would have stopped Polars
        place = min(words, key=lambda at: frame.schema[at] == pl.String)
        texts = _texts(frame[place])
        if not texts.str.contains_any([words[place]], ascii_case_insensitive=True).any():
            return frame
        is_header = pl.all_horizontal(
            pl.col(at).cast(pl.String).str.strip_chars(" \t\ufeff").str.to_lowercase()
            == name.lower()
            for at, name in words.items()
        )
        repeats = frame.filter(is_header)
        if len(repeats) and (header.title or len(header.lines) > 1):
            return None
        for row in repeats[ROW]:
            self._notes.count("Passed over", "repeated header", 1, f"row {row}")
        return frame.filter(~is_header.fill_null(False))


def _texts(column: pl.Series) -> pl.Series:
    """The texts that a column holds, if any, and of categories each only once."""
    if isinstance(column.dtype, pl.Categorical):
        return column.gather(column.to_physical().arg_unique()).cast(pl.String)
    return column if column.dtype == pl.String else pl.Series(dtype=pl.String)


def _start_of(source: Source) -> bytes:
    start = source.read(HEAD_BYTES)
    if len(start) == source.size:
        return start
    # Cut where a character ends, in UTF-16 too.
    start = start[: max(start.rfind(b"\n"), start.rfind(b"\r")) // 4 * 4 or HEAD_BYTES]
    return start.rstrip(bytes(range(128, 256))) if b"\0" not in start else start


def _first_rows(text: str, separator: str, whole: bool) -> list[Row]:
    """Enough rows to know the table by. The last of a part of a file may be cut short."""
    rows: list[Row] = []
    filled = 0
    for row in split_rows(text, separator, whole):
        rows.append(row)
        filled += any(row)
        if filled > FIRST_ROWS:
            return rows
    return rows if whole else rows[:-1]


def _count_lines(source: Source) -> int:
    with source.open() as file:
        return sum(map(count_line_ends, iter(partial(file.read, 2**18), b"")))


def count_line_ends(content: bytes | memoryview) -> int:
    """Counts the line feeds in `content`, or without any the carriage returns."""
    codes = np.frombuffer(content, np.uint8)
    return int(np.count_nonzero(codes == 10) or np.count_nonzero(codes == 13))


def _are_plain(cells: Sequence[str]) -> bool:
    return all(re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?|NA|NaN|", cell) for cell in cells)


def _joined(bodies: list[Body]) -> tuple[Path | bytes, int, list[int]]:
    """What Polars is to read, the lines to skip there, and each file's lines if there are many."""
    if len(bodies) == 1 and bodies[0].source.size > _JOINED_BYTES // 4:
        source, _, offset = bodies[0]
        return source.content, source.read(offset or 0).count(b"\n"), []
    parts: list[bytes | memoryview] = []
    for source, _, offset in bodies:
        part = memoryview(source.read())[offset:]
        parts.append(part if bytes(part[-1:]) == b"\n" else bytes(part) + b"\n")
    counts = list(map(count_line_ends, parts)) if len(parts) > 1 else []
    return b"".join(parts), 0, counts


def _without_empty_rows(frame: pl.DataFrame) -> pl.DataFrame:
    cells = frame.drop(ROW, FILE)
    if not all(column.has_nulls() or column.dtype != pl.Float64 for column in cells):
        return frame
    # Numbers first: few rows get past those, so that the texts cost little.
    empty = frame.with_row_index("place")
    for column in sorted(cells, key=lambda column: column.dtype != pl.Float64):
        blank = pl.col(column.name).is_null()
        if column.dtype != pl.Float64:
            blank |= pl.col(column.name).cast(pl.String).str.strip_chars() == ""
        empty = empty.filter(blank)
        if empty.is_empty():
            return frame
    return frame.filter(~pl.int_range(len(frame), dtype=pl.UInt32).is_in(empty["place"].implode()))
