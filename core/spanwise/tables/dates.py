"""Reads a column of dates, however they are spelled, as far as the month."""

from collections.abc import Callable
from datetime import date
from itertools import starmap

import polars as pl

from spanwise.arrays import Floats
from spanwise.errors import MAX_FAULTS, Fault, InputError, quoted
from spanwise.tables.cells import NOTHING
from spanwise.tables.table import encode

_TIME_OF_DAY = r"(?i)(?:T|,?\s+)\d\d?:\d\d.*$"
_WEEKDAY = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+"
# Each is a pattern, and the format of what fits it once every separator is a dash.
_PLAIN = [
    (r"^\d{4}-\d\d?-\d\d?$", "%Y-%m-%d"),
    (r"^\d{8}$", "%Y%m%d"),
    (r"^\d{4}-\d\d?$", "%Y-%m"),
    (r"^\d\d?-\d{4}$", "%m-%Y"),
    (r"^\d\d?-[a-z]+-\d{4}$", "%d-%B-%Y"),
    (r"^\d\d?-[a-z]+-\d\d$", "%d-%B-%y"),
    (r"^[a-z]+-\d\d?-\d{4}$", "%B-%d-%Y"),
    (r"^[a-z]+-\d{4}$", "%B-%Y"),
    (r"^\d{4}-[a-z]+-\d\d?$", "%Y-%B-%d"),
]
_A_YEAR = [(r"^\d{4}$", "%Y")]
_LONG_YEAR, _SHORT_YEAR = r"^\d\d?-\d\d?-\d{4}$", r"^\d\d?-\d\d?-\d\d$"
_BY_ORDER = {
    "dmy": [(_LONG_YEAR, "%d-%m-%Y"), (_SHORT_YEAR, "%d-%m-%y")],
    "mdy": [(_LONG_YEAR, "%m-%d-%Y"), (_SHORT_YEAR, "%m-%d-%y")],
    "ymd": [(_SHORT_YEAR, "%y-%m-%d")],
}


def read_months(
    column: pl.Series, order: str | None, years_only: bool, locate: Callable[[int], str]
) -> Floats:
    """Each date as 12 · year + month - 1, in its own time zone. NaN where there is none."""
    if column.dtype.is_temporal():
        return _months(column).to_numpy()
    column = column.cast(pl.String).fill_null("")
    if column.head(1000).str.contains(":").any():
        column = column.str.replace(_TIME_OF_DAY, "")  # or each record would be a date of its own
    codes, spellings = encode(column)
    texts = pl.Series(spellings, dtype=pl.String).str.normalize("NFKC").str.to_lowercase()
    given = ~texts.is_in(NOTHING)
    dashed = texts.str.replace(_TIME_OF_DAY, "").str.replace(_WEEKDAY, "")
    dashed = dashed.str.replace(r"(\d)(?:st|nd|rd|th)\b", "$1").str.replace_all(r"[\s,./-]+", "-")
    dashed = dashed.str.replace(r"\bsept\b", "sep").str.replace(r"^[a-z]+-\d\d$", "1-$0")
    readings = [
        _parse(dashed, _PLAIN + _A_YEAR * years_only + _BY_ORDER[each])
        for each in ([order] if order else _possible_orders(texts))
    ]
    readings = [each // 12 * 12 if years_only else each for each in readings]
    readings.sort(key=pl.Series.null_count)
    best = readings[0]

    def refuse(which: pl.Series, problem: str) -> None:
        rows = which.gather(codes).arg_true()[:MAX_FAULTS].to_list() if which.any() else []
        if faults := [Fault(locate(r), f"{quoted(spellings[codes[r]])} {problem}") for r in rows]:
            raise InputError("invalid_data", faults)

    refuse(given & best.is_null(), "is not a date. Write it as 2024-01-31.")
    for other in readings[1:]:
        if other.null_count() == best.null_count():
            doubt = "can be read in two ways, as can every date. Set date_order to dmy, mdy or ymd."
            refuse(other.ne_missing(best), doubt)
    return best.to_numpy()[codes]


def _possible_orders(texts: pl.Series) -> list[str]:
    """Nobody writes the month first with points, or a short year first without dashes."""
    if texts.str.contains(r"^\d\d?\.\d").any():
        return ["dmy"]
    return ["dmy", "mdy", "ymd"] if texts.str.contains(r"^\d\d-\d").any() else ["dmy", "mdy"]


def _parse(dashed: pl.Series, forms: list[tuple[str, str]]) -> pl.Series:
    def read(pattern: str, form: str) -> pl.Expr:
        dates = pl.first().str.to_date(form, strict=False)
        if "%y" in form:  # records are of the past
            early = dates.dt.offset_by("-100y")
            dates = pl.when(dates.dt.year() > date.today().year).then(early).otherwise(dates)
        return pl.when(pl.first().str.contains(pattern)).then(dates)

    return _months(dashed.to_frame().select(pl.coalesce(starmap(read, forms))).to_series())


def _months(dates: pl.Series) -> pl.Series:
    return (12 * dates.dt.year().cast(pl.Int64) + dates.dt.month() - 1).cast(pl.Float64)
