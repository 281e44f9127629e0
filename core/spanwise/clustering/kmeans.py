"""k-means on intervals: minimises J, the sum of every object's D^order to its prototype."""

import math
from collections.abc import Sequence

import numpy as np

from spanwise.clustering.lloyd.plan import Plan, check_kmeans
from spanwise.clustering.lloyd.runs import Outcome, iterate
from spanwise.clustering.lloyd.seeding import choose_starts
from spanwise.clustering.partition import Partition
from spanwise.groups import first_appearances
from spanwise.intervals import Intervals
from spanwise.metrics.metric import Metric, check_metric
from spanwise.metrics.space import Space
from spanwise.parallel import Progress, no_progress, stage

_DEFAULT = Plan(k=1)
# A later restart must win by more than rounding.
_CLEARLY_LESS = 1 - 1e-12


class KMeans(Partition):
    """The best restart. `criterion` is its J, and `iterations` counts its prototype updates.

    `stop_reason` is `converged`, `cycle` or `max_iter`. `labels` are the nearest prototypes.
    """

    def __init__(self, space: Space, best: Outcome) -> None:
        labels, firsts = first_appearances(best.labels)
        super().__init__(space, labels, best.prototypes[best.labels[firsts]])
        self.criterion = math.ldexp(best.criterion, space.metric.power * space.frame.unit)
        self.iterations = best.iterations
        self.stop_reason = best.stop_reason

    @property
    def warnings(self) -> list[str]:
        if self.stop_reason == "cycle":
            return ["k-means fell into a cycle, as pooled prototypes can. This is its best state."]
        if self.stop_reason == "max_iter":
            return ["k-means was still moving objects when it reached max_iter. Raise max_iter."]
        return []


def kmeans(
    data: Intervals,
    k: int,
    metric: Metric | None = None,
    *,
    prototype: str = _DEFAULT.prototype,
    n_init: int = _DEFAULT.n_init,
    max_iter: int = _DEFAULT.max_iter,
    seed: int = _DEFAULT.seed,
    init: Sequence[int] | None = None,
    progress: Progress = no_progress,
) -> KMeans:
    """The best of `n_init` runs from k-means++ starts, or one run from the k objects in `init`.

    `optimal` prototypes minimise J. `pooled` ones are those of Guo, Chen & Li (2013).
    """
    metric, plan = check_metric(data, metric), Plan(k, prototype, n_init, max_iter, seed, init)
    check_kmeans(data, metric, plan)
    space = Space(data, metric)
    if init is None:
        best = _best_restart(space, plan, progress)
    else:
        (best,) = iterate(space, np.array([init], np.int64), plan.rule(metric), max_iter, progress)
    progress(1.0)
    return KMeans(space, best)


def _best_restart(space: Space, plan: Plan, progress: Progress) -> Outcome:
    random, rule = np.random.default_rng(plan.seed), plan.rule(space.metric)
    size = plan.batch_size(space.data)
    best = None
    for done in range(0, plan.runs, size):
        runs = min(size, plan.runs - done)
        batch = stage(progress, done / plan.runs, (done + runs) / plan.runs)
        starts = choose_starts(space, runs, int(plan.k), random, stage(batch, 0, 0.1))
        for outcome in iterate(space, starts, rule, plan.max_iter, stage(batch, 0.1, 1)):
            if best is None or outcome.criterion < best.criterion * _CLEARLY_LESS:
                best = outcome
    assert best is not None
    return best
