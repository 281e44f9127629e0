"""A file's table, whatever its format: named columns, a look at its first rows, and the rest."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from spanwise.errors import Fault, InputError, invalid_data, invalid_parameter, listed, quoted
from spanwise.tables.cells import MISSING_LETTER, Kind, kind_of, tidy, usual_kind
from spanwise.tables.sources import Source

ROW, FILE = "row", "file"
SAMPLE_ROWS = 200
MOST_COLUMNS = 16_384
BYTES_PER_CELL = 8
# Such as $12, 12 kg or 5-6 kg, but no date, time or list of flags.
_WITH_A_UNIT = re.compile(
    r"[^\w,]{0,3}\d[\d.,]*(?:\s?-\s?\d[\d.,]*(?=\s?[^\d\s/-]))?\s?[^\d\s]{0,10}"
)


@dataclass(eq=False)
class TableHead:
    """What is known of a table before it is loaded. A column's place is its index."""

    names: list[str]
    samples: list[Sequence[str]]
    """Each column's first cells, as text without stray spaces."""
    separator: str | None = None
    labels: Sequence[int] = ()
    """The columns that the format says are no measurements: an index, or coordinates."""
    known_kinds: dict[int, Kind] = field(default_factory=dict)
    """The kinds that the format gives, or that `kind` has found, by place."""
    noun: str = "column"
    """What messages call a column."""

    @property
    def places(self) -> range:
        """The indices of all columns."""
        return range(len(self.names))

    def kind(self, place: int) -> Kind:
        """Returns the kind of most of a column's first cells."""
        if place not in self.known_kinds:
            cells = self.samples[place]
            kind = usual_kind(list(map(kind_of, cells)))
            only_letters = kind == Kind.MISSING and MISSING_LETTER in cells
            self.known_kinds[place] = Kind.TEXT if only_letters else kind
        return self.known_kinds[place]

    def to_document(self) -> dict[str, Any]:
        """Its fields, fit for JSON."""
        return vars(self) | {"known_kinds": [self.kind(place).name for place in self.places]}

    @classmethod
    def from_document(cls, fields: Mapping[str, Any]) -> Self:
        """Reads the `fields` that `to_document` gave."""
        kinds = {place: Kind[name] for place, name in enumerate(fields["known_kinds"])}
        parts: dict[str, Any] = {**fields, "known_kinds": kinds}
        return cls(**parts)

    def might_be_numbers(self, place: int) -> bool:
        """Returns whether a column may be numbers that start empty, or that have units."""
        if self.kind(place) != Kind.TEXT:
            return self.kind(place) == Kind.MISSING and bool(self.names[place])
        cells = self.samples[place]
        return 2 * sum(bool(_WITH_A_UNIT.fullmatch(cell)) for cell in cells) > len(cells)

    def title(self, place: int) -> str:
        """Returns a column's name for messages. The place after the last is the files' names."""
        if place == len(self.names):
            return FILE
        return self.names[place] or f"column {place + 1}"

    def search(self, name: str) -> int | None:
        """Returns the place of the column of that name, in any letter case, or None."""
        titles = list(map(self.title, self.places))
        for fold in (str, str.casefold, _without_comment_mark):
            folded = list(map(fold, titles))
            if fold(tidy(name)) in folded:
                return folded.index(fold(tidy(name)))
        return None

    def find(self, option: str, name: str, or_file: bool = False) -> int:
        """Does as `search` for a name that `option` gives, and refuses an unknown one.

        With `or_file`, the name `file` gives the place after the last.
        """
        place = self.search(name)
        if place is None and or_file and tidy(name).casefold() == FILE:
            return len(self.names)
        if place is None:
            titles = listed(map(self.title, self.places))
            if self.separator:
                titles += "; or if that is not its header, set header_row"
            raise invalid_parameter(
                option, f"the file has no {self.noun} {quoted(name)}. Use one of: {titles}."
            )
        return place


def _without_comment_mark(name: str) -> str:
    return name.casefold().lstrip("# ") or name


class WantedColumns(NamedTuple):
    """The places of the columns to load."""

    numbers: Collection[int]
    texts: Collection[int]
    categories: Mapping[int, pl.DataType]
    """Texts that repeat, with the type that a reader may give them to save time."""

    @property
    def places(self) -> list[int]:
        """All of them, in order."""
        return sorted({*self.numbers, *self.texts})

    def with_categories(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """Casts the text columns among `categories` to their categorical types."""
        schema = frame.collect_schema()
        chosen = (at for at in self.categories if schema.get(str(at)) == pl.String)
        return frame.with_columns(pl.col(str(at)).cast(self.categories[at]) for at in chosen)


class Table(NamedTuple):
    """The rows of one file, or of several that have the same header."""

    head: TableHead
    load: Callable[[WantedColumns], pl.DataFrame]
    """Gives the columns under their places, for each row that is not empty, with the file's row
    number under `ROW`, and if there are several `sources`, the place among them under `FILE`.

    The numbers are text still, unless the format has left no doubt about them.
    """
    sources: list[Source]
    size: int
    """About how many bytes it takes once loaded."""


def numbered(frame: pl.DataFrame, skipped: Sequence[int], counts: Sequence[int]) -> pl.DataFrame:
    """Adds `ROW` and `FILE` to the rows of files that each gave `counts` after some `skipped`."""
    if len(skipped) == 1:
        return frame.with_row_index(ROW, skipped[0] + 1).with_columns(
            pl.lit(0, pl.UInt32).alias(FILE)
        )
    shifts = np.add(skipped, 1) - (np.cumsum(counts) - counts)
    rows = np.repeat(shifts.astype(np.int32), counts)
    rows += np.arange(len(frame), dtype=np.int32)
    files = np.repeat(np.arange(len(counts), dtype=np.uint32), counts)
    return frame.with_columns(pl.Series(ROW, rows.view(np.uint32)), pl.Series(FILE, files))


class NoRecordsError(InputError):
    """There is nothing to read. That is no fault in one batch among others."""


def no_rows() -> InputError:
    """Makes the error for a table that has only a header."""
    fault = Fault("file", "has no rows below its header. Give at least one.")
    return NoRecordsError("invalid_data", [fault])


def check_width(count: int) -> None:
    """Refuses a table with too many columns."""
    if count > MOST_COLUMNS:
        raise invalid_data(
            "file", f"has {count:,} columns, over the limit of {MOST_COLUMNS:,}. Leave some out."
        )
