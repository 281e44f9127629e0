"""Adaptive distances (De Carvalho, Souza, Chavent & Lechevallier 2006).

The k-means criterion J gains a weight λ for each feature, called its factor here. The factors have
product 1, and are the same for all clusters or each cluster's own.
"""

import math
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.groups import Groups
from spanwise._engine.threads import Progress
from spanwise.clustering.prototypes import best_prototypes
from spanwise.metrics.members import sum_by_feature
from spanwise.metrics.prepared import PreparedData

ADAPTIVE = ("global", "per_cluster")
LARGEST_FACTOR = 1e30
"""And its reciprocal is the smallest. Beyond them a working distance could overflow."""


class Adaptation(NamedTuple):
    """How the weights adapt: `kind` is one of `ADAPTIVE`."""

    kind: str
    first: Floats
    """1 x p: the λ to start from. One run with a λ for each cluster may have k x p."""


def balanced_factors(prepared: PreparedData, progress: Progress) -> Floats:
    """Computes the 1 x p λ of all objects as one cluster, for restarts to begin with.

    From λ = 1, the feature with the largest numbers would decide the first partition, and the
    weights would then only confirm it.
    """
    everyone = np.arange(len(prepared))
    one_group = Groups(everyone, np.array([0, len(prepared)]))
    centre = best_prototypes(prepared, one_group, progress).cells
    sums = np.empty((1, prepared.data.n_features))
    sum_by_feature(prepared.compiled, prepared.cells, everyone, centre, 0, sums[0])
    return _better_factors(np.ones_like(sums), sums)


class Weights:
    """The λ of several runs.

    `prepared` measures with them. Its first row of weights stays plain, and without `adaptive` that
    is the only row.
    """

    def __init__(
        self, prepared: PreparedData, runs: int, k: int, adaptive: Adaptation | None
    ) -> None:
        self._plain = self.prepared = prepared
        self.adapts = adaptive is not None
        self._rows_per_run = k if adaptive and adaptive.kind == "per_cluster" else 1
        self.rows: Ints = np.zeros((runs, k), np.int64)
        """runs x k: each cluster's row of the weights."""
        if adaptive:
            self._factors = np.ones((1 + runs * self._rows_per_run, adaptive.first.shape[1]))
            self._factors[1:] = adaptive.first
            self.rows += (
                1
                + self._rows_per_run * np.arange(runs)[:, None]
                + np.arange(k) % self._rows_per_run
            )
            self.prepared = prepared.weighted(self._factors)

    def factors(self, run: int) -> Floats | None:
        """Returns a run's k x p λ, or None if the weights do not adapt."""
        return self._factors[self.rows[run]] if self.adapts else None

    def adapt(self, runs: Ints, sums: Floats) -> None:
        """Sets the λ of `runs` to those that minimise J.

        `sums` is runs x k x p: each cluster's sum of weight · d^order.
        """
        rows = self.rows[runs, : self._rows_per_run]
        sums = sums[runs] if self._rows_per_run > 1 else sums[runs].sum(axis=1, keepdims=True)
        self._factors[rows] = _better_factors(self._factors[rows], sums)
        self.prepared.compiled.weights[rows] = (
            self._plain.normalisation.weights * self._factors[rows]
        )


def _better_factors(factors: Floats, sums: Floats) -> Floats:
    """Returns the λ that give each feature an equal share of J. One with no share keeps its λ."""
    live = sums > 0
    logs = np.log(factors)
    shares = np.where(live, sums * factors, 0)
    # Relative to the largest, so that the result is the same in any working units.
    largest = shares.max(-1, keepdims=True).clip(5e-324)
    log_shares = np.log(np.where(live, shares / largest, 1).clip(5e-324))
    mean = log_shares.sum(-1, keepdims=True) / live.sum(-1, keepdims=True).clip(1)
    steps = np.where(live, mean - log_shares, 0.0)
    # J is convex in the logarithms, so part of the way to its minimum is still downhill.
    room = (math.log(LARGEST_FACTOR) - np.sign(steps) * logs).clip(0)
    part = (room / np.abs(steps).clip(1e-300)).min(-1, keepdims=True).clip(0, 1)
    better: Floats = (factors * np.exp(part * steps)).clip(1 / LARGEST_FACTOR, LARGEST_FACTOR)
    return better
