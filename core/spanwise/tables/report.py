"""A data set that was read from files, and how it was read."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from spanwise.data.gaps import Filled
from spanwise.data.intervals import Intervals
from spanwise.errors import counted, quoted

_ALIKE, _MOST_ALIKE = 24, 5  # characters at the start of a warning, and such warnings


class Changes(NamedTuple):
    r"""Counts of what the options `missing` and `inverted` did.

    Attributes:
        objects_dropped: The objects that were left out for their missing cells.
        values_filled: The bounds that were filled in, or for records the cells.
        intervals_swapped: The intervals whose bounds were exchanged.

    Examples:
        >>> import io
        >>> from spanwise import tables
        >>> file = io.StringIO("id,x_min,x_max\na,1,2\nb,4,3\n")
        >>> tables.read_intervals(file, inverted="swap").changes
        Changes(objects_dropped=0, values_filled=0, intervals_swapped=1)
    """

    objects_dropped: int = 0
    values_filled: int = 0
    intervals_swapped: int = 0


@dataclass(frozen=True)
class Reading:
    """A data set that was read from files, with what was found, left out and changed.

    Attributes:
        data: The data set.
        feature_columns: For each feature, the columns that it came from.
        id_column: The column that gave the ids, if any.
        class_column: The column that gave the known classes, if any.
        ignored_columns: The columns that were not used.
        changes: Counts of what was dropped, filled and swapped.
        warnings: What was guessed or passed over, as sentences.
        dropped: The ids of the objects that `missing` left out, up to 5,000.
        filled: The cells that it filled, up to 5,000.

    Examples:
        >>> from spanwise import tables
        >>> reading = tables.read_intervals("examples/oils.csv")
        >>> reading.id_column, reading.feature_columns[0], reading.ignored_columns
        ('name', ['GRA_min', 'GRA_max'], ['use'])
    """

    data: Intervals
    feature_columns: list[list[str]]
    id_column: str | None = None
    class_column: str | None = None
    ignored_columns: list[str] = field(default_factory=list)
    changes: Changes = field(default_factory=Changes)
    warnings: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    filled: list[Filled] = field(default_factory=list)

    def summary(self) -> dict[str, Any]:
        """All but its `data`, as lists and mappings that are fit for JSON."""
        return {name: value for name, value in vars(self).items() if name != "data"} | {
            "changes": self.changes._asdict(),
            "filled": [each._asdict() for each in self.filled],
        }


class Notes:
    """The warnings of one reading. What may happen to many cells or files is said once."""

    def __init__(self) -> None:
        self._said: dict[tuple[str, str], tuple[int, str]] = {}
        self._counts: Counter[tuple[str, str]] = Counter()
        self._examples: dict[tuple[str, str], str] = {}
        self._of_headers: set[str] = set()

    def warn(self, *warnings: str) -> None:
        """Adds warnings, but none that is there already."""
        self._said |= {(each, ""): (0, "") for each in warnings}

    def warn_of_header(self, *warnings: str) -> None:
        """Adds warnings that only the first stretch of a file gives, though each has its header."""
        self._of_headers.update(warnings)
        self.warn(*warnings)

    def tally(self, before: str, count: int, noun: str, after: str) -> None:
        """Adds `count` to the warning that has it and its `noun` between `before` and `after`."""
        if count:
            earlier, after = self._said.get((before, noun), (0, after))
            self._said[before, noun] = earlier + count, after

    def to_document(self, rows_before: int = 0) -> dict[str, Any]:
        """Them all, fit for JSON. The rows that they name come after `rows_before` others."""
        later = partial(with_later_rows, rows=rows_before)
        return {
            "said": [
                [later(before), count, noun, later(after)]
                for (before, noun), (count, after) in self._said.items()
                if not (rows_before and before in self._of_headers)
            ],
            "counts": [[*key, n, later(self._examples[key])] for key, n in self._counts.items()],
        }

    def add_document(self, document: Mapping[str, Any]) -> None:
        """Adds the notes that `to_document` gave. Of those that begin alike, a few stay."""
        for before, count, noun, after in document["said"]:
            if noun:
                self.tally(before, count, noun, after)
            elif sum(said[:_ALIKE] == before[:_ALIKE] for said, _ in self._said) < _MOST_ALIKE:
                self.warn(before)
        for counts in document["counts"]:
            self.count(*counts)

    def count(self, action: str, noun: str, count: int, example: str) -> None:
        """Adds `count` to a warning such as "Read as missing: 3 cells, such as '---'."."""
        if count:
            self._counts[action, noun] += count
            self._examples.setdefault((action, noun), example)

    @property
    def warnings(self) -> list[str]:
        """All the warnings, with the counted ones last."""
        totals = (
            f"{action}: {counted(count, noun)}, such as {quoted(self._examples[action, noun])}."
            for (action, noun), count in self._counts.items()
        )
        said = (
            f"{before}{counted(count, noun)}{after}" if noun else before
            for (before, noun), (count, after) in self._said.items()
        )
        return [*said, *totals]


def with_later_rows(words: str, rows: int) -> str:
    """`words` about a stretch of a file, with its rows numbered as if so many came before."""
    return (
        re.sub(r"(?<=\b[Rr]ow )\d+", lambda row: str(int(row[0]) + rows), words) if rows else words
    )
