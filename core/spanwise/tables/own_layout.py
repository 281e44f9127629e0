"""A whole data set as one table, which reads back as the same data.

Its columns are `id`, the keys and `class`; then `x_min`, `x_max`, `x_mean` and `x_std` for each
feature x; and last each `x_histogram`, with its weights in the first row. Those last columns mark
a table as ours. Without them, another's `x_mean` would change what a metric reads.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import zip_longest

import numpy as np
import polars as pl

from spanwise.data.intervals import Intervals
from spanwise.export import key_columns
from spanwise.tables.bound_names import Pair
from spanwise.tables.columns import ChosenColumns, Roles, holds_numbers
from spanwise.tables.keys import tidy_texts
from spanwise.tables.missing_codes import find_codes, looks_like_a_code
from spanwise.tables.rows import TOTAL
from spanwise.tables.table import TableHead

ID, CLASS = "id", "class"
_SUFFIXES = ("_min", "_max", "_mean", "_std")
_HISTOGRAM = "_histogram"
_CELLS_PER_PIECE, _FEWEST_ROWS = 2**19, 512


def dataset_table(data: Intervals) -> Iterator[pl.DataFrame]:
    """Lays a data set out as one table, which `read_intervals` reads back as the same data.

    Args:
        data: The data set.

    Returns:
        The table in pieces, as Polars frames, for `export.to_csv` or `export.to_parquet`.

    Examples:
        >>> from spanwise import tables
        >>> data = sw.Intervals([[1], [3]], [[2], [4]], ids=["a", "b"], features=["x"])
        >>> next(tables.dataset_table(data)).to_dicts()[0]
        {'id': 'a', 'x_min': 1.0, 'x_max': 2.0}
    """
    return table_of_parts(lambda: iter([data]))


def table_of_parts(parts: Callable[[], Iterator[Intervals]]) -> Iterator[pl.DataFrame]:
    """Does as `dataset_table`, for a data set that is too large to hold at once.

    Args:
        parts: A function that returns an iterator over the data set's consecutive parts. It is
            called twice, and must start from the first part each time.

    Returns:
        The table in pieces, as Polars frames.

    Examples:
        >>> from spanwise import tables
        >>> def parts():
        ...     yield sw.Intervals([[1]], [[2]], features=["x"])
        ...     yield sw.Intervals([[3]], [[4]], features=["x"])
        >>> [piece.rows() for piece in tables.table_of_parts(parts)]
        [[(1.0, 2.0)], [(3.0, 4.0)]]
    """
    is_marked = any(map(_needs_marks, parts()))
    is_first = True
    for data in parts():
        features = data.features or list(map(str, range(data.n_features)))
        suffixes = _SUFFIXES[: 2 if data.moments is None else 4]
        names = [feature + suffix for feature in features for suffix in suffixes]
        marks = [feature + _HISTOGRAM for feature in features] if is_marked else []
        keys = key_columns(data.keys, [ID, CLASS, *names, *marks])
        texts = {
            name: each for name, each in {ID: data.ids, **keys, CLASS: data.classes}.items() if each
        }
        step = max(_FEWEST_ROWS, _CELLS_PER_PIECE // len(names))
        for start in range(0, len(data), step):
            rows = slice(start, start + step)
            cells = [each[rows] for each in (data.bounds, data.moments) if each is not None]
            numbers = np.concatenate(cells, axis=-1).reshape(len(cells[0]), -1)
            columns = [pl.Series(name, each[rows], pl.String) for name, each in texts.items()]
            columns += pl.DataFrame(numbers, names, orient="row").fill_nan(None).get_columns()
            weights = []
            if is_first and data.histograms:
                weights = [json.dumps(histogram) for histogram in data.histograms]
            for name, text in zip_longest(marks, weights):
                first = pl.Series(name, [text], pl.String)
                columns.append(first.extend_constant(None, len(numbers) - 1))
            yield pl.DataFrame(columns)
            is_first = False


def own_roles(table: TableHead, chosen: ChosenColumns) -> Roles | None:
    """Returns the columns' roles if they are laid out as by `dataset_table`, and else None."""
    if (found := _find_features(table.names)) is None:
        return None
    features, start, size, marks = found
    texts = {table.names[at]: at for at in range(start)}
    ids, classes = texts.pop(ID, None), texts.pop(CLASS, None)
    firsts = {at: start + size * at for at in range(len(features))}
    pairs = {at: Pair(features[at], first, first + 1) for at, first in firsts.items()}
    if not marks and (chosen != (None, None, []) or texts or not _hold_numbers(table, pairs)):
        return None
    unwanted = set(chosen.unwanted)
    kept = [at for at in pairs if unwanted.isdisjoint(range(firsts[at], firsts[at] + size))]
    if not kept:
        return None
    ids, classes = (
        own if given is None and own not in unwanted else given
        for own, given in ((ids, chosen.ids), (classes, chosen.classes))
    )
    keys = [at for at in texts.values() if at not in unwanted]
    used = {ids, classes, *keys, *(firsts[at] + side for at in kept for side in range(size))}
    histograms = [marks[at] for at in kept if marks]
    return Roles(
        [pairs[at] for at in kept],
        ids,
        classes,
        [table.title(at) for at in table.places if at not in used and at not in histograms],
        keys,
        [(firsts[at] + 2, firsts[at] + 3) for at in kept if size > 2],
        histograms,
    )


