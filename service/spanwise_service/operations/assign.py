"""Labels for new objects, from a model."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

import spanwise as sw
from spanwise._engine.threads import Progress
from spanwise.clustering.assignment import check_assignment, with_stand_ins
from spanwise.costs import Cost, assign_cost
from spanwise_service.operations.base import BYTES_PER_NUMBER, Document, Operation
from spanwise_service.schemas.replies import AssignReply
from spanwise_service.schemas.requests import AssignOptions, AssignRequest


class Assign(Operation[AssignOptions]):
    name = "assign"
    path = "/cluster/assign"
    summary = "Label new objects with a model"
    example: ClassVar[Document] = {
        "model": {
            "format": 1,
            "metric": {"name": "hausdorff"},
            "prototypes": [[[-16, -11], [181, 206]], [[26, 35], [46, 62]]],
        }
    }
    options_type = AssignOptions
    request_type = AssignRequest
    reply_type = AssignReply
    takes_gaps = True

    def choose_metric(self) -> sw.Metric:
        self._model = sw.Model.from_dict(self.options.model.model_dump())
        return self._model.metric

    def check(self) -> None:
        self.data = check_assignment(self.data, self._model)

    def cost(self) -> Cost:
        return assign_cost(self.data, self._model)

    def reply_bytes(self) -> int:
        shares = len(self._model.prototypes) if self._model.fuzziness else 0
        return len(self.data) * (2 + shares) * BYTES_PER_NUMBER

    def run(self, memory: int, progress: Progress) -> Document:
        found = sw.assign(self.data, self._model, progress=progress)
        return self.heading(list(found.warnings)) | found._asdict()

    def sets_to_draw(self, reply: Document) -> Mapping[str, sw.Intervals]:
        return {"data": with_stand_ins(self.data, self._model, np.array(reply["labels"]))}
