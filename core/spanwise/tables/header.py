"""Finds the header among a table's first rows, below any title."""

from collections.abc import Sequence
from itertools import accumulate, zip_longest
from typing import NamedTuple

from spanwise.errors import invalid_data
from spanwise.tables.bound_names import WORDS, count_pairs
from spanwise.tables.cells import Kind, kind_of, tidy, usual_kind

Row = Sequence[str]

RSDA_INTERVAL = "$I"
_MOST_TITLE_ROWS = 50
_VALUES = (Kind.NUMBER, Kind.INTERVAL)


class Header(NamedTuple):
    names: list[str]
    rows: int
    """How many rows come before the data."""
    warnings: list[str]


def find_header(rows: Sequence[Row]) -> Header:
    filled = {place: row for place, row in enumerate(rows) if any(map(str.strip, row))}
    if not filled:
        raise invalid_data("file", "is empty. Give a table with a header and at least one row.")
    kinds = {place: list(map(kind_of, row)) for place, row in filled.items()}
    usual = [
        usual_kind(list(each)) for each in zip_longest(*kinds.values(), fillvalue=Kind.NOTHING)
    ]

    def likeness(place: int) -> tuple[bool, int, int, int]:
        """A header names bounds, and has text where the rows below have values."""
        cells = zip(kinds[place], usual, strict=False)
        odd = sum(column in _VALUES and own not in (column, Kind.NOTHING) for own, column in cells)
        texts = (
            cell
            for cell, kind in zip(filled[place], kinds[place], strict=True)
            if kind == Kind.TEXT
        )
        pairs = count_pairs(texts) if set(kinds[place]).isdisjoint(_VALUES) or odd else 0
        return (
            RSDA_INTERVAL in map(str.strip, filled[place]),
            pairs,
            odd,
            kinds[place].count(Kind.TEXT),
        )

    scores = {place: likeness(place) for place in list(filled)[:_MOST_TITLE_ROWS]}
    place = max(scores, key=scores.__getitem__)
    values = sum(kind in _VALUES for kind in usual)
    if not any(scores[place][:2]) and 2 * scores[place][2] <= values:
        # No names where the values are, so the table starts at its first full row.
        widths = {at: len(row) - row.count(Kind.NOTHING) for at, row in kinds.items()}
        place = next(at for at, width in widths.items() if 2 * width > max(widths.values()) - 1)
        if values and not _counts_up(filled[place], kinds[place]) and not scores[place][2]:
            names = [f"column {number + 1}" for number in range(len(usual))]
            return Header(names, place, [f"No header was found, so row {place + 1} is data."])
    below = [row for at, row in filled.items() if at > place]
    names = _name_columns(filled[place], filled.get(place - 1), below)
    after = zip(kinds.get(place + 1, []), usual, strict=False)
    in_place_of_values = {own for own, column in after if column in _VALUES}
    if in_place_of_values - {Kind.NOTHING} == {Kind.TEXT}:
        return Header(names, place + 2, [f"Row {place + 2} has no values, and was taken as units."])
    return Header(names, place + 1, [])


def _latest(last: str, name: str) -> str:
    return name or last


def _counts_up(row: Row, kinds: list[Kind]) -> bool:
    """Columns that were numbered, not named: 0, 1, 2, 3 or 1, 2, 3, 4."""
    numbers = [cell.strip() for cell, kind in zip(row, kinds, strict=True) if kind == Kind.NUMBER]
    counts = ([str(first + step) for step in range(len(numbers))] for first in (0, 1))
    return not row[0].strip() and len(numbers) > 1 and numbers in counts


def _name_columns(row: Row, above: Row | None, below: list[Row]) -> list[str]:
    names = list(map(tidy, row))
    bare = [name for name in map(str.casefold, names) if name in WORDS]
    if above and len(set(bare)) < len(bare):  # a feature's name, merged over its min and max
        padded = [*map(tidy, above), *[""] * len(names)]
        features = list(accumulate(padded, _latest))
        names = [
            f"{feature} {name}" if name.casefold() in WORDS else name or own
            for name, own, feature in zip(names, padded, features, strict=False)
        ]
    longer = [each for each in below if len(each) == len(names) + 1]
    if below and len(longer) == len(below) and any(each[-1].strip() for each in longer):
        return ["", *names]  # R writes no name over its row names
    return names
