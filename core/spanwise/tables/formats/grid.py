"""Rows of text, from a delimited file or a sheet, as a table: the header, and the data below it."""

import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

import polars as pl

from spanwise.errors import MAX_FAULTS, Fault, InputError
from spanwise.file_options import FileOptions
from spanwise.tables.cells import Kind, is_value, kind_of, tidy
from spanwise.tables.header import MOST_TITLE_ROWS, Header, Row, find_header
from spanwise.tables.missing_codes import CodeList
from spanwise.tables.report import Notes
from spanwise.tables.table import ROW, SAMPLE_ROWS, TableHead, check_width, no_rows

FIRST_ROWS = SAMPLE_ROWS + MOST_TITLE_ROWS
"""Enough filled rows to know a table by."""

_LONG_WORD = re.compile(r"[^\W\d]{6,}")  # unlike `T` or `trace`, which stand for a value
_CELLS_PER_BATCH = 2**19
_Numbered = tuple[int, Row]


class Grid:
    """The layout of a table of text cells, found from its `first` rows.

    `separator` is None for a sheet.
    """

    def __init__(
        self, first: Sequence[Row], separator: str | None, options: FileOptions, notes: Notes
    ) -> None:
        check_width(max(map(len, first), default=0))
        if absent := set(CodeList(options.na_values).words):
            first = [[_blank_if(cell, absent) for cell in row] for row in first]
        self.header: Header = find_header(first, options.header_row, separator == " ")
        self._notes, self._separator = notes, separator
        self._width = len(self.header.names)
        notes.warn_of_header(*self.header.warnings)
        rows = self._without_headers(_filled(first, self.header.rows), Notes())
        sample = [row for _, row in islice(rows, SAMPLE_ROWS)]
        if not sample:
            raise no_rows()
        samples: list[Sequence[str]] = [
            [row[place].strip() if place < len(row) else "" for row in sample]
            for place in range(self._width)
        ]
        self.head = TableHead(self.header.names, samples, separator)

    def load(self, rows: Iterable[Row], skipped: int, places: Collection[int]) -> pl.DataFrame:
        """Loads the columns at `places` as text, from a file's `rows` after the first `skipped`."""
        places = sorted(places)
        schema = {ROW: pl.UInt32} | {str(place): pl.String for place in places}
        data = self._without_headers(_filled(rows, skipped), self._notes)
        frames = [pl.DataFrame(schema=schema)]
        blanks = [""] * self._width
        while batch := list(islice(data, _CELLS_PER_BATCH // self._width)):
            self._check_long_rows(batch)
            if self._separator == " ":
                self._check_short_rows(batch)
            padded = [row if len(row) >= self._width else [*row, *blanks] for _, row in batch]
            columns = [[row[place] for row in padded] for place in places]
            frames.append(pl.DataFrame([[at for at, _ in batch], *columns], schema, orient="col"))
        return pl.concat(frames)

    def _without_headers(self, rows: Iterator[_Numbered], notes: Notes) -> Iterator[_Numbered]:
        """Skips the headers, and their titles, that repeat where files were joined end to end."""
        names, *below = [_folded(row) for row in self.header.lines] or [[]]
        words = [at for at, name in enumerate(names) if kind_of(name) == Kind.TEXT]
        if not words:  # it could not be told from data
            yield from rows
            return
        held: deque[_Numbered] = deque()
        last = words[-1]
        expected: list[list[str]] = []  # the rest of a header that has just begun
        for numbered in rows:
            row = numbered[1]
            if len(row) > last and _fold(row[last]) == names[last] and _folded(row) == names:
                notes.count("Passed over", "repeated header", 1, f"row {numbered[0]}")
                self._drop_title(held, notes)
                expected = below
            elif not expected or _folded(row) not in expected:
                expected = []
                held.append(numbered)
                if len(held) > MOST_TITLE_ROWS:
                    yield held.popleft()
        yield from held

    def _drop_title(self, held: deque[_Numbered], notes: Notes) -> None:
        title = [_folded(row) for row in self.header.title]
        dropped = 0
        while title and held:
            row = held[-1][1]
            kinds = {kind_of(row[at]) for at in self.header.values if at < len(row)}
            is_blank = kinds <= {Kind.MISSING} and dropped < len(title)
            if _folded(row) not in title:
                if Kind.TEXT not in kinds and not is_blank:
                    return
                notes.warn(
                    "The joined files have different titles, which were passed over. If only "
                    "those name the stations, give the files apart, with group_by=file."
                )
            held.pop()
            dropped += 1

    def _check_long_rows(self, rows: list[_Numbered]) -> None:
        """Refuses rows with extra cells, which may have shifted the others.

        Words after a row's last number are a remark, and are passed over.
        """
        width = self._width
        faults: list[Fault] = []
        for number, row in rows:
            if len(row) > width and (extra := " ".join(row[width:]).strip()):
                if self._ends_in_values and _is_remark(row[width - 1 :]):
                    self._notes.count("Passed over after a row's last cell", "remark", 1, extra)
                elif len(faults) < MAX_FAULTS:
                    problem = f"has more cells than the header's {width}. {self._remedy()}"
                    faults.append(Fault(f"row {number}", problem))
        if faults:
            raise InputError("invalid_data", faults)

    def _check_short_rows(self, rows: list[_Numbered]) -> None:
        """Refuses short rows, since between spaces an empty cell shifts those after it."""
        # A last column of words is for remarks, which a row may lack.
        needed = self._width
        if self.head.kind(self._width - 1) == Kind.TEXT:
            needed -= 1
        remarks = {
            row[needed] for _, row in rows if len(row) > needed and not is_value(row[needed])
        }

        def is_short(row: Row) -> bool:
            ends_in_remark = row[-1] in remarks or _LONG_WORD.fullmatch(row[-1])
            cells = len(row)
            if cells == needed and ends_in_remark:
                cells -= 1
            if not 1 < cells < needed or kind_of(row[cells - 1]) == Kind.TEXT:
                return False
            return 2 * sum(map(is_value, row)) >= cells

        problem = (
            f"has fewer cells than the header's {self._width}, and spaces do not show which are "
            "empty. Write NA in those, or save the table as CSV."
        )
        if faults := [Fault(f"row {number}", problem) for number, row in rows if is_short(row)]:
            raise InputError("invalid_data", faults)

    @cached_property
    def _ends_in_values(self) -> bool:
        cells = self.head.samples[-1]
        return self.head.kind(self._width - 1) != Kind.TEXT and 2 * cells.count("") < len(cells)

    def _remedy(self) -> str:
        if self._separator == " ":
            return (
                "Put quotes around names that contain spaces, or set header_row. Save columns "
                "of fixed width that touch each other as CSV."
            )
        if self._separator in (",", ";"):
            return f"Put quotes around any value with the separator, as in 12{self._separator}5."
        return "Give each column a name, or set header_row."


def _is_remark(cells: Row) -> bool:
    """Whether the first of some cells is a value or a gap, and the rest are words."""
    return kind_of(cells[0]) != Kind.TEXT and not any(map(is_value, cells[1:]))


def _filled(rows: Iterable[Row], skipped: int) -> Iterator[_Numbered]:
    numbered = islice(enumerate(rows, start=1), skipped, None)
    return ((number, row) for number, row in numbered if "".join(row).strip())


def _blank_if(cell: str, absent: set[str]) -> str:
    """Replaces a word that means missing with NA, or its column would look like text."""
    return "NA" if cell.strip().lower() in absent and kind_of(cell) == Kind.TEXT else cell


def _fold(cell: str) -> str:
    return (cell.strip() if cell.isalnum() and cell.isascii() else tidy(cell)).casefold()


def _folded(row: Row) -> list[str]:
    cells = list(map(_fold, row))
    while cells and not cells[-1]:
        cells.pop()
    return cells
