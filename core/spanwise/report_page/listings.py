"""A report's tables of clusters, features, outliers and objects."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.colors import to_hex

from spanwise._engine.arrays import Ints
from spanwise._engine.groups import means_by_label
from spanwise.data.intervals import Intervals
from spanwise.plots.subject import PALETTE_SIZE, colour
from spanwise.reply_fields import Document
from spanwise.report_page.page_tables import Cell, Table, cluster, name, number, table

_MOST_CLUSTERS, _MOST_FEATURES, _MOST_OUTLIERS, _MOST_OBJECTS = 300, 200, 500, 5000
_SMALL_ROOM, _ROOM_FOR_OBJECTS = 250_000, 1_800_000  # in bytes
_MOST_KEYS, _LONGEST_SENTENCE = 8, 600


def colours() -> list[str]:
    """Those of the clusters in the pictures, as CSS."""
    return [to_hex(colour(label)) for label in range(PALETTE_SIZE)]


class Explained:
    """The objects of `data`, with their `labels` and their `explanation`."""

    def __init__(
        self, data: Intervals, labels: Ints, explanation: Document, knows_reach: bool
    ) -> None:
        self._knows_reach = knows_reach
        self._data, self._labels, self._explanation = data, labels, explanation
        self._distances = np.asarray(explanation["distances"])
        self._silhouettes = np.asarray(explanation["silhouettes"])
        self._outliers = np.array(explanation["outliers"], np.int64)
        self._sizes = np.bincount(labels, minlength=len(explanation["sentences"]))
        self._keys = dict(list((data.keys or {}).items())[:_MOST_KEYS])

    def clusters(self, stability: Sequence[float] | None, drift: Sequence[float] | None) -> Table:
        """A row for each cluster, or for the largest."""
        sizes, sentences = self._sizes, self._explanation["sentences"]
        means = means_by_label(self._silhouettes, self._labels, len(sizes))
        figures = {"Silhouette": means, "Stability": stability, "Drift": drift}
        given = {title: values for title, values in figures.items() if values is not None}
        rows = (
            [
                cluster(label),
                name(sentences[label], _LONGEST_SENTENCE),
                number(sizes[label], ","),
                *(number(values[label]) for values in given.values()),
                name(", ".join(map(self._id, self._explanation["typical"][label]))),
            ]
            for label in np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLUSTERS]).tolist()
        )
        headings = ["Cluster", "What sets it apart", "Size", *given, "Typical members"]
        return table(headings, rows, len(sizes), "the largest", _MOST_CLUSTERS, _SMALL_ROOM)

    def features(self) -> Table:
        """A row for each feature, from the one that separates best."""
        traits = ["position", "width", "skew"][: 2 if self._data.moments is None else 3]
        names = self._data.features
        rows = (
            [
                name(names[at] if names else str(at)),
                *(number(self._explanation[f"{trait}_separation"][at]) for trait in traits),
            ]
            for at in self._explanation["ranking"]
        )
        headings, count = ["Feature", *(f"By {trait}" for trait in traits)], self._data.n_features
        return table(headings, rows, count, "those that separate best", _MOST_FEATURES, _SMALL_ROOM)

    def outliers(self) -> Table:
        """A row for each outlier, from the farthest."""
        farthest = self._outliers[np.argsort(-self._distances[self._outliers], kind="stable")]
        return self._of_objects(
            farthest, len(farthest), "the farthest", _MOST_OUTLIERS, _SMALL_ROOM
        )

    def objects(self) -> Table:
        """A row for each object, or for some at even steps."""
        count, note = len(self._labels), "at even steps. A download has them all"
        rows = np.unique(np.linspace(0, count - 1, _MOST_OBJECTS).round().astype(np.int64))
        shown = self._of_objects(rows, count, note, _MOST_OBJECTS, _ROOM_FOR_OBJECTS)
        if len(shown.rows) == len(rows):
            return shown
        fewer = np.linspace(0, count - 1, len(shown.rows)).astype(np.int64)  # their names are long
        return self._of_objects(fewer, count, note, _MOST_OBJECTS, _ROOM_FOR_OBJECTS)

    def _of_objects(self, objects: Ints, count: int, note: str, most: int, room: int) -> Table:
        headings = ["Object", "Cluster", "Distance", "Silhouette"]
        headings += [*["Outlier"] * self._knows_reach, *self._keys]
        return table(headings, self._rows(objects[:most]), count, note, most, room)

    def _rows(self, objects: Ints) -> Iterable[Sequence[Cell]]:
        for at, is_odd in zip(objects.tolist(), np.isin(objects, self._outliers), strict=True):
            yield [
                name(self._id(at)),
                cluster(int(self._labels[at])),
                number(self._distances[at], ".3g"),
                number(self._silhouettes[at]),
                *[name("outlier" if is_odd else "")] * self._knows_reach,
                *(name(key[at]) for key in self._keys.values()),
            ]

    def _id(self, at: int) -> str:
        return self._data.ids[at] if self._data.ids else str(at)
