"""Pictures of a result. Importing this loads Matplotlib, so `spanwise` does not."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from spanwise.clustering.hierarchical.tree import Tree
from spanwise.clustering.tuning.choosing import Trial
from spanwise.data.intervals import Intervals
from spanwise.errors import check_choice, counted, invalid_parameter
from spanwise.metrics.metric import Metric, check_metric
from spanwise.metrics.wild_cells import wild_members
from spanwise.plots.boxes import boxes
from spanwise.plots.dendrogram import dendrogram
from spanwise.plots.heatmap import heatmap
from spanwise.plots.profiles import profiles
from spanwise.plots.silhouettes import silhouettes
from spanwise.plots.subject import PlotInput
from spanwise.plots.tuning_curves import tuning

__all__ = ["draw", "render"]

PLOT_KINDS = {
    "dendrogram": dendrogram,
    "boxes": boxes,
    "profiles": profiles,
    "silhouette": silhouettes,
    "heatmap": heatmap,
    "tuning": tuning,
}
_OF_CLUSTERS = ("boxes", "profiles", "silhouette")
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
    """Draws objects, and what was found in them. A result's `plot()` calls this.

    Args:
        data: The objects.
        kind: `dendrogram`, `boxes`, `profiles`, `silhouette`, `heatmap` or `tuning`. By default it
            shows the table or the tree; or else boxes, if there are labels; or else the heat map.
        labels: Each object's cluster, which gives its colour.
        merges: A tree's linkage matrix.
        metric: A `Metric` or its name, for the heat map and the silhouettes.
        other: A second data set, as the heat map's columns.
        features: The two to draw as `boxes`. Default: two principal components.
        table: The rows of a `Tuning`.
        by: The index that chose among them.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> from spanwise import plots
        >>> data = sw.Intervals([[0], [1], [8]], [[2], [2], [9]])
        >>> plots.draw(data, "profiles", labels=[0, 0, 1]).axes[0].get_title("left")
        'Cluster 0 (2)'
    """
    if kind is None:
        kind = _default_kind(labels, merges, features, table)
    check_choice("kind", kind, PLOT_KINDS)
    if features and kind != "boxes":
        raise invalid_parameter("x", "and y choose the features of a boxes plot. Leave them out.")
    codes = None if labels is None else np.asarray(labels, np.int64)
    if codes is not None and (codes.shape != (len(data),) or codes.min() < 0):
        raise invalid_parameter("labels", "must be a whole number from 0 for each object.")
    metric = check_metric(data, metric)
    tree = None if merges is None else Tree.from_merges(data, metric, merges)
    subject = PlotInput(data, metric, codes, tree, other, features, table, by)
    with mpl.rc_context(_STYLE):
        figure = _Figure(layout="constrained")
        if kind in _OF_CLUSTERS and codes is not None and len(wild := wild_members(data, codes)):
            rest = np.delete(np.arange(len(data)), wild)
            subject = subject._replace(data=data.take(rest), labels=codes[rest])
            figure.supxlabel(f"Left out for wild cells: {counted(len(wild), 'object')}", fontsize=9)
        PLOT_KINDS[kind](figure, subject)
    return figure


def _default_kind(
    labels: object, merges: object, features: Sequence[str], table: Sequence[Trial]
) -> str:
    if features:
        return "boxes"
    if table:
        return "tuning"
    if merges is not None:
        return "dendrogram"
    return "heatmap" if labels is None else "boxes"


def render(figure: Figure, format: str) -> bytes:
    """Saves a figure as the service does: the same bytes each time, and in SVG with text as text.

    Args:
        figure: What `draw` or a result's `plot()` gave.
        format: `svg` or `png`.

    Returns:
        The file's content.

    Examples:
        >>> from spanwise import plots
        >>> data = sw.Intervals([[0], [1], [8]], [[2], [2], [9]])
        >>> plots.render(plots.draw(data), "png")[1:4]
        b'PNG'
    """
    check_choice("format", format, FORMATS)
    buffer = io.BytesIO()
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format=format, dpi=130, metadata={"Date": None})
    return buffer.getvalue()
