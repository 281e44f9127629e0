"""Reads a column of dates. pandas parses them; this settles the forms that it could misread."""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from spanwise._engine.arrays import Flags, Ints
from spanwise.errors import MAX_FAULTS, Fault, InputError, invalid_parameter, quoted
from spanwise.tables.cells import is_missing
from spanwise.tables.keys import CodedKeys, combine, factorize, tidy_texts
from spanwise.tables.report import Notes

Timestamps = NDArray[np.datetime64]

_ISO_OR_EMPTY = r"^(?:[0-9]{4}-[0-9]{2}-[0-9]{2})?$"
_CLOCK = r"(?:t|,?\s+)(\d\d?):(\d\d)?:?(\d\d)?(?:[.,]\d+)?\s*(?:([ap])\.?m)?.*$"
_THREE_NUMBERS = r"^(?:[a-z]+\.?,?\s+)?(\d\d?)[\s./-]+(\d\d?)[\s./-]+(\d\d|\d{4})\.?$"
_IN_ORDER = {"dmy": "$3-$2-$1", "mdy": "$3-$1-$2", "ymd": "$1-$2-$3"}
_WRITTEN_OUT = {
    r"^(\d{6,})\.0$": "$1",
    r"^(\d\d?)\.(\d{4})$": "$2-$1",
    r"^\d{4}\.(?:00?|1[3-9]|[2-9]\d|\d{3,})$": "",  # a share of the year, and no month
    r"^(\d{4})(\d\d)(\d\d)[t :]?(\d\d):?(\d\d)?:?(\d\d)?z?$": "$1-$2-$3 $4:$5:$6",
    r"^(\d{4})(\d\d)(\d\d)\b": "$1-$2-$3",
    r"^(\d{4})m?(\d\d)$": "$1-$2",
    r"^([a-z]+)[\s./-]+(\d\d)$": "1 $1 $2",  # Jan-05, as Excel writes a month
    r"/\d{4}-\d\d-\d\d$": "",  # the end of a period, as pandas writes a week
}
_DAY_OF_YEAR = re.compile(r"(?i)^(doy|yday|jday)$|day.?of.?(the.?)?year|julian")
_SERIAL = r"^\d{5}(?:[.,]\d+)?$"
_EXCEL_EPOCH = np.datetime64("1899-12-30", "s")
_SECONDS_PER_DAY = 86_400


class Dates(NamedTuple):
    """A column of dates, with each distinct date stored once."""

    codes: Ints
    """Each record's index into `timestamps`."""
    timestamps: Timestamps
    """The dates and times, each in its own time zone, or NaT for none."""

    @property
    def gaps(self) -> Flags:
        """Whether each record lacks a date."""
        return np.isnat(self.timestamps)[self.codes]


def read_dates(
    column: pl.Series, unit: str, order: str | None, locate: Callable[[int], str], notes: Notes
) -> Dates:
    """Parses the dates in `column`, cut to whole `unit`s: NumPy's Y, M, D, h or s.

    `order` is the option `date_order`, and `locate` names a row for a message.
    """
    if column.dtype in (pl.Date, pl.Datetime):
        if column.dtype == pl.Datetime:
            column = column.dt.replace_time_zone(None)
            column = column if unit in "hs" else column.dt.date()
        codes, values = factorize(column.dt.truncate("1h") if unit == "h" else column)
        return Dates(codes, values.to_numpy().astype(f"M8[{unit}]"))

    codes, values = factorize(column if unit == "s" else _without_minutes(column, unit))
    spellings = tidy_texts(values)
    texts = spellings.str.normalize("NFKC").str.to_lowercase()
    given = ~is_missing(spellings).to_numpy()

    def refuse(which: Flags, problem: str) -> None:
        if which.any():
            rows = np.flatnonzero(which[codes])[:MAX_FAULTS].tolist()
            faults = (Fault(locate(at), f"{quoted(str(column[at]))} {problem}") for at in rows)
            raise InputError("invalid_data", faults)

    if 2 * texts.str.contains(_SERIAL).sum() > given.sum():
        readings = [_from_serials(texts)]
        notes.count("Read as Excel's serial dates", "cell", given[codes].sum(), spellings[0])
    else:
        readings = _readings(texts, unit, order)
    best, *others = sorted((each.astype(f"M8[{unit}]") for each in readings), key=_count_gaps)
    refuse(given & np.isnat(best), "is not a date. Write it as 2024-01-31, or 2024-01-31 14:00.")
    for other in others:
        if _count_gaps(other) == _count_gaps(best):
            doubt = "can be read in two ways, as can every date. Set date_order to dmy, mdy or ymd."
            refuse(given & (other != best), doubt)
    return Dates(codes, best)


