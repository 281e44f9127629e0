"""Runs of k-means that go on from given prototypes: a model's, or those before a trimming."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.groups import Groups
from spanwise._engine.threads import Progress, no_progress, paused_at, stage
from spanwise.clustering.assignment import find_nearest
from spanwise.clustering.kmeans.kmeans_options import DEFAULT_TOL, KMeansOptions
from spanwise.clustering.kmeans.restarts import Restarts, run_from
from spanwise.clustering.kmeans.runs import WITHIN_TOL, RunResult, Stopping, share_done
from spanwise.clustering.model import Model
from spanwise.clustering.prototypes import Prototypes
from spanwise.clustering.prototypes.centres import MEDOID
from spanwise.clustering.prototypes.closest import nearest_prototypes
from spanwise.clustering.under_model import prepare_under
from spanwise.data.intervals import Intervals
from spanwise.distances.neighbors import nearest
from spanwise.errors import all_of
from spanwise.metrics.members import member_costs
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData, calibrate

LANDMARKS = 256
_MANY_MOVED, _MOST_NAMED = 0.25, 20
_SET_TRIM = "If corrupt rows have taken it, set trim."
_OF_A_CLUSTER = 0.7  # A higher rank would find the members of a real one isolated
_MOST_TRIMMINGS = 50
_WORTH_A_MOVE = 10  # times `tol`
_FUZZY_TOL = 1e-5


class Outcome(NamedTuple):
    """A run on all objects, and what else there is to say of it."""

    prepared: PreparedData
    run: RunResult
    trimmed: Ints | None = None
    """The objects that did not move the prototypes."""
    numbers: Ints | None = None
    """The label that each of the run's clusters has in the model that it started from."""
    drift: Floats | None = None
    """By that label, how far each prototype has moved."""
    doubts: Sequence[str] = ()
    """Reasons to think that the labels no longer mean what they did."""


def trimmed_kmeans(
    data: Intervals, metric: Metric, options: KMeansOptions, progress: Progress
) -> Outcome:
    """Trimmed k-means (Cuesta-Albertos, Gordaliza & Matrán 1997), by concentration steps.

    A prototype on a corrupt object would keep it from being trimmed, and its cells would set the
    scaling. So both come from the objects that are least isolated.
    """
    kept = _least_isolated(data, metric, options, stage(progress, 0, 0.2))
    prepared = PreparedData(data, metric, calibration=calibrate(data.take(kept), metric))
    part = prepared.with_cells(prepared.cells[kept])
    options = options.with_kernel_width(part, paused_at(progress, 0.2))
    if options.init is None:
        first = _among_all(Restarts(part, options, stage(progress, 0.2, 0.7)).best_run(), kept)
        start, factors = first.prototypes, first.factors
    else:
        objects = np.array(options.init)
        start, factors = Prototypes(prepared.cells[objects], objects), None
    return _go_on(prepared, options, start, factors, stage(progress, 0.7, 1))


def _least_isolated(
    data: Intervals, metric: Metric, options: KMeansOptions, progress: Progress
) -> Ints:
    """The objects to keep, by how near they are to more of a sample than could be corrupt."""
    count, random = len(data), np.random.default_rng(options.seed)
    # At even steps from the lowest object to the highest, so that like rows get just their share.
    steps = min(count, LANDMARKS)
    places = ((np.arange(steps) + random.random()) * count / steps).astype(np.int64)
    landmarks = data.take(np.argsort(data.bounds.sum(axis=(1, 2)), kind="stable")[places])
    corrupt = options.trim * len(landmarks)
    by_chance = 3 * math.sqrt(corrupt * (1 - len(landmarks) / count))
    rank = math.ceil(min(corrupt + by_chance, _OF_A_CLUSTER * steps / options.clusters)) + 2
    robust = metric if metric.scale == "none" else replace(metric, scale="robust")
    found = nearest(data, min(rank, len(landmarks)), robust, other=landmarks, progress=progress)
    return _lowest(found.distances[:, -1], options.kept(count))


def _lowest(costs: Floats, count: int) -> Ints:
    """The places of the `count` lowest `costs`, in order. Of equals, the first are taken."""
    last = np.partition(costs, count - 1)[count - 1]
    is_kept = costs < last
    is_kept[np.flatnonzero(costs == last)[: count - is_kept.sum()]] = True
    return np.flatnonzero(is_kept)


