"""Finds the header among a table's first rows, below any title."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, islice, zip_longest
from typing import NamedTuple

from spanwise.errors import counted, invalid_data, invalid_parameter
from spanwise.tables.bound_names import WORDS, count_pairs
from spanwise.tables.cells import Kind, is_value, kind_of, tidy, usual_kind

Row = Sequence[str]

ID_NAMES = ("id", "ids", "name", "names")
MOST_TITLE_ROWS = 120
RSDA_MARKER = re.compile(r"\$([A-Za-z])(?:\.\d+)?")
"""Starts each variable in RSDA's files, and gives its type: `$I` for an interval."""

_MOST_UNIT_ROWS = 2
_DATE = re.compile(r"\d+[-./]\d+[-./]\d")
_COLUMN_TYPE = re.compile(r"\d+[sdn]")  # RDB's width and type, under each name
_DATE_THEN_TIME = re.compile(r"^[\d./-]+[-./]\d+\t\d\d?:\d\d")
_VALUES = (Kind.NUMBER, Kind.INTERVAL)
_YEAR = re.compile(r"(1[89]|20)\d\d")
_IF_NOT = "If that is wrong, set header_row."


class Header(NamedTuple):
    """A table's column names, and where they and the data lie."""

    names: list[str]
    above: int
    """How many rows come before the names."""
    rows: int
    """How many rows come before the data."""
    lines: list[Row]
    """The row of names, and the filled ones below it that are no data."""
    title: list[Row]
    """The filled rows above that."""
    values: list[int]
    """The columns that hold numbers or intervals."""
    warnings: list[str]


class _HeaderScore(NamedTuple):
    """How much a row looks like the header, with the weightiest sign first."""

    is_rsda: bool
    names_each_column: bool
    pairs: int
    words_over_values: int
    words: int
    is_near_data: bool
    touches_next_row: bool


def find_header(rows: Sequence[Row], number: int | None, spaced: bool = False) -> Header:
    """Finds the header among a table's first `rows`.

    Args:
        number: The header's row if the caller has said, counting from 1; 0 if there is none.
        spaced: Whether spaces part the cells, so that a comment's words look like names.
    """
    top = _FirstRows(rows, ("#", "%") if spaced else ("#",))
    if number is not None and number != 0 and number - 1 not in top.rows:
        raise invalid_parameter(
            "header_row", f"must be a filled row among the first {len(rows)}, or 0 for no header."
        )
    place, is_header = top.guess() if number is None else (max(0, number - 1), number > 0)
    if not is_header or (number is None and spaced and top.is_remark(place)):
        place = next((at for at in top.rows if at >= place and not top.is_comment(at)), place)
        width = max(len(row) for at, row in top.rows.items() if at >= place)
        names = [f"column {at + 1}" for at in range(width)]
        said = []
        if number is None:
            said.append(f"No header was found, so row {place + 1} is data. {_IF_NOT}")
        return Header(names, place, place, [], [], top.values, said)
    header = top.read(place)
    if number is None and sum(top.is_data(at) for at in top.rows if at < place) > 1:
        header.warnings.append(f"The rows above row {place + 1} were taken as a title. {_IF_NOT}")
    return header


def is_rsda_interval(name: str) -> bool:
    """Returns whether a column's name is RSDA's marker for an interval."""
    marker = RSDA_MARKER.fullmatch(name)
    return marker is not None and marker[1] in "Ii"