def join_date_parts(
    parts: list[CodedKeys], second_name: str, unit: str, locate: Callable[[int], str]
) -> Dates:
    """Does as `read_dates`, from columns of year and month, and perhaps day and hour.

    If `second_name` says so, the second is the day of the year, in place of the month and the day.
    """
    counts_days = bool(_DAY_OF_YEAR.search(second_name))
    size = len(parts) + 1 if counts_days else len(parts)
    if not "YMDh".index(unit) < size <= 4:
        finding = "too many columns" if size > 4 else "too few columns for these periods"
        raise invalid_parameter("date_parts", f"has {finding}. Give year, month, day and hour.")
    codes, names = combine(parts)
    form = {2: "{}-{}", 3: "{}-{}-{}", 4: "{}-{}-{} {}:00"}[size]
    numbers = ([name.removesuffix(".0") for name in each] for each in zip(*names, strict=True))
    if counts_days:
        numbers = ([year, *_month_and_day(year, day), *hour] for year, day, *hour in numbers)
    texts = pl.Series([form.format(*each) if all(each) else "" for each in numbers])
    found = read_dates(texts, unit, "ymd", lambda at: locate(int(np.argmax(codes == at))), Notes())
    return Dates(found.codes[codes], found.timestamps)


def _month_and_day(year: str, day: str) -> list[str]:
    """Converts a day of the year. If there is no such day, returns parts that make no date."""
    with suppress(ValueError, OverflowError):
        found = date(int(year), 1, 1) + timedelta(int(day) - 1)
        if found.year == int(year):
            return [str(found.month), str(found.day)]
    return ["day", day]


def _count_gaps(timestamps: Timestamps) -> int:
    return int(np.isnat(timestamps).sum())


def _without_minutes(column: pl.Series, unit: str) -> pl.Series:
    """Cuts each text after its hour, or every record could be a distinct date to parse."""
    if column.dtype != pl.String:
        return column
    first = column.head(1000)
    if not first.str.contains(":").any():
        return column
    if first.str.contains(r"^\d{8}:").any():  # that colon comes before the hour
        return column
    if unit == "h" and first.str.contains(r"(?i)[ap]\.?m").any():
        return column
    colon = column.str.find(":", literal=True)
    return column.str.head((colon + 1).fill_null(column.str.len_bytes()))


def _from_serials(texts: pl.Series) -> Timestamps:
    days = texts.str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy()
    seconds = np.where((days > 60) & (days < 1e5), np.round(days * _SECONDS_PER_DAY), np.nan)
    timestamps: Timestamps = _EXCEL_EPOCH + seconds.astype("m8[s]")
    return timestamps


def _readings(texts: pl.Series, unit: str, order: str | None) -> list[Timestamps]:
    """The moments under each order of day, month and year that the texts may be in."""
    if texts.str.contains(_ISO_OR_EMPTY).all():
        return [_parse(texts)]
    if not texts.str.contains(r"^\d{4}\.(?:10|[2-9])$").any():
        texts = texts.str.replace(r"^\d{4}\.1$", "${0}0")  # as a number, 2020.10 loses its zero
    for pattern, replacement in _WRITTEN_OUT.items():
        texts = texts.str.replace(pattern, replacement)
    days = texts.str.replace(_CLOCK, "")
    if unit != "Y":  # a year alone does not say which month
        days = days.str.replace(r"^\d+$", "")
    codes, days = factorize(days)
    clock = _times_of_day(texts) if unit in "hs" else np.timedelta64(0, "s")
    orders = [order] if order else _possible_orders(days)
    return [_parse(_with_centuries(_year_first(days, each)))[codes] + clock for each in orders]


