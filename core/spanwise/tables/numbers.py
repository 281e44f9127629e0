"""Reads columns of text as numbers, with the decimal mark that the file as a whole shows."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import numpy as np
import polars as pl

from spanwise.choices import DECIMALS
from spanwise.errors import MAX_FAULTS, Fault, InputError, quoted
from spanwise.reading import LARGEST
from spanwise.tables.cells import GROUP_MARK, NOTHING, WRITTEN

Key = TypeVar("Key")

_WRITTEN = {mark: rf"^[-+]?{pattern}$" for mark, pattern in WRITTEN.items()}
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def parse_numbers(
    columns: Mapping[Key, pl.Series],
    decimal: str | None,
    separator: str | None,
    locate: Callable[[Key, int], str],
) -> dict[Key, pl.Series]:
    """Each column's floats, null or NaN if missing. `locate` names a cell, for a message."""
    # Spreadsheets use semicolons where the comma is decimal, so there a point may part thousands.
    plain = decimal == "point" or (decimal is None and separator != ";")
    floats = {key: column.cast(pl.Float64, strict=False) for key, column in columns.items()}
    texts = {key: column for key, column in columns.items() if column.dtype == pl.String}
    unread = {key for key in texts if floats[key].null_count() > texts[key].null_count()}
    if texts and (unread or not plain):
        commas = any(texts[key].str.contains(",", literal=True).any() for key in unread)
        doubtful = texts.keys() if commas or not plain else unread
        cleaned = {key: _clean(texts[key]) for key in doubtful}
        mark = decimal or _infer_mark(cleaned, separator, locate)
        floats |= {
            key: _convert(column, mark, strict=bool(decimal)) for key, column in cleaned.items()
        }
        texts |= cleaned
    if faults := list(_faults(columns, texts, floats, locate)):
        raise InputError("invalid_data", faults)
    return floats


def _clean(column: pl.Series) -> pl.Series:
    """With plain digits and signs, no spaces between thousands, and null for what is missing."""
    if not column.str.contains(r"[^-+.,\deE]|^[-.]*$|[^\x00-\x7f]").any():
        return column
    text = pl.first().str.normalize("NFKC").str.strip_chars()
    text = text.str.replace("^[\N{MINUS SIGN}\N{EN DASH}]", "-")
    grouped = text.str.contains(rf"^[-+]?\d{{1,3}}(?:{GROUP_MARK}\d{{3}})+(?:[.,]\d+)?$")
    text = pl.when(grouped).then(text.str.replace_all(GROUP_MARK, "")).otherwise(text)
    known = pl.when(~pl.first().str.to_lowercase().is_in(NOTHING)).then(pl.first())
    return column.to_frame().select(text).select(known).to_series()


def _infer_mark(
    columns: Mapping[Key, pl.Series], separator: str | None, locate: Callable[[Key, int], str]
) -> str:
    """The mark that settles cells like 1,250. Any other cell shows its own."""
    unsure = {key: found for key in columns if (found := columns[key].str.contains(_EITHER)).any()}
    if not unsure:
        return "point"
    shown = [
        name
        for name, other in (DECIMALS, DECIMALS[::-1])
        if any(
            (column.str.contains(_WRITTEN[name]) & ~column.str.contains(_WRITTEN[other])).any()
            for column in columns.values()
        )
    ]
    if len(shown) == 1:
        return shown[0]
    if not shown and separator != ";":
        commas = {key: found & columns[key].str.contains(",") for key, found in unsure.items()}
        if not (unsure := {key: found for key, found in commas.items() if found.any()}):
            return "point"
    key, row = next((key, found.arg_true()[0]) for key, found in unsure.items())
    text = columns[key][row]
    message = (
        f"{quoted(text)} could be {text.replace(',', '.')} or {text.translate({44: '', 46: ''})}, "
        "and the other cells do not show which. Set decimal to point or comma."
    )
    raise InputError("invalid_data", [Fault(locate(key, row), message)])


def _convert(column: pl.Series, mark: str, strict: bool) -> pl.Series:
    """Cells are read with `mark`. Unless `strict`, those that only fit the other get the other."""
    readings = {
        "point": pl.first().str.replace_all(",", "", literal=True),
        "comma": pl.first()
        .str.replace_all(".", "", literal=True)
        .str.replace(",", ".", literal=True),
    }
    order = [mark] if strict else sorted(readings, key=lambda name: name != mark)
    tried = (
        pl.when(pl.first().str.contains(_WRITTEN[name])).then(readings[name]) for name in order
    )
    return column.to_frame().select(pl.coalesce(tried).cast(pl.Float64, strict=False)).to_series()


def _faults(
    columns: Mapping[Key, pl.Series],
    texts: Mapping[Key, pl.Series],
    floats: Mapping[Key, pl.Series],
    locate: Callable[[Key, int], str],
) -> Iterator[Fault]:
    for key, numbers in floats.items():
        given = texts.get(key, numbers)
        extremes = np.array([numbers.min(), numbers.max()], float)
        if numbers.null_count() == given.null_count() and not (np.abs(extremes) > LARGEST).any():
            continue
        beyond = (numbers.abs() > LARGEST) & numbers.is_not_nan()
        for row in (beyond | (numbers.is_null() & given.is_not_null())).arg_true()[:MAX_FAULTS]:
            problem = f"is not a number within ±{LARGEST:g}. Write the number alone, as in -12.5"
            text = quoted(str(columns[key][row]))
            yield Fault(locate(key, row), f"{text} {problem}, or leave the cell empty.")
