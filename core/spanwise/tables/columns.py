"""Decides what each column of a table of intervals is: an id, a class, a bound, or none of them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from spanwise.errors import counted, invalid_data, invalid_parameter, listed, quoted
from spanwise.file_options import IntervalOptions
from spanwise.tables.bound_names import Pair, pair_by_repeats, pair_by_words
from spanwise.tables.cells import WHOLE_PAIR, Kind, are_bare_pairs, kind_of
from spanwise.tables.header import ID_NAMES, RSDA_MARKER, is_rsda_interval
from spanwise.tables.report import Notes
from spanwise.tables.table import TableHead

_CLASS_NAMES = ("class", "classes", "label")
_FLAGS = re.compile(r"flags?|attributes?|quality|(?<![a-z])qc(?![a-z])", re.IGNORECASE)


class Roles(NamedTuple):
    """The places of a table's columns. The last three are only in our own downloads."""

    features: list[Pair]
    ids: int | None
    classes: int | None
    ignored: list[str]
    keys: Sequence[int] = ()
    moments: Sequence[tuple[int, int]] = ()
    histograms: Sequence[int] = ()


class ChosenColumns(NamedTuple):
    """The places of the columns that `id_column`, `class_column` and `ignore_columns` name."""

    ids: int | None
    classes: int | None
    unwanted: list[int]


def find_chosen(table: TableHead, options: IntervalOptions) -> ChosenColumns:
    """Looks up the columns that the options name."""
    ids = classes = None
    if options.id_column is not None:
        ids = table.find("id_column", options.id_column, or_file=True)
    if options.class_column is not None:
        classes = table.find("class_column", options.class_column, or_file=True)
    unwanted = {table.find("ignore_columns", name) for name in options.ignore_columns}
    return ChosenColumns(ids, classes, sorted(unwanted))


def assign_roles(
    table: TableHead, chosen: ChosenColumns, options: IntervalOptions, notes: Notes
) -> Roles:
    """Decides each column's role from its name and first cells, beyond those already `chosen`."""
    ids, classes, unwanted = chosen
    if any(is_rsda_interval(_rsda_marker(table, at)) for at in table.places):
        return _rsda_roles(table, chosen, notes)
    free = {at: name for at, name in enumerate(table.names) if at not in (ids, classes, *unwanted)}

    features = pairs_of_numbers(table, free)
    free = _without(free, features)
    named = {_named(free, ID_NAMES), _named(free, _CLASS_NAMES)}  # such as the class 18-25
    named |= set(table.labels)
    joined = [at for at in free if _holds_intervals(table, at) and at not in named]
    features += [Pair(table.title(at), at, at) for at in joined]
    free = _without(free, features)
    if classes is None:
        classes = _named(free, _CLASS_NAMES)
    if ids is None:
        ids = _guess_ids(table, {at: name for at, name in free.items() if at != classes})
    free = {at: name for at, name in free.items() if at not in (ids, classes)}
    measured = {at: name for at, name in free.items() if at not in table.labels}
    numeric = {at: name for at, name in measured.items() if table.kind(at) == Kind.NUMBER}
    # Passing over a column that only starts empty, or has units, would pair the wrong ones.
    possible = {
        at: name for at, name in measured.items() if at in numeric or table.might_be_numbers(at)
    }
    if options.layout is not None:
        features += _pair_by_layout(table, list(possible), options.layout)
    else:
        features += pair_by_repeats(possible)
        rest = _without(numeric, features)
        features += _whole_pairs(table, rest, features, options.decimal, notes)
    if not features:
        raise _nothing_found(table, list(numeric))

    unused = _without(free, features)
    ignored = [at for at, name in unused.items() if name or any(table.samples[at])]
    if lone := [table.title(at) for at in ignored if at in numeric]:
        notes.warn(
            f"Left out, as no column gives their other bound: {listed(lone)}. To use a column of "
            "single values, give it twice, as x_min and x_max."
        )
    unsure = [at for at in ignored if at not in numeric and _is_unclear(table, at)]
    if titles := [table.title(at) for at in unsure if not _FLAGS.search(table.names[at])]:
        notes.warn(f"Left out, as their first rows are not plain intervals: {listed(titles)}.")
    features.sort(key=lambda pair: min(pair.lower, pair.upper))
    return Roles(
        _named_apart(features), ids, classes, list(map(table.title, sorted(ignored + unwanted)))
    )


