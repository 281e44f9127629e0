"""The rows of stacked tables, once loaded: their texts, their numbers, and where each came from."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from spanwise._engine.arrays import Flags, Ints
from spanwise.errors import invalid_data, listed, quoted
from spanwise.file_options import FileOptions
from spanwise.tables.cells import Kind
from spanwise.tables.keys import CodedKeys, encode, factorize, merged, tidy_texts
from spanwise.tables.numbers import parse_numbers
from spanwise.tables.report import Notes
from spanwise.tables.sources import check_size, naming_errors
from spanwise.tables.stack import Stack
from spanwise.tables.table import BYTES_PER_CELL, FILE, ROW, Table, WantedColumns, no_rows

Cells = Callable[[pl.DataFrame], Mapping[tuple[int, int], pl.Series]]
"""Takes the cells of numbers from some rows. Each is under its column's place, and under 1 if it
is the second bound in that column, or else 0."""

TOTAL = r"(?i)^\s*(grand )?(totals?|sum|summe|gesamt):?\s*$"


class _Part(NamedTuple):
    """One table's rows. They stay apart, since each table has its own decimal mark and types."""

    frame: pl.DataFrame
    separator: str | None


def whole_cells(places: Collection[int]) -> Cells:
    """Makes the `Cells` function for columns that hold one number in each cell."""

    def cells(frame: pl.DataFrame) -> dict[tuple[int, int], pl.Series]:
        columns = {(place, 0): frame[str(place)] for place in places}
        return {key: c if c.dtype.is_numeric() else c.cast(pl.String) for key, c in columns.items()}

    return cells


def check_file_names(names: pl.Series, notes: Notes) -> None:
    """Refuses files whose `names`, which are to be keys, are all one. It warns if some are."""
    if len(names) > 1 and names.n_unique() == 1:
        raise invalid_data(
            "file",
            f"cannot tell the files apart, as each is named {quoted(names[0])} without its "
            "folder and suffixes. If they are of different stations, name each after its own; "
            "if of one, leave file out of the options.",
        )
    if shared := names.filter(names.is_duplicated()).unique(maintain_order=True).to_list():
        notes.warn(f"Files that share a name count as one: {listed(shared)}.")


