"""Each object's silhouette as a bar, cluster by cluster (Rousseeuw 1987)."""

import numpy as np
from matplotlib.figure import Figure

from spanwise._engine.groups import group
from spanwise._engine.threads import no_progress
from spanwise.clustering.explaining.reach import thinned
from spanwise.errors import invalid_parameter
from spanwise.metrics.prepared import PreparedData, calibrate
from spanwise.plots.subject import GREY, PlotInput, colour, how_many, name_of
from spanwise.quality.pairs import object_silhouettes

_MOST_SHOWN, _FEWEST_OF_EACH, _MOST_CLUSTERS = 2000, 8, 40
_NAMED_UP_TO = 40
_LINES = 18  # of text in the height of the picture, so that a small cluster has room for its name


def silhouettes(figure: Figure, subject: PlotInput) -> None:
    """Draws the silhouettes within the largest clusters, of a sample if there are many objects."""
    if subject.labels is None:
        raise invalid_parameter("kind", "a silhouette needs clusters. Give k, or use another kind.")
    data, labels = subject.data, subject.labels
    sizes = np.bincount(labels)
    quotas = np.maximum(-(-sizes * _MOST_SHOWN // len(data)), _FEWEST_OF_EACH)
    rows, starts = thinned(group(labels, len(sizes)), quotas, np.random.default_rng(0))
    sample = PreparedData(
        data.take(rows), subject.metric, calibration=calibrate(data, subject.metric)
    )
    everyone, taken = group(labels[rows], len(sizes)), np.diff(starts)
    widths = object_silhouettes(sample, labels[rows], everyone, taken, no_progress)

    clusters, is_named = subject.largest_clusters(_MOST_CLUSTERS), len(data) <= _NAMED_UP_TO
    figure.set_size_inches(
        8, max(3.5, min(9, 1.5 + 0.2 * max(len(clusters), is_named * len(data), 16)))
    )
    axes, top = figure.subplots(), 0.0
    shown = int(taken[clusters].sum())
    ticks: dict[float, str] = {}
    for label in clusters.tolist():
        own = starts[label] + np.argsort(-widths[starts[label] : starts[label + 1]], kind="stable")
        edges = top + np.arange(len(own) + 1)
        axes.stairs(widths[own], edges, orientation="horizontal", fill=True, color=colour(label))
        if is_named:
            ticks |= {
                at + 0.5: name_of(data.ids, int(row))
                for at, row in zip(edges, rows[own], strict=False)
            }
        else:
            ticks[edges.mean()] = f"Cluster {label} ({sizes[label]:,}): {widths[own].mean():.2f}"
        top = edges[-1] + max(0.5, shown / 100, shown / _LINES - len(own))
    mean = float(np.average(widths, weights=np.repeat(sizes / np.maximum(taken, 1), taken)))
    axes.axvline(mean, color=GREY, linestyle="--", linewidth=1)
    axes.set_yticks(list(ticks), list(ticks.values()))
    axes.set(xlim=(min(widths.min() - 0.05, 0), 1), ylim=(top, -0.5))
    axes.set_xlabel(f"Silhouette, with its mean of {mean:.2f}. Under 0, another cluster is nearer")
    axes.set_title(f"Silhouettes of {how_many(shown, len(data))}", loc="left")
    if is_named:
        subject.add_legend(figure)
