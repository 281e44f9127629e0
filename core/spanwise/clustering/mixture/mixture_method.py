"""Gaussian mixtures as a method: its options, restarts, estimate and reply."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, ClassVar

import numpy as np

from spanwise._engine.algebra import one_blas_thread
from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.groups import first_appearances
from spanwise._engine.threads import Progress, no_progress, paused_at, stage, stages
from spanwise.clustering.clustering_method import (
    ClusteringMethod,
    PartitionOptions,
    PartitionReply,
    describing_cost,
)
from spanwise.clustering.kmeans.kmeans_method import StopReason
from spanwise.clustering.kmeans.kmeans_options import MOST_REPEATS, check_distinct, check_init
from spanwise.clustering.kmeans.runs import Stopping
from spanwise.clustering.mixture.components import Components, refuse_no_spread, spread_pairs
from spanwise.clustering.mixture.em import EM, LEAST_VARIANCE, Fit, Form
from spanwise.clustering.moments import column_steps, glance, rounding_of
from spanwise.clustering.partition import Partition
from spanwise.clustering.points import Points
from spanwise.clustering.prototypes import Prototypes
from spanwise.clustering.prototypes.closest import nearest_prototypes
from spanwise.costs import Cost, preparing_cost, terms_cost
from spanwise.data.intervals import Intervals
from spanwise.declaration import BYTES_PER_NUMBER, k_option, seed_option
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData
from spanwise.options import Choices, option, taking
from spanwise.reply_fields import Columns

Covariance = Annotated[str, Choices("Covariance", ("diagonal", "by_feature", "tied", "full"))]
Spread = Annotated[str, Choices("Spread", ("plain", "log"))]

_SAMPLE, _SAMPLE_PER_CLUSTER, _WORTH_SAMPLING = 4096, 200, 2
_KMEANS_RESTARTS = 3
_NO_STEP = 1e-6  # in deviations
_PER_STEP = 7  # and not 12, or splitting two exact values would still gain as much as real groups
_LIKELY_ITERATIONS, _SECONDS_PER_ITERATION = 20, 150e-6
_TERMS_PER_MULTIPLICATION, _TERMS_PER_MEMBERSHIP, _TERMS_PER_CELL = 1, 120, 500


@dataclass
class MixtureOptions(PartitionOptions):
    """The options of `mixture`."""

    k: int = k_option()
    metric: Metric | str | None = option(
        "For the prototypes and indices, and for `init`. Default: `mu_sigma` with `scale: range`."
    )
    _: KW_ONLY
    covariance: Covariance = option(
        "What varies together in a cluster: nothing (`diagonal`), each μ with its own σ "
        "(`by_feature`), or everything, alike in all clusters (`tied`) or not (`full`).",
        "diagonal",
    )
    spread: Spread = option("Whether σ or its logarithm is normal. `log` refuses σ = 0.", "plain")
    shrinkage: float = option(
        "Steadies each covariance with so many imagined members for each column that it ties.",
        1.0,
        least=0,
        most=1e6,
    )
    n_init: int = option("Restarts, each from a k-means.", 2, least=1, most=MOST_REPEATS)
    max_iter: int = option("The most iterations of each restart.", 300, least=1, most=MOST_REPEATS)
    seed: int = seed_option()
    init: Sequence[int] | None = option(
        "k object indices to start from, for a single run.", least=0
    )
    tol: float = option(
        "Stop once the mean log-likelihood changes by less than this.", 1e-3, least=0, most=1
    )

    def form(self, features: int) -> Form:
        """The covariances of data with so many `features`."""
        width = {"diagonal": 1, "by_feature": 2}.get(self.covariance, 2 * features)
        return Form(width, self.covariance == "tied", self.shrinkage)

    def sample_size(self, count: int) -> int:
        """On how many of `count` objects the restarts run, before the best goes on to all."""
        size = max(_SAMPLE, _SAMPLE_PER_CLUSTER * self.k)
        return size if self.init is None and count > _WORTH_SAMPLING * size else count


class Mixture(Partition):
    """The best restart of `mixture`: a `Partition` whose labels are the likeliest components.

    Attributes:
        memberships: n x k: the probability that each object comes from each component.
        log_likelihood: Of the columns μ and σ, or μ and log σ, in the data's units.
        bic: The Bayesian information criterion. Lower is better.
        iterations: How often its components were updated.
        stop_reason: `converged` or `max_iter`.

    Examples:
        >>> data = sw.Intervals([[0], [1], [8], [9]], [[2], [2], [9], [11]])
        >>> sw.mixture(data, 2).bic < sw.mixture(data, 1).bic
        True
    """

    def __init__(
        self, prepared: PreparedData, components: Components, fit: Fit, progress: Progress
    ) -> None:
        count, k = len(prepared), len(components.shares)
        found, shares = components.classify(prepared.data, np.arange(k), progress)
        assert shares is not None
        # A component may be nobody's likeliest. It then comes after those that are.
        names = np.concatenate([found, np.arange(k)])
        labels, firsts = first_appearances(names)
        super().__init__(prepared, labels[:count])
        self._order = names[firsts]
        self._components = components.take(self._order)
        self.memberships = shares.take(self._order, axis=1)
        self.iterations, self.stop_reason = fit.iterations, fit.stop_reason
        varies = components.unit.ravel() > 0
        constant = np.count_nonzero(~varies) * math.log(2 * math.pi * LEAST_VARIANCE) / 2
        units = np.log(components.unit.ravel()[varies]).sum()
        self.log_likelihood = float(fit.log_likelihood + count * (constant - units))
        matrices, _, width = components.covariances.shape
        in_blocks = varies.reshape(-1, width).sum(axis=1)
        free = k - 1 + k * varies.sum() + matrices * (in_blocks * (in_blocks + 1) // 2).sum()
        self.bic = float(free * math.log(count) - 2 * self.log_likelihood)

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the result, each a sentence."""
        found = []
        if self.stop_reason == "max_iter":
            found.append("The mixture was still changing when it reached max_iter. Raise max_iter.")
        if self.labels.max() + 1 < len(self._order):
            found.append("Some components are no object's likeliest, and are empty. Lower k.")
        return found + super().warnings

    def _prototypes(self, progress: Progress = no_progress) -> Prototypes:
        """An empty cluster's is the object with the greatest share in it."""
        cells, medoids = self._find_best(progress)
        likeliest = self.memberships[:, len(cells) :].argmax(axis=0)
        cells = np.concatenate([cells, self._prepared.cells[likeliest]])
        return Prototypes(cells, None if medoids is None else np.concatenate([medoids, likeliest]))

    def _learned(self, progress: Progress) -> dict[str, object]:
        return {"priority": np.argsort(self._order), "mixture": self._components}


