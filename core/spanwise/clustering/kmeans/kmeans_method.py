"""k-means on intervals: minimises J, the sum of every object's D^order to its prototype."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.groups import first_appearances
from spanwise._engine.threads import Progress, no_progress, paused_at
from spanwise.clustering.clustering_method import ClusteringMethod, PartitionReply
from spanwise.clustering.kmeans.adaptive import QUADRATIC
from spanwise.clustering.kmeans.fuzzy import Softness, memberships
from spanwise.clustering.kmeans.kmeans_cost import KMeansCost
from spanwise.clustering.kmeans.kmeans_options import KMeansOptions, check_kmeans
from spanwise.clustering.kmeans.quadratic import matrices_of
from spanwise.clustering.kmeans.restarts import Restarts
from spanwise.clustering.kmeans.resuming import (
    Outcome,
    kmeans_from_model,
    trimmed_kmeans,
)
from spanwise.clustering.kmeans.runs import STOP_REASONS, WITHIN_TOL
from spanwise.clustering.partition import Partition
from spanwise.clustering.prototypes import Prototypes
from spanwise.clustering.prototypes.centres import MEDOID
from spanwise.clustering.prototypes.medoids import EXACT_UP_TO
from spanwise.clustering.under_model import check_init_model
from spanwise.costs import Cost
from spanwise.data.intervals import Intervals
from spanwise.declaration import BYTES_PER_NUMBER, warm_up_data
from spanwise.errors import counted
from spanwise.metrics.metric import DEFAULT_METRIC, Metric
from spanwise.metrics.prepared import PreparedData
from spanwise.metrics.saturation import comparison_warnings
from spanwise.options import Choices, taking
from spanwise.reply_fields import Columns, Document

StopReason = Annotated[str, Choices("StopReason", STOP_REASONS)]

# Two prototypes have met if no object's memberships of them differ by this share.
_SAME_MEMBERSHIPS = 1e-2
_OUT_OF_REACH = 0.9  # of the J that a kernel has if no object is near a prototype

_WARNINGS = {
    "cycle": "k-means fell into a cycle, as pooled prototypes can. This is its best state.",
    "max_iter": "k-means was still moving objects when it reached max_iter. Raise max_iter.",
}


class KMeans(Partition):
    """The best restart of `kmeans`: a `Partition` whose labels are the nearest prototypes.

    Attributes:
        criterion: J, the sum of each object's D^order to its prototype, or with a kernel of 1 - K.
        iterations: How often its prototypes were updated.
        stop_reason: `converged`, `cycle` or `max_iter`.
        medoids: The objects that are the prototypes, if they are members.
        feature_weights: k x p, with adaptive distances.
        matrices: k x p x p: with quadratic distances, each cluster's M, on the scaled features.
        kernel_width: With a `kernel`, its s.
        trimmed: With `trim`, the objects that did not move the prototypes.
        drift: With `init_model`, how far each prototype has moved from that model's.

    Examples:
        >>> data = sw.Intervals([[0], [1], [8]], [[2], [2], [9]])
        >>> result = sw.kmeans(data, 2, "l2")
        >>> result.criterion, result.stop_reason
        (0.5, 'converged')
    """

    def __init__(self, options: KMeansOptions, outcome: Outcome) -> None:
        prepared, best, self.trimmed, numbers, self.drift, self._doubts = outcome
        if numbers is None:
            labels, self._order = _in_order_of_appearance(best.labels, options)
        else:
            labels, self._order = numbers[best.labels], np.argsort(numbers)
        super().__init__(prepared, labels)
        self._fuzziness, self._found = options.fuzziness, best.prototypes.take(self._order)
        self.kernel_width = best.kernel_width
        if best.stop_reason == "converged" and _finds_the_best(options, prepared.metric):
            self._best = self._found
        self._fewest = options.fewest_members(prepared.data.n_features)
        self._has_too_few = bool(self._fewest) and best.has_a_cluster_under(self._fewest)
        unit = 0 if options.kernel else prepared.metric.power * prepared.normalisation.unit
        self.criterion = math.ldexp(best.criterion, unit)
        self.iterations = best.iterations
        self.stop_reason = "converged" if best.stop_reason == WITHIN_TOL else best.stop_reason
        self.medoids = self._found.medoids
        self._factors = None if best.factors is None else best.factors[self._order]
        self._cholesky = self._factors if options.is_quadratic else None
        self.feature_weights = None if options.is_quadratic else self._factors
        self.matrices = None if (root := self._cholesky) is None else matrices_of(root)

    @cached_property
    def memberships(self) -> Floats | None:
        """With `fuzziness`, n x k: each object's share in each cluster."""
        if self._fuzziness is None:
            return None
        factors, softness = self._factors, Softness(self._fuzziness, self.kernel_width)
        prepared = self._prepared if factors is None else self._prepared.weighted(factors)
        return memberships(prepared, self._found.cells, softness, no_progress)

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the result, each a sentence."""
        found = []
        if self.stop_reason in _WARNINGS:
            found.append(_WARNINGS[self.stop_reason])
        if self._has_too_few and self.drift is None:
            found.append(
                "Every restart left a cluster with one member, whose weights cannot adapt. "
                "Raise n_init, lower k, or use global."
                if self.matrices is None
                else f"A cluster has under {self._fewest:,} members, too few to settle its matrix, "
                "which then follows chance. Lower k, or use quadratic_global or per_cluster."
            )
        if self.memberships is not None and _has_merged_clusters(
            self.memberships, len(self._groups.starts) - 1
        ):
            found.append(
                "Some fuzzy prototypes have met, or are nearest to no object, so there are fewer "
                "than k real clusters. Lower fuzziness towards 1, or lower k."
            )
        if self.kernel_width is not None and self._fuzziness is not None:
            beyond_reach = len(self.labels) * len(self._order) ** (1 - self._fuzziness)
            if self.criterion > _OUT_OF_REACH * beyond_reach:
                found.append("The kernel reaches hardly any object. Raise kernel_width.")
        found += self._doubts
        if self.trimmed is None and self.drift is None:
            return found + super().warnings
        # No wild cell has set the scaling, which came from other objects.
        return found + comparison_warnings(self._prepared.data, self.metric, None)

    @cached_property
    def _shaping_labels(self) -> Ints:
        if self.trimmed is None:
            return self.labels
        labels = self.labels.copy()
        labels[self.trimmed] = -1
        return labels

    def _prototypes(self, progress: Progress = no_progress) -> Prototypes:
        return self._found

    def _learned(self, progress: Progress) -> dict[str, object]:
        return {
            "priority": np.argsort(self._order),
            "feature_weights": self.feature_weights,
            "cholesky": self._cholesky,
            "fuzziness": self._fuzziness,
            "kernel_width": self.kernel_width,
        }


def _in_order_of_appearance(labels: Ints, options: KMeansOptions) -> tuple[Ints, Ints]:
    """The `labels` renumbered, and the old number of each new one."""
    # A fuzzy cluster may be nobody's nearest. It then comes after those that are.
    names = np.concatenate([labels, np.arange(options.clusters)]) if options.fuzziness else labels
    renumbered, firsts = first_appearances(names)
    return renumbered[: len(labels)], names[firsts]


def _finds_the_best(options: KMeansOptions, metric: Metric) -> bool:
    """Whether it converges on the prototypes by which any partition is scored."""
    if options.trim:
        return False
    if options.rule(metric) == MEDOID:
        return metric.centre is None and options.adaptive is None
    return options.prototype == "optimal" and options.fuzziness is None


def _has_merged_clusters(shares: Floats, filled: int) -> bool:
    """Whether a cluster is empty, or even its surest member belongs as much to another."""
    if not 1 < shares.shape[1] == filled:
        return bool(filled < shares.shape[1])
    second, first = np.partition(shares[shares.argmax(axis=0)], -2)[:, -2:].T
    return bool((second > (1 - _SAME_MEMBERSHIPS) * first).any())


class KMeansReply(PartitionReply):
    """The best restart."""

    criterion: Annotated[float, "J: the sum of each object's D^order, or with a kernel 1 - K."]
    iterations: int
    stop_reason: StopReason
    medoids: Annotated[list[int] | None, "The objects that are the prototypes."] = None
    feature_weights: Annotated[list[list[float]] | None, "k x p, if adaptive."] = None
    memberships: Annotated[list[list[float]] | None, "n x k, with `fuzziness`."] = None
    trimmed: Annotated[list[int] | None, "With `trim`: those that moved no prototype."] = None
    drift: Annotated[list[float] | None, "With `init_model`: how far each prototype moved."] = None
    matrices: Annotated[list[list[list[float]]] | None, "k x p x p: each M, if quadratic."] = None
    kernel_width: Annotated[float | None, "With a `kernel`: its s."] = None


class KMeansMethod(ClusteringMethod[KMeansOptions, KMeans]):
    """The declaration of `kmeans`."""

    name = "kmeans"
    path = "/cluster/kmeans"
    summary = "k-means clustering"
    example: ClassVar[Mapping[str, Any]] = {"k": 2}
    options_type = KMeansOptions
    reply_type = KMeansReply
    columns: ClassVar[Columns] = {"labels": "label", "memberships": "membership"}

    untuned_options = ("k", "metric", "init_model")

    @classmethod
    def usual_metric(cls, options: Mapping[str, Any]) -> Metric:
        """One whose prototypes are means, where the `options` need that."""
        if options.get("adaptive") in QUADRATIC:
            return Metric("l2", scale="range")
        if options.get("kernel"):  # which is for data with far objects
            return Metric("mu_sigma_l2", scale="robust")
        return Metric("mu_sigma_l2", scale="range") if options.get("fuzziness") else DEFAULT_METRIC

    def choose_metric(self) -> Metric:
        if (model := self.options.init_model) is None:
            return super().choose_metric()
        self.data = check_init_model(self.data, model, self.options.metric)
        return model.metric

    @property
    def tuning_warnings(self) -> list[str]:
        """Says so where tuning's one distance is not the one that parts the clusters."""
        if not self.options.is_quadratic:
            return []
        return [
            "Tuning scores without the adapted matrices, so it cuts long, slanted groups into "
            "pieces. Check k with /cluster/auto, or with the bic of a tied mixture."
        ]

    def check(self) -> None:
        check_kmeans(self.data, self.metric, self.options)

    def run(self, progress: Progress) -> KMeans:
        data, options = self.data, self.options
        if options.init_model is not None:
            outcome = kmeans_from_model(data, options.init_model, options, progress)
        elif options.trim:
            outcome = trimmed_kmeans(data, self.metric, options, progress)
        else:
            prepared = PreparedData(data, self.metric)
            options = options.with_kernel_width(prepared, paused_at(progress, 0))
            outcome = Outcome(prepared, Restarts(prepared, options, progress).best_run())
        progress(1.0)
        return KMeans(options, outcome)

    @classmethod
    def findings(cls, reply: Document) -> list[str]:
        """The clusters, how many objects were trimmed, and how far the prototypes have moved."""
        lines = super().findings(reply)
        if reply["trimmed"] is not None:
            lines.append(f"Trimmed {counted(len(reply['trimmed']), 'object')}.")
        if reply["drift"] is not None:
            lines.append(f"Drift: {', '.join(f'{each:.3g}' for each in reply['drift'])}.")
        return lines

    @classmethod
    def warm_up_steps(cls) -> list[Callable[[], object]]:
        few, many = warm_up_data(64), warm_up_data(EXACT_UP_TO + 1, has_moments=True)
        return [
            cls(many, KMeansOptions(2, n_init=1)).compute_reply,
            lambda: kmeans(many, 2, "l2", n_init=1),
            lambda: kmeans(few, 2, adaptive="global"),
            lambda: kmeans(few, 2, prototype="medoid"),
            lambda: kmeans(few, 2, "l2", fuzziness=2, n_init=1).memberships,
            lambda: kmeans(few, 2, adaptive="quadratic_global", n_init=1),
            lambda: kmeans(few, 2, "wasserstein", adaptive="quadratic_global", n_init=1),
            lambda: kmeans(many[:9], 2, "mu_sigma_l2", adaptive="quadratic_global", n_init=1),
        ]

    def reply_bytes(self) -> int:
        numbers_per_cluster = 0
        if self.options.fuzziness:
            numbers_per_cluster += len(self.data)
        if self.options.adaptive:
            numbers_per_cluster += 2 * self.data.n_features ** (1 + self.options.is_quadratic)
        return (
            super().reply_bytes() + self.options.clusters * numbers_per_cluster * BYTES_PER_NUMBER
        )

    def cost(self) -> Cost:
        return KMeansCost(self.data, self.metric, self.options).total()


@taking(KMeansOptions)
def kmeans(data: Intervals, options: KMeansOptions) -> KMeans:
    """Divides objects into k clusters, each around a prototype.

    It minimises J, the sum of every object's D^order to its prototype.

    Args:
        data: The objects.

    Returns:
        The best of the restarts.

    Examples:
        >>> data = sw.Intervals([[0], [1], [8]], [[2], [2], [9]])
        >>> sw.kmeans(data, 2).labels.tolist()
        [0, 0, 1]
    """
    return KMeansMethod(data, options).result()
