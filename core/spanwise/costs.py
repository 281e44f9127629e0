"""What a computation will take, estimated before it starts. Fitted on a 2-core server."""

import math
from typing import NamedTuple

from spanwise._engine.blocks import LANES
from spanwise._engine.threads import get_threads
from spanwise.clustering.assignment import objects_by_gaps
from spanwise.clustering.hierarchical import merges
from spanwise.clustering.hierarchical.builder import least_memory
from spanwise.clustering.hierarchical.exemplars import most_exemplars
from spanwise.clustering.kmeans import fuzzy, pam
from spanwise.clustering.kmeans.restarts import Plan
from spanwise.clustering.model import Model
from spanwise.clustering.prototypes.centres import MEDOID, POOLED, TERMS_PER_CELL
from spanwise.clustering.prototypes.seeding import trials
from spanwise.clustering.tuning import Grid
from spanwise.data.donors import MOST_CANDIDATES
from spanwise.data.intervals import Intervals
from spanwise.metrics.matrix import MOST_PRECOMPUTED
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import pair_cost
from spanwise.quality.by_prototypes import MOST_CLUSTERS
from spanwise.quality.pairs import FEWEST_REFERENCES
from spanwise.quality.sampling import PAIRS, sample_size

_SECONDS_PER_TERM = 0.13e-9
_SECONDS_PER_CALL = 100e-6
_SECONDS_PER_CELL = 10e-9  # to prepare it
_SECONDS_PER_CLUSTER = 10e-6  # to describe it
_SECONDS_PER_MATCH = 0.3e-9  # of one cluster with one class
_ROW_SECONDS_PER_PAIR = 4e-9  # a tree's scans and merges, which use one core
_SECONDS_PER_ITERATION = 10e-6  # of one k-means run, however small
_SECONDS_PER_MEDOID = 50e-6  # to search for it, however small
_SECONDS_PER_TRIAL = 300e-6  # of a tuning table, however small
_SECONDS_PER_NEIGHBOUR = 100e-9  # each time that one enters a heap
_SECONDS_PER_BETA = 0.03  # to tabulate it
_BYTES_PER_NUMBER = 16  # of the data, as they are read; and of the working cells and their blocks
_BYTES_PER_OBJECT = 250
# Clustered data need ten iterations or so, and pure noise hundreds. Pooled runs rarely settle.
_LIKELY_ITERATIONS = 60
_LIKELY_SHARE_OF_EXEMPLARS = 0.2  # of the most. Parted clusters need none, and noise needs all
_LIKELY_PASSES = 3  # of FasterPAM. The search for better medoids that may follow takes fewer


class Cost(NamedTuple):
    seconds: float = 0
    memory: int = 0
    """The bytes without which it cannot be done. A tree is faster with more."""

    def then(self, other: "Cost", times: float = 1) -> "Cost":
        """With `other` done that many `times` afterwards, while this one's memory is held."""
        return Cost(self.seconds + times * other.seconds, self.memory + other.memory)


def distance_cost(data: Intervals, metric: Metric, pairs: int, others: int = 0) -> Cost:
    """Of `pairs` distances, without the memory that holds them. `others` counts a second set."""
    return _preparing(data, metric, others).then(_terms(pairs * (pair_cost(data, metric) + 10)))


def nearest_cost(data: Intervals, metric: Metric, count: int, others: int = 0) -> Cost:
    found, columns = len(data) * count, others or len(data)
    heaps = found * (1 + math.log(columns / count)) * _SECONDS_PER_NEIGHBOUR / get_threads()
    search = _terms(len(data) * columns * pair_cost(data, metric))
    return _preparing(data, metric, others).then(search).then(Cost(heaps, 32 * found))