class MixtureReply(PartitionReply):
    """The best restart."""

    memberships: Annotated[list[list[float]], "n x k: each object's probability in each cluster."]
    log_likelihood: float
    bic: Annotated[float, "Lower is better, among fits of the same data with the same `spread`."]
    iterations: int
    stop_reason: StopReason


class MixtureMethod(ClusteringMethod[MixtureOptions, Mixture]):
    """The declaration of `mixture`."""

    name = "mixture"
    path = "/cluster/mixture"
    summary = "Gaussian mixture"
    example: ClassVar[Mapping[str, Any]] = {"k": 2}
    options_type = MixtureOptions
    reply_type = MixtureReply
    columns: ClassVar[Columns] = {"labels": "label", "memberships": "membership"}

    def check(self) -> None:
        data, options = self.data, self.options
        check_distinct(data, Metric("mu_sigma"), options.k)
        if options.init is not None:
            check_init(options.init, options.k, len(data))
        if options.spread == "log":
            refuse_no_spread(data, reads_moments=True)

    def cost(self) -> Cost:
        data, options, k = self.data, self.options, self.options.k
        count, width, form = len(data), 2 * data.n_features, options.form(data.n_features)
        sample, numbers = options.sample_size(count), self._covariance_numbers
        restarted = 0 if options.init is not None else options.n_init * sample
        steps = 1 + min(options.max_iter, _LIKELY_ITERATIONS)
        step = form.work(k, width) * _TERMS_PER_MULTIPLICATION + k * _TERMS_PER_MEMBERSHIP
        stepped = (restarted + count * (restarted == 0 or sample < count) / 2) * steps + count
        starting = restarted * _KMEANS_RESTARTS * _LIKELY_ITERATIONS * width * (k + 10) / 2
        inverting = Cost(_SECONDS_PER_ITERATION).then(terms_cost(6 * numbers * (form.width + 100)))
        cost = terms_cost(stepped * step + starting + count * width * _TERMS_PER_CELL)
        cost = cost.then(inverting, options.n_init * steps)
        cost = cost.then(Cost(0, 16 * count * (k + width) + 8 * 24 * numbers))
        return cost.then(preparing_cost(data, self.metric)).then(
            describing_cost(data, self.metric, k)
        )

    @property
    def _covariance_numbers(self) -> int:
        form = self.options.form(self.data.n_features)
        return (1 if form.is_tied else self.options.k) * 2 * self.data.n_features * form.width

    def reply_bytes(self) -> int:
        return super().reply_bytes() + self.options.k * len(self.data) * BYTES_PER_NUMBER

    def model_bytes(self) -> int:
        means = self.options.k * 2 * self.data.n_features
        return (means + self._covariance_numbers) * BYTES_PER_NUMBER

    def run(self, progress: Progress) -> Mixture:
        data, is_log = self.data, self.options.spread == "log"
        prepared = PreparedData(data, self.metric)
        columns, origin, unit = _standardised(data, is_log)
        with one_blas_thread():
            fit = self._best_fit(prepared, columns, unit, stage(progress, 0, 0.9))
        del columns
        shares, means, blocks = fit.gaussians
        covariances = blocks.reshape(len(blocks), means.shape[1], -1)
        reads_moments = data.moments is not None
        components = Components(reads_moments, is_log, origin, unit, shares, means, covariances)
        return Mixture(prepared, components, fit, stage(progress, 0.9, 1))

    def _best_fit(
        self, prepared: PreparedData, columns: Floats, unit: Floats, progress: Progress
    ) -> Fit:
        options, count = self.options, len(prepared)
        form, stopping = options.form(self.data.n_features), Stopping(options.max_iter, options.tol)
        if options.shrinkage:
            form = form._replace(rounding=_rounding_variances(columns))
        on_all, size = EM(columns, options.k, form), options.sample_size(count)
        if options.init is not None:
            starts = prepared.cells[list(options.init)]
            labels, _ = nearest_prototypes(prepared, starts, paused_at(progress, 0))
            return on_all.from_labels(labels, stopping, progress)
        random = np.random.default_rng(options.seed)
        if size < count:
            columns = columns.take(np.sort(random.choice(count, size, replace=False)), axis=1)
        restarting, fitting = stage(progress, 0, size / count), EM(columns, options.k, form)
        best = max(
            (
                fitting.from_labels(labels, stopping, report)
                for labels, report in self._starts(columns, unit, random, restarting)
            ),
            key=lambda fit: fit.log_likelihood,
        )
        if size == count:
            return best
        return on_all.resume(best.gaussians, best.prior, stopping, stage(progress, size / count, 1))

    def _starts(
        self, columns: Floats, unit: Floats, random: np.random.Generator, progress: Progress
    ) -> Iterator[tuple[Ints, Progress]]:
        """Partitions by k-means. In turn σ has the unit of its μ, or is standardised too."""
        options = self.options
        shares = unit / np.maximum(unit.max(axis=1, keepdims=True), np.finfo(float).tiny)
        if options.spread == "log":
            shares = np.full_like(unit, [1, 0.5])
        views, before = [columns.T * shares.ravel(), columns.T], np.empty(0, np.int64)
        for restart, report in enumerate(stages(progress, options.n_init)):
            points = Points(views[restart % 2], paused_at(report, 0))
            labels = points.kmeans(options.k, _KMEANS_RESTARTS, int(random.integers(2**63)))
            if not np.array_equal(labels, before):
                yield labels, report
            before = labels


