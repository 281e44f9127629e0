"""Each cluster as a band across the features, from its mean lower to its mean upper bound."""

import numpy as np
from matplotlib.figure import Figure

from spanwise.metrics.scaling import divisors
from spanwise.plots.subject import PlotInput, colour, evenly, name_of

_MOST_NAMES = 40
_MOST_FEATURES = 2000
# Features share an axis if each covers at least this much of it, as months' temperatures do.
_SAME_UNITS = 0.25


def profiles(figure: Figure, subject: PlotInput) -> None:
    """Draws a band for each of the largest clusters."""
    data = subject.data
    clusters = subject.largest_clusters()
    bands = np.array([data.bounds[subject.groups == label].mean(axis=0) for label in clusters])
    low, high = data.lower.min(axis=0), data.upper.max(axis=0)
    title = "Mean lower to mean upper bound"
    if (high - low).min() < _SAME_UNITS * (high.max() - low.min()):
        bands = 100 * ((bands - low[:, None]) / divisors(data, "range")[:, None])
        title += ", in % of the feature's range"

    figure.set_size_inches(9, 5)
    axes = figure.subplots()
    features = evenly(np.arange(data.n_features), _MOST_FEATURES)
    # A flat step at each feature, so that even a single one has a band.
    steps = np.repeat(features, 2) + np.tile([-0.12, 0.12], len(features))
    for label, band in zip(clusters, bands, strict=True):
        lower, upper = np.repeat(band[features], 2, axis=0).T
        shade = colour(label)
        opacity = 0.35 / np.sqrt(len(clusters))
        axes.fill_between(
            steps, lower, upper, facecolor=(*shade, opacity), edgecolor=(*shade, 0.5), lw=0.6
        )
        axes.plot(steps, (lower + upper) / 2, color=shade, linewidth=1.8)
    named = evenly(features, _MOST_NAMES)
    names = [name_of(data.features, at) for at in named]
    crowded = len(names) * max(map(len, names)) > 80
    axes.set_xticks(
        named, names, rotation=45 if crowded else 0, ha="right" if crowded else "center"
    )
    axes.set_ylabel(title)
    axes.set_title(f"Profiles of {len(data):,} objects", loc="left")
    subject.add_legend(figure)
