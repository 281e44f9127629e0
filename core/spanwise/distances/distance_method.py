"""Distances as a method: square, condensed, from one data set to another, or only the nearest."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

import numpy as np

from spanwise._engine.threads import Progress, no_progress
from spanwise.costs import Cost, pairs_cost, preparing_cost
from spanwise.data.intervals import Intervals
from spanwise.declaration import (
    BYTES_PER_NUMBER,
    Download,
    Method,
    MethodOptions,
    Reply,
    metric_option,
    picture,
    warm_up_data,
)
from spanwise.distances.neighbors import Neighbors, check_count, nearest
from spanwise.distances.neighbors_in_parts import search_in_parts
from spanwise.distances.pairwise import blocks_in_parts, distance_blocks, pdist
from spanwise.distances.search_cost import SearchCosts
from spanwise.errors import invalid_parameter
from spanwise.metrics.locality import local_order
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData, check_other
from spanwise.metrics.saturation import metric_warnings
from spanwise.options import Choices, option
from spanwise.parts import Parts
from spanwise.reply_fields import Blocks, Document, Fields, ReplyPieces

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

Form = Annotated[str, Choices("Form", ("square", "condensed"))]

_BYTES_PER_INDEX = 6


@dataclass(kw_only=True)
class DistanceOptions(MethodOptions):
    """The options of `/distance`."""

    metric: Metric | str | None = metric_option()
    form: Form | None = option(
        "`square` (default), or `condensed`: the upper triangle, as in SciPy."
    )
    nearest: int | None = option(
        "In place of a matrix, this many closest neighbours of each object.", least=1
    )
    other: Intervals | None = option(
        "A second data set, for the distances from `data` to its objects."
    )


class NeighborsFields(Fields):
    """A row for each of `ids`, nearest first."""

    indices: Annotated[list[list[int]], "Places in `other_ids`, or else in `ids`."]
    distances: list[list[float]]


class DistanceReply(Reply):
    """It has one of `matrix`, `condensed` and `neighbors`."""

    matrix: Annotated[list[list[float]] | None, "A row for each of `ids`."] = None
    condensed: Annotated[list[float] | None, "Pairs (0,1), (0,2) ... (1,2) ..."] = None
    neighbors: NeighborsFields | None = None
    other_ids: Annotated[list[str] | None, "The columns, if `other` was given."] = None


class _Distances(NamedTuple):
    """The attributes of a `DistanceReply`."""

    warnings: list[str]
    other_ids: Sequence[str] | None
    matrix: Blocks | None = None
    condensed: Blocks | None = None
    neighbors: Neighbors | None = None


class DistanceMethod(Method[DistanceOptions, _Distances]):
    """`pdist`, `cdist` and `nearest`, for the service."""

    name = "distance"
    path = "/distance"
    summary = "Distances between objects"
    example: ClassVar[Mapping[str, Any]] = {"metric": {"name": "p_distance", "alpha": 0.2}}
    options_type = DistanceOptions
    reply_type = DistanceReply
    formats = ("csv", "parquet", "npy")
    plot_kinds = ("heatmap", "boxes", "profiles")

    def check(self) -> None:
        options = self.options
        if options.nearest is not None:
            if options.form is not None:
                raise invalid_parameter(
                    "form", "has no meaning with nearest. Leave one of them out."
                )
            check_count(options.nearest, self.data, options.other)
        if options.other is not None:
            if options.form == "condensed":
                raise invalid_parameter(
                    "form", "cannot be condensed for two data sets. Leave out form, or other."
                )
            check_other(self.data, options.other, self.metric)

    @property
    def _distance_count(self) -> int:
        """The distances in its reply."""
        count = len(self.data)
        if self.options.nearest:
            return count * self.options.nearest
        if self.options.form == "condensed":
            return math.comb(count, 2)
        return count * len(self.options.other or self.data)

    def cost(self) -> Cost:
        data, metric, found = self.data, self.metric, self._distance_count
        others = len(self.options.other or ())
        preparing = preparing_cost(data, metric, others)
        if not self.options.nearest:  # the distances come in blocks, and need no memory
            return preparing.then(pairs_cost(data, metric, found, more_terms=10))
        searching = SearchCosts(data, metric, len(data), self.options.other)
        cost = preparing.then(searching.ordering()).then(Cost(0, 16 * found))
        return cost.then(searching.nearest(self.options.nearest))

    def reply_bytes(self) -> int:
        index_bytes = _BYTES_PER_INDEX if self.options.nearest else 0
        return self._distance_count * (BYTES_PER_NUMBER + index_bytes)

    def stored_bytes(self) -> int:
        return self.reply_bytes() if self.options.nearest else 8 * self._distance_count

    def run(self, progress: Progress) -> _Distances:
        data, metric, other = self.data, self.metric, self.options.other
        warnings = metric_warnings(data, metric, other)
        if other is None:
            found = _Distances(warnings, None)
        else:
            found = _Distances([*other.warnings, *warnings], other.ids_or_places)
        if self.options.nearest:
            return found._replace(neighbors=self._neighbors(self.options.nearest, progress))
        if self.options.form == "condensed":
            return found._replace(condensed=self._blocks(None, progress))
        return found._replace(matrix=self._blocks(other or data, progress))

    def _neighbors(self, count: int, progress: Progress) -> Neighbors:
        data, metric, other = self.data, self.metric, self.options.other
        if self.parts.wanted == 1:
            return nearest(data, count, metric, other=other, progress=progress)
        prepared = PreparedData(data, metric, other)
        found = search_in_parts(prepared, other is not None, count, self.parts, progress)
        return Neighbors(found.indices, np.ldexp(found.distances, prepared.normalisation.unit))

    def _blocks(self, columns: Intervals | None, progress: Progress) -> Blocks:
        if self.parts.wanted == 1:
            return Blocks(distance_blocks(self.data, columns, self.metric, progress=progress))
        return Blocks(blocks_in_parts(self.data, columns, self.metric, self.parts, progress))

    @classmethod
    def warm_up_steps(cls) -> list[Callable[[], object]]:
        few = warm_up_data(64)
        return [
            lambda: pdist(few),
            lambda: nearest(few, 1),
            lambda: nearest(few, 1, other=few),
            lambda: search_in_parts(PreparedData(few, None), False, 1, Parts(2), no_progress),
            lambda: local_order(PreparedData(warm_up_data(200), None), no_progress),
        ]

    def reply(self, result: _Distances, progress: Progress, leave_out: Collection[str]) -> Document:
        absent = [name for name, value in result._asdict().items() if value is None]
        return super().reply(result, progress, [*leave_out, *absent])

    def offers(self, format: str) -> bool:
        return super().offers(format) and not (format == "npy" and self.options.nearest)

    @classmethod
    def table(cls, reply: ReplyPieces) -> "Iterator[pl.DataFrame]":
        """A row for each neighbour, or for each pair."""
        from spanwise import export

        others = export.read_ids(reply, "other_ids")
        if "indices" in reply:
            for ids, indices, distances in reply.pieces("ids", "indices", "distances"):
                yield from export.neighbor_table(ids, others, indices, distances)
        else:
            blocks = reply.blocks("matrix" if "matrix" in reply else "condensed")
            # One object has no pair, but its table still has columns.
            blocks = chain([np.empty(0)], blocks)
            yield from export.pair_table(export.read_ids(reply), others, blocks)

    @classmethod
    def downloads(cls, reply: ReplyPieces) -> dict[str, Download]:
        from spanwise import export

        def matrix_as_csv() -> Iterator[bytes]:
            ids, others = export.read_ids(reply), export.read_ids(reply, "other_ids")
            return export.matrix_to_csv(ids, others, reply.blocks("matrix"))

        def as_npy() -> Iterator[bytes]:
            rows = len(export.read_ids(reply))
            if "condensed" in reply:
                return export.to_npy((math.comb(rows, 2),), reply.blocks("condensed"))
            columns = len(export.read_ids(reply, "other_ids"))
            return export.to_npy((rows, columns), reply.blocks("matrix"))

        downloads = super().downloads(reply)
        if "matrix" in reply:
            downloads["csv"] = matrix_as_csv
        if "indices" not in reply:
            downloads["npy"] = as_npy
        return downloads

    def draw(self, reply: Document, kind: str, features: Sequence[str]) -> "Figure":
        other = self.options.other
        return picture(self.data, kind, metric=self.metric, other=other, features=features)
