"""Files and raw records to `Intervals`. Importing this loads Polars, so `spanwise` does not."""

import numpy as np
import polars as pl

from spanwise.data.gaps import Filled
from spanwise.file_options import RecordOptions
from spanwise.tables.aggregation import aggregate, aggregate_in_parts
from spanwise.tables.batches import LargeFile
from spanwise.tables.interval_files import read_intervals
from spanwise.tables.keys import factorize
from spanwise.tables.own_layout import dataset_table, table_of_parts
from spanwise.tables.report import Changes, Reading
from spanwise.tables.sources import Source
from spanwise.tables.summaries import Values, summarise

__all__ = [
    "Changes",
    "Filled",
    "LargeFile",
    "Reading",
    "Source",
    "aggregate",
    "aggregate_in_parts",
    "dataset_table",
    "read_intervals",
    "table_of_parts",
    "warm_up",
]


def warm_up() -> None:
    """Compiles the kernels that `aggregate` needs, beyond those of `spanwise.warm_up`.

    Without it they are compiled on first use.

    Examples:
        >>> from spanwise import tables
        >>> tables.warm_up()
    """
    factorize(pl.Series([0]))
    summarise([[Values(np.zeros(1), np.zeros(1, np.int64))].__iter__], (1, 1), RecordOptions())
