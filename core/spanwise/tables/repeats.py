"""Counts the records that repeat a time within one object, and how many a column tells apart.

Cells are compared by their hashes, which are the same in every batch. Counts of different objects
add up, so they are the same however the records are divided.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from spanwise._engine.arrays import Ints
from spanwise.tables.keys import combined_codes, encode, factorize, tidy_texts
from spanwise.tables.summaries import Values

_MOST_OF_AN_OBJECT = 2**20  # records; of a larger one, only some times are looked at
_YEAR_FIRST = r"^\d{4}(?:[-/.]\d\d[-/.]\d\d|\d{4})(?:[ T]\d\d:?\d\d[\d:.]*(?:Z|\+00:?00)?)?$"
_TIME_OF_DAY = r"^([0-9]{1,2}):?([0-9]{2})?:?([0-9]{2})?(?:\.0+)?$"
_EXPLAINED = 0.5


class Hashed(NamedTuple):
    """A column of hashes, with 0 for an empty cell. Each distinct one is stored once."""

    codes: Ints
    """Each record's index into `hashes`."""
    hashes: NDArray[np.uint64]

    def by_record(self) -> np.ndarray:
        """The whole column."""
        return self.hashes.take(self.codes)


class Repeats(NamedTuple):
    """Of the `records` of objects that have several variables, those that are `told_apart`.

    Such a record repeats a time under another variable, in an object where that explains most
    repeats.
    """

    records: int
    told_apart: int


def hash_variables(column: pl.Series) -> Hashed:
    """By each cell's text."""
    codes, values = factorize(column)
    return Hashed(codes, _hash(tidy_texts(values)))


def hash_times(columns: Sequence[pl.Series], clocks: Sequence[pl.Series]) -> Hashed:
    """By each row of `columns` and `clocks`, which is empty if its first cell is.

    2024-01-31 00:00 is as 20240131, and among the `clocks` 07:00:00 is as 0700 and 7.
    """
    text, keys = pl.first(), list(map(encode, [*columns, *clocks]))
    digits = text.str.replace_all(r"\D", "").str.strip_chars_end("0")
    as_date = pl.when(text.str.contains(_YEAR_FIRST)).then(digits).otherwise(text)
    numbers = (text.str.extract(_TIME_OF_DAY, at).cast(pl.Int8).fill_null(0) for at in (1, 2, 3))
    as_clock = pl.when(text.str.contains(_TIME_OF_DAY)).then(pl.format("{}:{}:{}", *numbers))
    spellings = [as_date] * len(columns) + [as_clock.otherwise(text)] * len(clocks)
    codes, firsts = combined_codes(keys, len(columns[0]))
    first, *others = (
        _hash(pl.DataFrame({"text": names}).select(plain).to_series()).take(own.take(firsts))
        for (own, names), plain in zip(keys, spellings, strict=True)
    )
    return Hashed(codes, pl.DataFrame([first, *others]).hash_rows().to_numpy() * (first != 0))


def _hash(texts: pl.Series) -> NDArray[np.uint64]:
    hashes: NDArray[np.uint64] = texts.hash().to_numpy() * (texts != "").to_numpy()
    return hashes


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
    time, keys = pl.col("time"), ("object", "time", "variable")
    is_looked_at = (time != 0) & (time % (1 + pl.col("records") // _MOST_OF_AN_OBJECT) == 0)
    stretches = (_frame(own, time=at.numbers) for own, at in zip(variables, times, strict=True))
    found = pl.concat(
        each.join(mixed, "object").filter(is_looked_at).group_by(keys).len() for each in stretches
    )
    pairs = found.group_by(keys).sum()
    objects = pairs.group_by("object").agg(pl.sum("len"), time.n_unique(), pairs=pl.len())
    records, distinct, paired = objects.drop("object").cast(pl.Int64).to_numpy().T
    is_explained = paired - distinct >= _EXPLAINED * (records - distinct)
    return Repeats(int(records.sum()), int((paired - distinct)[is_explained].sum()))


def _frame(variables: Values, **more: np.ndarray) -> pl.DataFrame:
    frame = pl.DataFrame({"object": variables.cells, "variable": variables.numbers, **more})
    return frame.filter(pl.col("variable") != 0)
