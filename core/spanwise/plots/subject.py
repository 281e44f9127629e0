"""What a plot shows, and the names, colours and samples that the plots share."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from spanwise._engine.arrays import Floats, Ints
from spanwise.clustering.hierarchical.tree import Tree
from spanwise.clustering.tuning.choosing import Trial
from spanwise.data.intervals import Intervals
from spanwise.metrics.metric import Metric

GREY = (0.45, 0.45, 0.45)
MOST_IN_LEGEND = 12
_LONGEST_NAME = 28
# The strong shades first, and without grey, which is for what has no cluster.
_SHADES = [0, 2, 4, 6, 8, 10, 12, 16, 18, 1, 3, 5, 7, 9, 11, 13, 17, 19]
PALETTE_SIZE = len(_SHADES)
_PALETTE = mpl.colormaps["tab20"](_SHADES)[:, :3]


class PlotInput(NamedTuple):
    """Everything that a plot may show. Each kind of plot reads the fields that it needs."""

    data: Intervals
    metric: Metric
    labels: Ints | None
    tree: Tree | None
    other: Intervals | None
    """A second data set, for the columns of a heatmap."""
    features: Sequence[str]
    """The features to put on the axes of `boxes`."""
    table: Sequence[Trial]
    by: str | None
    """The index that chooses among the trials in `table`, or None for the default rule."""

    @property
    def groups(self) -> Ints:
        """Each object's label, or 0 for all if there are no `labels`."""
        return np.zeros(len(self.data), np.int64) if self.labels is None else self.labels

    def largest_clusters(self, most: int = MOST_IN_LEGEND) -> Ints:
        """Returns the labels of the largest clusters, at `most` so many, in order."""
        sizes = np.bincount(self.groups)
        largest = np.argsort(-sizes, kind="stable")[:most]
        return np.sort(largest[sizes[largest] > 0])

    def add_legend(self, figure: Figure) -> None:
        """Adds a legend of the largest clusters and their sizes, if there are labels."""
        if self.labels is None:
            return
        sizes, shown = np.bincount(self.labels), self.largest_clusters()
        patches = [Patch(color=colour(at), label=f"{at} ({sizes[at]:,})") for at in shown]
        title = "Cluster (size)" if len(shown) == len(sizes) else f"Largest of {len(sizes):,}"
        figure.legend(handles=patches, title=title, loc="outside right upper")


def colours(labels: Ints) -> Floats:
    """Returns a row of red, green and blue for each label."""
    chosen: Floats = _PALETTE[labels % len(_PALETTE)]
    return chosen


def colour(label: int) -> tuple[float, float, float]:
    """Returns one label's colour, which is grey for a label under 0."""
    red, green, blue = GREY if label < 0 else _PALETTE[label % len(_PALETTE)]
    return red, green, blue


def name_of(names: Sequence[str] | None, place: int) -> str:
    """Returns `names[place]`, or without names the number, as text for a plot.

    It is short, on one line, and without the characters that XML cannot hold.
    """
    name = re.sub(
        r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", names[place] if names else str(place)
    )
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def evenly(order: Ints, most: int) -> Ints:
    """Takes at most `most` entries of `order`, at even steps."""
    return order[np.unique(np.linspace(0, len(order) - 1, most).round().astype(np.int64))]


def how_many(shown: int, count: int) -> str:
    """Says for a title how many of `count` objects are `shown`."""
    return f"{count:,} objects" if shown == count else f"{shown:,} of {count:,} objects"
