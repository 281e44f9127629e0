"""The k-means partition."""

from typing import ClassVar

import spanwise as sw
from spanwise.clustering.lloyd.plan import Plan, check_kmeans
from spanwise.costs import Cost, kmeans_cost
from spanwise.parallel import Progress, stage
from spanwise_service.operations.base import Document, Operation, describe
from spanwise_service.schemas.replies import KMeansReply
from spanwise_service.schemas.requests import KMeansOptions, KMeansRequest

_ITERATING = 0.95


class KMeans(Operation[KMeansOptions]):
    name = "kmeans"
    path = "/cluster/kmeans"
    summary = "k-means clustering"
    example: ClassVar[Document] = {"k": 2}
    options_type = KMeansOptions
    request_type = KMeansRequest
    reply_type = KMeansReply

    @property
    def plan(self) -> Plan:
        return Plan(**{k: v for k, v in self.options.given().items() if k != "metric"})

    def check(self) -> None:
        check_kmeans(self.data, self.metric, self.plan)

    def cost(self) -> Cost:
        return kmeans_cost(self.data, self.metric, self.plan)

    def reply_bytes(self) -> int:
        return self.partition_bytes(self.options.k)

    def run(self, memory: int, progress: Progress) -> Document:
        result = sw.kmeans(
            self.data,
            metric=self.metric,
            progress=stage(progress, 0, _ITERATING),
            **self.plan._asdict(),
        )
        return (
            self.heading(result.warnings)
            | describe(result, stage(progress, _ITERATING, 1))
            | {
                "criterion": result.criterion,
                "iterations": result.iterations,
                "stop_reason": result.stop_reason,
            }
        )
