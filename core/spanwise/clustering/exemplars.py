"""Members that a model keeps where its clusters need not be round (Hart 1968)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.threads import Progress, paused_at
from spanwise.clustering.partition import Partition
from spanwise.clustering.prototypes import Prototypes, in_data_units
from spanwise.clustering.prototypes.closest import nearest_prototypes
from spanwise.costs import Cost, pairs_cost
from spanwise.data.intervals import Intervals
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData

_MOST_NUMBERS = 1_000_000
_MOST_PAIRS = 10_000_000_000  # for a hasty clustering: one that did not measure all pairs itself
_LIKELY_SHARE = 0.2  # of the most. Parted clusters need none, and noise needs all
_MOST_WRONG = 0.005  # half of the hundredth that is promised, so that no rounding breaks that
# Exemplars of one batch may do each other's work, so a batch is a small share of what is wrong.
_WRONG_PER_EXEMPLAR = 6
# It takes about an exemplar for each object that is wrong at first. With far too little room for
# that, filling the room would cost much and mend little.
_BEYOND_REACH, _MOST_IF_BEYOND_REACH = 2, 2000


class Exemplars(NamedTuple):
    """The members that a model keeps beside its prototypes."""

    members: Ints
    """The objects' indices, in the order in which they win ties."""
    agreement: float
    """The share of all objects to which the model gives their own label."""


class ShapedPartition(Partition):
    """A partition whose model has exemplars. One that `is_hasty` spends less on finding them."""

    def __init__(
        self,
        prepared: PreparedData,
        labels: Ints,
        cophenetic: Callable[[Progress], float | None] | None = None,
        *,
        is_hasty: bool,
    ) -> None:
        super().__init__(prepared, labels, cophenetic)
        self._is_hasty = is_hasty

    def _learned(self, progress: Progress) -> dict[str, object]:
        prepared, prototypes = self._prepared, self._prototypes().cells
        most = most_exemplars(prepared.data, self.metric, self._is_hasty)
        members, agreement = find_exemplars(prepared, self.labels, prototypes, most, progress)
        if not len(members):
            return {"agreement": agreement}
        exemplars = in_data_units(
            prepared, Prototypes(prepared.cells[members], members), self.labels
        )
        labels = self.labels[members]
        return {"agreement": agreement, "exemplars": exemplars, "exemplar_labels": labels}


def exemplars_cost(data: Intervals, metric: Metric, is_hasty: bool) -> Cost:
    """Estimates the cost of finding the exemplars of `data`."""
    exemplars = most_exemplars(data, metric, is_hasty) * _LIKELY_SHARE
    return pairs_cost(data, metric, len(data) * exemplars)


def exemplar_numbers(data: Intervals, metric: Metric) -> int:
    """Returns how many numbers a model stores for each exemplar."""
    return 1 + data.n_features * (4 if metric.reads_moments(data) else 2)


def most_exemplars(data: Intervals, metric: Metric, is_hasty: bool) -> int:
    """Returns how many exemplars a model of `data` may have."""
    most = min(len(data), _MOST_NUMBERS // exemplar_numbers(data, metric))
    return min(most, _MOST_PAIRS // len(data)) if is_hasty else most


def find_exemplars(
    prepared: PreparedData, labels: Ints, prototypes: Floats, most: int, progress: Progress
) -> Exemplars:
    """Adds mislabelled objects as exemplars, until few are mislabelled or there are `most`.

    An object is mislabelled if its nearest exemplar, or nearest of the k x p x fields `prototypes`,
    has another label than its own in `labels`.
    """
    given, costs = nearest_prototypes(prepared, prototypes, paused_at(progress, 0))
    if np.count_nonzero(given != labels) > _BEYOND_REACH * most:
        most = min(most, _MOST_IF_BEYOND_REACH)
    members = np.empty(0, np.int64)
    random = np.random.default_rng(0)
    while (given != labels).mean() > _MOST_WRONG:
        wrong = given != labels
        wrong[members] = False  # copies in different clusters cannot all be right
        candidates = np.flatnonzero(wrong)
        wanted = min(len(candidates) // _WRONG_PER_EXEMPLAR, len(prototypes) + len(members))
        size = min(max(1, wanted), len(candidates), most - len(members))
        if not size:
            break
        batch = random.choice(candidates, size, replace=False)
        nearest, new = nearest_prototypes(
            prepared, prepared.cells[batch], paused_at(progress, len(members) / most)
        )
        closer = new <= costs
        given[closer], costs[closer] = labels[batch[nearest[closer]]], new[closer]
        members = np.concatenate([batch, members])
    return Exemplars(members, float((given == labels).mean()))
