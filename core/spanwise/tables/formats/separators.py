"""Splits text into cells, at a separator that the cells themselves may well contain."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from spanwise.errors import invalid_data
from spanwise.tables.cells import Kind, kind_of
from spanwise.tables.header import MOST_TITLE_ROWS, Row

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 40, 30_000
# Those least likely to be in a cell come first. The last is in no text: a single column.
_SEPARATORS = ["\t", ";", "|", ",", " ", "\x1f"]


def find_separator(text: str) -> str:
    """Finds the separator that leaves most values whole.

    A general sniffer would cut through `[1, 2]` and `1,5`.
    """
    if told := re.match(r'"?sep=([,;\t| ])', text):  # Excel's hint
        return told[1]
    filled = (line for line in io.StringIO(text.replace("\0", ""), newline=None) if line.strip())
    lines = list(islice(filled, MOST_TITLE_ROWS + _SAMPLE_LINES))
    # Some lines past the last that is mostly words, since a title may be long.
    worded = [at for at, line in enumerate(lines[:MOST_TITLE_ROWS]) if _is_prose(line)]
    sample = "".join(lines[: max(worded, default=0) + _SAMPLE_LINES])
    # Short numbers and single spaces tell as much, and sooner.
    sample = re.sub(r"(?<=\d\d\d)\d+|(?<= ) +|(?m:^ +| +$)", "", sample)[:_SAMPLE_CHARACTERS]
    present = [each for each in _SEPARATORS[:-1] if each in sample]
    fits = {separator: _fit(sample, separator) for separator in [*present, _SEPARATORS[-1]]}
    best = max(fits, key=fits.__getitem__)
    if fits[best] > 0:
        return best
    return max(present, key=lambda each: sum(each in line for line in lines), default=",")


def _is_prose(line: str) -> bool:
    return len(re.findall(r"\d", line[:200])) * 20 < len(line[:200])


def _fit(sample: str, separator: str) -> int:
    """How many digits lie in values, in rows as wide as the header. 0 if that is not a table."""
    rows = [row for row in split_rows(sample, separator, whole=False, strict=False) if row]
    kinds = [list(map(kind_of, row)) for row in rows]
    filled = [(row, each) for row, each in zip(rows, kinds, strict=True) if _has_values(each)]
    if not filled:
        return 0
    ((width, _),) = Counter(len(row) for row, _ in reversed(filled)).most_common(1)
    headers = [row for row, each in zip(rows, kinds, strict=True) if not _has_values(each)]
    if separator == _SEPARATORS[-1]:
        fitting = [row for row in headers if not re.search("[\t;|,]", row[0])]
    else:
        fitting = [row for row in headers if 1 < len(row) <= width <= len(row) + 1]
    if not fitting and (headers or width == 1):
        return 0
    cells = (pair for row, each in filled for pair in zip(row, each, strict=True))
    return sum(sum(map(str.isdigit, cell)) for cell, kind in cells if _has_values([kind]))


def _has_values(kinds: list[Kind]) -> bool:
    return Kind.NUMBER in kinds or Kind.INTERVAL in kinds


def split_rows(text: str, separator: str, whole: bool = True, strict: bool = True) -> Iterator[Row]:
    """Splits text into rows of cells.

    Unless it is the `whole` text, it may end within a quoted cell. `strict` is that of `csv`.
    """
    # Joined files have byte-order marks within them.
    lines: Iterator[str] = io.StringIO(text.replace("\0", "").replace("\ufeff", ""), newline=None)
    edge = re.escape(separator)
    if separator == " ":
        lines = (line.strip(" \n") + "\n" for line in lines)
    if re.search(r'"[^\S\t\r\n]', text):  # stray spaces after a quote
        padding = re.compile(rf'(?<=")[^\S\t\n]+(?={edge}|$)')
        lines = (padding.sub("", line) for line in lines)
    if "[" in text:  # typed by hand, an interval has no quotes around it
        bracketed = re.compile(rf"(^|{edge}) *(\[[^\[\]]*\]) *?(?={edge}|$)")
        lines = (line if '"' in line else bracketed.sub(r'\1"\2"', line) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    ended = 0
    try:
        for row in reader:
            yield row
            ended = reader.line_num
    except csv.Error:
        if whole or (strict and next(lines, None) is not None):
            raise invalid_data(
                f"row {ended + 1}",
                "has a quote that is not closed at the end of its cell. Remove it, or double it.",
            ) from None