def kmeans_from_model(
    data: Intervals, model: Model, options: KMeansOptions, progress: Progress
) -> Outcome:
    """One run from the prototypes of `model`, under its scaling. `data` have been matched to it."""
    prepared, before = prepare_under(data, model)
    k = options.clusters
    numbers = np.arange(k) if model.priority is None else model.priority  # so ties fall as they did
    factors = None
    own = model.cholesky if options.is_quadratic else model.feature_weights
    if options.adaptive and own is not None:
        factors = own[numbers]
    options = options.with_kernel_width(prepared, paused_at(progress, 0))
    outcome = _go_on(prepared, options, Prototypes(before[numbers]), factors, progress)
    after = prepared.with_cells(outcome.run.prototypes.cells[np.argsort(numbers)])
    moves = member_costs(after, Groups(np.arange(k), np.arange(k + 1)), before[:k])
    drift = prepared.in_callers_units(moves)
    before_labels = find_nearest(data, model, paused_at(progress, 1)).labels
    labels = np.array([before_labels, numbers[outcome.run.labels]])
    if outcome.trimmed is not None:
        labels = np.delete(labels, outcome.trimmed, axis=1)
    doubts = _doubts(model, labels[0], labels[1], drift)
    return outcome._replace(numbers=numbers, drift=drift, doubts=doubts)


def _doubts(model: Model, before: Ints, after: Ints, drift: Floats) -> list[str]:
    """From the labels that `model` gives, and those after the run."""
    is_deserted = np.bincount(before, minlength=len(drift)) == 0
    is_far = np.zeros_like(is_deserted) if model.reach is None else drift > model.reach
    doubts = [
        f"{words} {all_of([str(label) for label in np.flatnonzero(which)[:_MOST_NAMED]])}. Such a "
        f"label now stands for other objects. {remedy}"
        for which, words, remedy in (
            (is_deserted, "No object was nearest to init_model's cluster", "Check the data."),
            (
                is_far & ~is_deserted,
                "A prototype has moved beyond its old reach, in cluster",
                _SET_TRIM,
            ),
        )
        if which.any()
    ]
    if (share := (before != after).mean()) > _MANY_MOVED:
        doubts.append(
            f"{share:.0%} of the objects have another label than init_model gives them. The data "
            "have changed much, or that model is from another method or other options."
        )
    return doubts


def _go_on(
    prepared: PreparedData,
    options: KMeansOptions,
    start: Prototypes,
    factors: Floats | None,
    progress: Progress,
) -> Outcome:
    """Iterates from `start`. With `trim`, on those nearest, until they are the same again."""
    if not options.trim:
        return Outcome(prepared, _iterate(prepared, options, start, factors, progress))
    count, iterations, kept = len(prepared), 0, np.empty(0, np.int64)
    for turn in range(_MOST_TRIMMINGS + 1):
        report = paused_at(progress, share_done(1, 1, 5 * turn))
        weighted = prepared if factors is None else prepared.weighted(factors)
        labels, costs = nearest_prototypes(weighted, start.cells, report)
        nearest_ones = _lowest(costs, options.kept(count))
        if np.array_equal(nearest_ones, kept) or turn == _MOST_TRIMMINGS:
            break
        kept = nearest_ones
        part = prepared.with_cells(prepared.cells[kept])
        run = _among_all(_iterate(part, options, Prototypes(start.cells), factors, report), kept)
        start, factors, iterations = run.prototypes, run.factors, iterations + run.iterations
    run = run._replace(labels=labels, iterations=iterations)
    if options.fuzziness is None:
        run = run._replace(criterion=float(costs[nearest_ones].sum()))
    return Outcome(prepared, run, np.delete(np.arange(count), nearest_ones))


def _among_all(run: RunResult, kept: Ints) -> RunResult:
    """A `run` on the objects `kept`, with any medoids as indices into all objects."""
    cells, medoids = run.prototypes
    return run._replace(prototypes=Prototypes(cells, None if medoids is None else kept[medoids]))


def _iterate(
    prepared: PreparedData,
    options: KMeansOptions,
    start: Prototypes,
    factors: Floats | None,
    progress: Progress,
) -> RunResult:
    """One run from `start`, whose medoids need not be among these objects."""
    start = Prototypes(start.cells)
    if options.rule(prepared.metric) == MEDOID:
        medoids = _nearest_objects(prepared, start.cells)
        start = Prototypes(prepared.cells[medoids], medoids)
    run, count = partial(run_from, prepared, options, start, factors), len(prepared)
    is_large = options.sample_size(count, prepared.data.n_features, prepared.metric) < count
    tol = options.tol or DEFAULT_TOL * is_large
    moved = run(Stopping(options.max_iter, tol), progress)
    # A run that did not stop at a fixed point would creep on each time, even on the same data.
    if tol or options.fuzziness is not None:
        unmoved = run(Stopping(0), paused_at(progress, 1))
        if moved.criterion >= unmoved.criterion * (1 - _WORTH_A_MOVE * (tol or _FUZZY_TOL)):
            return unmoved._replace(stop_reason=WITHIN_TOL)
    return moved


def _nearest_objects(prepared: PreparedData, prototypes: Floats) -> Ints:
    """The object nearest to each of `prototypes`."""
    return nearest_prototypes(prepared.with_cells(prototypes), prepared.cells, no_progress)[0]