def assign_cost(data: Intervals, model: Model) -> Cost:
    prototypes, metric, is_fuzzy = model.prototypes, model.metric, bool(model.fuzziness)
    exemplars = len(model.exemplars or ())
    pairs = len(data) * (len(prototypes) + exemplars)
    cost = _preparing(prototypes, metric, len(data) + exemplars)
    # Objects that lack the same features are measured together, in blocks that may be near empty.
    groups = len(objects_by_gaps(data.gaps)) if data.has_gaps else 0
    measured = pairs + groups * LANES * (len(prototypes) + exemplars)
    cost = cost.then(_terms(measured * pair_cost(prototypes, metric)), 1 + 12 * is_fuzzy)
    cost = cost.then(Cost(_SECONDS_PER_CALL), groups)
    return cost.then(Cost(0, 16 * pairs * is_fuzzy))


def filling_cost(data: Intervals) -> Cost:
    """Of filling the gaps in `data` from neighbors."""
    pairs = int(data.gaps.any(axis=1).sum()) * min(len(data), MOST_CANDIDATES)
    return _terms(pairs * (3 * data.n_features + 5))


def tree_objects(data: Intervals, k: int | None, strategy: str) -> int:
    """How many objects, or groups of them, are joined by the linkage."""
    return merges.group_count(len(data), k) if strategy == "two_stage" else len(data)


def tree_cost(
    data: Intervals, metric: Metric, linkage: str, k: int | None, strategy: str = "exact"
) -> Cost:
    """Of the tree, and of describing `k` clusters."""
    cost, count = _preparing(data, metric), tree_objects(data, k, strategy)
    if count < len(data):
        passes = trials(merges.BRANCHING) + merges.UPDATES + 4
        cost = cost.then(_terms(len(data) * merges.BRANCHING * passes * pair_cost(data, metric)))
        cost = cost.then(_prototypes(data, metric, count), merges.UPDATES + 1)
    pairs = count**2 / 2
    measuring = _terms(pairs * pair_cost(data, metric))
    if linkage == "single":
        cost = cost.then(measuring, 1.5 * get_threads())
    else:
        cost = cost.then(measuring, 1.3)
        cost = cost.then(Cost(pairs * _ROW_SECONDS_PER_PAIR, least_memory(count)))
    if k is None:
        return cost
    return cost.then(_describing(data, metric, k)).then(_exemplars(data, metric, count < len(data)))


def kmeans_cost(data: Intervals, metric: Metric, plan: Plan) -> Cost:
    count, k, runs, rule = len(data), plan.k, plan.runs, plan.rule(metric)
    assignment = _terms(count * (k + 4) * pair_cost(data, metric))
    memory = plan.batch_size(data) * plan.run_bytes(data) + 8 * trials(k) * count * get_threads()
    cost = _preparing(data, metric).then(Cost(0, memory)).then(_describing(data, metric, k))
    cost = cost.then(assignment, runs * (1 + trials(k) * (plan.init is None)))
    if plan.fuzziness is not None:
        each = runs * fuzzy.distances_per_pair(plan.fuzziness, bool(plan.adaptive))
        cost = cost.then(assignment, each * min(plan.max_iter, _LIKELY_ITERATIONS))
        return cost.then(Cost(0, 8 * count * k))
    if rule == MEDOID:
        return cost.then(_swapping(data, metric, plan))
    likely = count / 4 if rule == POOLED else min(count**0.5, count / k, _LIKELY_ITERATIONS)
    iterations = 1 if k == 1 else min(plan.max_iter, likely)
    update = _terms(
        count * (data.n_features * (TERMS_PER_CELL[rule] + 30 * bool(plan.adaptive)) + 50)
    )
    placing = k * data.n_features * _SECONDS_PER_CELL / get_threads()
    iteration = update.then(
        assignment, 1 if plan.adaptive or rule == POOLED else 0.4
    )  # bounds spare the rest
    return cost.then(iteration.then(Cost(placing + _SECONDS_PER_ITERATION)), runs * iterations)


