"""Pictures of a result. Importing this loads Matplotlib, so `spanwise` does not."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from spanwise.choices import PLOT_KINDS
from spanwise.clustering.hierarchical import Tree
from spanwise.clustering.tuning.choosing import Trial
from spanwise.data.intervals import Intervals
from spanwise.errors import check_choice, invalid_parameter
from spanwise.metrics.metric import Metric, check_metric
from spanwise.plots.boxes import boxes
from spanwise.plots.dendrogram import dendrogram
from spanwise.plots.heatmap import heatmap
from spanwise.plots.profiles import profiles
from spanwise.plots.subject import Subject
from spanwise.plots.tuning_curves import tuning

_DRAW = dict(zip(PLOT_KINDS, (dendrogram, boxes, profiles, heatmap, tuning), strict=True))
FORMATS = ("svg", "png")

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # or an id such as $5$ would be typeset, and $\x$ would fail
    "svg.fonttype": "none",  # text stays text, in the viewer's fonts
    "svg.hashsalt": "spanwise",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


class _Figure(Figure):
    """A notebook shows a plain `Figure` only once pyplot has been imported."""

    def _repr_png_(self) -> bytes:
        return render(self, "png")


def draw(
    data: Intervals,
    kind: str | None = None,
    *,
    labels: ArrayLike | None = None,
    merges: ArrayLike | None = None,
    metric: Metric | str | None = None,
    other: Intervals | None = None,
    features: Sequence[str] = (),
    table: Sequence[Trial] = (),
    by: str | None = None,
) -> Figure:
    """A `dendrogram` (which needs `merges`), `boxes`, `profiles`, a `heatmap`, or the `tuning`
    of a `table` that was judged `by` an index.

    By default it shows the table or the tree, or else boxes for clusters, or else the heat map.
    `labels` give the colours. `features` names two for `boxes`; `other` is a heat map's columns.
    """
    if kind is None:
        kind = "boxes" if features or (merges is None and labels is not None) else "heatmap"
        kind = "dendrogram" if merges is not None and not features else kind
        kind = "tuning" if table and not features else kind
    check_choice("kind", kind, PLOT_KINDS)
    if features and kind != "boxes":
        raise invalid_parameter("x", "and y choose the features of a boxes plot. Leave them out.")
    codes = None if labels is None else np.asarray(labels, np.int64)
    if codes is not None and (codes.shape != (len(data),) or codes.min() < 0):
        raise invalid_parameter("labels", "must be a whole number from 0 for each object.")
    metric = check_metric(data, metric)
    tree = None if merges is None else Tree.from_merges(data, metric, merges)
    with mpl.rc_context(_STYLE):
        figure = _Figure(layout="constrained")
        _DRAW[kind](figure, Subject(data, metric, codes, tree, other, features, table, by))
    return figure


def render(figure: Figure, format: str) -> bytes:
    check_choice("format", format, FORMATS)
    buffer = io.BytesIO()
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format=format, dpi=130, metadata={"Date": None})
    return buffer.getvalue()
