"""Members that a tree's model keeps, since its clusters need not be round (Hart 1968)."""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.threads import Progress, paused_at
from spanwise.clustering.prototypes.closest import nearest_prototypes
from spanwise.data.intervals import Intervals
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData

_MOST_NUMBERS = 1_000_000
_MOST_PAIRS = 10_000_000_000  # for a two-stage tree, which was chosen for its speed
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


def exemplar_numbers(data: Intervals, metric: Metric) -> int:
    """Returns how many numbers a model stores for each exemplar."""
    return 1 + data.n_features * (4 if metric.reads_moments(data) else 2)


def most_exemplars(data: Intervals, metric: Metric, is_two_stage: bool) -> int:
    """Returns how many exemplars a model of `data` may have."""
    most = min(len(data), _MOST_NUMBERS // exemplar_numbers(data, metric))
    return min(most, _MOST_PAIRS // len(data)) if is_two_stage else most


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
