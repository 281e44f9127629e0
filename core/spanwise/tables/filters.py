"""The option `where`: conditions such as `year>=1990`. They are parsed, and never run as code."""

import operator
import re
from collections.abc import Callable, Collection
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from spanwise._engine.arrays import Flags
from spanwise.errors import Fault, InputError, invalid_parameter, listed, quoted
from spanwise.file_options import RecordOptions
from spanwise.tables.cells import MISSING_WORDS, Kind, kind_of
from spanwise.tables.dates import read_dates
from spanwise.tables.keys import CodedKeys, fold_case, resolve_case, tidy_texts
from spanwise.tables.report import Notes
from spanwise.tables.rows import Rows, whole_cells
from spanwise.tables.table import NoRecordsError, TableHead

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
_SIGN = re.compile("!=|<=|>=|==?|<|>")
# The unit to which dates are cut, by how much the condition's own date says.
_UNITS = {
    r"\d{4}": "Y",
    r"\d{4}\D?\d\d?|\d\d?\D\d{4}|[^\W\d]+\W+\d{4}": "M",
    r".*:.*|\d{10,}": "s",
    r".*": "D",
}


class Condition(NamedTuple):
    """One condition: its `text` as given, its column's place, its comparison and its value."""

    text: str
    place: int
    sign: str
    value: str


def parse_condition(text: str, head: TableHead) -> Condition:
    """Parses a condition such as `year>=1990`, on a column of `head`.

    A column's name may contain a sign too, so each sign is tried until the name before it fits.
    """
    signs = list(_SIGN.finditer(text))[:20]
    if not signs:
        raise invalid_parameter(
            "where",
            f"{quoted(text)} compares nothing. Write column=value, or use !=, <, <=, > or >=.",
        )
    sign = next((each for each in signs if head.search(text[: each.start()]) is not None), signs[0])
    place = head.find("where", text[: sign.start()], or_file=True)
    value = tidy_texts(pl.Series([text[sign.end() :]]))[0]
    value = value[1:-1] if re.fullmatch(r"""(["']).*\1""", value) else value
    return Condition(text, place, sign[0].replace("==", "="), value)


class Filter:
    """Removes from `rows` those that fail conditions. `keys` and `dates` are columns' places."""

    def __init__(
        self, rows: Rows, keys: Collection[int], dates: list[int], options: RecordOptions
    ) -> None:
        self._rows, self._keys, self._dates, self._options = rows, keys, dates, options

    def apply(self, conditions: list[Condition]) -> None:
        """Keeps the rows that meet all `conditions`, and refuses one that leaves no row."""
        # Equalities first, since they may take out rows whose cells could not be compared.
        for condition in sorted(conditions, key=lambda each: each.sign in _COMPARISONS):
            met = self._test(condition)
            if not met.any():
                names = self._rows.coded(condition.place).names
                message = (
                    f"{quoted(condition.text)} leaves no record. That column has "
                    f"{listed(names, most=10)}."
                )
                raise NoRecordsError("invalid_parameter", [Fault("where", message)])
            self._rows.keep(met)

    def _test(self, condition: Condition) -> Flags:
        """Flags the rows that meet a condition.

        An empty cell meets only `!=`, or `=` with no value.
        """
        _, place, sign, value = condition
        compare = _COMPARISONS.get(sign)
        number = _as_number(value)
        if value and self._holds_dates(condition):
            met = self._test_dates(condition, compare or operator.eq)
        elif compare is None:
            met = self._test_equality(condition)
        elif number is not None and place < len(self._rows.head.names):
            numbers = self._rows.numbers(whole_cells([place]), quietly=True)[place, 0]
            met = compare(numbers.to_numpy(), float(number))
        elif place < len(self._rows.head.names) and self._rows.head.kind(place) == Kind.NUMBER:
            raise _not_a("number", condition)
        else:
            codes, names = self._rows.coded(place)
            met = np.array([bool(name) and compare(name, value) for name in names])[codes]
        return ~met if sign == "!=" else met

    def _holds_dates(self, condition: Condition) -> bool:
        head, place = self._rows.head, condition.place
        if self._dates == [place]:
            return True
        if condition.sign not in _COMPARISONS or place == len(head.names):
            return False
        first = next((cell for cell in head.samples[place] if cell), "")
        texts = (text for text in (first, condition.value) if kind_of(text) != Kind.NUMBER)
        return any(re.match(r"\d+[-./ ]\w+[-./ ]\d+|\d{4}-\d\d$", text) for text in texts)

    def _test_dates(self, condition: Condition, compare: Callable[[Any, Any], Any]) -> Flags:
        unit = next(
            unit for form, unit in _UNITS.items() if re.fullmatch(form, condition.value, re.DOTALL)
        )
        order, rows, place = self._options.date_order, self._rows, condition.place
        try:
            limit = read_dates(pl.Series([condition.value]), unit, order, str, Notes()).timestamps[
                0
            ]
        except InputError:
            raise _not_a("date, written as 2024-01-31", condition) from None
        codes, timestamps = read_dates(
            rows.column(place), unit, order, lambda row: rows.locate(row, [place]), Notes()
        )
        met: Flags = compare(timestamps, limit)[codes]
        return met

    def _test_equality(self, condition: Condition) -> Flags:
        """Flags the equal cells. Numbers are equal by value, but among keys 007 is not 7."""
        _, place, _, value = condition
        codes, names = self._rows.coded(place)
        alike = [name for name in names if fold_case(name) == fold_case(value)]
        key_case = self._options.key_case
        resolve_case(CodedKeys(codes[:0], alike), self._rows.head.title(place), key_case, Notes())
        equal = {value} if key_case == "keep" else set(alike)
        is_key = place in self._keys or re.fullmatch(r"0\d+", value)
        number = _as_number(value)
        if number is not None and not (alike and is_key):
            equal |= {name for name in names if _as_number(name) == number}
        if not value:
            equal |= {name for name in names if name.lower() in MISSING_WORDS and not is_key}
        return np.array([name in equal for name in names])[codes]


def _as_number(text: str) -> Decimal | None:
    """Parses a number exactly, since long ids differ beyond the digits of a float."""
    try:
        number = Decimal(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def _not_a(wanted: str, condition: Condition) -> InputError:
    return invalid_parameter("where", f"{quoted(condition.text)} must compare with a {wanted}.")
