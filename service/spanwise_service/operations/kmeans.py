"""The k-means partition."""

from typing import ClassVar

import spanwise as sw
from spanwise._engine.threads import Progress, stage
from spanwise.clustering.kmeans.restarts import Plan, check_kmeans
from spanwise.costs import Cost, kmeans_cost
from spanwise_service.operations.base import BYTES_PER_NUMBER, Document, Operation, describe
from spanwise_service.schemas.replies import KMeansReply
from spanwise_service.schemas.requests import KMeansOptions, KMeansRequest

_ITERATING = 0.95
_FINDINGS = ("criterion", "iterations", "stop_reason", "medoids", "feature_weights", "memberships")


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
        return Plan(**self.own_options())

    def check(self) -> None:
        check_kmeans(self.data, self.metric, self.plan)

    def cost(self) -> Cost:
        return kmeans_cost(self.data, self.metric, self.plan)

    def reply_bytes(self) -> int:
        k, options = self.options.k, self.options
        more = len(self.data) * bool(options.fuzziness) + 2 * self.data.n_features * bool(
            options.adaptive
        )
        return self.partition_bytes(k) + k * more * BYTES_PER_NUMBER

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
            | {name: getattr(result, name) for name in _FINDINGS}
        )
