"""Distances: square, condensed, or from one data set to another."""

from typing import ClassVar

import spanwise as sw
from spanwise._engine.threads import Progress
from spanwise.costs import Cost, distance_cost, nearest_cost
from spanwise.distances.neighbors import check_count
from spanwise.errors import invalid_parameter
from spanwise.metrics.prepared import check_other
from spanwise_service.operations.base import BYTES_PER_NUMBER, Document, Operation, ids_of
from spanwise_service.runtime.encoding import Blocks
from spanwise_service.schemas.replies import DistanceReply
from spanwise_service.schemas.requests import DistanceOptions, DistanceRequest, Form

_BYTES_PER_INDEX = 6


class Distance(Operation[DistanceOptions]):
    name = "distance"
    path = "/distance"
    summary = "Distances between objects"
    example: ClassVar[Document] = {"metric": {"name": "p_distance", "alpha": 0.2}}
    options_type = DistanceOptions
    request_type = DistanceRequest
    reply_type = DistanceReply

    @property
    def other(self) -> sw.Intervals | None:
        return self.sets.get("other")

    @property
    def condensed(self) -> bool:
        return self.options.form == Form.CONDENSED

    @property
    def pairs(self) -> int:
        count = len(self.data)
        if self.options.nearest is not None:
            return count * self.options.nearest
        return count * (count - 1) // 2 if self.condensed else count * len(self.other or self.data)

    def check(self) -> None:
        if self.options.nearest is not None:
            if self.options.form is not None:
                raise invalid_parameter(
                    "form", "has no meaning with nearest. Leave one of them out."
                )
            check_count(self.options.nearest, self.data, self.other)
        if self.other is not None:
            if self.condensed:
                raise invalid_parameter(
                    "form", "cannot be condensed for two data sets. Leave out form, or other."
                )
            check_other(self.data, self.other, self.metric)

    def cost(self) -> Cost:
        others = len(self.other or ())
        if self.options.nearest:
            return nearest_cost(self.data, self.metric, self.options.nearest, others)
        return distance_cost(self.data, self.metric, self.pairs, others)

    def reply_bytes(self) -> int:
        return self.pairs * (BYTES_PER_NUMBER + _BYTES_PER_INDEX * bool(self.options.nearest))

    def stored_bytes(self) -> int:
        return self.reply_bytes() if self.options.nearest else 8 * self.pairs

    def run(self, memory: int, progress: Progress) -> Document:
        reply = self.heading(sw.metric_warnings(self.data, self.metric, self.other))
        if self.other is not None:
            reply["other_ids"] = ids_of(self.other)
        if count := self.options.nearest:
            found = sw.nearest(self.data, count, self.metric, other=self.other, progress=progress)
            return reply | {"neighbors": found._asdict()}
        columns = None if self.condensed else self.other or self.data
        blocks = sw.distance_blocks(self.data, columns, self.metric, progress=progress)
        return reply | {"condensed" if self.condensed else "matrix": Blocks(blocks)}
