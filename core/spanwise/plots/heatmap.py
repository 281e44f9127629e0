"""Distances as colours, with the objects in the order of their tree or their clusters."""

import numpy as np
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from spanwise._engine.arrays import Ints
from spanwise.distances.pairwise import distances_between
from spanwise.metrics.prepared import PreparedData
from spanwise.plots.subject import PlotInput, colours, evenly, how_many, name_of

_MOST_SHOWN = 1000
_MOST_NAMES = 40


def heatmap(figure: Figure, subject: PlotInput) -> None:
    """Draws the distance matrix, or an even sample of its rows and columns."""
    data, other = subject.data, subject.other
    prepared = PreparedData(data, subject.metric, other)
    rows = _order(prepared, subject)
    columns = rows if other is None else evenly(np.arange(len(other)), _MOST_SHOWN)
    distances = distances_between(prepared, rows, columns, across=other is not None)

    figure.set_size_inches(8.6, 7.4)
    axes = figure.subplots()
    image = axes.imshow(distances, cmap="viridis_r", vmin=0, aspect="auto", interpolation="nearest")
    figure.colorbar(image, label=f"Distance ({subject.metric.name})", shrink=0.7)
    for axis, objects, ids in (
        (axes.yaxis, rows, data.ids),
        (axes.xaxis, columns, (other or data).ids),
    ):
        named = evenly(np.arange(len(objects)), _MOST_NAMES)
        axis.set_ticks(named, [name_of(ids, objects[at]) for at in named], fontsize=8)
    axes.tick_params(axis="x", labelrotation=90)
    if subject.labels is not None:
        strip = axes.inset_axes((1.005, 0, 0.02, 1))
        strip.imshow(colours(subject.labels[rows])[:, None], aspect="auto", interpolation="nearest")
        strip.set_axis_off()
    axes.set_title(how_many(len(rows), len(data)), loc="left")
    subject.add_legend(figure)


def _order(prepared: PreparedData, subject: PlotInput) -> Ints:
    """Chooses and orders the rows: by the subject's tree, or else by cluster and a new tree."""
    if subject.tree is not None:
        return evenly(subject.tree.leaf_order, _MOST_SHOWN)
    shown = evenly(np.argsort(subject.groups, kind="stable"), _MOST_SHOWN)
    if len(shown) > 2:
        distances = squareform(
            distances_between(prepared, shown, shown, across=False), checks=False
        )
        shown = shown[leaves_list(linkage(distances, "complete"))]
    return shown[np.argsort(subject.groups[shown], kind="stable")]
