"""Each object's closest neighbours, without the matrix."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.spatial import WORTH_ORDERING
from spanwise._engine.spatial.balls import Balls, choose_pivots, make_balls
from spanwise._engine.spatial.search import search, search_among
from spanwise._engine.threads import Progress, no_progress
from spanwise.data.intervals import Intervals
from spanwise.declaration import picture
from spanwise.errors import check_whole, counted, invalid_parameter
from spanwise.metrics.locality import local_order
from spanwise.metrics.metric import Metric, check_metric
from spanwise.metrics.prepared import PreparedData

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class _Nearest(NamedTuple):
    indices: Ints
    distances: Floats


class Neighbors(_Nearest):
    """The result of `nearest`. It unpacks into `indices` and `distances`.

    Attributes:
        indices: n x count: each object's neighbours, nearest first, and of equals the lowest index.
        distances: n x count: the distances to them.

    Examples:
        >>> data = sw.Intervals([[0], [1], [5]], [[2], [3], [7]], ids=["a", "b", "c"])
        >>> sw.nearest(data, 2, "hausdorff").to_frame().loc["a"].to_dict("list")
        {'rank': [1, 2], 'other_id': ['b', 'c'], 'distance': [1.0, 5.0]}
    """

    _data: Intervals
    _other: Intervals | None
    _metric: Metric

    def __repr__(self) -> str:
        objects, count = self.indices.shape
        return f"<Neighbors: the {count:,} nearest to each of {counted(objects, 'object')}>"

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with each neighbour's `rank`, `other_id` and `distance`, under the id."""
        import pandas as pd

        ids, other_ids = self._data.pandas_index(), (self._other or self._data).pandas_index()
        rows, ranks = np.indices(self.indices.shape).reshape(2, -1)
        columns = {
            "other_id": other_ids.to_flat_index()[self.indices.ravel()],
            "distance": self.distances.ravel(),
        }
        return pd.DataFrame({"rank": ranks + 1, **columns}, index=ids[rows])

    def plot(self) -> "Figure":
        """A Matplotlib figure of the distances among which it searched, as a heat map."""
        return picture(self._data, "heatmap", metric=self._metric, other=self._other)


def nearest(
    data: Intervals,
    count: int,
    metric: Metric | str | None = None,
    *,
    other: Intervals | None = None,
    progress: Progress = no_progress,
) -> Neighbors:
    """Finds each object's nearest neighbours, without holding the distance matrix.

    Args:
        data: The objects whose neighbours to find.
        count: How many neighbours each gets.
        metric: A `Metric`, its name, or None for the default.
        other: The objects to search among. By default, the rest of `data`.
        progress: Called with the share of the work done. Raising in it stops the work.

    Returns:
        The neighbours' indices and distances, nearest first.

    Examples:
        >>> data = sw.Intervals([[0], [1], [5]], [[2], [3], [7]])
        >>> sw.nearest(data, 1, "hausdorff").indices.tolist()
        [[1], [0], [1]]
    """
    metric = check_metric(data, metric)
    check_count(count, data, other)
    prepared = PreparedData(data, metric, other)
    if other is None:
        objects = in_search_order(prepared, len(data), progress)
        found = search_among(prepared, objects, count, progress)
    else:
        found = search(prepared, *enclose_both(prepared, progress), count, progress)
    neighbors = Neighbors(found.indices, np.ldexp(found.distances, prepared.normalisation.unit))
    neighbors._data, neighbors._other, neighbors._metric = data, other, metric
    return neighbors


def in_search_order(prepared: PreparedData, partners: int, progress: Progress) -> Ints:
    """The objects, with near ones together if that pays in a search with so many `partners`."""
    is_large = min(len(prepared), partners) >= WORTH_ORDERING
    return local_order(prepared, progress) if is_large else np.arange(len(prepared))


def enclose_both(prepared: PreparedData, progress: Progress) -> tuple[Balls, Balls]:
    """The sources and the targets of a search from the objects of `prepared` to its other ones."""
    fewest = min(len(prepared), len(prepared.other_cells))
    pivots = choose_pivots(prepared) if fewest >= WORTH_ORDERING else prepared.cells[:0]

    def enclose(cells: Floats, group: int) -> Balls:
        own = prepared.with_cells(cells)
        objects = in_search_order(own, fewest, progress)
        return make_balls(own, objects, np.full(len(own), group), pivots)

    return enclose(prepared.cells, 0), enclose(prepared.other_cells, 1)


def check_count(count: int, data: Intervals, other: Intervals | None) -> None:
    """Refuses a `count` of neighbours that `other`, or else the rest of `data`, cannot supply."""
    check_whole("nearest", count, 1)
    most = len(data) - 1 if other is None else len(other)
    if count > most:
        raise invalid_parameter(
            "nearest", f"is more than the {most} objects to choose from. Ask for fewer."
        )