def pairs_of_numbers(table: TableHead, names: Mapping[int, str]) -> list[Pair]:
    """Pairs columns among `names` by words such as min and max, if they may hold numbers."""
    return [pair for pair in pair_by_words(names) if holds_numbers(table, pair)]


def _without(names: Mapping[int, str], features: list[Pair]) -> dict[int, str]:
    used = {place for pair in features for place in (pair.lower, pair.upper)}
    return {at: name for at, name in names.items() if at not in used}


def holds_numbers(table: TableHead, pair: Pair) -> bool:
    """Returns whether a pair of columns may hold numbers; `from` and `to` could be towns.

    `12 kg` counts as a number here, so that it is refused later and not passed over.
    """
    if Kind.NUMBER in (table.kind(pair.lower), table.kind(pair.upper)):
        return True
    if _FLAGS.search(pair.name):
        return False
    return table.might_be_numbers(pair.lower) and table.might_be_numbers(pair.upper)


def _holds_intervals(table: TableHead, place: int) -> bool:
    """Returns whether a column holds intervals, even if most are written as single values."""
    if table.kind(place) != Kind.NUMBER:
        return table.kind(place) == Kind.INTERVAL
    return Kind.INTERVAL in map(kind_of, table.samples[place])


def _is_unclear(table: TableHead, place: int) -> bool:
    return table.might_be_numbers(place) or Kind.INTERVAL in map(kind_of, table.samples[place])


def _named(names: Mapping[int, str], usual: tuple[str, ...]) -> int | None:
    return next((at for word in usual for at in names if names[at].casefold() == word), None)


def _guess_ids(table: TableHead, free: Mapping[int, str]) -> int | None:
    """Guesses the column of ids.

    It prefers a usual name for ids, then a named index, then text that differs in each row, and
    last an unnamed column.
    """
    named = _named(free, ID_NAMES)
    if named is not None and any(table.samples[named]):
        return named
    if len(table.labels) == 1 and free.get(table.labels[0]):
        return table.labels[0]
    distinct = [at for at in free if len(set(table.samples[at]) - {""}) == len(table.samples[at])]
    texts = [at for at in distinct if table.kind(at) == Kind.TEXT]
    unnamed = [
        at
        for at in free
        if not free[at] and 2 * table.samples[at].count("") < len(table.samples[at])
    ]
    return next(iter(texts or unnamed), None)


def _pair_by_layout(table: TableHead, places: list[int], layout: str) -> list[Pair]:
    if len(places) % 2:
        raise invalid_parameter(
            "layout",
            f"{counted(len(places), 'numeric column')} cannot be paired: "
            f"{listed(map(table.title, places))}. Name the odd one in ignore_columns or id_column.",
        )
    half = len(places) // 2
    sides = (places[::2], places[1::2]) if layout == "pairs" else (places[:half], places[half:])
    return [Pair(table.title(lower), lower, upper) for lower, upper in zip(*sides, strict=True)]


