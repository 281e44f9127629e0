"""Notices records that would be pooled by mistake: variables in long form, and stations."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import product

import numpy as np
import polars as pl

from spanwise._engine.arrays import Ints
from spanwise.errors import InputError, invalid_parameter, listed, quoted
from spanwise.reply_fields import Document
from spanwise.tables.bound_names import Pair
from spanwise.tables.cells import Kind
from spanwise.tables.keys import factorize, tidy_texts
from spanwise.tables.record_columns import RecordRoles
from spanwise.tables.repeats import (
    Hashed,
    count_repeats,
    hash_times,
    hash_variables,
    mixed_objects,
)
from spanwise.tables.report import Notes
from spanwise.tables.rows import Rows
from spanwise.tables.summaries import Values
from spanwise.tables.table import TableHead


def _any_of(words: str) -> re.Pattern[str]:
    """Finds one of `words` in a name that `_spaced` has parted into words."""
    return re.compile(rf"\b(?:{'|'.join(words.split())})\b")


_VALUE = _any_of(
    "values? val datavalue reading result measurement observation obs mean wert messwert valeur "
    "valor valore waarde dato"
)
_VARIABLE = _any_of(
    "variables? element elem parameter param attr datatype measurand pollutant phenomenon "
    "param[eè]tre par[aá]metro elemento"
)
# These say as much only of a column of words.
_VARIABLE_IN_WORDS = _any_of(
    "var attribute measure metric indicator quantity characteristic magnitud"
)
# And these only beside a column that is called value, or the like.
_PERHAPS_VARIABLE = _any_of("type kind name key field item series channel stat statistic units?")
_TIME = _any_of("date time timestamp datetime year month day hour yyyy mm dd")
_CLOCK = re.compile(r"(local )?(time|hour|minute)( (utc|gmt|lst|local))?")
_ABOUT_A_VALUE = _any_of("flags? quality qc status source station site time")
_STATION = re.compile(
    r"(num )?(stations?|staid|stn|location|site|city|sensor|poste|name|lat(itude)?|lon(gitude)?)"
    r"( (id|name|code|no|number|abbr))?"
)
_TEMPERATURE = re.compile(
    r"(t|tas|temp\w*)? ?(min|max|avg)(imum)? ?(temp\w*)?|(air )?temp(erature)?"
)
_MOST_NAMES, _MANY_REPEATS = 100, 0.3


class PoolingCheck:
    """A check for columns that tell apart records which the options would pool.

    `places` are the columns that it needs as text. `features` are empty in long form.

    It has two steps, so that records in batches are judged as those that are read at once. The
    `names` in each batch settle most columns. For those still in doubt, each share of the objects
    has its repeated times counted, from the `hashes` of its records.
    """

    def __init__(self, head: TableHead, roles: RecordRoles, features: Sequence[Pair]) -> None:
        self._names = {
            at: _spaced(head.names[at])
            for at in head.places
            if at not in (*roles.texts, *roles.unwanted)
        }
        self._stations = [at for at, name in self._names.items() if _STATION.fullmatch(name)]
        self._head, self._features = head, features
        self._features_by = [] if roles.features_by is None else [roles.features_by]
        # The last stands for the files' names.
        self._station_places = [*self._stations, len(head.names)]
        if roles.keys:
            self._stations = self._station_places = []
        self._values = [pair.lower for pair in features if _VALUE.search(_spaced(pair.name))]
        used = {at for pair in features for at in pair[1:]}
        # Records that have a lower and an upper column are in wide form, unless they say not.
        may_be_long = bool(self._values) or len(used) == len(features)
        words = [at for at in self._names if head.kind(at) == Kind.TEXT]
        self._named = [
            at
            for at, name in self._names.items()
            if (_VARIABLE.search(name) and (at in words or _are_codes(head.samples[at])))
            or (_VARIABLE_IN_WORDS.search(name) and at in words)
        ]
        self._suspects = [
            at
            for at, name in self._names.items()
            if features
            and at not in self._values
            and not _ABOUT_A_VALUE.search(name)
            and (at in self._named or (may_be_long and at in words))
        ]
        times = [at for at in self._names if at in words or _TIME.search(self._names[at])]
        # Each entry is the columns that may together give a record's time.
        self._times = [[at] for at in times if _has_digits(head.samples[at])]
        if roles.dates:
            self._times = [roles.dates]
        clocks = [at for at, name in self._names.items() if _CLOCK.fullmatch(name)]
        self._clocks = clocks if self._suspects else []
        self.places = [*self._stations, *self._suspects]
        if self._suspects:
            self.places += [at for places in self._times for at in places] + clocks

    def run(self, rows: Rows, objects: Ints, notes: Notes) -> None:
        """Refuses variables that `objects`, one for each row, would mix. `notes` get stations."""
        doubts, hashes = self.judge_names([self.names(rows)], notes), self.hashes(rows)
        fetch = cache(lambda key: [Values(hashes[key]().by_record(), objects)])
        self.judge_counts(doubts, [self.count(doubts, fetch)])

    def names(self, rows: Rows) -> Document:
        """The distinct cells of the stations' columns in some `rows`, and the suspects' first."""
        found = {at: _first_names(rows.column(at)) for at in self._suspects}
        return {
            "stations": {str(at): rows.names_in(at) for at in self._station_places},
            "suspects": {str(at): names for at, (names, _) in found.items()},
            "filled": {str(at): filled for at, (_, filled) in found.items()},
            "rows": len(rows),
            "has_clock": all(_first_names(rows.column(at))[1] == len(rows) for at in self._clocks),
        }

    def judge_names(self, batches: Sequence[Document], notes: Notes) -> Document:
        """Judges by the `names` of all `batches`. Returns the columns that are in doubt."""

        def distinct(field: str, place: int) -> list[str]:
            found = (name for batch in batches for name in batch[field][str(place)])
            return list(filter(None, dict.fromkeys(found)))

        doubts, rows = {}, sum(batch["rows"] for batch in batches)
        # A record with no time of day may repeat any other of its date.
        clocks = self._clocks if all(batch["has_clock"] for batch in batches) else []
        for place in self._suspects:
            names = distinct("suspects", place)[:_MOST_NAMES]
            if len(names) < 2:
                continue
            is_filled = 2 * sum(batch["filled"][str(place)] for batch in batches) > rows
            has_temperature = any(_TEMPERATURE.fullmatch(_spaced(name)) for name in names)
            has_one_value = bool(self._values) or len(self._features) == 1
            if (has_temperature and is_filled) or (place in self._named and has_one_value):
                raise self._refusal(place, names)
            are_words = 2 * sum(bool(re.match(r"\W?\d", name)) for name in names) < len(names)
            if self._is_likely(place) or (self._values and are_words):
                doubts[str(place)] = {"names": names, "clocks": clocks}
        for place in self._station_places:
            if len(names := distinct("stations", place)) > 1:
                notes.warn(
                    f"With no group_by, the records of {listed(names, most=3)} were pooled. To "
                    f"tell them apart, set group_by to {quoted(self._head.title(place))}."
                )
                break
        return doubts

    def hashes(self, rows: Rows) -> dict[str, Callable[[], Hashed]]:
        """What gives a hash for each of `rows`, under each key that `count` may ask for."""
        found: dict[str, Callable[[], Hashed]] = {}
        for place in self._suspects:
            if self._values or place in self._named:
                found[f"variable {place}"] = partial(_of_variables, rows, place)
                for times, clocks in product(self._times_beside(place), ([], self._clocks)):
                    found[f"time {times} {clocks}"] = partial(
                        _of_times, rows, times + self._features_by, clocks
                    )
        return found

    def count(self, doubts: Document, fetch: Callable[[str], Iterable[Values]]) -> Document:
        """For each of the `doubts` that mixes some object, the repeats of each kind of time.

        `fetch` gives the `hashes` under a key, with their objects, for all records of some objects.
        """
        counts = {}
        for place, doubt in doubts.items():
            if len(mixed := mixed_objects(fetch(key := f"variable {place}"))):
                kinds = self._times_beside(int(place))
                counts[place] = [
                    count_repeats(mixed, fetch(key), fetch(f"time {at} {doubt['clocks']}"))
                    for at in kinds
                ]
        return counts

    def judge_counts(self, doubts: Document, shares: Sequence[Document]) -> None:
        """Refuses a column of the `doubts`, by what `count` gave for all `shares` of objects."""
        for place, doubt in doubts.items():
            if counts := [share[place] for share in shares if place in share]:
                is_likely, totals = self._is_likely(int(place)), np.sum(counts, axis=0).tolist()
                repeated = [told_apart / max(records, 1) for records, told_apart in totals]
                # With no dates to show it, only the name can.
                if max(repeated, default=is_likely) > (0 if is_likely else _MANY_REPEATS):
                    raise self._refusal(int(place), doubt["names"])

    def _times_beside(self, place: int) -> list[list[int]]:
        return [times for times in self._times if place not in times]

    def _refusal(self, place: int, variables: list[str]) -> InputError:
        head = self._head

        def unlikeness(pair: Pair) -> tuple[bool, bool]:
            return pair.lower not in self._values, pair.lower <= place

        _, lower, upper = min(self._features, key=unlikeness)
        column = quoted(head.title(place))
        option, remedy = "features_by", f"Set features_by to {column}, or keep one with where"
        if lower == upper:
            option, value = "variable_column", quoted(head.title(lower))
            remedy = f"Set variable_column to {column} and value_column to {value}"
        return invalid_parameter(
            option,
            f"is needed, as column {column} tells which variable a row holds: "
            f"{listed(variables, most=6)}. {remedy}. If the rows do hold one variable, name that "
            "column in ignore_columns.",
        )

    def _is_likely(self, place: int) -> bool:
        """Whether a column's own name suggests that it names variables."""
        is_perhaps = self._values and _PERHAPS_VARIABLE.search(self._names[place])
        return place in self._named or bool(is_perhaps)


def _first_names(column: pl.Series) -> tuple[list[str], int]:
    """The first distinct cells of a `column`, and the number of all that are filled."""
    codes, values = factorize(column)
    is_filled = (names := tidy_texts(values)) != ""
    first = names.filter(is_filled).unique(maintain_order=True).head(_MOST_NAMES)
    return first.to_list(), int(np.count_nonzero(is_filled.to_numpy().take(codes)))


def _of_variables(rows: Rows, place: int) -> Hashed:
    return hash_variables(rows.column(place))


def _of_times(rows: Rows, places: list[int], clocks: list[int]) -> Hashed:
    return hash_times(list(map(rows.column, places)), list(map(rows.column, clocks)))


def _has_digits(cells: Sequence[str]) -> bool:
    return any(cells[:10]) and all(re.search(r"\d", cell) for cell in cells[:10] if cell)


def _are_codes(cells: Sequence[str]) -> bool:
    return all(cell.isdigit() for cell in cells if cell)


def _spaced(name: str) -> str:
    """`DataValue` and `data_value` both give `data value`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()
