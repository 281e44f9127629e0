"""What k-means will take, by each of its ways."""

from typing import NamedTuple

from spanwise._engine.blocks import LANES
from spanwise._engine.threads import get_threads
from spanwise.clustering.clustering_method import describing_cost
from spanwise.clustering.kmeans import pam
from spanwise.clustering.kmeans.adaptive import is_per_cluster
from spanwise.clustering.kmeans.fuzzy import Softness
from spanwise.clustering.kmeans.gaussian_kernel import SAMPLED
from spanwise.clustering.kmeans.kmeans_options import KMeansOptions
from spanwise.clustering.kmeans.quadratic import factoring_cost, scatter_terms
from spanwise.clustering.kmeans.restarts import SEEDED_ON_ALL
from spanwise.clustering.kmeans.resuming import LANDMARKS
from spanwise.clustering.prototypes.centres import MEDOID, POOLED, TERMS_PER_CELL
from spanwise.clustering.prototypes.seeding import candidate_count
from spanwise.costs import SECONDS_PER_CELL, Cost, pairs_cost, preparing_cost, terms_cost
from spanwise.data.intervals import Intervals
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import mixing_pair_cost

_SECONDS_PER_ITERATION = 10e-6  # of one run, however small
_SECONDS_PER_MEDOID = 50e-6  # to search for it, however small
# Clustered data need ten iterations or so, and pure noise hundreds. Pooled runs rarely settle.
_LIKELY_ITERATIONS, _LIKELY_FUZZY_ITERATIONS = 50, 60
_LIKELY_ITERATIONS_TO_TOL = 14
_LIKELY_TRIMMED_ITERATIONS = 40
_LIKELY_PASSES = 3  # of FasterPAM. The search for better medoids that may follow takes fewer
_SHARE_MEASURED = 0.4  # of the objects in an iteration, where Hamerly's bounds spare the rest
_SECONDS_PER_SCATTER = 25e-6  # however small
_LIKELY_ITERATIONS_AFTER_A_SAMPLE = 6  # with matrices or a kernel


class KMeansCost(NamedTuple):
    """Estimates one call."""

    data: Intervals
    metric: Metric
    options: KMeansOptions

    def total(self) -> Cost:
        """Its time and its memory."""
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
        sample = options.sample_size(count, data.n_features, metric)
        if options.is_quadratic or options.kernel:
            return cost.then(self._with_matrices_or_kernel(labelling, sample))
        if sample < count:
            return cost.then(self._sampling_cost(labelling, sample / count))
        cost = cost.then(labelling, options.runs * (1 + seeding_passes))
        if options.softness is not None:
            passes = options.runs * options.softness.distances_per_pair(bool(options.adaptive))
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

    def _with_matrices_or_kernel(self, labelling: Cost, sample: int) -> Cost:
        """The cost of restarts on so large a `sample`, and of finishing the best on all objects."""
        count, options = len(self.data), self.options
        likely: float = _LIKELY_FUZZY_ITERATIONS
        if options.fuzziness is None:
            likely = min(3 * sample**0.25, sample / options.clusters)
        steps = options.runs * (min(options.max_iter, likely) + candidate_count(options.clusters))
        cost = Cost(0, 8 * count * options.clusters * bool(options.fuzziness))
        cost = cost.then(self._step_cost(sample), steps)
        if options.kernel:
            pairs = min(count, SAMPLED) ** 2
            cost = cost.then(pairs_cost(self.data, self.metric, pairs, more_terms=100))
        if sample < count:
            cost = cost.then(labelling, SEEDED_ON_ALL * candidate_count(options.clusters))
            steps = min(options.max_iter, _LIKELY_ITERATIONS_AFTER_A_SAMPLE)
            cost = cost.then(self._step_cost(count), steps)
        return cost

    def _step_cost(self, count: int) -> Cost:
        """The cost of one iteration on `count` objects, with matrices or a kernel."""
        options, features, k = self.options, self.data.n_features, self.options.clusters
        softness = Softness(options.fuzziness or 2, 1 if options.kernel else None)
        passes = softness.distances_per_pair() if options.fuzziness else 0
        cost = pairs_cost(self.data, self.metric, count * k * passes)
        cost = cost.then(Cost(_SECONDS_PER_ITERATION))
        if not options.is_quadratic:
            return cost
        measured, summed = (2 * k, k) if options.fuzziness else (k, 1)
        terms = measured * mixing_pair_cost(features) + summed * scatter_terms(features)
        cost = cost.then(terms_cost(count * terms)).then(Cost(_SECONDS_PER_SCATTER), k)
        return cost.then(factoring_cost(features), k if is_per_cluster(options.adaptive) else 1)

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
        if options.is_quadratic or options.kernel:
            return self._step_cost(count)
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