def _whole_pairs(
    table: TableHead,
    numeric: Mapping[int, str],
    features: list[Pair],
    decimal: str | None,
    notes: Notes,
) -> list[Pair]:
    """Columns of cells like `1,2`, where those are intervals and not numbers."""
    places = [at for at in numeric if _could_be_intervals(table.samples[at])]
    if not places or decimal == "comma" or any(pair.lower != pair.upper for pair in features):
        return []
    if features and not any(are_bare_pairs(table.samples[pair.lower]) for pair in features):
        return []  # this file writes its intervals in another way
    cells = [cell for at in places for cell in table.samples[at] if WHOLE_PAIR.fullmatch(cell)]
    if not features and decimal is None:
        thousands = all(re.fullmatch(r"-?\d{1,3},\d{3}", cell) for cell in cells)
        if thousands or len(places) < len(numeric) or table.separator not in (",", None):
            raise invalid_data(
                f"column {quoted(table.title(places[0]))}",
                f"{quoted(cells[0])} could be one number or an interval. For intervals, set "
                "decimal to point. For numbers, set layout to pairs or blocks.",
            )
        notes.warn(f"Cells such as {quoted(cells[0])} were read as [lower, upper].")
    return [Pair(table.title(at), at, at) for at in places]


def _could_be_intervals(cells: Sequence[str]) -> bool:
    """Returns whether cells such as `1,2` could be intervals, and not only decimal numbers.

    Nearly all must be in order, and no upper bound may have a leading 0, as decimals can.
    """
    found = [WHOLE_PAIR.fullmatch(cell) for cell in cells if re.search(r"\d", cell)]
    bounds = [each.groups() for each in found if each and each[1].isascii()]
    if any(len(upper) > 1 and upper.startswith("0") for _, upper in bounds):
        return False
    return 4 * sum(float(lower) <= float(upper) for lower, upper in bounds) > 3 * len(found)


def _nothing_found(table: TableHead, numeric: list[int]) -> Exception:
    if len(numeric) > 1:
        return invalid_parameter(
            "layout",
            f"is needed, as the names {listed(map(table.title, numeric))} do not show which "
            "columns belong together. Use pairs if each lower bound is followed by its upper, or "
            "blocks if all the lower bounds come first. For raw records, aggregate them instead.",
        )
    return invalid_data(
        "file",
        f"has no intervals in its columns {listed(map(table.title, table.places))}. "
        "Give columns such as x_min and x_max, or cells such as [1, 2].",
    )


def _named_apart(features: list[Pair]) -> list[Pair]:
    uses = Counter(pair.name for pair in features)
    return [
        pair._replace(name=f"{pair.name} (column {pair.lower + 1})")
        if uses[pair.name] > 1
        else pair
        for pair in features
    ]


def _rsda_marker(table: TableHead, place: int) -> str:
    """A column's name if that is RSDA's marker; or its cells', since R renames `$I` to `X.I`."""
    name, cells = table.names[place], table.samples[place]
    if RSDA_MARKER.fullmatch(name):
        return name
    return cells[0] if cells and all(map(RSDA_MARKER.fullmatch, cells)) else ""


def _rsda_roles(table: TableHead, chosen: ChosenColumns, notes: Notes) -> Roles:
    """Assigns the roles in an RSDA file, where a marker such as `$I` starts each variable."""
    ids, classes, unwanted = chosen
    width = len(table.names)
    markers = {at: marker for at in table.places if (marker := _rsda_marker(table, at))}
    features = []
    others = list(range(min(markers)))
    for start, stop in zip(markers, [*list(markers)[1:], width], strict=True):
        own = range(start + 1, stop)
        if is_rsda_interval(markers[start]) and len(own) > 1 and own[0] not in unwanted:
            features.append(Pair(table.title(own[0]), own[0], own[1]))
            others += own[2:]
        else:  # its further columns are its categories or bins
            others += own if markers[start][1] in "Cc" else own[:1]
    if not features:
        raise _nothing_found(table, [])
    if ids is None and min(markers) > 0:
        ids = 0
    left = [at for at in others if at not in (ids, classes)]
    ignored = [table.title(at) for at in left if table.names[at] or any(table.samples[at])]
    if ignored:
        notes.warn(f"Left out, as they are not intervals: {listed(ignored)}.")
    return Roles(_named_apart(features), ids, classes, ignored)
