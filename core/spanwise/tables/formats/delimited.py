"""Text with commas, semicolons, tabs, bars or spaces between its cells."""

import io
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from spanwise.errors import invalid_data
from spanwise.table_options import FileOptions
from spanwise.tables.cells import Kind, kind_of
from spanwise.tables.formats.grid import FIRST_ROWS, Grid
from spanwise.tables.formats.separators import find_separator, split_rows
from spanwise.tables.formats.text import decode
from spanwise.tables.header import Row
from spanwise.tables.report import Notes
from spanwise.tables.sources import Source, naming
from spanwise.tables.table import BYTES_PER_CELL, FILE, ROW, Table

HEAD_BYTES = 2**20
WORTH_POLARS = 2**14
"""The bytes from which Polars is quicker than the plain reader."""

_JOINED_BYTES = 2**25
_EXTRA_TITLE_LINES = 10


class Body(NamedTuple):
    """A file, and where its data begin: after how many rows, and if it is known, bytes."""

    source: Source
    skipped: int
    offset: int | None


class Delimited:
    """Files with the layout of the first, `source`. They are read as one, which is much quicker."""

    def __init__(self, source: Source, options: FileOptions, notes: Notes) -> None:
        start = _start_of(source)
        text = decode(start, notes, whole=False)
        if text.count("\0") * 100 > len(text) + 1000:
            raise invalid_data("file", "is not text, Excel, Parquet or NetCDF. Save it as CSV.")
        self._separator, self._notes = find_separator(text), notes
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
        """Where the data begin in another file, if it has this layout."""
        header, start = self._grid.header, source.read(2**12 + 2 * (self.first.offset or 0))
        if not self._is_plain:
            return None
        if not header.lines:
            return Body(source, 0, 0) if not header.rows and self._is_data(start) else None
        place = (b"\n" + start).find(b"\n" + self._header_bytes)
        title = start[:place]
        most = header.rows + _EXTRA_TITLE_LINES * bool(header.title)
        skipped = len(title.splitlines()) + header.rows - header.above
        if place < 0 or skipped > most or any(line.count(b'"') % 2 for line in title.split(b"\n")):
            return None
        offset = place + len(self._header_bytes)
        return Body(source, skipped, offset) if start[offset:].strip() else None

    def tables(self, bodies: list[Body], named: bool, measured: bool) -> list[Table]:
        """With errors that are `named` after their file, and a size only if it is `measured`."""
        batches: list[list[Body]] = []
        room = 0
        for body in bodies:
            if (room := room - body.source.size) < 0:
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

    def _is_data(self, start: bytes) -> bool:
        head, line = self._grid.head, start.partition(b"\n")[0].decode("ascii", "replace")
        row = line.strip().split(self._separator)
        values = self._grid.header.values
        return len(row) == len(head.names) and all(kind_of(row[at]) != Kind.TEXT for at in values)

    def _load(
        self, bodies: list[Body], named: bool, numbers: Collection[int], texts: Collection[int]
    ) -> pl.DataFrame:
        """What Polars cannot read goes to the plain reader, which takes it or names the row."""
        if self._is_plain and sum(body.source.size for body in bodies) >= WORTH_POLARS:
            frame = self._load_quickly(bodies, numbers, texts)
            if frame is not None:
                return frame
        places = {*numbers, *texts}
        if len(bodies) > 1:  # so that one odd file slows only its neighbours
            half = len(bodies) // 2
            first, second = (
                self._load(part, named, (), places) for part in (bodies[:half], bodies[half:])
            )
            return pl.concat([first, second.with_columns(pl.col(FILE) + half)], how="diagonal")
        source, skipped, _ = bodies[0]
        with naming(source, named):
            rows = split_rows(decode(source.read(), self._notes), self._separator)
            return self._grid.load(rows, skipped, places).with_columns(_first_file())

    def _load_quickly(
        self, bodies: list[Body], numbers: Collection[int], texts: Collection[int]
    ) -> pl.DataFrame | None:
        head = self._grid.head
        as_text: dict[str, pl.DataType] = {str(place): pl.String() for place in head.places}
        floats = [at for at in numbers if at not in texts]
        attempts: list[list[str]] = [[]]
        if floats and self._may_be_typed and all(_are_plain(head.samples[at]) for at in floats):
            attempts.insert(0, list(map(str, floats)))
        content, skipped, counts = _joined(bodies)
        wanted = [str(place) for place in sorted({*numbers, *texts})]
        for typed in attempts:
            with suppress(pl.exceptions.PolarsError):
                frame = pl.read_csv(
                    content,
                    has_header=False,
                    separator=self._separator,
                    skip_lines=skipped,
                    schema=as_text | dict.fromkeys(typed, pl.Float64()),
                    null_values=dict.fromkeys(typed, "NA"),
                    glob=False,
                )
                # It takes a second space for an empty cell.
                if self._separator == " " and any(column.has_nulls() for column in frame):
                    return None
                if counts and sum(counts) != len(frame):  # a cell has a line break
                    return None
                if any(map(_is_misread, frame.select(wanted).select(pl.col(pl.String)))):
                    return None
                data = self._without_headers(_numbered(frame, bodies, counts))
                return (
                    None if data is None else _without_empty_rows(data).select(ROW, FILE, *wanted)
                )
        return None

    def _without_headers(self, frame: pl.DataFrame) -> pl.DataFrame | None:
        """None if the header is repeated in a way that only the plain reader can follow."""
        header = self._grid.header
        names = dict(enumerate(header.lines[0] if header.lines else ()))
        words = [str(at) for at, name in names.items() if kind_of(name) == Kind.TEXT]
        if not words or any(frame.schema.get(place) != pl.String for place in words):
            return frame  # a header among the numbers would have stopped Polars
        last = frame[words[-1]].str.contains_any(
            [names[int(words[-1])]], ascii_case_insensitive=True
        )
        if not last.any():
            return frame
        is_header = pl.all_horizontal(
            pl.col(place).str.strip_chars(" \t\ufeff").str.to_lowercase()
            == names[int(place)].lower()
            for place in words
        )
        repeats = frame.filter(is_header)
        if repeats.is_empty():
            return frame
        if header.title or len(header.lines) > 1:
            return None
        self._notes.count("Passed over", "repeated header", len(repeats), f"row {repeats[ROW][0]}")
        return frame.filter(~is_header.fill_null(False))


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
        return sum(map(_count_line_ends, iter(partial(file.read, 2**18), b"")))


