"""Each computation, once: request to cost, and request to reply."""

from typing import Any

from spanwise_service.operations.assign import Assign
from spanwise_service.operations.base import Operation
from spanwise_service.operations.distance import Distance
from spanwise_service.operations.hierarchical import Hierarchical
from spanwise_service.operations.kmeans import KMeans
from spanwise_service.operations.tune import Tune

OPERATIONS: dict[str, type[Operation[Any]]] = {
    operation.name: operation for operation in (Distance, Hierarchical, KMeans, Assign, Tune)
}
