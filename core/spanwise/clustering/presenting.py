"""Results as a notebook shows them: in one line, or as a pandas frame."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise.data.intervals import Intervals
from spanwise.errors import counted
from spanwise.metrics.metric import Metric

if TYPE_CHECKING:
    import pandas as pd

_SIZES_SHOWN = 10


def summary(result: object, count: int, metric: Metric | None, labels: Ints | None) -> str:
    """One line on a `result` for `count` objects. It computes nothing but the clusters' sizes."""
    parts = [counted(count, "object")]
    if labels is not None:
        sizes = np.bincount(labels)
        shown = [f"{size:,}" for size in sizes[:_SIZES_SHOWN]]
        if len(sizes) > _SIZES_SHOWN:
            shown.append("...")
        parts.append(f"{counted(len(sizes), 'cluster')} of {' / '.join(shown)}")
    if metric is not None:
        parts.append(f"metric {metric.name}")
    return f"<{type(result).__name__}: {', '.join(parts)}>"


def object_frame(
    data: Intervals, columns: Mapping[str, Any], memberships: Floats | None = None
) -> "pd.DataFrame":
    """A row for each object: `columns`, any memberships, and then its keys."""
    import pandas as pd

    table = dict(columns)
    if memberships is not None:
        table |= {f"membership_{label}": shares for label, shares in enumerate(memberships.T)}
    index = data.pandas_index()
    for name, key in (data.keys or {}).items():
        if name not in index.names or data.frame_index is None:
            table[f"{name} (key)" if name in table else name] = key
    return pd.DataFrame(table, index=index)
