"""Each cluster as a band across the features, from its mean lower to its mean upper bound."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spanwise._engine.arrays import Floats, Ints
from spanwise.metrics.scaling import divisors
from spanwise.plots.subject import GREY, PlotInput, colour, evenly, name_of

_MOST_NAMES, _MOST_FEATURES = 40, 500
_MOST_AVERAGED_CELLS = 500_000
_MOST_COLUMNS, _LETTERS_IN_A_ROW = 3, 80
# Features share an axis if each covers at least this much of it, as months' temperatures do.
_SAME_UNITS = 0.25


def profiles(figure: Figure, subject: PlotInput) -> None:
    """Draws a panel for each of the largest clusters, with all objects' band behind its own."""
    data, groups, clusters = subject.data, subject.groups, subject.largest_clusters()
    features = evenly(np.arange(data.n_features), _MOST_FEATURES)
    most = _MOST_AVERAGED_CELLS // len(features)
    members = [np.arange(len(data)), *(np.flatnonzero(groups == label) for label in clusters)]
    bands = np.array(
        [data.bounds[np.ix_(evenly(rows, most), features)].mean(axis=0) for rows in members]
    )
    _, least, greatest = data.bound_extrema
    low, high = least[features, 0], greatest[features, 1]
    scale = "Mean lower to mean upper bound"
    if (high - low).min() < _SAME_UNITS * (high.max() - low.min()):
        bands = 100 * ((bands - low[:, None]) / divisors(data, "range")[features, None])
        scale += ", in % of the range"

    columns = min(_MOST_COLUMNS, math.ceil(math.sqrt(len(clusters))) + (len(clusters) == 3))
    rows = -(-len(clusters) // columns)
    figure.set_size_inches(9, 1.8 + 2 * rows)
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for at, (axes, label) in enumerate(zip(panels, clusters.tolist(), strict=False)):
        if len(clusters) > 1:
            _band(axes, features, bands[0], GREY, 0.15)
            axes.set_title(f"Cluster {label} ({len(members[at + 1]):,})", loc="left", fontsize=9)
        _band(axes, features, bands[at + 1], colour(label), 0.45)
        _name_features(axes, subject, features, columns, is_lowest=at + columns >= len(clusters))
    for axes in panels[len(clusters) :]:
        axes.remove()
    title = f"Profiles of {len(data):,} objects"
    if len(clusters) < (count := int(np.count_nonzero(np.bincount(groups)))):
        title += f": the {len(clusters)} largest of {count:,} clusters"
    figure.suptitle(title + ", with all objects in grey" * (count > 1), x=0.01, ha="left")
    figure.supylabel(scale, fontsize=9)


def _band(
    axes: Axes, features: Ints, band: Floats, shade: tuple[float, float, float], ink: float
) -> None:
    # A flat step at each feature, so that even a single one has a band.
    steps = np.repeat(features, 2) + np.tile([-0.12, 0.12], len(features))
    lower, upper = np.repeat(band, 2, axis=0).T
    axes.fill_between(steps, lower, upper, facecolor=(*shade, ink), linewidth=0)
    axes.plot(steps, (lower + upper) / 2, color=(*shade, 2 * ink), linewidth=1.5)


def _name_features(
    axes: Axes, subject: PlotInput, features: Ints, columns: int, is_lowest: bool
) -> None:
    named = evenly(features, _MOST_NAMES // columns)
    names = [name_of(subject.data.features, at) for at in named.tolist()]
    crowded = len(names) * max(map(len, names)) > _LETTERS_IN_A_ROW / columns
    axes.set_xticks(named, names, rotation=90 if crowded else 0, fontsize=8)
    axes.tick_params(labelbottom=is_lowest)
