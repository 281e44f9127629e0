"""The options for reading files, declared once for the library, HTTP and the command line.

They lie outside `tables` so that the service can list them without loading Polars.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import wraps
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar, cast

from spanwise import choices
from spanwise.errors import check_choice, check_list, check_whole, invalid_parameter

MOST_FILES = 10_000
"""Of files that are given, and of those in archives, whether or not `members` picks them."""

Texts = str | Sequence[str]
Codes = str | float | Sequence[str | float]


class Option(NamedTuple):
    """What an interface needs to know to offer an option."""

    name: str
    kind: type
    """`str`, `int`, `float`, or `list` for text that may be repeated."""
    choices: tuple[str, ...] | None
    help: str


def _option(
    help: str, default: Any = None, among: tuple[str, ...] | None = None, kw_only: bool = True
) -> Any:
    if isinstance(default, str):
        help += f" Default {default}."
    return field(default=default, kw_only=kw_only, metadata={"help": help, "choices": among})


@dataclass
class FileOptions:
    """The options for any file."""

    members: str | None = _option("A pattern, such as *.csv, that picks files within an archive.")
    sheet: str | None = _option("Excel: its name or number. Default: the first with a table.")
    header_row: int | None = _option("From 1, or 0 for none. Default: found.")
    decimal: str | None = _option(
        "The decimal mark, if the file leaves doubt.", among=choices.DECIMALS
    )
    class_column: str | None = _option("Known groups, to score a clustering against.")
    ignore_columns: Sequence[str] = _option("Columns to leave out.", ())
    na_values: Codes = _option("Numbers or words that mean missing, such as -9999.", ())
    real_values: Codes = _option("Numbers that look like such codes, but are real.", ())
    missing: str = _option(
        "For a missing cell: fill it from the object's neighbors or with the median, drop the "
        "object, or keep the gap for assigning.",
        "error",
        choices.MISSING,
    )
    inverted: str = _option("For a lower bound above its upper.", "error", choices.INVERTED)
    max_bytes: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        defaults = {each.name: each.default for each in fields(self)}
        for name, kind, among, _ in options_of(type(self)):
            value = getattr(self, name)
            if value is None:
                setattr(self, name, defaults[name])
            elif kind is list:
                values = [value] if isinstance(value, str | int | float) else value
                check_list(name, values, "of names or values")
                setattr(self, name, tuple(map(str, values)))
            elif among:
                check_choice(name, value, among)


@dataclass
class IntervalOptions(FileOptions):
    """The options for a table in which each row is an object."""

    id_column: str | None = _option("The objects' names. Default: the one that looks like ids.")
    layout: str | None = _option("For bounds whose names give no hint.", among=choices.LAYOUTS)


@dataclass
class RecordOptions(FileOptions):
    """The options for raw records."""

    group_by: Texts = _option(
        "Columns that make an object. `file` is each record's file name.", (), kw_only=False
    )
    key_case: str | None = _option(
        "For keys that differ only in letter case.", among=choices.KEY_CASES
    )
    where: Texts = _option("Conditions such as year>=1990, with =, !=, <, <=, > or >=.", ())
    columns: Sequence[str] = _option(
        "Columns that each give a feature. Default: the numeric ones, paired by name.", ()
    )
    lower_columns: Sequence[str] = _option("Columns of minima, each for one feature.", ())
    upper_columns: Sequence[str] = _option("Their columns of maxima, in the same order.", ())
    bounds: str = _option(
        "For a pair of columns: its least and greatest value, or the mean of each.",
        "extremes",
        choices.BOUNDS,
    )
    variable_column: str | None = _option("Long form: it names the variable that a row holds.")
    value_column: str | None = _option("Long form: it holds that variable's value.")
    date_column: str | None = _option(
        "The records' dates. Alone, it gives objects per year and features per month."
    )
    date_parts: Sequence[str] = _option(
        "In place of date_column: the columns of year, month, day and hour, as far as needed.", ()
    )
    date_order: str | None = _option("For dates such as 01/02/2024.", among=choices.DATE_ORDERS)
    objects_per: str | None = _option("An object for each group and period.", among=choices.PERIODS)
    features_per: str | None = _option(
        "A feature for each column and period.", among=choices.PERIODS
    )
    features_by: str | None = _option("A column, such as the month, whose values become features.")
    min_records: int = _option("A cell with fewer values is missing. Default 1.", 1)
    trim: float = _option("The share of a cell's values to cut from each end, under 0.5.", 0)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("min_records", self.min_records, 1)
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


_KINDS: dict[Any, type] = {str: str, str | None: str, int: int, int | None: int, float: float}


def options_of(kind: type[FileOptions]) -> list[Option]:
    """The options of `kind` that every interface offers."""
    return [
        Option(each.name, _KINDS.get(each.type, list), **each.metadata)
        for each in fields(kind)
        if each.metadata
    ]


_Keywords = ParamSpec("_Keywords")
_Options = TypeVar("_Options", bound=FileOptions)
_Files = TypeVar("_Files")
_Result = TypeVar("_Result")


def taking(
    kind: Callable[_Keywords, _Options],
) -> Callable[
    [Callable[[_Files, _Options], _Result]], Callable[Concatenate[_Files, _Keywords], _Result]
]:
    """Gives a function of `(path, options)` the fields of `kind` as its parameters and its help."""

    def decorate(
        read: Callable[[_Files, _Options], _Result],
    ) -> Callable[Concatenate[_Files, _Keywords], _Result]:
        @wraps(read)
        def public(path: _Files, *args: _Keywords.args, **kwargs: _Keywords.kwargs) -> _Result:
            return read(path, kind(*args, **kwargs))

        own, added = inspect.signature(read), inspect.signature(kind).parameters.values()
        vars(public)["__signature__"] = own.replace(parameters=[own.parameters["path"], *added])
        described = (f"{each.name}: {each.help}" for each in options_of(kind))  # type: ignore[arg-type]
        public.__doc__ = "\n".join([inspect.getdoc(read) or "", *described])
        return cast(Callable[Concatenate[_Files, _Keywords], _Result], public)

    return decorate
