"""The periods that dates fall in: as objects, such as 1974, and as features, such as Jan."""

from collections.abc import Callable
from datetime import date

import numpy as np

from spanwise._engine.arrays import Ints
from spanwise.file_options import PERIODS
from spanwise.tables.dates import Dates
from spanwise.tables.keys import CodedKeys

UNITS = dict(zip(PERIODS, "YMMMDDh", strict=True))
"""For each period, NumPy's unit to which a date must be known."""

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_SEASONS = ("DJF", "MAM", "JJA", "SON")
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_EPOCH = date(1970, 1, 1)
_EPOCH_WEEKDAY = 3

_Numbered = tuple[Ints, Callable[[int], str]]
"""A number for each date, which puts the periods in order; and what names such a number."""


def object_periods(dates: Dates, period: str, divided_by: str | None) -> CodedKeys:
    """Gives each record its object's period, such as 1974, 1974-DJF or 1974-01.

    A year that is `divided_by` seasons or weeks ends where they do.
    """
    return _coded(dates, _Calendar(dates).absolute(period, divided_by))


def feature_periods(dates: Dates, period: str, within: str | None) -> CodedKeys:
    """Gives each record its feature's period, `within` that of the objects.

    That is such as Jan, W05 or 01-31 in a year; M1 in a quarter; or Mon in a week.
    """
    return _coded(dates, _Calendar(dates).relative(period, within))


def _coded(dates: Dates, numbered: _Numbered) -> CodedKeys:
    numbers, name = numbered
    periods, places = np.unique(numbers, return_inverse=True)
    return CodedKeys(places[dates.codes], list(map(name, periods.tolist())))


class _Calendar:
    """The distinct dates, as months since year 0, and as days and hours since 1970."""

    def __init__(self, dates: Dates) -> None:
        self.months = _count(dates.timestamps, "M") + 12 * _EPOCH.year
        self.days, self.hours = _count(dates.timestamps, "D"), _count(dates.timestamps, "h")
        self.weekdays = (self.days + _EPOCH_WEEKDAY) % 7
        # An ISO week belongs to the year of its Thursday.
        thursdays = (self.days - self.weekdays + 3).astype("M8[D]")
        self.week_years = _count(thursdays, "Y") + _EPOCH.year
        self.weeks = (thursdays - thursdays.astype("M8[Y]")).astype(np.int64) // 7 + 1

    def absolute(self, period: str, divided_by: str | None) -> _Numbered:
        """Numbers and names the periods for `object_periods`."""
        match period:
            case "year" if divided_by == "week":
                return self.week_years, str
            case "year" if divided_by == "season":  # December counts towards the next year
                return (self.months + 1) // 12, str
            case "year":
                return self.months // 12, str
            case "season":
                return (self.months + 1) // 3, lambda n: f"{n // 4}-{_SEASONS[n % 4]}"
            case "quarter":
                return self.months // 3, lambda n: f"{n // 4}-Q{n % 4 + 1}"
            case "month":
                return self.months, lambda n: f"{n // 12}-{n % 12 + 1:02}"
            case "week":
                return 100 * self.week_years + self.weeks, lambda n: f"{n // 100}-W{n % 100:02}"
            case "day":
                return self.days, lambda n: str(np.datetime64(n, "D"))
        return self.hours, lambda n: str(np.datetime64(n, "h"))

    def relative(self, period: str, within: str | None) -> _Numbered:
        """Numbers and names the periods for `feature_periods`."""
        # The months that have passed in the object's period.
        passed = {
            "season": (self.months + 1) % 3,
            "quarter": self.months % 3,
            "month": np.zeros_like(self.months),
        }
        match period:
            case "year":
                return self.absolute(period, None)
            case "season":
                return (self.months + 1) % 12 // 3, _SEASONS.__getitem__
            case "quarter":
                return self.months % 12 // 3, lambda n: f"Q{n + 1}"
            case "month" if within in ("season", "quarter"):
                return passed[within], lambda n: f"M{n + 1}"
            case "month":
                return self.months % 12, _MONTHS.__getitem__
            case "week":
                return self.weeks, lambda n: f"W{n:02}"
            case "day" if within == "week":
                return self.weekdays, _WEEKDAYS.__getitem__
            case "day" if within in passed:
                return self._days_since(self.months - passed[within]), lambda n: f"D{n + 1:02}"
            case "day":
                numbers = 100 * (self.months % 12 + 1) + self._days_since(self.months) + 1
                return numbers, lambda n: f"{n // 100:02}-{n % 100:02}"
        return self.hours % 24, lambda n: f"H{n:02}"

    def _days_since(self, months: Ints) -> Ints:
        return self.days - _count((months - 12 * _EPOCH.year).astype("M8[M]"), "D")


def _count(timestamps: np.ndarray, unit: str) -> Ints:
    """Whole units since 1970."""
    return timestamps.astype(f"M8[{unit}]").astype(np.int64)