def _standardised(data: Intervals, is_log: bool) -> tuple[Floats, Floats, Floats]:
    """The 2p x n columns with mean 0 and variance 1, and their p x 2 origins and units."""
    pairs = spread_pairs(data, reads_moments=True, log_spread=is_log)
    columns = pairs.reshape(len(data), -1).T.copy()
    least, greatest = columns.min(axis=1), columns.max(axis=1)
    rounding, ranges = rounding_of(data).repeat(2), greatest - least
    varies = ranges > rounding
    if is_log:
        varies[1::2] = np.exp(greatest[1::2]) - np.exp(least[1::2]) > rounding[1::2]
        varies &= ranges > 0
    origin = columns.mean(axis=1).clip(least, greatest)
    columns -= origin[:, None]
    columns /= np.where(varies, ranges, np.inf)[:, None]  # first, or tiny squares would vanish
    deviations = np.sqrt(np.einsum("dn,dn->d", columns, columns) / len(data))
    unit = ranges * deviations
    columns /= np.where(unit > 0, deviations, np.inf)[:, None]
    return columns, origin.reshape(-1, 2), unit.reshape(-1, 2)


def _rounding_variances(columns: Floats) -> Floats:
    """For each of the d x n standardised `columns`, the variance that its steps alone make.

    Without it, a component that took all objects with one whole width would be the likeliest.
    """
    return np.square(column_steps(columns[:, glance(columns.shape[1])].T, _NO_STEP)) / _PER_STEP


@taking(MixtureOptions)
def mixture(data: Intervals, options: MixtureOptions) -> Mixture:
    """Fits a mixture of k normal distributions to each cell's mean and deviation.

    Args:
        data: The objects.

    Returns:
        The restart with the highest likelihood.

    Examples:
        >>> data = sw.Intervals([[0], [1], [8], [9]], [[2], [2], [9], [11]])
        >>> sw.mixture(data, 2).memberships.round(3).tolist()
        [[1.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.0, 1.0]]
    """
    return MixtureMethod(data, options).result()
