"""k-means on intervals: minimises J, the sum of every object's D^order to its prototype."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from spanwise._engine.arrays import Floats
from spanwise._engine.groups import first_appearances
from spanwise._engine.threads import Progress, no_progress
from spanwise.clustering.kmeans.fuzzy import memberships
from spanwise.clustering.kmeans.restarts import Plan, Restarts, check_kmeans
from spanwise.clustering.kmeans.runs import RunResult
from spanwise.clustering.partition import Partition
from spanwise.clustering.presenting import object_frame
from spanwise.clustering.prototypes import Prototypes
from spanwise.clustering.prototypes.centres import MEDOID
from spanwise.data.intervals import Intervals
from spanwise.metrics.metric import Metric, check_metric
from spanwise.metrics.prepared import PreparedData
from spanwise.metrics.saturation import metric_warnings

if TYPE_CHECKING:
    import pandas as pd

_DEFAULT = Plan(k=1)
# Two prototypes have met if no object's memberships of them differ by this share.
_SAME_MEMBERSHIPS = 1e-2

_WARNINGS = {
    "cycle": "k-means fell into a cycle, as pooled prototypes can. This is its best state.",
    "max_iter": "k-means was still moving objects when it reached max_iter. Raise max_iter.",
}


class KMeans(Partition):
    """The best restart. `criterion` is its J, and `iterations` counts its prototype updates.

    `stop_reason` is `converged`, `cycle` or `max_iter`. `labels` are the nearest prototypes.
    Where they apply, `medoids` are the prototypes' objects and `feature_weights` the k x p
    weights of adaptive distances.
    """

    def __init__(self, prepared: PreparedData, plan: Plan, best: RunResult) -> None:
        k, count = int(plan.k), len(prepared)
        # A fuzzy cluster may be nobody's nearest. It then comes after those that are.
        names = np.concatenate([best.labels, np.arange(k)]) if plan.fuzziness else best.labels
        labels, firsts = first_appearances(names)
        super().__init__(prepared, labels[:count])
        self._order, self._fuzziness = names[firsts], plan.fuzziness
        self._found = best.prototypes.take(self._order)
        if best.stop_reason == "converged" and _finds_the_best(plan, prepared.metric):
            self._best = self._found
        self._has_lone_member = plan.adaptive == "per_cluster" and best.has_a_lone_member()
        self.criterion = math.ldexp(
            best.criterion, prepared.metric.power * prepared.normalisation.unit
        )
        self.iterations = best.iterations
        self.stop_reason = best.stop_reason
        self.medoids = self._found.medoids
        self.feature_weights = None if best.factors is None else best.factors[self._order]

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with each object's `label`, any memberships, and keys, under its id."""
        return object_frame(self._prepared.data, {"label": self.labels}, self.memberships)

    @cached_property
    def memberships(self) -> Floats | None:
        """With `fuzziness`, n x k: each object's share in each cluster."""
        if self._fuzziness is None:
            return None
        weights = self.feature_weights
        prepared = self._prepared if weights is None else self._prepared.weighted(weights)
        return memberships(prepared, self._found.cells, float(self._fuzziness), no_progress)

    @property
    def warnings(self) -> list[str]:
        found = [text for reason, text in _WARNINGS.items() if reason == self.stop_reason]
        if self._has_lone_member:
            found.append(
                "Every restart left a cluster with one member, whose weights cannot adapt. "
                "Raise n_init, lower k, or use global."
            )
        if self.memberships is not None and _has_merged_clusters(
            self.memberships, self.labels.max() + 1
        ):
            found.append(
                "Some fuzzy prototypes have met, or are nearest to no object, so there are fewer "
                "than k real clusters. Lower fuzziness towards 1, or lower k."
            )
        return found + metric_warnings(self._prepared.data, self.metric)

    def _prototypes(self, progress: Progress = no_progress) -> Prototypes:
        return self._found

    def _learned(self, progress: Progress) -> dict[str, object]:
        return {
            "priority": np.argsort(self._order),
            "feature_weights": self.feature_weights,
            "fuzziness": self._fuzziness and float(self._fuzziness),
        }


def _finds_the_best(plan: Plan, metric: Metric) -> bool:
    """Whether it converges on the prototypes by which any partition is judged."""
    if plan.rule(metric) == MEDOID:
        return metric.centre is None and plan.adaptive is None
    return plan.prototype == "optimal" and plan.fuzziness is None


def _has_merged_clusters(shares: Floats, filled: int) -> bool:
    """Whether a cluster is empty, or even its surest member belongs as much to another."""
    if not 1 < shares.shape[1] == filled:
        return bool(filled < shares.shape[1])
    second, first = np.partition(shares[shares.argmax(axis=0)], -2)[:, -2:].T
    return bool((second > (1 - _SAME_MEMBERSHIPS) * first).any())


def kmeans(
    data: Intervals,
    k: int,
    metric: Metric | str | None = None,
    *,
    prototype: str = _DEFAULT.prototype,
    adaptive: str | None = None,
    fuzziness: float | None = None,
    n_init: int = _DEFAULT.n_init,
    max_iter: int = _DEFAULT.max_iter,
    seed: int = _DEFAULT.seed,
    init: Sequence[int] | None = None,
    progress: Progress = no_progress,
) -> KMeans:
    """The best of `n_init` runs from k-means++ starts, or one run from the k objects in `init`.

    `optimal` prototypes minimise J, `pooled` ones are those of Guo, Chen & Li (2013), and a
    `medoid` is a member. `adaptive`, `global` or `per_cluster`, learns a weight for each feature.
    A `fuzziness` above 1 makes it fuzzy c-means.
    """
    metric = check_metric(data, metric)
    plan = Plan(k, prototype, adaptive, fuzziness, n_init, max_iter, seed, init)
    check_kmeans(data, metric, plan)
    prepared = PreparedData(data, metric)
    best = Restarts(prepared, plan, progress).best_run()
    progress(1.0)
    return KMeans(prepared, plan, best)
