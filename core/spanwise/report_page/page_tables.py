"""The tables of a report, each held to a size."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from markupsafe import escape

_LONGEST_NAME, _MARKUP_BYTES = 120, 40
_UNWRITABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


class Part(NamedTuple):
    """Some text in a cell, after the colour of a cluster if it has a `label`."""

    text: str
    label: int | None = None
    is_number: bool = False


Cell = Sequence[Part]


class Table(NamedTuple):
    """Some of a `total` of rows. `note` says which, where they are not all."""

    headings: Sequence[str]
    rows: list[Sequence[Cell]]
    total: int
    note: str


def clean(text: str, longest: int = _LONGEST_NAME) -> str:
    """A caller's `text`, cut short, and without characters that would upset the text around it."""
    return _UNWRITABLE.sub(" ", text if len(text) <= longest else text[: longest - 1] + "…")


def name(text: str, longest: int = _LONGEST_NAME) -> Cell:
    """A cell that holds a caller's `text`."""
    return [Part(clean(text, longest))]


def number(value: float, format: str = ".2f") -> Cell:
    """A cell that sorts by its `value`."""
    return [Part(f"{value:{format}}", is_number=True)]


def cluster(label: int) -> Cell:
    """A cell that shows a cluster's colour and `label`."""
    return [Part(str(label), label)]


def table(
    headings: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    count: int,
    note: str,
    most: int,
    room: int,
) -> Table:
    """The first of `count` `rows`: at `most` so many, in about so many bytes of `room`."""
    kept = []
    for row in islice(rows, most):
        parts = [part for cell in row for part in cell]
        room -= sum(len(escape(part.text).encode()) + _MARKUP_BYTES for part in parts)
        if room < 0:
            break
        kept.append(row)
    return Table([clean(heading) for heading in headings], kept, count, note)