def tuning_cost(data: Intervals, metric: Metric, grid: Grid) -> Cost:
    if grid.linkage:
        runs = [tree_cost(data, metric, grid.linkage, None)]
        runs += [_describing(data, metric, k) for k in grid.ks]
    else:
        runs = [kmeans_cost(data, metric, grid.plan(k)) for k in grid.ks]
    if exact := sum(grid.needs_all_pairs(k, metric) for k in grid.ks):
        runs.append(_terms(exact * len(data) ** 2 * (pair_cost(data, metric) + 10)))
    seconds = sum(run.seconds for run in runs) + len(grid.ks) * _SECONDS_PER_TRIAL
    each = Cost(seconds, max(run.memory for run in runs) + 32 * len(data) * len(grid.alphas))
    held = Cost(0, 8 * len(data) ** 2 * (metric.centre is None and len(data) <= MOST_PRECOMPUTED))
    return _preparing(data, metric).then(held).then(each, len(grid.alphas))


def description_cost(data: Intervals, metric: Metric, k: int) -> Cost:
    """Of a tree's `clusters`, `quality` and `model`, from the data."""
    cost = _preparing(data, metric).then(_describing(data, metric, k))
    return cost.then(_exemplars(data, metric, is_two_stage=True))


def _exemplars(data: Intervals, metric: Metric, is_two_stage: bool) -> Cost:
    pairs = len(data) * most_exemplars(data, metric, is_two_stage) * _LIKELY_SHARE_OF_EXEMPLARS
    return _terms(pairs * pair_cost(data, metric))


def _describing(data: Intervals, metric: Metric, k: int) -> Cost:
    count, classes = len(data), len(set(data.classes or ()))
    references = min(count, PAIRS / sample_size(count) + FEWEST_REFERENCES * k)
    pairs = 1.5 * sample_size(count) * references + 2 * min(k, MOST_CLUSTERS) ** 2 + 30 * count
    matching = min(k, classes) * (k + classes) * _SECONDS_PER_MATCH
    serial = k * (_SECONDS_PER_CLUSTER + data.n_features * _SECONDS_PER_CELL) + matching
    cost = _terms(pairs * (pair_cost(data, metric) + 10)).then(Cost(serial))
    return cost.then(_prototypes(data, metric, k))


def _prototypes(data: Intervals, metric: Metric, k: int) -> Cost:
    if metric.centre is None:
        return _terms(len(data) * min(LANES + len(data) / k, 1000) * pair_cost(data, metric))
    return _terms(len(data) * data.n_features * TERMS_PER_CELL[metric.centre])


def _swapping(data: Intervals, metric: Metric, plan: Plan) -> Cost:
    size, k = pam.sample_size(len(data), plan.k), plan.k
    sampled, passes = size < len(data), min(plan.max_iter, _LIKELY_PASSES)
    size += k * sampled
    swaps = _terms(size**2 * pam.TERMS_PER_ENTRY * passes * (get_threads() if sampled else 1))
    cost = Cost(0, 8 * size * (size + LANES)).then(swaps, plan.runs)
    cost = cost.then(_terms(size**2 * (pair_cost(data, metric) + 20)), plan.runs if sampled else 1)
    search = _terms(len(data) * (min(len(data) / k, 1000) + k) * pair_cost(data, metric))
    searches = 1 if sampled else plan.runs * bool(plan.adaptive)
    return cost.then(search.then(Cost(_SECONDS_PER_MEDOID), k), searches * passes / 2)


def _terms(terms: float) -> Cost:
    return Cost(terms * _SECONDS_PER_TERM / get_threads())


def _preparing(data: Intervals, metric: Metric, others: int = 0) -> Cost:
    objects = len(data) + others
    padded_cells = (objects + LANES // 2) * data.n_features  # the last block is padded
    numbers = 4 + 2 * (data.moments is not None) + 2 * (metric.term(data).derive is not None)
    memory = padded_cells * numbers * _BYTES_PER_NUMBER + objects * _BYTES_PER_OBJECT
    cost = Cost(_SECONDS_PER_CALL + objects * data.n_features * _SECONDS_PER_CELL, memory)
    for shape in set(metric.shapes(data)) if metric.term(data).look_up else ():
        bins = len(shape.params or ()) * (shape.name == "histogram")
        pieces = 500 + bins**2 // 2
        seconds = _SECONDS_PER_BETA if shape.name == "beta" else pieces * (2e-6 + bins * 50e-9)
        cost = cost.then(Cost(seconds, 500 * pieces))
    return cost
