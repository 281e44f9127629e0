"""Classifies a cell's text as a missing value, a number, an interval or other text."""

import re
import unicodedata
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache

import polars as pl

MISSING_WORDS = ("", "na", "n/a", "#n/a", "nan", "null", "none")
"""In lower case: the words for a missing value."""
MISSING_LETTER = "M"
"""Weather services' word for it. In lower case it would be metres."""
_MISSING = rf"^(?:(?i:{'|'.join(MISSING_WORDS)})|{MISSING_LETTER}|[?.]|[-*/\u2013\u2014]+)$"

_SIGN = "[-+\N{MINUS SIGN}\N{EN DASH}]?"
_EXPONENT = r"(?:[eE][-+]?\d+)?"
GROUP_MARK = "[ '\N{RIGHT SINGLE QUOTATION MARK}]"
_GROUPED = rf"\d{{1,3}}(?:{GROUP_MARK}\d{{3}})+"
# For each decimal mark, the numbers that can be written with it, without their signs.
WRITTEN = {
    name: rf"(?:(?:[1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d+)(?:{mark}\d*)?|{mark}\d+){_EXPONENT}"
    for name, mark, group in (("point", r"\.", ","), ("comma", ",", r"\."))
}
_UNSIGNED = rf"(?:{_GROUPED}(?:[.,]\d+)?|{'|'.join(WRITTEN.values())})"
_NUMBER = _SIGN + _UNSIGNED
_POINT_NUMBER = rf"{_SIGN}(?:\d+\.?\d*|\.\d+){_EXPONENT}"
_BETWEEN = "\\s*(?:;|:|\\.\\.|to|-|\N{EN DASH})\\s*|,\\s+|\\s+,\\s*"

# Python and Polars both take these. The first that fits a cell gives its two bounds.
INTERVALS = (
    rf"^[\[(]?\s*({_POINT_NUMBER})\s*,\s*({_POINT_NUMBER})\s*[\])]?$",
    rf"^[\[(]?\s*({_NUMBER})(?:{_BETWEEN})({_NUMBER})\s*[\])]?$",
    rf"^\[\s*({_NUMBER})\s+({_NUMBER})\s*\]$",
)
WHOLE_PAIR = re.compile(rf"({_SIGN}\d+),(\d+)")
"""Such as `1,2`: an interval, or a number with a decimal comma."""

FOOTNOTED = rf"^({_NUMBER})\s?[*#$\u2020\u2021]+$"
"""Such as `7.7*`, which is an estimate."""
NEGATED = rf"^(?:\(({_UNSIGNED})\)|({_UNSIGNED})\s?-)$"
"""`(5.2)` and `5.2-`, as accountants write -5.2."""

IS_NUMBER = re.compile(f"^{_NUMBER}$")
_IS_INTERVAL = re.compile("|".join(INTERVALS))
_IS_MISSING, _IS_MARKED_NUMBER = re.compile(_MISSING), re.compile(f"{FOOTNOTED}|{NEGATED}")
_IS_TIME = re.compile(r"\d{4}-\d\d?|\d\d?:\d\d|\d\d?\.\d\d?\.\d{4}|\d{4}\.\d\d?\.\d\d?")
_LONGEST_VALUE = 100


class Kind(Enum):
    """What a cell, or most of a column, holds."""

    MISSING = 0
    NUMBER = 1
    INTERVAL = 2
    TEXT = 3


def kind_of(cell: str) -> Kind:
    """Classifies one cell's text."""
    text = cell.strip()
    return Kind.TEXT if len(text) > _LONGEST_VALUE else _kind_of_short(text)


@lru_cache(2**14)
def _kind_of_short(cell: str) -> Kind:
    text = unicodedata.normalize("NFKC", cell)
    if _IS_MISSING.fullmatch(text):
        return Kind.MISSING
    if _IS_TIME.fullmatch(text):
        return Kind.TEXT
    if IS_NUMBER.fullmatch(text):
        return Kind.NUMBER
    if _IS_INTERVAL.fullmatch(text):
        return Kind.INTERVAL
    return Kind.NUMBER if _IS_MARKED_NUMBER.fullmatch(text) else Kind.TEXT


def is_value(cell: str) -> bool:
    """Returns whether a cell holds a number or an interval."""
    return kind_of(cell) in (Kind.NUMBER, Kind.INTERVAL)


def is_missing(texts: pl.Series) -> pl.Series:
    """Flags the `texts`, which have no stray spaces, that stand for a missing value."""
    return texts.str.contains(_MISSING)


def are_bare_pairs(cells: Sequence[str]) -> bool:
    """Returns whether most of a column's intervals are written as `1,2`, without brackets."""
    found = [cell for cell in cells if kind_of(cell) != Kind.MISSING]
    bare = [cell for cell in found if cell[0] not in "[(" and re.match(INTERVALS[0], cell)]
    return 2 * len(bare) > len(found)


def usual_kind(kinds: list[Kind]) -> Kind:
    """Returns a column's commonest kind. Text loses a tie, as it may be a header or a slip."""
    commonest = max((Kind.INTERVAL, Kind.NUMBER, Kind.TEXT), key=kinds.count)
    return commonest if commonest in kinds else Kind.MISSING


def tidy(name: str) -> str:
    """Removes stray spaces from a column's name, and puts its accents in one form."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def text_of_bytes(content: bytes) -> str:
    """Spells bytes as text if they are plain text, and else in hexadecimal. No two are alike."""
    text = content.decode(errors="replace")
    is_plain = text.isprintable() and text == tidy(text) and "\ufffd" not in text
    return text if is_plain and not text.startswith("0x") else f"0x{content.hex()}"
