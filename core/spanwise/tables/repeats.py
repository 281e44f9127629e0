"""Counts the records that repeat a time within one object, and how many a column tells apart.

Cells are compared by their hashes, which are the same in every batch. Counts of different objects
add up, so they are the same however the records are divided.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from spanwise.tables.keys import factorize, tidy_texts
from spanwise.tables.summaries import Values

_MOST_OF_AN_OBJECT = 2**20  # records; of a larger one, only some times are looked at
_YEAR_FIRST = r"^\d{4}(?:-\d\d-\d\d|\d{4})(?:[ T]\d\d:?\d\d[\d:.]*Z?)?$"
_EXPLAINED = 0.5


class Repeats(NamedTuple):
    """The numbers of `records`, of distinct `times`, and of distinct `pairs` of time and variable.

    Each is summed over the objects that have several variables.
    """

    records: int
    times: int
    pairs: int

    def share(self) -> float:
        """Of the records that repeat a time. It is 0 unless the variables tell most apart."""
        explained = self.pairs - self.times
        is_explained = explained >= _EXPLAINED * (self.records - self.times)
        return explained / max(self.records, 1) if is_explained else 0


def hash_variables(column: pl.Series) -> NDArray[np.uint32]:
    """The hash of each cell's text, or 0 for an empty one."""
    codes, values = factorize(column)
    texts = tidy_texts(values)
    hashes = texts.hash().to_numpy().astype(np.uint32)
    hashes |= 1
    hashes[(texts == "").to_numpy()] = 0
    return hashes.take(codes)


def hash_times(columns: Sequence[pl.Series]) -> NDArray[np.uint64]:
    """The hash of each row. 2024-01-31, 20240131 and 2024-01-31 00:00 have the same."""
    text, hashes = pl.first(), {}
    digits = text.str.replace_all(r"\D", "").str.pad_end(len("yyyymmddhhmmssnnnnnnnnn"), "0")
    plain = pl.when(text.str.contains(_YEAR_FIRST)).then(digits).otherwise(text)
    for place, (codes, values) in enumerate(map(factorize, columns)):
        distinct = tidy_texts(values).to_frame().select(plain).to_series()
        hashes[str(place)] = distinct.hash().gather(codes)
    return pl.DataFrame(hashes).hash_rows().to_numpy()


def mixed_objects(variables: Iterable[Values]) -> pl.DataFrame:
    """Each `object` that has several `variables`, and its number of `records`.

    Here and below, `Values` are a stretch of records: their hashes, and their objects.
    """
    sizes = pl.concat(_frame(each).group_by("object", "variable").len() for each in variables)
    objects = sizes.group_by("object").agg(pl.n_unique("variable"), records=pl.sum("len"))
    return objects.filter(pl.col("variable") > 1).drop("variable")


def count_repeats(
    mixed: pl.DataFrame, variables: Iterable[Values], times: Iterable[Values]
) -> Repeats:
    """In the objects that `mixed_objects` gave, from the same records' `variables` and `times`."""
    is_looked_at = pl.col("time") % (1 + pl.col("records") // _MOST_OF_AN_OBJECT) == 0
    keys = "object", "time", "variable"
    found = pl.concat(
        _frame(own, time=time.numbers)
        .join(mixed, "object")
        .filter(is_looked_at)
        .group_by(keys)
        .len()
        for own, time in zip(variables, times, strict=True)
    )
    return Repeats(int(found["len"].sum()), found.n_unique(keys[:2]), found.n_unique(keys))


def _frame(variables: Values, **more: np.ndarray) -> pl.DataFrame:
    frame = pl.DataFrame({"object": variables.cells, "variable": variables.numbers, **more})
    return frame.filter(pl.col("variable") != 0)
