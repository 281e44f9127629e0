"""Notices records that would be pooled by mistake: variables in long form, and stations."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from spanwise.arrays import Ints
from spanwise.errors import InputError, invalid_parameter, listed, quoted
from spanwise.tables.bound_names import Pair
from spanwise.tables.cells import Kind
from spanwise.tables.keys import Coded, encode
from spanwise.tables.record_columns import RecordRoles
from spanwise.tables.report import Notes
from spanwise.tables.rows import Rows
from spanwise.tables.table import Head


def _any_of(words: str) -> re.Pattern[str]:
    """Finds one of `words` in a name that `_spaced` has parted into words."""
    return re.compile(rf"\b(?:{'|'.join(words.split())})\b")


def _named(words: str) -> re.Pattern[str]:
    """Matches the whole of a name that is one of `words`, or its id, name or code."""
    code = "id|name|code|cd|no|num|number|abbr"
    return re.compile(rf"(?:(?:{code}) )?{_any_of(words).pattern}(?: (?:{code}))?")


_VALUE = _any_of(
    "values? val datavalue reading result measurement observation obs mean wert messwert valeur "
    "valor valore waarde dato"
)
_VARIABLES = (
    "variables? var element elem parameter param attr attribute datatype measurand measure metric "
    "indicator quantity pollutant characteristic phenomenon param[eè]tre par[aá]metro elemento "
    "magnitud"
)
_VARIABLE = _named(_VARIABLES)
# These say as much only beside a column that is called value, or the like.
_PERHAPS_VARIABLE = _any_of(
    f"{_VARIABLES} type kind name key field item series channel stat statistic units?"
)
_ABOUT_A_VALUE = _any_of("flags? quality qc status source station site time")
_STATION = _named(
    "stations? staid stn location site city sensor poste name lat(itude)? lon(gitude)?"
)
_TEMPERATURE = re.compile(
    r"(t|tas|temp\w*)? ?(min|max|avg)(imum)? ?(temp\w*)?|(air )?temp(erature)?"
)
_SAMPLED_ROWS = 1000
_MOST_ROWS_OF_AN_OBJECT = 100_000


class PoolingCheck:
    """`places` are the columns that it needs as text. `features` are empty in long form."""

    def __init__(self, head: Head, roles: RecordRoles, features: Sequence[Pair]) -> None:
        self._names = {
            at: _spaced(head.names[at])
            for at in head.places
            if at not in (*roles.texts, *roles.unwanted)
        }
        self._stations = [at for at, name in self._names.items() if _STATION.fullmatch(name)]
        self._has_keys, self._features = bool(roles.keys), features
        if roles.keys:
            self._stations = []
        self._values = [pair.lower for pair in features if _VALUE.search(_spaced(pair.name))]
        used = {at for pair in features for at in pair[1:]}
        # Records that have a lower and an upper column are in wide form, unless they say not.
        may_be_long = bool(self._values) or 0 < len(used) == len(features)
        self._suspects = [
            at
            for at, name in self._names.items()
            if at not in self._values
            and not _ABOUT_A_VALUE.search(name)
            and (self._is_named_so(at) or (may_be_long and head.kind(at) == Kind.TEXT))
            and (at not in used or (self._values and _are_codes(head.samples[at])))
        ]
        self._times = [*roles.dates, *self._suspects, *(used - set(self._values))]
        self.places = [*self._stations, *self._suspects]

    def run(self, rows: Rows, objects: Ints, notes: Notes) -> None:
        """Refuses variables, and warns of stations, that `objects`, one for each row, would mix."""
        title = rows.head.title
        for place in self._suspects:
            if variables := self._find_variables(rows, place, objects):
                raise self._refusal(rows.head, place, variables)
        if self._has_keys:
            return
        for place in (*self._stations, len(rows.head.names)):  # the last is the files' names
            if len(names := list(filter(None, rows.names_in(place)))) > 1:
                notes.say(
                    f"With no group_by, the records of {listed(names, most=3)} were pooled. To "
                    f"tell them apart, set group_by to {quoted(title(place))}."
                )
                return

    def _refusal(self, head: Head, place: int, variables: list[str]) -> InputError:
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

    def _is_named_so(self, place: int) -> bool:
        name = self._names[place]
        return bool(_VARIABLE.fullmatch(name) or (self._values and _PERHAPS_VARIABLE.search(name)))

    def _find_variables(self, rows: Rows, place: int, objects: Ints) -> list[str]:
        """The variables that a column names, if it names several."""
        column = rows.column(place)
        scattered = np.random.default_rng(0).integers(len(column), size=_SAMPLED_ROWS)
        sample = list(filter(None, encode(column.gather(scattered)).names))
        has_temperature = any(_TEMPERATURE.fullmatch(_spaced(text)) for text in sample[:100])
        is_sure = has_temperature or bool(_VARIABLE.fullmatch(self._names[place]))
        are_words = len(sample) > 1 and not any(re.match(r"\W?\d", text) for text in sample)
        if not (is_sure or self._is_named_so(place) or (self._values and are_words)):
            return []
        variables = rows.coded(place)
        if not is_sure:
            if not _varies_within(objects, variables):
                return []
            parted = list(self._parts_each_time(rows, place, variables, objects))
            # With no dates to show it, only the name can.
            if not (any(parted) if parted else self._is_named_so(place)):
                return []
        names = list(filter(None, variables.names))
        return names if len(names) > 1 else []

    def _parts_each_time(
        self, rows: Rows, place: int, variables: Coded, objects: Ints
    ) -> Iterator[bool]:
        """For each column that may be of dates: whether the first object has several rows for a
        date, and one for each variable.
        """
        own = np.flatnonzero(objects == objects[0])[:_MOST_ROWS_OF_AN_OBJECT]
        for other in set(self._times) - {place}:
            times = encode(rows.column(other).gather(own))
            pairs = times.codes * len(variables.names) + variables.codes[own]
            if all(re.search(r"\d", name) for name in times.names[:10]):
                yield 1.5 * len(times.names) <= len(own) == len(np.unique(pairs))


def _are_codes(cells: Sequence[str]) -> bool:
    return all(cell.isdigit() for cell in cells if cell)


def _spaced(name: str) -> str:
    """`DataValue` and `data_value` both give `data value`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def _varies_within(objects: Ints, variables: Coded) -> bool:
    given = np.array(list(map(bool, variables.names)))[variables.codes]
    objects, codes = objects[given], variables.codes[given]
    last = np.empty(objects.max(initial=0) + 1, np.int64)
    last[objects] = codes
    return bool((last[objects] != codes).any())
