"""A sweep of α and k, and its best partition."""

from typing import ClassVar

import spanwise as sw
from spanwise._engine.threads import Progress
from spanwise.clustering.hierarchical.builder import least_memory
from spanwise.clustering.tuning import check_grid
from spanwise.costs import Cost, tuning_cost
from spanwise_service.operations.base import BYTES_PER_NUMBER, Document, Operation
from spanwise_service.schemas.replies import TuneReply
from spanwise_service.schemas.requests import TuneOptions, TuneRequest

_NUMBERS_PER_TRIAL = 20


class Tune(Operation[TuneOptions]):
    name = "tune"
    path = "/cluster/tune"
    summary = "Choose α and k"
    example: ClassVar[Document] = {"metric": {"name": "p_distance"}, "ks": [2, 3]}
    options_type = TuneOptions
    request_type = TuneRequest
    reply_type = TuneReply

    def check(self) -> None:
        self._grid = check_grid(self.data, self.metric, **self.own_options())

    def cost(self) -> Cost:
        return tuning_cost(self.data, self.metric, self._grid)

    def reply_bytes(self) -> int:
        table = len(self._grid.ks) * len(self._grid.alphas) * _NUMBERS_PER_TRIAL * BYTES_PER_NUMBER
        return table + self.partition_bytes(self._grid.ks[-1])

    def run(self, memory: int, progress: Progress) -> Document:
        rows = memory - self.cost().memory + least_memory(len(self.data))
        found = sw.tune(
            self.data, self.metric, memory=rows, progress=progress, **self.own_options()
        )
        return self.heading(found.warnings) | {
            "metric": found.metric.to_dict(),
            "by": self.options.by,
            "table": [row._asdict() | {"quality": row.quality._asdict()} for row in found.table],
            "best": found.best._asdict() | {"model": found.best.model.parts()},
        }
