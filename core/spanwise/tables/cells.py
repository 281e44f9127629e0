"""What a cell's text may be: nothing, a number, or an interval."""

import re
import unicodedata
from enum import Enum

NOTHING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "?", ".")
"""In lower case: the ways to write that a value is missing."""

_SIGN = "[-+\N{MINUS SIGN}\N{EN DASH}]?"
_EXPONENT = r"(?:[eE][-+]?\d+)?"
GROUP_MARK = "[ '\N{RIGHT SINGLE QUOTATION MARK}]"
_GROUPED = rf"\d{{1,3}}(?:{GROUP_MARK}\d{{3}})+"
# For each decimal mark, the numbers that can be written with it, without their signs.
WRITTEN = {
    name: rf"(?:(?:[1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d+)(?:{mark}\d*)?|{mark}\d+){_EXPONENT}"
    for name, mark, group in (("point", r"\.", ","), ("comma", ",", r"\."))
}
_NUMBER = rf"{_SIGN}(?:{_GROUPED}(?:[.,]\d+)?|{'|'.join(WRITTEN.values())})"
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

IS_NUMBER = re.compile(f"^{_NUMBER}$")
_IS_INTERVAL = re.compile("|".join(INTERVALS))
_IS_TIME = re.compile(r"\d{4}-\d\d?|\d\d?:\d\d|\d\d?\.\d\d?\.\d{4}|\d{4}\.\d\d?\.\d\d?")
_LONGEST_VALUE = 100


class Kind(Enum):
    NOTHING = 0
    NUMBER = 1
    INTERVAL = 2
    TEXT = 3


def kind_of(cell: str) -> Kind:
    text = unicodedata.normalize("NFKC", cell).strip()
    if text.lower() in NOTHING:
        return Kind.NOTHING
    if len(text) > _LONGEST_VALUE or _IS_TIME.fullmatch(text):
        return Kind.TEXT
    if IS_NUMBER.fullmatch(text):
        return Kind.NUMBER
    return Kind.INTERVAL if _IS_INTERVAL.fullmatch(text) else Kind.TEXT


def are_bare_pairs(cells: list[str]) -> bool:
    """Whether a column's intervals are written as `1,2`, with only a comma to make them so."""
    found = [cell for cell in cells if kind_of(cell) != Kind.NOTHING]
    bare = [cell for cell in found if cell[0] not in "[(" and re.match(INTERVALS[0], cell)]
    return 2 * len(bare) > len(found)


def usual_kind(kinds: list[Kind]) -> Kind:
    """A column's kind. A tie goes against text, which is what a header or a typing slip is."""
    commonest = max((Kind.INTERVAL, Kind.NUMBER, Kind.TEXT), key=kinds.count)
    return commonest if commonest in kinds else Kind.NOTHING


def tidy(name: str) -> str:
    """A column's name without stray spaces, and with its accents in one form."""
    return " ".join(unicodedata.normalize("NFC", name).split())
