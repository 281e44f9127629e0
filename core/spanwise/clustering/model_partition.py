"""The partition that a model and its labels stand for, made again so that it can be explained."""

import numpy as np

from spanwise._engine.arrays import Ints
from spanwise._engine.threads import Progress, no_progress
from spanwise.clustering.explaining.reach import Reach
from spanwise.clustering.model import Model
from spanwise.clustering.partition import Partition
from spanwise.clustering.prototypes import Prototypes
from spanwise.clustering.under_model import prepare_under
from spanwise.data.intervals import Intervals


class ModelPartition(Partition):
    """The objects of `data` with these `labels`, around the prototypes of `model`."""

    def __init__(self, data: Intervals, model: Model, labels: Ints) -> None:
        prepared, references = prepare_under(data, model)
        super().__init__(prepared, labels)
        self._given = Prototypes(references[: len(model.prototypes)])
        self._factors = model.factors
        if model.reach is not None:  # which knew what was trimmed
            self._reach = Reach(np.minimum(self._reach.usual, model.reach), model.reach)

    def _prototypes(self, progress: Progress = no_progress) -> Prototypes:
        return self._given
