"""A data set that was read from a file, and how it was read."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from spanwise.errors import MAX_FAULTS, quoted
from spanwise.intervals import Intervals


class Changes(NamedTuple):
    """What `missing` and `inverted` did."""

    objects_dropped: int = 0
    values_filled: int = 0
    intervals_swapped: int = 0


@dataclass(frozen=True)
class Reading:
    data: Intervals
    feature_columns: list[list[str]]
    """For each feature, the columns that it came from."""
    id_column: str | None = None
    class_column: str | None = None
    ignored_columns: list[str] = field(default_factory=list)
    changes: Changes = field(default_factory=Changes)
    warnings: list[str] = field(default_factory=list)


def listed(names: Iterable[str]) -> str:
    """Some of a caller's names, for a message."""
    everything = list(names)
    more = f" and {len(everything) - MAX_FAULTS:,} more" if len(everything) > MAX_FAULTS else ""
    return ", ".join(map(quoted, everything[:MAX_FAULTS])) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
