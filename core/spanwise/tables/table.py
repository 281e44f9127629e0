"""A file's table, whatever its format: named columns, a look at its first rows, and the rest."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import numpy as np
import polars as pl

from spanwise.arrays import Ints
from spanwise.errors import MAX_FAULTS, Fault, InputError, invalid_data, invalid_parameter, quoted
from spanwise.groups import first_appearances
from spanwise.tables.cells import Kind, kind_of, tidy, usual_kind
from spanwise.tables.header import Header, Row, find_header
from spanwise.tables.report import listed

ROW = "row"
SAMPLE_ROWS = 200
MOST_COLUMNS = 16_384
BYTES_PER_CELL = 8
_CELLS_PER_BATCH = 2**19
# Such as $12, 12 kg or 5-6 kg, but no date or time.
_WITH_A_UNIT = re.compile(r"\W{0,3}\d[\d.,]*(?:\s?-\s?\d[\d.,]*(?=\s?[^\d\s/-]))?\s?[^\d\s]{0,10}")


@dataclass
class Table:
    names: list[str]
    sample: list[Row]
    """The first rows of data, as text."""
    load: Callable[[Collection[int], Collection[int]], pl.DataFrame]
    """Takes the places of the columns wanted as numbers, and of those wanted as text.

    Gives them under their places, for each row that is not empty, with the file's row number
    under `ROW`. The numbers are text still, unless the format has left no doubt about them.
    """
    separator: str | None = None
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def kinds(self) -> list[Kind]:
        return [usual_kind(list(map(kind_of, self.cells(at)))) for at in range(len(self.names))]

    def cells(self, place: int) -> list[str]:
        """The sample's cells in one column."""
        return [row[place].strip() if place < len(row) else "" for row in self.sample]

    def might_be_numbers(self, place: int) -> bool:
        """Whether it looks like no numbers only for being empty at first, or for having units."""
        if self.kinds[place] != Kind.TEXT:
            return self.kinds[place] == Kind.NOTHING and bool(self.names[place])
        return 2 * sum(bool(_WITH_A_UNIT.fullmatch(c)) for c in self.cells(place)) > len(
            self.sample
        )

    def title(self, place: int) -> str:
        return self.names[place] or f"column {place + 1}"

    def find(self, option: str, name: str) -> int:
        """The place of the column that an option names, in any letter case."""
        titles = list(map(self.title, range(len(self.names))))
        for fold in (str, str.casefold):
            if fold(tidy(name)) in (folded := list(map(fold, titles))):
                return folded.index(fold(tidy(name)))
        raise invalid_parameter(
            option, f"the file has no column {quoted(name)}. Use one of: {listed(titles)}."
        )

    def read(self, numbers: Collection[int], texts: Collection[int]) -> pl.DataFrame:
        """`load`, with the first column of text too, where a row of totals has its label."""
        first_text = [at for at, kind in enumerate(self.kinds) if kind == Kind.TEXT][:1]
        frame = self.load(numbers, {*texts, *(at for at in first_text if at not in numbers)})
        if frame.is_empty():
            raise _no_rows()
        return frame


def _no_rows() -> InputError:
    return invalid_data("file", "has no rows below its header. Give at least one.")


def tidy_texts(column: pl.Series) -> pl.Series:
    """Without stray spaces, with accents in one form, and with 7 for a Parquet column's 7.0."""
    if column.dtype.is_float():
        column = column.cast(pl.String).str.strip_suffix(".0")
    column = column.cast(pl.String).fill_null("").str.strip_chars()
    is_ascii = column.str.len_bytes().equals(column.str.len_chars())
    return column if is_ascii else column.str.normalize("NFC")


def check_size(size: int, limit: int | None) -> None:
    if limit is not None and size > limit:
        raise InputError(
            "file_too_large",
            [
                Fault(
                    "file",
                    f"would unpack to about {size:,} bytes, over the limit of {limit:,}. "
                    "Leave out rows or columns that are not needed.",
                )
            ],
        )


def check_width(count: int) -> None:
    if count > MOST_COLUMNS:
        raise invalid_data(
            "file", f"has {count:,} columns, over the limit of {MOST_COLUMNS:,}. Leave some out."
        )


def table_of_rows(
    rows: Callable[[], Iterable[Row]], first: Sequence[Row], header_row: int | None
) -> tuple[Table, Header]:
    """The table in rows of text, which begin with `first`."""
    check_width(max(map(len, first), default=0))
    header = find_header(first, header_row)
    width = len(header.names)

    def load(numbers: Collection[int], texts: Collection[int]) -> pl.DataFrame:
        places = sorted({*numbers, *texts})
        schema = {ROW: pl.Int64} | {str(place): pl.String for place in places}
        remaining = islice(enumerate(rows(), start=1), header.rows, None)
        filled = ((number, row) for number, row in remaining if "".join(row).strip())
        frames = [pl.DataFrame(schema=schema)]
        while batch := list(islice(filled, _CELLS_PER_BATCH // width)):
            _refuse_long_rows(batch, width)
            padded = [row if len(row) >= width else [*row, *[""] * width] for _, row in batch]
            columns = [[row[place] for row in padded] for place in places]
            frames.append(
                pl.DataFrame([[number for number, _ in batch], *columns], schema, orient="col")
            )
        return pl.concat(frames)

    sample = [row for row in first[header.rows :] if any(map(str.strip, row))]
    if not sample:
        raise _no_rows()
    return Table(header.names, sample, load, warnings=header.warnings), header


def _refuse_long_rows(rows: list[tuple[int, Row]], width: int) -> None:
    long = [number for number, row in rows if len(row) > width and "".join(row[width:]).strip()]
    if long:
        remedy = "Put quotes around any value that contains the separator, such as 12,5."
        message = f"has more cells than the header's {width}. {remedy}"
        raise InputError("invalid_data", (Fault(f"row {n}", message) for n in long[:MAX_FAULTS]))


def encode(column: pl.Series) -> tuple[Ints, list[str]]:
    """A code for each cell, and each code's tidied text, in order of first appearance."""
    # Only the distinct values are tidied, which may show some of them to be the same.
    if column.dtype == pl.String:
        column = column.fill_null("").cast(pl.Categorical(pl.Categories.random()))
        raw = column.to_physical()
    else:
        raw = column.rank("dense").fill_null(0)
    places, firsts = first_appearances(raw.to_numpy().astype(np.int64))
    texts = tidy_texts(column.gather(firsts)).to_list()
    codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    if len(codes) < len(texts):
        places = np.array([codes[text] for text in texts])[places]
    return places, list(codes)
