"""A data set that was read from files, and how it was read."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from spanwise.data.gaps import Filled
from spanwise.data.intervals import Intervals
from spanwise.errors import counted, quoted


class Changes(NamedTuple):
    """What `missing` and `inverted` did."""

    objects_dropped: int = 0
    values_filled: int = 0
    intervals_swapped: int = 0


@dataclass(frozen=True)
class Reading:
    """The `data` that files gave, and what was found, left out and changed on the way."""

    data: Intervals
    feature_columns: list[list[str]]
    """For each feature, the columns that it came from."""
    id_column: str | None = None
    class_column: str | None = None
    ignored_columns: list[str] = field(default_factory=list)
    changes: Changes = field(default_factory=Changes)
    warnings: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    """The ids of the objects that `missing` left out, up to 5,000."""
    filled: list[Filled] = field(default_factory=list)
    """The cells that it filled, up to 5,000."""


class Notes:
    """The warnings of one reading. What may happen to many cells or files is said once."""

    def __init__(self) -> None:
        self._said: dict[str, None] = {}
        self._counts: Counter[tuple[str, str]] = Counter()
        self._examples: dict[tuple[str, str], str] = {}

    def say(self, *warnings: str) -> None:
        self._said |= dict.fromkeys(warnings)

    def count(self, action: str, noun: str, count: int, example: str) -> None:
        """Gives a warning such as "Read as missing: 3 cells, such as '---'."."""
        if count:
            self._counts[action, noun] += count
            self._examples.setdefault((action, noun), example)

    @property
    def warnings(self) -> list[str]:
        totals = (
            f"{action}: {counted(count, noun)}, such as {quoted(self._examples[action, noun])}."
            for (action, noun), count in self._counts.items()
        )
        return [*self._said, *totals]
