"""Files and raw records to `Intervals`. Importing this loads Polars, so `spanwise` does not."""

import numpy as np

from spanwise.tables.aggregation import aggregate
from spanwise.tables.interval_files import read_intervals
from spanwise.tables.report import Changes, Reading
from spanwise.tables.summaries import summarise

__all__ = ["Changes", "Reading", "aggregate", "read_intervals", "warm_up"]


def warm_up() -> None:
    """Compile the kernel that `aggregate` needs beyond those of `spanwise.warm_up`."""
    summarise(np.zeros(1), np.zeros(1, np.int64), (1, 1), trim=0)