def _count_line_ends(content: bytes | memoryview) -> int:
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
    return b"".join(parts), 0, list(map(_count_line_ends, parts)) if len(parts) > 1 else []


def _numbered(frame: pl.DataFrame, bodies: list[Body], counts: list[int]) -> pl.DataFrame:
    """With each row's file, and its number in that."""
    if not counts:
        return frame.with_row_index(ROW, bodies[0].skipped + 1).with_columns(_first_file())
    firsts = np.array([body.skipped + 1 for body in bodies]) - (np.cumsum(counts) - counts)
    rows = np.arange(len(frame), dtype=np.int32) + np.repeat(firsts.astype(np.int32), counts)
    files = np.repeat(np.arange(len(bodies), dtype=np.uint32), counts)
    return frame.with_columns(pl.Series(ROW, rows.view(np.uint32)), pl.Series(FILE, files))


def _first_file() -> pl.Expr:
    return pl.lit(0, pl.UInt32).alias(FILE)


def _without_empty_rows(frame: pl.DataFrame) -> pl.DataFrame:
    cells = frame.drop(ROW, FILE)
    if not all(column.has_nulls() or column.dtype == pl.String for column in cells):
        return frame
    # Few rows get past the first tests, so that the others cost little.
    empty = frame.with_row_index("place")
    for column in sorted(cells, key=lambda column: column.dtype == pl.String):
        cell = pl.col(column.name)
        blank = (
            cell.str.strip_chars().fill_null("") == ""
            if column.dtype == pl.String
            else cell.is_null()
        )
        if (empty := empty.filter(blank)).is_empty():
            return frame
    return frame.filter(~pl.int_range(len(frame)).is_in(empty["place"].cast(pl.Int64).implode()))


def _is_misread(column: pl.Series) -> bool:
    """Polars keeps the quotes after a space, and the characters that the plain reader drops."""
    return bool(column.str.contains(r'^ +"|[\r\x00]').any())
