"""Keys, such as a record's station: as codes, in combination, and as names that never clash."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from spanwise._engine.arrays import Ints
from spanwise._engine.groups import first_appearances
from spanwise.errors import invalid_parameter, listed, quoted
from spanwise.tables.report import Notes

_THE_ONE_GROUP = "all"
_WHOLE_NUMBER = re.compile(r"-?\d+(\.0)?")
_CALENDARS = [
    names.split()
    for names in (
        "january february march april may june july august september october november december",
        "monday tuesday wednesday thursday friday saturday sunday",
        "djf mam jja son",
        "winter spring summer autumn fall",
    )
]


class CodedKeys(NamedTuple):
    """A column of keys, with each distinct key stored once."""

    codes: Ints
    """Each record's index into `names`."""
    names: list[str]


def factorize(column: pl.Series) -> tuple[Ints, pl.Series]:
    """Returns a code for each cell, and each code's value, in order of first appearance."""
    if column.is_empty():
        return np.empty(0, np.int64), column.cast(pl.String)
    if column.dtype == pl.String:
        categories = pl.first().cast(pl.Categorical(pl.Categories.random()))
        typed = column.to_frame().lazy().select(categories).collect(engine="streaming").to_series()
        return factorize(typed)
    numbers = column.to_physical()
    low, high = numbers.min(), numbers.max()
    if isinstance(low, int) and isinstance(high, int) and high - low < 4 * len(column) + 2**16:
        if 0 <= low < 2**16:
            low = 0
        elif numbers.dtype != pl.UInt64:
            numbers = numbers.cast(pl.Int64)  # or the difference might not fit
        places = (numbers - low if low else numbers).cast(pl.UInt32)
        size = high - low + 2
    else:
        values = column.unique()
        size = len(values) + 1
        places = column.replace_strict(
            values, pl.int_range(len(values), dtype=pl.UInt32, eager=True)
        )
    codes, firsts = first_appearances(places.fill_null(size - 1).to_numpy())
    values = column.gather(firsts)
    return codes, values.cast(pl.String) if isinstance(values.dtype, pl.Categorical) else values


def renumbered(codes: Ints) -> tuple[Ints, Ints]:
    """Renumbers codes from 0 by first appearance. Also returns each new code's old one."""
    new_codes, firsts = first_appearances(codes)
    return new_codes, codes[firsts]


def tidy_texts(column: pl.Series) -> pl.Series:
    """Converts a column to text: without stray spaces, with accents in one form, and 7 for 7.0."""
    if column.dtype.is_float():
        column = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    column = column.cast(pl.String).fill_null("").str.strip_chars()
    is_ascii = column.str.len_bytes().equals(column.str.len_chars())
    return column if is_ascii else column.str.normalize("NFC")


def encode(column: pl.Series) -> CodedKeys:
    """Codes a column's cells by their tidied text, in order of first appearance."""
    codes, values = factorize(column)
    return merged(codes, tidy_texts(values).to_list())


def merged(codes: Ints, names: Sequence[str]) -> CodedKeys:
    """Merges the codes that have the same name."""
    places = {name: code for code, name in enumerate(dict.fromkeys(names))}
    if len(places) < len(names):
        codes = np.array([places[name] for name in names])[codes]
    return CodedKeys(codes, list(places))


def fold_case(name: str) -> str:
    """Normalises a name, so that letter case, letters' width and spacing make no difference."""
    return " ".join(unicodedata.normalize("NFKC", name.casefold()).split())


def as_whole_numbers(key: CodedKeys, title: str, notes: Notes) -> CodedKeys:
    """Turns the 1974.0 that pandas writes into 1974, if every key in column `title` is whole."""
    if not all(_WHOLE_NUMBER.fullmatch(name) for name in key.names if name):
        return key
    whole = merged(key.codes, [name.removesuffix(".0") for name in key.names])
    if len(whole.names) < len(key.names):
        notes.warn(f"In column {quoted(title)}, keys such as 7 and 7.0 were joined.")
    return whole


