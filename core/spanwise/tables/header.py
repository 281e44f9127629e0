"""Finds the header among a table's first rows, below any title."""

import re
from collections.abc import Sequence
from itertools import accumulate, zip_longest
from typing import NamedTuple

from spanwise.errors import invalid_data, invalid_parameter
from spanwise.tables.bound_names import WORDS, count_pairs
from spanwise.tables.cells import Kind, kind_of, tidy, usual_kind

Row = Sequence[str]

RSDA_INTERVAL = "$I"
ID_NAMES = ("id", "ids", "name", "names")
_MOST_TITLE_ROWS = 50
_VALUES = (Kind.NUMBER, Kind.INTERVAL)
_YEAR = re.compile(r"(1[89]|20)\d\d")
_IF_NOT = "If that is wrong, set header_row."


class Header(NamedTuple):
    names: list[str]
    rows: int
    """How many rows come before the data."""
    warnings: list[str]


def find_header(rows: Sequence[Row], number: int | None) -> Header:
    """`number` is the header's row if the caller has said, counting from 1; 0 if there is none."""
    top = _Top(rows)
    if number is not None and number != 0 and number - 1 not in top.rows:
        raise invalid_parameter(
            "header_row", f"must be a filled row among the first {len(rows)}, or 0 for no header."
        )
    place, is_header = top.guess() if number is None else (max(0, number - 1), number > 0)
    if not is_header:
        names = [f"column {at + 1}" for at in range(len(top.usual))]
        said = [f"No header was found, so row {place + 1} is data. {_IF_NOT}"] * (number is None)
        return Header(names, place, said)
    header = top.read(place)
    if number is None and sum(top.is_data(at) for at in top.rows if at < place) > 1:
        header.warnings.append(f"The rows above row {place + 1} were taken as a title. {_IF_NOT}")
    return header


class _Top:
    """The filled ones among a table's first rows, by their places."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = {
            at: list(map(tidy, row)) for at, row in enumerate(rows) if "".join(row).strip()
        }
        if not self.rows:
            raise invalid_data("file", "is empty. Give a table with a header and at least one row.")
        self.kinds = {at: list(map(kind_of, row)) for at, row in self.rows.items()}
        with_values = [row for row in self.kinds.values() if not set(row).isdisjoint(_VALUES)]
        columns = zip_longest(*with_values or self.kinds.values(), fillvalue=Kind.NOTHING)
        self.usual = [usual_kind(list(column)) for column in columns]
        self.values = [at for at, kind in enumerate(self.usual) if kind in _VALUES]

    def guess(self) -> tuple[int, bool]:
        """The table's first row, and whether it is a header."""
        scores: dict[int, tuple[bool, int, int, int]] = {}
        for place in list(self.rows)[:_MOST_TITLE_ROWS]:
            if self.is_data(place) and any(any(score[:2]) for score in scores.values()):
                break  # so that a second table below cannot win
            scores[place] = self._likeness(place)
        place = max(scores, key=scores.__getitem__)
        if any(scores[place][:2]) or 2 * scores[place][2] > len(self.values):
            return place, True
        # No names where the values are, so the table starts at its first full row.
        widths = {at: len(row) - row.count(Kind.NOTHING) for at, row in self.kinds.items()}
        place = next(at for at, width in widths.items() if 2 * width >= max(widths.values()))
        return place, not self.is_data(place) or self._has_numbers_for_names(place)

    def is_data(self, place: int) -> bool:
        found = [kind for kind in self._over_values(self.kinds[place]) if kind != Kind.NOTHING]
        return 2 * len(found) >= len(self.values) > 0 and not self._odd(place)

    def read(self, place: int) -> Header:
        names, warnings, last = self.rows[place], [], place
        following = self.rows.get(place + 1, [""])
        if merged := self._under_merged_cells(place):
            keys = following[: self.values[0]]  # pandas names its index in a row of its own
            if any(keys) and not any(names[: len(keys)] + following[len(keys) :]):
                merged[: len(keys)], last = keys, place + 1
            names = merged
        if last == place and self._is_units(place + 1):
            warnings.append(f"Row {place + 2} has no values, and was taken as units.")
            last = place + 1
        below = [row for at, row in self.rows.items() if at > last]
        if {len(row) for row in below} == {len(names) + 1} and any(row[-1] for row in below):
            names = ["", *names]
            warnings.append(
                "Each row has one cell more than the header, so the first was taken as its name, "
                "as R writes it. If not, put quotes around values that contain the separator."
            )
        return Header(names, last + 1, warnings)

    def _over_values(self, cells: Sequence[Kind]) -> list[Kind]:
        return [cells[at] for at in self.values if at < len(cells)]

    def _odd(self, place: int) -> int:
        """Its cells that are not what their column of values usually holds."""
        pairs = zip(
            self._over_values(self.kinds[place]), self._over_values(self.usual), strict=False
        )
        return sum(own not in (usual, Kind.NOTHING) for own, usual in pairs)

    def _likeness(self, place: int) -> tuple[bool, int, int, int]:
        """A header names bounds, and has text where the rows below have values."""
        row, kinds = self.rows[place], self.kinds[place]
        over = self.values or range(len(row))
        pairs = count_pairs(row[at] for at in over if at < len(row) and kinds[at] == Kind.TEXT)
        return RSDA_INTERVAL in row, pairs, self._odd(place), kinds.count(Kind.TEXT)

    def _has_numbers_for_names(self, place: int) -> bool:
        """Such as years, or the 0, 1, 2, 3 of columns that were never named."""

        def numbers(at: int) -> list[str]:
            return [
                cell for column, cell in enumerate(self.rows[at]) if cell and column in self.values
            ]

        row, own = self.rows[place], numbers(place)
        if row[0].casefold() in ID_NAMES:
            return True
        years = [at for at in self.rows if all(map(_YEAR.fullmatch, numbers(at)))]
        if years == [place] and len(self.rows) > 1:
            return True
        counts_from = [
            first for first in (0, 1) if own == [str(first + n) for n in range(len(own))]
        ]
        return len(own) > 1 and bool(counts_from) and (not row[0] or counts_from == [0])

    def _under_merged_cells(self, place: int) -> list[str] | None:
        """The names with the feature's name from the row above, if only that tells them apart."""
        names, above = self.rows[place], self.rows.get(place - 1, [])
        padded = [*above, *[""] * len(names)]
        features = list(accumulate(padded, _latest))
        own = {at: names[at] for at in self.values if at < len(names) and names[at]}
        whole = {at: f"{features[at]} {name}".strip() for at, name in own.items()}
        bare = all(name.casefold().rstrip(".") in WORDS for name in own.values())
        needed = bare or len(set(own.values())) < len(own)
        if not (needed and any(padded[at] for at in own) and len(set(whole.values())) == len(own)):
            return None
        return [whole.get(at) or name or padded[at] for at, name in enumerate(names)]

    def _is_units(self, place: int) -> bool:
        """Words where the values should be, and no object's name beside them."""
        row = self.rows.get(place, [])
        units = [row[at] for at in self.values if at < len(row) and row[at]]
        names = [cell for at, cell in enumerate(row) if at not in self.values]
        return (
            any(kind_of(cell) == Kind.TEXT or cell == "-" for cell in units)
            and not any(re.match(r"\W*\d", cell) for cell in units)
            and all(cell.casefold() in ("", "-", "unit", "units") for cell in names[:1])
            and (bool(names) or all(kind_of(cell) == Kind.TEXT for cell in units))
        )


def _latest(last: str, name: str) -> str:
    return name or last
