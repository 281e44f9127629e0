"""The options for reading files, declared once for the library, HTTP and the command line.

They lie outside `tables` so that the service can list them without loading Polars.
"""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from spanwise._engine.threads import no_progress
from spanwise.errors import check_list, invalid_parameter
from spanwise.options import Choices, Options, option, python_only

__all__ = [
    "MOST_FILES",
    "FileOptions",
    "IntervalOptions",
    "RecordOptions",
]

MOST_FILES = 10_000
"""Of files that are given, and of those in archives, whether or not `members` picks them."""

Texts = str | Sequence[str]
Codes = str | float | Sequence[str | float]


MISSING = ("error", "drop", "median", "neighbors", "keep")
DECIMALS = ("point", "comma")
PERIODS = ("year", "season", "quarter", "month", "week", "day", "hour")
# The periods that each one can be divided into. Weeks straddle months, and seasons quarters.
_PARTS = {
    "year": ("season", "quarter", "month", "week", "day", "hour"),
    "season": ("month", "day", "hour"),
    "quarter": ("month", "day", "hour"),
    "month": ("day", "hour"),
    "week": ("day", "hour"),
    "day": ("hour",),
    "hour": (),
}

Missing = Annotated[str, Choices("Missing", MISSING)]
Inverted = Annotated[str, Choices("Inverted", ("error", "swap"))]
Decimal = Annotated[str, Choices("Decimal", DECIMALS)]
Layout = Annotated[str, Choices("Layout", ("pairs", "blocks"))]
KeyCase = Annotated[str, Choices("KeyCase", ("ignore", "keep"))]
Bounds = Annotated[str, Choices("Bounds", ("extremes", "means"))]
DateOrder = Annotated[str, Choices("DateOrder", ("dmy", "mdy", "ymd"))]
Period = Annotated[str, Choices("Period", PERIODS)]


@dataclass(kw_only=True)
class FileOptions(Options):
    """The options for any file.

    Both functions of `tables` take them.

    Examples:
        >>> from spanwise.file_options import FileOptions
        >>> FileOptions(na_values=-9999).na_values
        ('-9999',)
    """

    members: str | None = option("A pattern, such as *.csv, that picks files within an archive.")
    sheet: str | None = option("Excel: its name or number. Default: the first with a table.")
    header_row: int | None = option("From 1, or 0 for none. Default: found.")
    decimal: Decimal | None = option("The decimal mark, if the file leaves doubt.")
    class_column: str | None = option("Known groups, to score a clustering against.")
    ignore_columns: Sequence[str] = option("Columns to leave out.", ())
    na_values: Codes = option("Numbers or words that mean missing, such as -9999.", ())
    real_values: Codes = option("Numbers that look like such codes, but are real.", ())
    missing: Missing = option(
        "For a missing cell: fill it from the object's neighbors or with the median, drop the "
        "object, or keep the gap for assigning.",
        "error",
    )
    inverted: Inverted = option("For a lower bound above its upper.", "error")
    max_bytes: int | None = python_only("The most that the files may unpack to.")

    def __post_init__(self) -> None:
        """None stands for the default, and a single name or code for a list of one."""
        for each in self.offered():
            value = getattr(self, each.name)
            if value is None:
                setattr(self, each.name, each.default)
            elif each.is_list:
                values = [value] if isinstance(value, str | int | float) else value
                check_list(each.name, values, "of names or values")
                setattr(self, each.name, tuple(map(str, values)))
        super().__post_init__()


@dataclass(kw_only=True)
class IntervalOptions(FileOptions):
    """The options for a table in which each row is an object.

    They are those of `tables.read_intervals`.

    Examples:
        >>> from spanwise.file_options import IntervalOptions
        >>> IntervalOptions(layout="pairs").missing
        'error'
    """

    id_column: str | None = option("The objects' names. Default: the one that looks like ids.")
    layout: Layout | None = option("For bounds whose names give no hint.")


@dataclass
class RecordOptions(FileOptions):
    """The options for raw records.

    They are those of `tables.aggregate`.

    Examples:
        >>> from spanwise.file_options import RecordOptions
        >>> RecordOptions("station", date_column="date").features_per
        'month'
    """

    group_by: Texts = option("Columns that make an object. `file` is each record's file name.", ())
    _: KW_ONLY
    key_case: KeyCase | None = option("For keys that differ only in letter case.")
    where: Texts = option("Conditions such as year>=1990, with =, !=, <, <=, > or >=.", ())
    columns: Sequence[str] = option(
        "Columns that each give a feature. Default: the numeric ones, paired by name.", ()
    )
    lower_columns: Sequence[str] = option("Columns of minima, each for one feature.", ())
    upper_columns: Sequence[str] = option("Their columns of maxima, in the same order.", ())
    bounds: Bounds = option(
        "For a pair of columns: its least and greatest value, or the mean of each.",
        "extremes",
    )
    variable_column: str | None = option("Long form: it names the variable that a row holds.")
    value_column: str | None = option("Long form: it holds that variable's value.")
    date_column: str | None = option(
        "The records' dates. Alone, it gives objects per year and features per month."
    )
    date_parts: Sequence[str] = option(
        "In place of date_column: the columns of year, month, day and hour, as far as needed.", ()
    )
    date_order: DateOrder | None = option("For dates such as 01/02/2024.")
    objects_per: Period | None = option("An object for each group and period.")
    features_per: Period | None = option("A feature for each column and period.")
    features_by: str | None = option("A column, such as the month, whose values become features.")
    min_records: int = option("A cell with fewer values is missing.", 1, least=1)
    trim: float = option("The share of a cell's values to cut from each end, under 0.5.", 0)
    progress: Callable[[float], None] = python_only(
        "A function that is told the share of the work done. Raise in it to stop.", no_progress
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.trim < 0.5:
            raise invalid_parameter("trim", "must be from 0 to under 0.5, such as 0.05.")
        if len(self.lower_columns) != len(self.upper_columns):
            raise invalid_parameter(
                "upper_columns",
                f"has {len(self.upper_columns)} names, and lower_columns has "
                f"{len(self.lower_columns)}. Give one of each for each feature.",
            )
        if (self.variable_column is None) != (self.value_column is None):
            lacking = "value_column" if self.value_column is None else "variable_column"
            raise invalid_parameter(
                lacking, "is missing. Long form needs both variable_column and value_column."
            )
        if self.date_parts and (self.date_column is not None or len(self.date_parts) > 4):
            raise invalid_parameter(
                "date_parts", "takes year, month, day and hour at most, and no date_column."
            )
        has_dates = self.date_column is not None or self.date_parts
        if has_dates and not (self.objects_per or self.features_per):
            self.objects_per, self.features_per = "year", None if self.features_by else "month"
        if self.objects_per and self.features_per not in (None, *_PARTS[self.objects_per]):
            parts = ", ".join(_PARTS[self.objects_per]) or "none"
            raise invalid_parameter(
                "features_per",
                "must be shorter than objects_per, and divide it. "
                f"For {self.objects_per}, use: {parts}.",
            )
