"""A spreadsheet's last row is often the sum of those above it, and no object."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from spanwise.tables.table import ROW

_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?", re.IGNORECASE)


def count_data_rows(frame: pl.DataFrame, numbers: Iterable[pl.Series], warnings: list[str]) -> int:
    """The rows of `frame` without a last one of totals, which `warnings` is told of."""
    if len(frame) > 1 and _ends_in_totals(frame.row(-1), numbers):
        warnings.append(f"Row {frame[ROW][-1]} holds totals, and was left out.")
        return len(frame) - 1
    return len(frame)


def _ends_in_totals(last_texts: Iterable[object], columns: Iterable[pl.Series]) -> bool:
    """It has to say so, and to add up, since Total is also a name."""
    if not any(_TOTAL.fullmatch(str(text).strip()) for text in last_texts):
        return False
    ends = [(column[-1], column[:-1].fill_nan(0).sum()) for column in columns]
    last, sums = np.array(ends, float).T
    return bool((np.isnan(last) | np.isclose(last, sums, rtol=1e-3)).all())