def resolve_case(key: CodedKeys, title: str, key_case: str | None, notes: Notes) -> CodedKeys:
    """Refuses, keeps apart or joins keys that differ only in letter case, as `key_case` says.

    Joined keys are spelled as the first. `title` names their column in messages.
    """
    if key_case == "keep":
        return key
    spellings = defaultdict(list)
    for name in key.names:
        spellings[fold_case(name)].append(name)
    clashes = [names for names in spellings.values() if len(names) > 1]
    if not clashes:
        return key
    alike = listed(name for names in clashes for name in names)
    way = "letter case"
    if any(len(set(map(str.casefold, names))) > 1 for names in clashes):
        way = "letter case, width or spacing"
    if key_case is None:
        raise invalid_parameter(
            "key_case",
            f"is needed, as column {quoted(title)} has keys that differ only in {way}: "
            f"{alike}. Use ignore to join them, or keep to tell them apart.",
        )
    notes.warn(f"Joined in column {quoted(title)}, as they differ only in {way}: {alike}.")
    return merged(key.codes, [spellings[fold_case(name)][0] for name in key.names])


def resolve_key(key: CodedKeys, title: str, key_case: str | None, notes: Notes) -> CodedKeys:
    """Joins the names that stand for one key, by `as_whole_numbers` and `resolve_case`."""
    return resolve_case(as_whole_numbers(key, title, notes), title, key_case, notes)


def in_natural_order(key: CodedKeys) -> CodedKeys:
    """Sorts keys: numbers by size, months and weekdays by the calendar, and `a2` before `a10`."""
    names = [name.casefold().rstrip(".") for name in key.names]
    ranks: list[object] = [re.sub(r"\d+", lambda n: n[0].zfill(30), name) for name in names]
    numbers = pl.Series(names).str.replace(",", ".").cast(pl.Float64, strict=False)
    if not numbers.has_nulls():
        ranks = numbers.to_list()
    for calendar in _CALENDARS:
        places = {word[:size]: at for at, word in enumerate(calendar) for size in (3, 4, None)}
        if places.keys() >= set(names):
            ranks = [places[name] for name in names]
    order = np.argsort(np.array(ranks, object), kind="stable")
    return CodedKeys(np.argsort(order)[key.codes], [key.names[at] for at in order])


def combined_codes(
    keys: Sequence[CodedKeys], count: int, in_order: bool = False
) -> tuple[Ints, Ints]:
    """Codes each combination of `keys` among `count` records, and finds its first record.

    They come in order of first appearance, or else `in_order` of the keys' own codes.
    """
    if not keys:
        return np.zeros(count, np.int64), np.zeros(1, np.int64)
    codes, size = keys[0].codes, len(keys[0].names)
    if len(keys) == 1:
        return _renumber(codes, size, in_order)
    for more, names in keys[1:]:
        pairs = codes * len(names)
        pairs += more
        codes, firsts = _renumber(pairs, size * len(names), in_order)
        size = len(firsts)
    return codes, firsts


def _renumber(codes: Ints, size: int, in_order: bool) -> tuple[Ints, Ints]:
    """New codes without gaps for `codes` under `size`, and the first place of each."""
    if in_order or size > 4 * len(codes):
        _, firsts, codes = np.unique(codes, return_index=True, return_inverse=True)
    return (codes, firsts) if in_order else first_appearances(codes)


def combine(keys: Sequence[CodedKeys], in_order: bool = False) -> tuple[Ints, list[list[str]]]:
    """Does as `combined_codes`, and lists each key's name in each combination."""
    if len(keys) == 1:
        return keys[0].codes, [keys[0].names]
    codes, firsts = combined_codes(keys, len(keys[0].codes), in_order)
    return codes, [[key.names[code] for code in key.codes[firsts].tolist()] for key in keys]


def names_of_objects(keys: Sequence[CodedKeys]) -> tuple[list[str], list[list[str]]]:
    """The id of each object, from `keys` that have a code for each; and its name in each key."""
    names = [[key.names[code] for code in key.codes.tolist()] for key in keys]
    return join_names(list(zip(*names, strict=True))) if keys else [_THE_ONE_GROUP], names


def join_names(combinations: Sequence[Sequence[str]]) -> list[str]:
    r"""Joins each combination of names as `a_b`, so that no two are the same.

    Where two would be, as from `a_b`, `c` and `a`, `b_c`, a backslash marks the underscores that
    are their own: `a\_b_c` and `a_b\_c`.
    """
    names = ["_".join(parts) for parts in combinations]
    uses = Counter(names)
    if len(uses) == len(names):
        return names
    return [
        "_".join(re.sub(r"([_\\])", r"\\\1", part) for part in parts)
        if uses[name] > 1 or "\\" in name
        else name
        for name, parts in zip(names, combinations, strict=True)
    ]
