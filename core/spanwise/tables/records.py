"""Raw records, read from a table: their values, their keys, their dates and their classes."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from spanwise.arrays import Flags
from spanwise.errors import MAX_FAULTS, Fault, InputError, invalid_data, invalid_parameter, quoted
from spanwise.groups import first_appearances
from spanwise.tables.cells import Kind
from spanwise.tables.dates import read_months
from spanwise.tables.grouping import Coded, combine, feature_periods, object_periods
from spanwise.tables.numbers import parse_numbers
from spanwise.tables.report import counted, listed
from spanwise.tables.table import ROW, Table, encode
from spanwise.tables.totals import count_data_rows


class Wanted(NamedTuple):
    """Columns, by name; and whether nothing but the year of a date matters."""

    keys: Sequence[str]
    values: Sequence[str] | None
    classes: str | None
    dates: str | None
    years_only: bool


class Records:
    def __init__(
        self, table: Table, wanted: Wanted, decimal: str | None, order: str | None, missing: str
    ) -> None:
        self._table = table
        self.warnings: list[str] = []
        keys = list(dict.fromkeys(table.find("group_by", name) for name in wanted.keys))
        classes = None if wanted.classes is None else table.find("class_column", wanted.classes)
        dates = None if wanted.dates is None else table.find("date_column", wanted.dates)
        texts = [at for at in (*keys, classes, dates) if at is not None]
        numbers = self._choose_values(wanted.values, texts)
        unused = (at for at in range(len(table.names)) if at not in texts and at not in numbers)
        self.ignored = [table.title(at) for at in unused if table.names[at] or any(table.cells(at))]
        self.class_title = None if classes is None else table.title(classes)

        frame, values = self._read(numbers, texts, decimal)
        coded = {at: Coded(*encode(frame[str(at)])) for at in {*keys, classes} if at is not None}
        gaps, months = self._missing_keys({at: coded[at] for at in keys}), np.empty(0)
        if dates is not None:
            months = read_months(
                frame[str(dates)], order, wanted.years_only, partial(self._locate, dates)
            )
            gaps[dates] = np.isnan(months)
        kept = self._without_gaps(gaps, missing)
        self.values = {table.title(at): column.to_numpy()[kept] for at, column in values.items()}
        self._keys = [_keep(coded[at], kept) for at in keys]
        self._classes = None if classes is None else _keep(coded[classes], kept)
        self._months = months if dates is None else months[kept]

    def objects(self, period: str | None) -> Coded:
        by_date = [object_periods(self._months.astype(np.int64), period)] if period else []
        return combine(self._keys + by_date)

    def periods(self, period: str | None, within: str | None) -> Coded | None:
        return feature_periods(self._months.astype(np.int64), period, within) if period else None

    def classes(self, objects: Coded) -> list[str] | None:
        """Each object's class, which all its records must agree on."""
        if self._classes is None:
            return None
        codes, names = self._classes
        own = np.empty(len(objects.names), np.int64)
        own[objects.codes] = codes
        for at in np.flatnonzero(own[objects.codes] != codes)[:1]:
            group = objects.codes[at]
            raise invalid_parameter(
                "class_column",
                f"group {quoted(objects.names[group])} has both {quoted(names[codes[at]])} and "
                f"{quoted(names[own[group]])}. Use a column that is the same within each group.",
            )
        return [names[code] for code in own.tolist()]

    def _choose_values(self, names: Sequence[str] | None, taken: list[int]) -> list[int]:
        table = self._table
        if names:
            return list(dict.fromkeys(table.find("columns", name) for name in names))
        free = [at for at in range(len(table.names)) if at not in taken]
        # An unnamed column of numbers is the row numbers that R and pandas write.
        numbers = [at for at in free if table.kinds[at] == Kind.NUMBER and table.names[at]]
        if unsure := [table.title(at) for at in free if table.might_be_numbers(at)]:
            self.warnings.append(
                f"Left out, as their first rows are not plain numbers: {listed(unsure)}. "
                "Name them in columns to use them."
            )
        if not numbers:
            raise invalid_data(
                "file",
                f"has no column of plain numbers among {listed(map(table.title, free))}. "
                "Write numbers without units, and name their columns in columns.",
            )
        if len({table.title(at) for at in numbers}) < len(numbers):
            raise invalid_data("file", "has two columns of one name. Give each its own.")
        return numbers

    def _read(
        self, numbers: list[int], texts: list[int], decimal: str | None
    ) -> tuple[pl.DataFrame, dict[int, pl.Series]]:
        """The rows above any totals, and their columns of numbers."""
        frame = self._frame = self._table.read(numbers, texts)
        cells = {at: frame[str(at)] for at in numbers}
        values = parse_numbers(cells, decimal, self._table.separator, self._locate)
        count = count_data_rows(frame, values.values(), self.warnings)
        return frame[:count], {at: column[:count] for at, column in values.items()}

    def _missing_keys(self, keys: dict[int, Coded]) -> dict[int, Flags]:
        self.warnings += [
            f"'NA' in column {quoted(self._table.title(at))} was taken as the name of a group."
            for at, key in keys.items()
            if "NA" in key.names
        ]
        return {at: key.codes == key.names.index("") for at, key in keys.items() if "" in key.names}

    def _without_gaps(self, gaps: dict[int, Flags], missing: str) -> Flags | slice:
        """The records that have every key and a date."""
        gaps = {at: found for at, found in gaps.items() if found.any()}
        if not gaps:
            return slice(None)
        kept: Flags = ~np.any(list(gaps.values()), axis=0)
        if missing != "drop" or not kept.any():
            message = "is empty, so the record has no group. Fill it in, or set missing to drop."
            rows = (
                (at, row)
                for at, found in gaps.items()
                for row in np.flatnonzero(found)[:MAX_FAULTS]
            )
            raise InputError("invalid_data", (Fault(self._locate(*at), message) for at in rows))
        self.warnings.append(f"{counted(int((~kept).sum()), 'record')} with no group left out.")
        return kept

    def _locate(self, place: int, row: int) -> str:
        return f"row {self._frame[ROW][int(row)]}, column {quoted(self._table.title(place))}"


def _keep(coded: Coded, kept: Flags | slice) -> Coded:
    if isinstance(kept, slice):
        return coded
    codes, firsts = first_appearances(coded.codes[kept])
    return Coded(codes, [coded.names[code] for code in coded.codes[kept][firsts].tolist()])
