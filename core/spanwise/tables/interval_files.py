"""Reads a file in which each row is an object, and its cells are intervals or their bounds."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from spanwise.arrays import Floats
from spanwise.choices import DECIMALS, LAYOUTS
from spanwise.errors import check_optional_choice, invalid_parameter, quoted
from spanwise.intervals import Intervals
from spanwise.parallel import in_parallel
from spanwise.tables.cells import INTERVALS, IS_NUMBER, are_bare_pairs
from spanwise.tables.columns import Roles, assign_roles
from spanwise.tables.formats import format_of, open_table
from spanwise.tables.formats.own_json import read_json
from spanwise.tables.numbers import parse_numbers
from spanwise.tables.repairs import check_repairs, repair
from spanwise.tables.report import Reading
from spanwise.tables.table import ROW, Table, tidy_texts
from spanwise.tables.totals import count_data_rows

_CELLS_AT_ONCE = 2**19


def read_intervals(
    path: str | PathLike[str],
    *,
    id_column: str | None = None,
    class_column: str | None = None,
    ignore_columns: Sequence[str] = (),
    layout: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    missing: str = "error",
    inverted: str = "error",
    decimal: str | None = None,
    max_bytes: int | None = None,
) -> Reading:
    """The intervals in delimited text, Excel, Parquet, JSON, RSDA's CSV or SODAS XML.

    `max_bytes` limits what the file may unpack to. docs/data.md describes the other options.
    """
    check_repairs(missing, inverted)
    check_optional_choice("layout", layout, LAYOUTS)
    check_optional_choice("decimal", decimal, DECIMALS)
    if format_of(Path(path)) == "json":
        for_tables = {
            "id_column": id_column,
            "class_column": class_column,
            "layout": layout,
            "header_row": header_row,
            "ignore_columns": ignore_columns or None,
            "sheet": sheet,
            "decimal": decimal,
        }
        for option, value in for_tables.items():
            if value is not None:
                raise invalid_parameter(option, "is for tables, and this is JSON. Leave it out.")
        return read_json(Path(path), missing, inverted, max_bytes)
    table = open_table(Path(path), sheet, header_row, max_bytes)
    roles = assign_roles(table, id_column, class_column, layout, decimal, ignore_columns)
    return _Rows(table, roles).read(missing, inverted, decimal)


class _Rows:
    def __init__(self, table: Table, roles: Roles) -> None:
        self._table, self._roles = table, roles
        apart = [at for f in roles.features if f.lower != f.upper for at in (f.lower, f.upper)]
        joined = [f.lower for f in roles.features if f.lower == f.upper]
        named = [at for at in (roles.ids, roles.classes) if at is not None]
        self._frame = table.read(apart, joined + named)

    def read(self, missing: str, inverted: str, decimal: str | None) -> Reading:
        table, roles = self._table, self._roles
        cells = {
            (feature, side): column
            for feature, pair in enumerate(roles.features)
            for side, column in enumerate(self._sides(pair.lower, pair.upper))
        }
        numbers = parse_numbers(
            cells, decimal, table.separator, lambda at, row: self._locate(row, *at)
        )
        warnings = table.warnings + roles.warnings
        count = count_data_rows(self._frame, numbers.values(), warnings)
        columns = [column[:count] for column in numbers.values()]
        fixed = repair(_side_by_side(columns), missing, inverted, self._locate)
        kept = np.arange(count)[fixed.kept]
        ids, classes = (
            None if at is None else tidy_texts(self._frame[str(at)].gather(kept)).to_list()
            for at in (roles.ids, roles.classes)
        )
        if ids is None and fixed.changes.objects_dropped:  # so that they still match the file
            ids = list(map(str, kept))
        names = [pair.name for pair in roles.features]
        return Reading(
            Intervals.from_pairs(
                fixed.bounds, ids=ids, features=names, classes=classes, copy=False
            ),
            [list(map(table.title, dict.fromkeys(pair[1:]))) for pair in roles.features],
            None if roles.ids is None else table.title(roles.ids),
            None if roles.classes is None else table.title(roles.classes),
            roles.ignored,
            fixed.changes,
            warnings + fixed.warnings,
        )

    def _sides(self, lower: int, upper: int) -> list[pl.Series]:
        if lower != upper:
            return [self._frame[str(lower)], self._frame[str(upper)]]
        # What is no interval stays as it is: a single value, nothing, or a fault to be named.
        text = pl.col(str(lower)).cast(pl.String).str.normalize("NFKC").str.strip_chars()
        # Among intervals written in another way, 2,5 is a single value.
        single = text.str.contains(IS_NUMBER.pattern) & ~pl.lit(
            are_bare_pairs(self._table.cells(lower))
        )
        found = self._frame.select(whole=text, split=pl.when(~single).then(text))
        sides = [pl.Series([None], dtype=pl.String).new_from_index(0, len(found))] * 2
        for pattern in INTERVALS:
            if sides[0].null_count() > found["split"].null_count():
                groups = found["split"].str.extract_groups(pattern).struct.unnest()
                sides = [side.fill_null(new) for side, new in zip(sides, groups, strict=True)]
        return [side.fill_null(found["whole"]) for side in sides]

    def _locate(self, row: int, feature: int, side: int | None) -> str:
        pair, record = self._roles.features[feature], self._frame.row(int(row), named=True)
        name = record.get(str(self._roles.ids))
        who = f" ({quoted(str(name).strip())})" if name else ""
        places = pair[1:] if side is None else [pair[1:][side]]
        titles = dict.fromkeys(quoted(self._table.title(at)) for at in places)
        return f"row {record[ROW]}{who}, column {' and '.join(titles)}"


def _side_by_side(columns: list[pl.Series]) -> Floats:
    """n x p x 2, with NaN for null. A few rows at a time, so that no column is copied whole."""
    frame = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    rows, step = np.empty(frame.shape), max(1, _CELLS_AT_ONCE // frame.width)

    def work(start: int, stop: int) -> None:
        for first in range(start, stop, step):
            part = slice(first, min(first + step, stop))
            rows[part] = frame[part].to_numpy(order="c")

    in_parallel(work, len(rows), 10 * rows.size)
    return rows.reshape(len(rows), -1, 2)