class _FirstRows:
    """The filled ones among a table's first rows, by their places."""

    def __init__(self, rows: Sequence[Row], comment_marks: tuple[str, ...]) -> None:
        self._marks = comment_marks
        self.rows = {
            at: list(map(tidy, row)) for at, row in enumerate(rows) if "".join(row).strip()
        }
        if not self.rows:
            raise invalid_data("file", "is empty. Give a table with a header and at least one row.")
        self.kinds = {at: list(map(kind_of, row)) for at, row in self.rows.items()}
        with_values = [row for row in self.kinds.values() if not set(row).isdisjoint(_VALUES)]
        data = with_values or list(self.kinds.values())
        # The later rows give the width, since a long title may have numbers of its own.
        widths = [len(row) for row in data[len(data) // 2 :]]
        self.width = Counter(widths).most_common(1)[0][0]
        columns = islice(zip_longest(*data, fillvalue=Kind.MISSING), max(widths))
        self.usual = [usual_kind(list(column)) for column in columns]
        self.values = [at for at, kind in enumerate(self.usual) if kind in _VALUES]

    def guess(self) -> tuple[int, bool]:
        """Guesses the table's first row, and whether that is a header."""
        scores: dict[int, _HeaderScore] = {}
        places = list(self.rows)
        names_bounds = False
        for order, place in enumerate(places[:MOST_TITLE_ROWS]):
            if self.is_data(place) and names_bounds:
                break  # so that a second table below cannot win
            scores[place] = score = self._score(place, places[order + 1 : order + 3])
            names_bounds |= score.is_rsda or score.pairs > 0
        place = max(scores, key=scores.__getitem__)
        best = scores[place]
        if best.is_rsda or best.pairs or 2 * best.words_over_values > len(self.values):
            return place, True
        # No names where the values are, so the table starts at its first full row.
        widths = {at: len(row) - row.count(Kind.MISSING) for at, row in self.kinds.items()}
        place = next(at for at, width in widths.items() if 2 * width >= max(widths.values()))
        return place, not self.is_data(place) or self._has_numbers_for_names(place)

    def is_comment(self, place: int) -> bool:
        """Returns whether a row starts with a comment mark, and is no data."""
        return self.rows[place][0].startswith(self._marks) and not self.is_data(place)

    def is_remark(self, place: int) -> bool:
        """Returns whether a row is a lone comment mark, and then not one word for each column."""
        row = self.rows[place]
        return row[0] in self._marks and len(row) not in (self.width, self.width + 1)

    def is_data(self, place: int) -> bool:
        """Returns whether a row fills at least half the columns of values, each as is usual."""
        found = [kind for kind in self._over_values(self.kinds[place]) if kind != Kind.MISSING]
        return 2 * len(found) >= len(self.values) > 0 and not self._count_unusual(place)

    def read(self, place: int) -> Header:
        """Reads the header at `place`, with any second row of names and any rows of units."""
        names = self.rows[place]
        warnings = []
        last = place  # the header's last row
        is_commented_out = names[0] in self._marks and len(names) == self.width + 1
        if is_commented_out:
            names = names[1:]
        if merged := self._under_merged_cells(place):
            names = merged
        elif merged := self._above_features(place):
            names, last = merged, self._next(place)
            warnings.append(
                f"Row {place + 1} names the bounds, and row {last + 1} their "
                f"{counted(count_pairs(names), 'feature')}."
            )
        index = self._index_names(self._next(last)) if merged else []
        if index and (last > place or not any(self.rows[place][: len(index)])):
            names[: len(index)], last = index, self._next(last)
        for _ in range(_MOST_UNIT_ROWS):
            if self._is_units(self._next(last)):
                last = self._next(last)
                warnings.append(f"Row {last + 1} has no values, and was taken as units.")
        if self._has_row_names([row for at, row in self.rows.items() if at > last], len(names)):
            if _DATE_THEN_TIME.search("\t".join(self.rows[self._next(last)])):
                raise invalid_data(
                    "file",
                    "has a date and its time in two cells, with one name for both. Add a name for "
                    "the time to the header, or save the table as CSV.",
                )
            names = ["", *names]
            warnings.append(
                "Each row has one cell more than the header, so the first was taken as its name, "
                "as R writes it. If not, put quotes around values that contain the separator."
            )
        lines: list[Row] = [row for at, row in self.rows.items() if place <= at <= last]
        title: list[Row] = [row for at, row in self.rows.items() if at < place]
        return Header(names, place, last + 1, lines, title, self.values, warnings)

    def _next(self, place: int) -> int:
        """The filled row after it. Some files have an empty row after each."""
        return next((at for at in self.rows if at > place), place + 1)

    @staticmethod
    def _has_row_names(rows: list[list[str]], width: int) -> bool:
        """Returns whether each row has one cell more than the header, and not as a remark."""
        if {len(row) for row in rows} != {width + 1} or not any(row[-1] for row in rows):
            return False
        return len({row[0] for row in rows}) == len(rows) or any(is_value(row[-1]) for row in rows)

    def _index_names(self, place: int) -> list[str]:
        """Returns the index's names, if this is the row that pandas gives them in a header."""
        row, first = self.rows.get(place, []), self.values[0]
        return row[:first] if any(row[:first]) and not any(row[first:]) else []

    def _over_values(self, cells: Sequence[Kind]) -> list[Kind]:
        return [cells[at] for at in self.values if at < len(cells)]

    def _count_unusual(self, place: int) -> int:
        """Counts a row's cells that are not what their column of values usually holds."""
        pairs = zip(
            self._over_values(self.kinds[place]), self._over_values(self.usual), strict=False
        )
        return sum(own not in (usual, Kind.MISSING) for own, usual in pairs)

    def _score(self, place: int, following: list[int]) -> _HeaderScore:
        """Scores a row as a header, which names bounds and has text above the values."""
        row, kinds = self.rows[place], self.kinds[place]
        over = self.values or range(len(row))
        pairs = count_pairs(row[at] for at in over if at < len(row) and kinds[at] == Kind.TEXT)
        odd = self._count_unusual(place)
        widest = self.width + 1 if row[0] in self._marks else self.width
        fits = self.width - 1 <= len(row) <= widest
        return _HeaderScore(
            any(map(is_rsda_interval, row)) and not self.is_data(place),
            fits and (pairs > 0 or 2 * odd > len(self.values) > 0),
            pairs,
            odd,
            kinds.count(Kind.TEXT),
            any(map(self.is_data, following)),
            place + 1 in self.rows,
        )

    def _has_numbers_for_names(self, place: int) -> bool:
        """Returns whether a row's numbers are names: years, or the 0, 1, 2 of unnamed columns."""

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
        spaced = self.rows.get(place - 2, []) if place + 1 not in self.rows else []
        names, above = self.rows[place], self.rows.get(place - 1, spaced)
        padded = [*above, *[""] * len(names)]
        features = list(accumulate(padded, _latest))
        own = {at: names[at] for at in self.values if at < len(names) and names[at]}
        whole = {at: f"{features[at]} {name}".strip() for at, name in own.items()}
        bare = all(name.casefold().rstrip(".") in WORDS for name in own.values())
        needed = bare or len(set(own.values())) < len(own)
        if not (needed and any(padded[at] for at in own) and len(set(whole.values())) == len(own)):
            return None
        return [whole.get(at) or name or padded[at] for at, name in enumerate(names)]

    def _above_features(self, place: int) -> list[str] | None:
        """The names with the feature's name from the row below, as in `High` above `AAA`."""
        below = self._next(place)
        bounds, features = self.rows[place], self.rows.get(below, [])
        if not self.values or len(features) <= self.values[-1]:
            return None
        spread = list(accumulate([*bounds, *[""] * len(features)], _latest))
        own = [spread[at] for at in self.values]
        whole = {at: f"{features[at]} {spread[at]}" for at in self.values if features[at]}
        is_needed = len(set(own)) < len(own) or self._index_names(self._next(below))
        has_bounds = count_pairs(name for name in set(own) if name.casefold().rstrip(".") in WORDS)
        if not (is_needed and has_bounds and len(set(whole.values())) == len(own)):
            return None
        if self.is_data(below) and len({features[at] for at in whole}) * len(set(own)) != len(own):
            return None
        return [whole.get(at) or name or spread[at] for at, name in enumerate(features)]

    def _is_units(self, place: int) -> bool:
        """Returns whether a row has words where the values should be, and no object's name."""
        row = self.rows.get(place, [])
        units = [row[at] for at in self.values if at < len(row) and row[at]]
        names = [at for at in range(len(row)) if at not in self.values]
        if row and all(map(_COLUMN_TYPE.fullmatch, row)):
            return True
        return (
            any(kind_of(cell) == Kind.TEXT or cell == "-" for cell in units)
            and not any(re.match(r"\W*\d", cell) for cell in units)
            and not any(_DATE.match(row[at]) for at in names)
            and all(self._names_no_object(row[at], at) for at in names[:1])
            and (bool(names) or all(kind_of(cell) == Kind.TEXT for cell in units))
        )

    def _names_no_object(self, cell: str, column: int) -> bool:
        """Returns whether a cell is a word such as `units`, or `UTC` above dates."""
        last = list(self.rows.values())[-1]
        is_over_dates = column < len(last) and _DATE.match(last[column])
        return cell.casefold() in ("", "-", "unit", "units") or bool(
            is_over_dates and not re.search(r"\d", cell.partition(" since ")[0])
        )


def _latest(last: str, name: str) -> str:
    return name or last
