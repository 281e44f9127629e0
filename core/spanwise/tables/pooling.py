"""Notices records that would be pooled by mistake: variables in long form, and stations."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from spanwise._engine.arrays import Ints
from spanwise.errors import InputError, invalid_parameter, listed, quoted
from spanwise.tables.bound_names import Pair
from spanwise.tables.cells import Kind
from spanwise.tables.keys import CodedKeys, combine, encode, tidy_texts
from spanwise.tables.record_columns import RecordRoles
from spanwise.tables.report import Notes
from spanwise.tables.rows import Rows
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
_ABOUT_A_VALUE = _any_of("flags? quality qc status source station site time")
_STATION = re.compile(
    r"(num )?(stations?|staid|stn|location|site|city|sensor|poste|name|lat(itude)?|lon(gitude)?)"
    r"( (id|name|code|no|number|abbr))?"
)
_TEMPERATURE = re.compile(
    r"(t|tas|temp\w*)? ?(min|max|avg)(imum)? ?(temp\w*)?|(air )?temp(erature)?"
)
_SAMPLED_ROWS, _WITNESSES = 1000, 300
_MANY_REPEATS, _EXPLAINED = 0.3, 0.5


Evidence = dict[str, Any]
"""What `PoolingCheck.across` needs of a batch. It is fit for JSON."""


class _Suspicion(NamedTuple):
    """How far a column's name and some of its cells say that it names variables."""

    is_sure: bool
    is_likely: bool
    is_possible: bool


class PoolingCheck:
    """A check for columns that tell apart records which the options would pool.

    `places` are the columns that it needs as text. `features` are empty in long form.
    """

    def __init__(self, head: TableHead, roles: RecordRoles, features: Sequence[Pair]) -> None:
        self._names = {
            at: _spaced(head.names[at])
            for at in head.places
            if at not in (*roles.texts, *roles.unwanted)
        }
        self._stations = [at for at, name in self._names.items() if _STATION.fullmatch(name)]
        self._head, self._features, self._keys = head, features, roles.keys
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
        self.places = [*self._stations, *self._suspects]
        if self._suspects:
            self.places += [at for places in self._times for at in places]

    def run(self, rows: Rows, objects: Ints, notes: Notes | None) -> None:
        """Refuses variables that `objects`, one for each row, would mix. `notes` get stations."""
        for place in self._suspects:
            if variables := self._find_variables(rows, place, objects):
                raise self._refusal(place, variables)
        if notes is not None:
            self._warn_of_stations(rows.names_in, notes)

    def evidence(self, rows: Rows) -> Evidence:
        """What `across` needs of a batch of `rows`.

        Its samples are the rows with the least hashes of their keys and time, so that all batches
        choose the same ones.
        """
        names = {at: _sample_of(rows.column(at))[:100] for at in self._suspects}
        places = [at for at in names if self._values or at in self._named]
        samples = []
        for times in (self._times or [[]]) if places else ():
            columns = {str(at): rows.column(at).cast(pl.String) for at in (*self._keys, *times)}
            frame = pl.DataFrame(columns or {"": np.zeros(len(rows))})
            hashes = frame.hash_rows() // 2**11  # so that JSON holds them
            own = hashes.to_frame("hash").with_row_index().bottom_k(_WITNESSES, by="hash")
            cells = {str(at): tidy_texts(rows.column(at).gather(own["index"])) for at in places}
            samples.append(pl.DataFrame({"hash": own["hash"], **cells}).to_dict(as_series=False))
        return {
            "stations": {str(at): rows.names_in(at) for at in self._station_places},
            "names": {str(at): each for at, each in names.items()},
            "samples": samples,
        }

    def across(self, batches: Sequence[Evidence], notes: Notes) -> None:
        """As `run`, for what only shows between `batches`, such as a file for each variable."""

        def distinct(field: str, place: int) -> list[str]:
            return list(dict.fromkeys(each for one in batches for each in one[field][str(place)]))

        samples = zip(*(batch["samples"] for batch in batches), strict=True)
        by_time = list(zip(self._times or [[]], samples, strict=False))
        for place in self._suspects:
            names = distinct("names", place)
            is_sure, is_likely, is_possible = self._suspicion(place, names)
            if len(names) < 2 or not is_possible:
                continue
            if is_sure or any(
                _share_in_samples(own, place, bool(times)) > (0 if is_likely else _MANY_REPEATS)
                for times, own in by_time
                if place not in times and (times or is_likely)
            ):
                raise self._refusal(place, names)
        self._warn_of_stations(partial(distinct, "stations"), notes)

    def _warn_of_stations(self, names_in: Callable[[int], list[str]], notes: Notes) -> None:
        title = self._head.title
        for place in self._station_places:
            names = list(filter(None, names_in(place)))
            if len(names) > 1:
                notes.warn(
                    f"With no group_by, the records of {listed(names, most=3)} were pooled. To "
                    f"tell them apart, set group_by to {quoted(title(place))}."
                )
                return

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

    def _suspicion(self, place: int, sample: list[str]) -> _Suspicion:
        has_temperature = any(_TEMPERATURE.fullmatch(_spaced(text)) for text in sample[:100])
        has_one_value = bool(self._values) or len(self._features) == 1
        is_sure = has_temperature or (place in self._named and has_one_value)
        is_likely = place in self._named
        is_likely |= bool(self._values and _PERHAPS_VARIABLE.search(self._names[place]))
        are_words = len(sample) > 1 and not any(re.match(r"\W?\d", text) for text in sample)
        is_possible = is_sure or is_likely or bool(self._values and are_words)
        return _Suspicion(is_sure, is_likely, is_possible)

    def _find_variables(self, rows: Rows, place: int, objects: Ints) -> list[str]:
        """The variables that a column names, if it names several."""
        is_sure, is_likely, is_possible = self._suspicion(place, _sample_of(rows.column(place)))
        if not is_possible:
            return []
        variables = rows.coded(place)
        if not is_sure:
            own = _rows_of_a_mixed_object(objects, variables)
            if not len(own):
                return []
            shares = [
                _share_of_repeats(rows, times, own, variables)
                for times in self._times
                if place not in times
            ]
            if shares:
                repeats_times = max(shares) > (0 if is_likely else _MANY_REPEATS)
                if not repeats_times:
                    return []
            elif not is_likely:  # with no dates to show it, only the name can
                return []
        names = list(filter(None, variables.names))
        return names if len(names) > 1 else []