class Rows:
    """The columns at `numbers` and `texts` of each table in `stack`. One that it lacks is empty.

    `keys` are those of the texts that are expected to repeat. The files' names are checked only if
    this `is_all` of the files.
    """

    def __init__(
        self,
        stack: Stack,
        numbers: Collection[int],
        texts: Collection[int],
        options: FileOptions,
        notes: Notes,
        keys: Collection[int] = (),
        is_all: bool = True,
    ) -> None:
        self._stack, self._options, self._notes, self._is_all = stack, options, notes, is_all
        head = self.head = stack.head
        free = [at for at in head.places if at not in numbers and at not in head.labels]
        # A row of totals has its label in the first column of text.
        first_text = next(([at] for at in free if head.kind(at) == Kind.TEXT), [])
        blank = [at for at in free if not head.names[at] and not any(head.samples[at])]
        self._places = sorted({*numbers, *texts, *first_text, *blank} & set(head.places))
        self._parts: list[_Part] = []
        categories = {
            at: pl.Categorical(pl.Categories.random()) for at in keys if at not in numbers
        }
        wanted = WantedColumns(numbers, set(self._places) - set(numbers) | set(texts), categories)
        files = rows = 0
        for table in stack.tables:
            self._parts.append(_Part(self._load(table, wanted, files), table.head.separator))
            files += len(table.sources)
            rows += len(self._parts[-1].frame)
            check_size(rows * len(self._places) * BYTES_PER_CELL, options.max_bytes)
        if not len(self):
            raise no_rows()
        if late := [at for at in blank if at not in texts and any(encode(self.column(at)).names)]:
            notes.warn(f"Left out, as they have no name: {listed(map(head.title, late))}.")

    def __len__(self) -> int:
        return sum(len(part.frame) for part in self._parts)

    def row_numbers(self) -> pl.Series:
        """Returns each row's number in its file, from 1."""
        return pl.concat(part.frame[ROW] for part in self._parts)

    def count_lacking(self, place: int) -> int:
        """Counts the rows whose table has no column at `place`."""
        parts = zip(self._stack.tables, self._parts, strict=True)
        return sum(
            len(part.frame) for table, part in parts if place not in self._stack.places_in(table)
        )

    def column(self, place: int) -> pl.Series:
        """Returns a column as it was loaded, or as text if its tables differ in its type."""
        if place == len(self.head.names):
            codes, stems = self.coded(place)
            return pl.Series(stems, dtype=pl.String).gather(codes)
        pieces = [part.frame[str(place)] for part in self._parts]
        types = {piece.dtype for piece in pieces if piece.null_count() < len(piece)}
        if len(types) > 1:
            return pl.concat(map(tidy_texts, pieces))
        dtype = types.pop() if types else pl.String()
        return pl.concat(piece.cast(dtype) for piece in pieces)

    def coded(self, place: int) -> CodedKeys:
        """Returns a column as keys. The place after the last stands for the files' names."""
        if place < len(self.head.names):
            return encode(self.column(place))
        codes, names = self.file_names()
        if self._is_all:
            check_file_names(names, self._notes)
        return merged(codes, names.to_list())

    def file_names(self) -> tuple[Ints, pl.Series]:
        """Returns each row's file, as a place among the names of the files that have rows."""
        codes, files = factorize(pl.concat(part.frame[FILE] for part in self._parts))
        stems = pl.Series([self._stack.sources[at].stem for at in files], dtype=pl.String)
        return codes, tidy_texts(stems)

    def names_in(self, place: int) -> list[str]:
        """Returns the names of `coded`, without checking the files' names."""
        if place < len(self.head.names):
            return self.coded(place).names
        return self.file_names()[1].to_list()

    def numbers(
        self,
        cells: Cells,
        label: int | None = None,
        unsigned: Collection[int] = (),
        quietly: bool = False,
    ) -> dict[tuple[int, int], pl.Series]:
        """Parses the floats that `cells` takes. The column `label` names a row in messages.

        In the `unsigned` columns, which hold intervals, `(5)` and `5-` are no negative numbers.
        Cells that are read `quietly` are not counted in the warnings.
        """
        notes = Notes() if quietly else self._notes
        parsed = [self._parse(part, cells, label, unsigned, notes) for part in self._parts]
        return {key: pl.concat(each[key] for each in parsed) for key in parsed[0]}

    def keep(self, which: Flags) -> None:
        """Leaves only the rows that are true in `which`."""
        if not which.all():
            self._parts = [
                part._replace(frame=part.frame.filter(which[start : start + len(part.frame)]))
                for start, part in self._starts()
            ]

    def drop_totals(self, cells: Cells) -> None:
        """Drops a file's last row if it is labelled as a total, and its `cells` do add up."""
        totals = []
        for start, part in self._starts():
            frame = part.frame
            for file, end in _files_that_end_in_totals(frame):
                own = part._replace(frame=frame.filter(pl.col(FILE) == file))
                if _adds_up(self._parse(own, cells, None, (), Notes()).values()):
                    where = self._locate_in(frame, end - 1)
                    self._notes.warn(
                        f"{where[0].upper()}{where[1:]} holds totals, and was left out."
                    )
                    totals.append(start + end - 1)
        if totals:
            self.keep(~np.isin(np.arange(len(self)), totals))

    def locate(self, row: int, places: Collection[int], label: int | None = None) -> str:
        """Names a row's cells, as in `file 'a.csv', row 4 ('Oslo'), column 't'`."""
        start, part = next(each for each in self._starts() if row < each[0] + len(each[1].frame))
        return self._locate_in(part.frame, row - start, places, label)

    def _load(self, table: Table, wanted: WantedColumns, first_file: int) -> pl.DataFrame:
        own = self._stack.places_in(table)
        there = WantedColumns(
            [own[at] for at in wanted.numbers if at in own],
            [own[at] for at in wanted.texts if at in own],
            {own[at]: dtype for at, dtype in wanted.categories.items() if at in own},
        )
        # Text names its own file, since one table of it may have many.
        with naming_errors(
            table.sources[0], len(self._stack.sources) > 1 and not table.head.separator
        ):
            frame = table.load(there)
        file = pl.lit(first_file, pl.UInt32)
        if len(table.sources) > 1:
            file += pl.col(FILE)
        columns = {
            str(at): pl.col(str(own[at])) if at in own else pl.lit(None, pl.Float64)
            for at in self._places
        }
        return frame.select(ROW, file.alias(FILE), **columns)

    def _starts(self) -> Iterator[tuple[int, _Part]]:
        start = 0
        for part in self._parts:
            yield start, part
            start += len(part.frame)

    def _parse(
        self, part: _Part, cells: Cells, label: int | None, unsigned: Collection[int], notes: Notes
    ) -> dict[tuple[int, int], pl.Series]:
        def locate(key: tuple[int, int], row: int) -> str:
            return self._locate_in(part.frame, row, key[:1], label)

        columns = cells(part.frame)
        intervals = [key for key in columns if key[0] in unsigned]
        return parse_numbers(columns, self._options, part.separator, locate, notes, intervals)

    def _locate_in(
        self, frame: pl.DataFrame, row: int, places: Collection[int] = (), label: int | None = None
    ) -> str:
        record, sources = frame.row(int(row), named=True), self._stack.sources
        words = f"row {record[ROW]}"
        if len(sources) > 1:
            words = f"{sources[record[FILE]].title}, {words}"
        if name := record.get(str(label)):
            words += f" ({quoted(str(name).strip())})"
        if titles := dict.fromkeys(quoted(self.head.title(at)) for at in places):
            words += f", column {' and '.join(titles)}"
        return words


def _files_that_end_in_totals(frame: pl.DataFrame) -> list[tuple[int, int]]:
    """Each file whose last row is labelled so, and the place after that row."""
    texts = [each.name for each in frame if isinstance(each.dtype, pl.String | pl.Categorical)]
    if frame.is_empty() or not texts:
        return []
    ends, lasts = [len(frame)], frame.tail(1)
    if frame[FILE][0] != frame[FILE][-1]:
        ends = [*(np.flatnonzero(np.diff(frame[FILE].to_numpy())) + 1).tolist(), len(frame)]
        lasts = frame.select(FILE, *texts)[[end - 1 for end in ends]]
    says_so = pl.any_horizontal(pl.col(texts).cast(pl.String).str.contains(TOTAL))
    return lasts.with_columns(end=pl.Series(ends)).filter(says_so).select(FILE, "end").rows()


def _adds_up(columns: Collection[pl.Series]) -> bool:
    if any(len(column) < 2 for column in columns):
        return False
    ends = [(column[-1], column[:-1].fill_nan(0).sum()) for column in columns]
    last, sums = np.array(ends, float).T
    return bool((np.isnan(last) | np.isclose(last, sums, rtol=1e-3)).all())
