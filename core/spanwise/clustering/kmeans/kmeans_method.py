"""k-means on intervals: minimises J, the sum of every object's D^order to its prototype."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import LANES
from spanwise._engine.groups import first_appearances
from spanwise._engine.threads import Progress, get_threads, no_progress
from spanwise.clustering.clustering_method import ClusteringMethod, PartitionReply, describing_cost
from spanwise.clustering.kmeans import pam
from spanwise.clustering.kmeans.fuzzy import distances_per_pair, memberships
from spanwise.clustering.kmeans.kmeans_options import KMeansOptions, check_kmeans
from spanwise.clustering.kmeans.restarts import SEEDED_ON_ALL, Restarts
from spanwise.clustering.kmeans.resuming import (
    LANDMARKS,
    Outcome,
    kmeans_from_model,
    trimmed_kmeans,
)
from spanwise.clustering.kmeans.runs import STOP_REASONS, WITHIN_TOL
from spanwise.clustering.partition import Partition
from spanwise.clustering.prototypes import Prototypes
from spanwise.clustering.prototypes.centres import MEDOID, POOLED, TERMS_PER_CELL
from spanwise.clustering.prototypes.medoids import EXACT_UP_TO
from spanwise.clustering.prototypes.seeding import candidate_count
from spanwise.clustering.under_model import matched_to_model
from spanwise.costs import SECONDS_PER_CELL, Cost, pairs_cost, preparing_cost, terms_cost
from spanwise.data.intervals import Intervals
from spanwise.declaration import BYTES_PER_NUMBER, warm_up_data
from spanwise.errors import counted, invalid_data, invalid_parameter, listed
from spanwise.metrics.metric import Metric, check_intervals, check_metric
from spanwise.metrics.prepared import PreparedData
from spanwise.metrics.saturation import comparison_warnings
from spanwise.options import Choices, taking
from spanwise.reply_fields import Document

StopReason = Annotated[str, Choices("StopReason", STOP_REASONS)]

_SECONDS_PER_ITERATION = 10e-6  # of one run, however small
_SECONDS_PER_MEDOID = 50e-6  # to search for it, however small
# Clustered data need ten iterations or so, and pure noise hundreds. Pooled runs rarely settle.
_LIKELY_ITERATIONS, _LIKELY_FUZZY_ITERATIONS = 50, 60
_LIKELY_ITERATIONS_TO_TOL = 14
_LIKELY_TRIMMED_ITERATIONS = 40
_LIKELY_PASSES = 3  # of FasterPAM. The search for better medoids that may follow takes fewer
_SHARE_MEASURED = 0.4  # of the objects in an iteration, where Hamerly's bounds spare the rest

# Two prototypes have met if no object's memberships of them differ by this share.
_SAME_MEMBERSHIPS = 1e-2

_WARNINGS = {
    "cycle": "k-means fell into a cycle, as pooled prototypes can. This is its best state.",
    "max_iter": "k-means was still moving objects when it reached max_iter. Raise max_iter.",
}


class KMeans(Partition):
    """The best restart of `kmeans`: a `Partition` whose labels are the nearest prototypes.

    Attributes:
        criterion: J, the sum of each object's D^order to its prototype.
        iterations: How often its prototypes were updated.
        stop_reason: `converged`, `cycle` or `max_iter`.
        medoids: The objects that are the prototypes, if they are members.
        feature_weights: k x p, with adaptive distances.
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
        if best.stop_reason == "converged" and _finds_the_best(options, prepared.metric):
            self._best = self._found
        self._has_lone_member = options.adaptive == "per_cluster" and best.has_a_lone_member()
        self.criterion = math.ldexp(
            best.criterion, prepared.metric.power * prepared.normalisation.unit
        )
        self.iterations = best.iterations
        self.stop_reason = "converged" if best.stop_reason == WITHIN_TOL else best.stop_reason
        self.medoids = self._found.medoids
        self.feature_weights = None if best.factors is None else best.factors[self._order]
        self._feature_weights = self.feature_weights

    @cached_property
    def memberships(self) -> Floats | None:
        """With `fuzziness`, n x k: each object's share in each cluster."""
        if self._fuzziness is None:
            return None
        weights = self.feature_weights
        prepared = self._prepared if weights is None else self._prepared.weighted(weights)
        return memberships(prepared, self._found.cells, self._fuzziness, no_progress)

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the result, each a sentence."""
        found = []
        if self.stop_reason in _WARNINGS:
            found.append(_WARNINGS[self.stop_reason])
        if self._has_lone_member and self.drift is None:
            found.append(
                "Every restart left a cluster with one member, whose weights cannot adapt. "
                "Raise n_init, lower k, or use global."
            )
        if self.memberships is not None and _has_merged_clusters(
            self.memberships, len(self._groups.starts) - 1
        ):
            found.append(
                "Some fuzzy prototypes have met, or are nearest to no object, so there are fewer "
                "than k real clusters. Lower fuzziness towards 1, or lower k."
            )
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
            "fuzziness": self._fuzziness,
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

    criterion: Annotated[float, "J: the sum of each object's D^order to its prototype."]
    iterations: int
    stop_reason: StopReason
    medoids: Annotated[list[int] | None, "The objects that are the prototypes."] = None
    feature_weights: Annotated[list[list[float]] | None, "k x p, if adaptive."] = None
    memberships: Annotated[list[list[float]] | None, "n x k, with `fuzziness`."] = None
    trimmed: Annotated[list[int] | None, "With `trim`: those that moved no prototype."] = None
    drift: Annotated[list[float] | None, "With `init_model`: how far each prototype moved."] = None


class KMeansMethod(ClusteringMethod[KMeansOptions, KMeans]):
    """The declaration of `kmeans`."""

    name = "kmeans"
    path = "/cluster/kmeans"
    summary = "k-means clustering"
    example: ClassVar[Mapping[str, Any]] = {"k": 2}
    options_type = KMeansOptions
    reply_type = KMeansReply
    columns: ClassVar[Mapping[str, str]] = {"labels": "label", "memberships": "membership"}

    untuned_options = ("k", "metric", "init_model")

    def choose_metric(self) -> Metric:
        model, given = self.options.init_model, self.options.metric
        if model is None:
            return super().choose_metric()
        features = check_intervals(self.data).features or ()
        lacking = set(model.prototypes.features or ()) - set(features)
        if lacking and 0 < len(features) < model.prototypes.n_features:
            raise invalid_data(
                "data.features", f"lack {listed(sorted(lacking))} of init_model. Add them."
            )
        self.data = matched_to_model(self.data, model)
        if given is not None and check_metric(self.data, given) != model.metric:
            own = f"{model.metric.name} with scale {model.metric.scale}"
            raise invalid_parameter("metric", f"must be that of init_model, {own}. Leave it out.")
        return check_metric(self.data, model.metric)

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
        ]

    def reply_bytes(self) -> int:
        numbers_per_cluster = 0
        if self.options.fuzziness:
            numbers_per_cluster += len(self.data)
        if self.options.adaptive:
            numbers_per_cluster += 2 * self.data.n_features
        return (
            super().reply_bytes() + self.options.clusters * numbers_per_cluster * BYTES_PER_NUMBER
        )

    def cost(self) -> Cost:
        data, metric, options = self.data, self.metric, self.options
        if not options.trim:
            return self._plain_cost()
        labelling = pairs_cost(data, metric, len(data) * (options.clusters + 4))
        isolating = pairs_cost(data, metric, len(data) * LANDMARKS * 2)
        cost = self._plain_cost().then(preparing_cost(data, metric)).then(isolating)
        return cost.then(self._iteration_cost(labelling), _LIKELY_TRIMMED_ITERATIONS)

    def _plain_cost(self) -> Cost:
        data, metric, options = self.data, self.metric, self.options
        count, k = len(data), options.clusters
        memory = options.batch_size(data) * options.run_bytes(data)
        memory += 8 * candidate_count(k) * count * get_threads()
        cost = preparing_cost(data, metric).then(Cost(0, memory))
        cost = cost.then(describing_cost(data, metric, k))
        labelling = pairs_cost(data, metric, count * (k + 4))
        seeding_passes = candidate_count(k) if options.init is None else 0
        sample = options.sample_size(count, metric)
        if sample < count:
            return cost.then(self._sampling_cost(labelling, sample / count))
        cost = cost.then(labelling, options.runs * (1 + seeding_passes))
        if options.fuzziness is not None:
            passes = options.runs * distances_per_pair(options.fuzziness, bool(options.adaptive))
            iterations = min(options.max_iter, _LIKELY_FUZZY_ITERATIONS)
            cost = cost.then(labelling, passes * iterations)
            cost = cost.then(Cost(_SECONDS_PER_ITERATION), options.runs * iterations)
            return cost.then(Cost(0, 8 * count * k))
        if options.rule(metric) == MEDOID:
            return cost.then(self._swapping_cost())
        likely = min(2.5 * count**0.25, count / k, _LIKELY_ITERATIONS)
        if options.rule(metric) == POOLED:
            likely = count / 4
        likely = 1 if k == 1 else min(options.max_iter, likely)
        return cost.then(self._iteration_cost(labelling), options.runs * likely)

    def _sampling_cost(self, labelling: Cost, share: float) -> Cost:
        """The cost of restarts on that `share` of the objects, and of finishing the best on all."""
        options, seeding_passes = self.options, candidate_count(self.options.clusters)
        seeded = min(options.runs, SEEDED_ON_ALL) + options.runs * share
        cost = Cost().then(labelling, seeded * seeding_passes + options.runs + 1)
        iterations = (
            1 if options.clusters == 1 else min(options.max_iter, _LIKELY_ITERATIONS_TO_TOL)
        )
        return cost.then(self._iteration_cost(labelling), (1 + options.runs * share) * iterations)

    def _iteration_cost(self, labelling: Cost) -> Cost:
        """The cost of one of Lloyd's iterations. `labelling` is that of measuring every object."""
        options, count, features = self.options, len(self.data), self.data.n_features
        k, rule = options.clusters, options.rule(self.metric)
        terms_per_cell = TERMS_PER_CELL[rule] + (30 if options.adaptive else 0)
        updating = terms_cost(count * (features * terms_per_cell + 50))
        share_measured = 1 if options.adaptive or rule == POOLED else _SHARE_MEASURED
        placing = Cost(k * features * SECONDS_PER_CELL / get_threads() + _SECONDS_PER_ITERATION)
        return updating.then(labelling, share_measured).then(placing)

    def _swapping_cost(self) -> Cost:
        """The cost of FasterPAM, and of the search for better medoids that may follow it."""
        data, metric, options = self.data, self.metric, self.options
        k, passes = options.clusters, min(options.max_iter, _LIKELY_PASSES)
        size = pam.sample_size(len(data), k)
        if size < len(data):  # each run has a sample of its own, and runs on one thread
            size += k
            slowdown, matrices, searches = get_threads(), options.runs, 1
        else:
            slowdown, matrices = 1, 1
            searches = options.runs if options.adaptive else 0
        swaps = terms_cost(size**2 * pam.TERMS_PER_ENTRY * passes * slowdown)
        cost = Cost(0, 8 * size * (size + LANES)).then(swaps, options.runs)
        cost = cost.then(pairs_cost(data, metric, size**2, more_terms=20), matrices)
        search = pairs_cost(data, metric, len(data) * (min(len(data) / k, 1000) + k))
        return cost.then(search.then(Cost(_SECONDS_PER_MEDOID), k), searches * passes / 2)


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
