"""What a computation will take, estimated before it starts. Fitted on a 2-core server."""

import math
from typing import NamedTuple

from spanwise.clustering.lloyd.plan import Plan
from spanwise.clustering.lloyd.seeding import trials
from spanwise.clustering.prototypes.centres import TERMS_PER_CELL
from spanwise.clustering.tree.builder import least_memory
from spanwise.intervals import Intervals
from spanwise.metrics.metric import Metric
from spanwise.metrics.space import pair_cost
from spanwise.metrics.sweep import LANES
from spanwise.parallel import get_threads
from spanwise.quality import sample_size

_SECONDS_PER_TERM = 0.13e-9
_SECONDS_PER_CELL = 40e-9  # to prepare it
_SECONDS_PER_CLUSTER = 10e-6  # to describe it
_SECONDS_PER_MATCH = 0.3e-9  # of one cluster with one class
_ROW_SECONDS_PER_PAIR = 7e-9  # a tree's scans and merges, which use one core
_SECONDS_PER_ITERATION = 10e-6  # of one k-means run, however small
_BYTES_PER_CELL = 140  # the data, in working units, in blocks, and copies on the way
_BYTES_PER_OBJECT = 400
# Clustered data need tens of iterations, and pure noise hundreds.
_LIKELY_ITERATIONS = 150


class Cost(NamedTuple):
    seconds: float
    memory: int
    """The bytes without which it cannot be done. A tree is faster with more."""


def distance_cost(data: Intervals, metric: Metric, pairs: int, others: int = 0) -> Cost:
    """Of `pairs` distances, without the memory that holds them. `others` counts a second set."""
    return _cost(data, len(data) + others, pairs * (pair_cost(data, metric) + 10))


def tree_cost(data: Intervals, metric: Metric, linkage: str, k: int | None) -> Cost:
    """Of the tree, and of describing `k` clusters."""
    pairs = len(data) ** 2 / 2
    terms = pairs * pair_cost(data, metric)
    described = Cost(0, 0) if k is None else description_cost(data, metric, k)
    if linkage == "single":
        return _cost(data, len(data), 0, described.seconds + 1.5 * terms * _SECONDS_PER_TERM)
    serial = described.seconds + pairs * _ROW_SECONDS_PER_PAIR
    return _cost(data, len(data), 1.3 * terms, serial, least_memory(len(data)))


def kmeans_cost(data: Intervals, metric: Metric, plan: Plan) -> Cost:
    count, k, runs, max_iter = len(data), plan.k, plan.runs, plan.max_iter
    iterations = 1 if k == 1 else min(max_iter, math.sqrt(count), count / k, _LIKELY_ITERATIONS)
    assignment = count * k * pair_cost(data, metric)
    update = count * (data.n_features * TERMS_PER_CELL[plan.rule(metric)] + 200)
    terms = runs * ((trials(k) + 1) * assignment + iterations * (assignment + update))
    serial = runs * (iterations + 2) * _SECONDS_PER_ITERATION
    serial += runs * (iterations + 2) * k * data.n_features * _SECONDS_PER_CELL / get_threads()
    serial += description_cost(data, metric, k).seconds
    batch = plan.batch_size(data) * plan.run_bytes(data)
    return _cost(data, count, terms, serial, batch + 8 * trials(k) * count * get_threads())


def description_cost(data: Intervals, metric: Metric, k: int) -> Cost:
    """Of a partition's `clusters` and `quality`."""
    compared = sample_size(len(data)) + (1000 if metric.centre is None else 0)
    terms = len(data) * min(compared, 2 * len(data)) * (pair_cost(data, metric) + 10)
    classes = len(set(data.classes or ()))
    matching = min(k, classes) * (k + classes) * _SECONDS_PER_MATCH
    serial = k * (_SECONDS_PER_CLUSTER + data.n_features * _SECONDS_PER_CELL) + matching
    return _cost(data, len(data), terms, serial)


def _cost(data: Intervals, objects: int, terms: float, serial: float = 0, memory: int = 0) -> Cost:
    cells = objects * data.n_features
    seconds = terms * _SECONDS_PER_TERM / get_threads() + cells * _SECONDS_PER_CELL + serial
    padded_cells = (objects + LANES // 2) * data.n_features  # the last block is padded
    return Cost(seconds, padded_cells * _BYTES_PER_CELL + objects * _BYTES_PER_OBJECT + memory)