def _share_of_repeats(rows: Rows, times: list[int], own: Ints, variables: CodedKeys) -> float:
    """The share of the rows `own` that repeat a time. 0 unless `variables` tell those apart."""
    codes, _ = combine([encode(rows.column(at).gather(own)) for at in times])
    pairs = np.unique(codes * len(variables.names) + variables.codes[own])
    return _explained_share(len(own), int(codes.max()) + 1, len(pairs))


def _share_in_samples(samples: Sequence[Evidence], place: int, has_times: bool) -> float:
    """As `_share_of_repeats`, for the variables at `place` in the `samples` of all batches."""
    # Beyond that hash, some batch has rows that are not in its sample.
    last = min((max(s["hash"]) for s in samples if len(s["hash"]) == _WITNESSES), default=np.inf)
    rows = [
        row
        for sample in samples
        for row in zip(sample["hash"], sample[str(place)], strict=True)
        if row[0] <= last and row[1]
    ]
    pairs = len(set(rows))
    return _explained_share(len(rows) if has_times else pairs, len({key for key, _ in rows}), pairs)


def _explained_share(rows: int, times: int, pairs: int) -> float:
    """From the counts of `rows`, of distinct `times`, and of those paired with variables."""
    explained = pairs - times
    return explained / max(rows, 1) if explained >= _EXPLAINED * (rows - times) else 0


def _sample_of(column: pl.Series) -> list[str]:
    """The distinct cells among some that are scattered over a `column`."""
    scattered = np.random.default_rng(0).integers(len(column), size=_SAMPLED_ROWS)
    return list(filter(None, encode(column.gather(scattered)).names))


def _rows_of_a_mixed_object(objects: Ints, variables: CodedKeys) -> Ints:
    """Returns the rows of the first object that has several variables, if there is one."""
    given = np.array(list(map(bool, variables.names)))[variables.codes]
    owners, codes = objects[given], variables.codes[given]
    last = np.empty(objects.max() + 1, np.int64)
    last[owners] = codes
    mixed = owners[last[owners] != codes]
    return np.flatnonzero(objects == mixed[0]) if len(mixed) else mixed


def _has_digits(cells: Sequence[str]) -> bool:
    return any(cells[:10]) and all(re.search(r"\d", cell) for cell in cells[:10] if cell)


def _are_codes(cells: Sequence[str]) -> bool:
    return all(cell.isdigit() for cell in cells if cell)


def _spaced(name: str) -> str:
    """`DataValue` and `data_value` both give `data value`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()