def read_histograms(columns: Sequence[pl.Series]) -> list[list[float]] | None:
    """Reads each column's weights, averaged over stacked tables. None if any are gone or unfit."""
    with suppress(ValueError, TypeError, RecursionError):
        texts = (each.filter(each != "") for each in map(tidy_texts, columns))
        found = [np.array(list(map(json.loads, each)), float) for each in texts]
        if found and all(each.ndim == 2 for each in found):
            return [each.mean(axis=0).tolist() for each in found]
    return None


def _find_features(names: list[str]) -> tuple[list[str], int, int, list[int]] | None:
    """Finds the features of our own layout, or returns None if `names` do not follow it.

    Returns their names, the first one's place, the number of columns of each, and the places of
    their histograms.
    """
    stop = len(names)
    while stop and names[stop - 1].endswith(_HISTOGRAM):
        stop -= 1
    marks = list(range(stop, len(names)))
    features = [names[at].removesuffix(_HISTOGRAM) for at in marks]
    if not marks:
        start = sum(name in (ID, CLASS) for name in names[:2])
        features = [name.removesuffix(_SUFFIXES[0]) for name in names[start::2]]
    sizes = (4, 2) if marks else (2,)
    for size in sizes:
        expected = [feature + suffix for feature in features for suffix in _SUFFIXES[:size]]
        if (
            features
            and names[:stop][-len(expected) :] == expected
            and len(set(names)) == len(names)
        ):
            return features, stop - len(expected), size, marks
    return None


def _hold_numbers(table: TableHead, pairs: Mapping[int, Pair]) -> bool:
    return all(pair.name and holds_numbers(table, pair) for pair in pairs.values())


def _needs_marks(data: Intervals) -> bool:
    """Returns whether the table needs the histogram columns that mark it as ours.

    Without them a reader might lose some of the data, name unnamed features, or see totals or a
    code for a missing value.
    """
    if data.keys or data.moments is not None or data.histograms:
        return True
    lasts = [names[-1] for names in (data.ids, data.classes) if names]
    if data.features is None or any(re.match(TOTAL, name) for name in lasts):
        return True
    columns = data.bounds.reshape(len(data), -1).T
    ends = zip(
        np.fmin.reduce(columns, axis=1).tolist(),
        np.fmax.reduce(columns, axis=1).tolist(),
        strict=True,
    )
    suspects = (at for at, pair in enumerate(ends) if any(map(looks_like_a_code, pair)))
    return any(any(find_codes(pl.Series(columns[at]))) for at in suspects)