def _year_first(days: pl.Series, order: str) -> pl.Series:
    """Rewrites dates from `order` to year first. Others are emptied, or pandas would guess."""
    ordered = days.str.replace(_THREE_NUMBERS, _IN_ORDER[order])
    return ordered.str.replace(r"^\d+-(?:(?:1[3-9]|[2-9]\d)-\d+|\d+-(?:\d{4}|3[2-9]|[4-9]\d))$", "")


def _possible_orders(days: pl.Series) -> list[str]:
    """Lists the orders of day, month and year that the dates may be in.

    Nobody writes the month first with points. A short year may be first with dashes, or if the
    records are then in better order.
    """
    ambiguous = days.filter(days.str.contains(_THREE_NUMBERS))
    if ambiguous.is_empty():
        return ["dmy"]
    parts = ambiguous.str.extract_groups(_THREE_NUMBERS).struct.unnest()
    numbers = parts.cast(pl.Int64, strict=False).fill_null(0).to_numpy()

    def disorder(order: str) -> int:
        if (numbers[:, order.index("m")] > 12).any():
            return len(numbers)
        steps = np.diff(numbers @ [100 ** "dmy".index(part) for part in order])
        return int(min((steps < 0).sum(), (steps > 0).sum()))

    orders = ["dmy"] if ambiguous.str.contains(r"^\d\d?\.\d").any() else ["dmy", "mdy"]
    if ambiguous.str.contains(r"^\d\d-\d").any() or disorder("ymd") < min(map(disorder, orders)):
        orders.append("ymd")
    return orders


def _parse(days: pl.Series) -> Timestamps:
    import pandas as pd  # here, since a table of intervals has no need of it

    with warnings.catch_warnings(action="ignore"):
        parsed = pd.to_datetime(days.to_list(), format="mixed", errors="coerce", utc=True)
    timestamps: Timestamps = parsed.tz_localize(None).to_numpy().astype("M8[D]")
    timestamps[timestamps < np.datetime64("0002")] = "NaT"  # pandas' year 1 stands for no year
    return timestamps


def _with_centuries(days: pl.Series) -> pl.Series:
    """Puts two-digit years in the past, as records are, and empties words such as `today`."""
    text = pl.first()
    this_year = date.today().year
    for before, after in ((r"^", r"-\d\d?-\d\d?$"), (r"[a-z].*[\s,./-]", r"$")):
        pattern = rf"({before})(\d\d)({after})"
        short = pl.first().str.extract(pattern, 2).cast(pl.Int32)
        year = this_year - (this_year - short) % 100
        written_out = pl.first().str.replace(pattern, "${1}" + year.cast(pl.String) + "${3}")
        is_short = short.is_not_null() & ~pl.first().str.contains(r"\d{4}")
        text = pl.when(is_short).then(written_out).otherwise(text)
    is_plausible = pl.first().str.contains(r"\d") & (pl.first().str.len_chars() < 60)
    return days.to_frame().select(pl.when(is_plausible).then(text)).to_series().fill_null("")


def _times_of_day(texts: pl.Series) -> NDArray[np.timedelta64]:
    """Parses the time in each text. Without one it is midnight, and 24:00 is the next midnight."""
    *numbers, half = texts.str.extract_groups(_CLOCK).struct.unnest()
    hours, minutes, seconds = (each.cast(pl.Int64).fill_null(0).to_numpy() for each in numbers)
    hours = np.where(half.is_null(), hours, hours % 12 + 12 * half.eq_missing("p").to_numpy())
    return np.where(hours > 24, np.nan, 3600 * hours + 60 * minutes + seconds).astype("m8[s]")
