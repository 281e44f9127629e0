"""Which object, and which of its features, each raw record belongs to."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spanwise.arrays import Ints
from spanwise.choices import PERIODS
from spanwise.errors import check_choice, invalid_parameter
from spanwise.groups import first_appearances

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class Coded(NamedTuple):
    """A code for each record, and each code's name."""

    codes: Ints
    names: list[str]


def check_periods(
    date_column: str | None, objects_per: str | None, features_per: str | None
) -> None:
    for option, period in (("objects_per", objects_per), ("features_per", features_per)):
        if period is not None:
            check_choice(option, period, PERIODS)
            if date_column is None:
                raise invalid_parameter("date_column", f"is missing, and {option} needs it.")
    if date_column is not None and not (objects_per or features_per):
        raise invalid_parameter(
            "date_column", "needs objects_per or features_per. Give one or both."
        )
    if objects_per and features_per and PERIODS[features_per] >= PERIODS[objects_per]:
        raise invalid_parameter(
            "features_per", "must be shorter than objects_per, such as month within year."
        )


def combine(keys: list[Coded]) -> Coded:
    """A code for each combination that occurs, in order of first appearance, named as `a_b`."""
    codes, names = keys[0]
    for more, more_names in keys[1:]:
        pairs = codes * len(more_names) + more
        if len(names) * len(more_names) > 4 * len(pairs):  # too many to give each a place
            pairs = np.unique(pairs, return_inverse=True)[1]
        joined, firsts = first_appearances(pairs)
        names = [f"{names[codes[at]]}_{more_names[more[at]]}" for at in firsts.tolist()]
        codes = joined
    return Coded(codes, names)


def object_periods(months: Ints, period: str) -> Coded:
    """Such as 1974, 1974-Q1 or 1974-01."""

    def name(month: int) -> str:
        part = {"year": "", "quarter": f"-Q{month % 12 // 3 + 1}", "month": f"-{month % 12 + 1:02}"}
        return f"{month // 12}{part[period]}"

    return _in_order(months, PERIODS[period], name)


def feature_periods(months: Ints, period: str, within: str | None) -> Coded:
    """Such as Jan or Q1, over all years; or M1 to M3 within a quarter."""
    if period == "year":
        return object_periods(months, period)
    if period == "quarter":
        return _in_order(months % 12, 3, lambda month: f"Q{month // 3 + 1}")
    if within == "quarter":
        return _in_order(months % 3, 1, lambda month: f"M{month + 1}")
    return _in_order(months % 12, 1, lambda month: _MONTHS[month])


def _in_order(months: Ints, length: int, name: Callable[[int], str]) -> Coded:
    """The periods of `length` months that occur, in the order of time."""
    periods = months // length
    earliest = int(periods.min())
    periods -= earliest
    occurs = np.bincount(periods) > 0
    names = [name((earliest + int(period)) * length) for period in np.flatnonzero(occurs)]
    return Coded((np.cumsum(occurs) - 1)[periods], names)
