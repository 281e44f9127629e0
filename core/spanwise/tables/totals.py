"""A spreadsheet's last row is often the sum of those above it, and no object."""

import re
from collections.abc import Iterable

import numpy as np

from spanwise.arrays import Floats

_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?", re.IGNORECASE)


def ends_in_totals(last_texts: Iterable[object], columns: Iterable[Floats]) -> bool:
    """It has to say so, and to add up, since Total is also a name."""
    if not any(_TOTAL.fullmatch(str(text).strip()) for text in last_texts):
        return False
    last, sums = np.transpose([(column[-1], np.nansum(column[:-1])) for column in columns])
    return bool((np.isnan(last) | np.isclose(last, sums, rtol=1e-3)).all())
