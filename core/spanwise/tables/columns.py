"""Decides what each column of a table of intervals is: an id, a class, a bound, or none of them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from spanwise.errors import invalid_data, invalid_parameter, quoted
from spanwise.tables.bound_names import Pair, pair_by_repeats, pair_by_words
from spanwise.tables.cells import WHOLE_PAIR, Kind, are_bare_pairs, kind_of
from spanwise.tables.header import ID_NAMES, RSDA_INTERVAL
from spanwise.tables.report import counted, listed
from spanwise.tables.table import Table

_CLASS_NAMES = ("class", "classes", "label")


class Roles(NamedTuple):
    features: list[Pair]
    ids: int | None
    classes: int | None
    ignored: list[str]
    warnings: list[str]


def assign_roles(
    table: Table,
    id_column: str | None,
    class_column: str | None,
    layout: str | None,
    decimal: str | None,
    ignore: Sequence[str],
) -> Roles:
    ids = None if id_column is None else table.find("id_column", id_column)
    classes = None if class_column is None else table.find("class_column", class_column)
    unwanted = sorted({table.find("ignore_columns", name) for name in ignore})
    free = {at: name for at, name in enumerate(table.names) if at not in (ids, classes, *unwanted)}
    if RSDA_INTERVAL in table.names:
        return _rsda_roles(table, ids, classes, unwanted)

    features = [pair for pair in pair_by_words(free) if _holds_numbers(table, pair)]
    free = _without(free, features)
    named = {_named(free, ID_NAMES), _named(free, _CLASS_NAMES)}  # such as the class 18-25
    joined = [at for at in free if _holds_intervals(table, at) and at not in named]
    features += [Pair(table.title(at), at, at) for at in joined]
    free = _without(free, features)
    if class_column is None:
        classes = _named(free, _CLASS_NAMES)
    if id_column is None:
        ids = _guess_ids(table, {at: name for at, name in free.items() if at != classes})
    free = {at: name for at, name in free.items() if at not in (ids, classes)}
    numeric = {at: name for at, name in free.items() if table.kinds[at] == Kind.NUMBER}
    # Passing over a column that only starts empty, or has units, would pair the wrong ones.
    possible = {
        at: name for at, name in free.items() if at in numeric or table.might_be_numbers(at)
    }
    warnings: list[str] = []
    if layout is not None:
        features += _pair_by_layout(table, list(possible), layout)
    else:
        features += pair_by_repeats(possible)
        features += _whole_pairs(table, _without(numeric, features), features, decimal, warnings)
    if not features:
        raise _nothing_found(table, list(numeric))

    unused = _without(free, features)
    ignored = [at for at, name in unused.items() if name or table.kinds[at] != Kind.NOTHING]
    if lone := [table.title(at) for at in ignored if table.kinds[at] == Kind.NUMBER]:
        warnings.append(
            f"Left out, as no column gives their other bound: {listed(lone)}. To use a column of "
            "single values, give it twice, as x_min and x_max."
        )
    if unsure := [
        table.title(at) for at in ignored if at not in numeric and _is_unclear(table, at)
    ]:
        warnings.append(f"Left out, as their first rows are not plain intervals: {listed(unsure)}.")
    ignored = sorted(ignored + unwanted)
    features.sort(key=lambda pair: min(pair.lower, pair.upper))
    return Roles(_named_apart(features), ids, classes, list(map(table.title, ignored)), warnings)


def _without(names: Mapping[int, str], features: list[Pair]) -> dict[int, str]:
    used = {place for pair in features for place in (pair.lower, pair.upper)}
    return {at: name for at, name in names.items() if at not in used}


def _holds_numbers(table: Table, pair: Pair) -> bool:
    """`from` and `to` may be towns. `12 kg` counts, so that it is refused and not passed over."""
    if Kind.NUMBER in (table.kinds[pair.lower], table.kinds[pair.upper]):
        return True
    return table.might_be_numbers(pair.lower) and table.might_be_numbers(pair.upper)


def _holds_intervals(table: Table, place: int) -> bool:
    """Most of them may have no width, and be written as single values."""
    if table.kinds[place] != Kind.NUMBER:
        return table.kinds[place] == Kind.INTERVAL
    return Kind.INTERVAL in map(kind_of, table.cells(place))


def _is_unclear(table: Table, place: int) -> bool:
    return table.might_be_numbers(place) or Kind.INTERVAL in map(kind_of, table.cells(place))


def _named(names: Mapping[int, str], usual: tuple[str, ...]) -> int | None:
    return next((at for word in usual for at in names if names[at].casefold() == word), None)


def _guess_ids(table: Table, free: Mapping[int, str]) -> int | None:
    """One named as ids are; or else text that differs in each row; or else row numbers."""
    if (named := _named(free, ID_NAMES)) is not None and any(table.cells(named)):
        return named
    distinct = [at for at in free if len(set(table.cells(at)) - {""}) == len(table.sample)]
    texts = [at for at in distinct if table.kinds[at] == Kind.TEXT]
    unnamed = [
        at for at in free if not free[at] and 2 * table.cells(at).count("") < len(table.sample)
    ]
    return next(iter(texts or unnamed), None)


def _pair_by_layout(table: Table, places: list[int], layout: str) -> list[Pair]:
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
    table: Table,
    numeric: Mapping[int, str],
    features: list[Pair],
    decimal: str | None,
    warnings: list[str],
) -> list[Pair]:
    """Columns of cells like `1,2`, where those are intervals and not numbers."""
    places = [at for at in numeric if _could_be_intervals(table.cells(at))]
    if not places or decimal == "comma" or any(pair.lower != pair.upper for pair in features):
        return []
    if features and not any(are_bare_pairs(table.cells(pair.lower)) for pair in features):
        return []  # this file writes its intervals in another way
    cells = [cell for at in places for cell in table.cells(at) if WHOLE_PAIR.fullmatch(cell)]
    if not features and decimal is None:
        thousands = all(re.fullmatch(r"-?\d{1,3},\d{3}", cell) for cell in cells)
        if thousands or len(places) < len(numeric) or table.separator not in (",", None):
            raise invalid_data(
                f"column {quoted(table.title(places[0]))}",
                f"{quoted(cells[0])} could be one number or an interval. For intervals, set "
                "decimal to point. For numbers, set layout to pairs or blocks.",
            )
        warnings.append(f"Cells such as {quoted(cells[0])} were read as [lower, upper].")
    return [Pair(table.title(at), at, at) for at in places]


def _could_be_intervals(cells: list[str]) -> bool:
    """Nearly all in order, and no upper bound written with a 0 before it, as decimals can be."""
    found = [WHOLE_PAIR.fullmatch(cell) for cell in cells if re.search(r"\d", cell)]
    bounds = [each.groups() for each in found if each and each[1].isascii()]
    if any(len(upper) > 1 and upper.startswith("0") for _, upper in bounds):
        return False
    return 4 * sum(float(lower) <= float(upper) for lower, upper in bounds) > 3 * len(found)


def _nothing_found(table: Table, numeric: list[int]) -> Exception:
    if len(numeric) > 1:
        return invalid_parameter(
            "layout",
            f"is needed, as the names {listed(map(table.title, numeric))} do not show which "
            "columns belong together. Use pairs if each lower bound is followed by its upper, or "
            "blocks if all the lower bounds come first. For raw records, aggregate them instead.",
        )
    return invalid_data(
        "file",
        f"has no intervals in its columns {listed(map(table.title, range(len(table.names))))}. "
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


def _rsda_roles(table: Table, ids: int | None, classes: int | None, unwanted: list[int]) -> Roles:
    """RSDA starts each variable with a column that gives its type: `$I` for an interval."""
    names = table.names
    starts = [at for at, name in enumerate(names[:-1]) if re.fullmatch(r"\$[A-Z]", name)]
    intervals = [at for at in starts if names[at] == RSDA_INTERVAL and at + 2 < len(names)]
    intervals = [at for at in intervals if at + 1 not in unwanted]
    if not intervals:
        raise _nothing_found(table, [])
    features = _named_apart([Pair(table.title(at + 1), at + 1, at + 2) for at in intervals])
    if ids is None and starts[0] > 0:
        ids = 0
    ignored = [table.title(at + 1) for at in starts if at not in intervals and at + 1 != classes]
    warnings = [f"Left out, as they are not intervals: {listed(ignored)}."] if ignored else []
    return Roles(features, ids, classes, ignored, warnings)
