"""Results as a notebook shows them: in one line, as a pandas frame, or as a report."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.threads import no_progress
from spanwise.data.intervals import Intervals
from spanwise.declaration import Method
from spanwise.errors import counted
from spanwise.metrics.metric import Metric
from spanwise.reply_fields import HeldPieces

if TYPE_CHECKING:
    import pandas as pd

_SIZES_SHOWN = 10


class Reportable:
    """A result that can give a report, and a table of its clusters."""

    _call: Method[Any, Any] | None = None

    def report(self, reading: Any = None) -> str:
        """Writes one HTML page about it, which needs no network.

        Args:
            reading: What `tables` gave with the data, so that it can say how they were read.

        Returns:
            The page.
        """
        call = self._own_call()
        return call.report(call.reply(self, no_progress, ()), reading and reading.summary())

    def cluster_frame(self) -> "pd.DataFrame":
        """A pandas frame with a row for each cluster: its size, description and prototype."""
        from spanwise import export

        call = self._own_call()
        reply = call.reply(self, no_progress, ())
        pieces = HeldPieces(reply | {"explanation": call.explanation_of(reply)}, {})
        return next(export.cluster_table(pieces)).to_pandas().set_index("label")

    def _own_call(self) -> Method[Any, Any]:
        if self._call is None:
            raise TypeError("Only what a clustering or assign has returned has this.")
        return self._call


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
