"""Adaptive distances (De Carvalho, Souza, Chavent & Lechevallier 2006).

J gains a weight λ for each feature, with product 1: for all clusters alike, or for each its own.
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
    kind: str
    first: Floats
    """1 x p: the λ to start from."""


def balanced_factors(prepared: PreparedData, progress: Progress) -> Floats:
    """The λ of all objects as one cluster. From λ = 1, the feature with the largest numbers would
    decide the first partition, and the weights would then only confirm it.
    """
    everyone, sums = np.arange(len(prepared)), np.empty((1, prepared.data.n_features))
    centre = best_prototypes(
        prepared, Groups(everyone, np.array([0, len(prepared)])), progress
    ).cells
    sum_by_feature(prepared.compiled, prepared.cells, everyone, centre, 0, sums[0])
    return _better_factors(np.ones_like(sums), sums)


class Weights:
    """The λ of several runs. `prepared` measures with them, but for its first row of weights."""

    def __init__(
        self, prepared: PreparedData, runs: int, k: int, adaptive: Adaptation | None
    ) -> None:
        self._plain, self.prepared, self.adapts = prepared, prepared, adaptive is not None
        self._each = k if adaptive and adaptive.kind == "per_cluster" else 1
        self.rows: Ints = np.zeros((runs, k), np.int64)
        """runs x k: each cluster's row of the weights."""
        if adaptive:
            self._factors = adaptive.first.repeat(1 + runs * self._each, axis=0)
            self._factors[0] = 1
            self.rows += 1 + self._each * np.arange(runs)[:, None] + np.arange(k) % self._each
            self.prepared = prepared.weighted(self._factors)

    def factors(self, run: int) -> Floats | None:
        return self._factors[self.rows[run]] if self.adapts else None

    def adapt(self, runs: Ints, sums: Floats) -> None:
        """Minimise J, given `sums`: runs x k x p, each cluster's sum of weight · d^order."""
        rows = self.rows[runs, : self._each]
        sums = sums[runs] if self._each > 1 else sums[runs].sum(axis=1, keepdims=True)
        self._factors[rows] = _better_factors(self._factors[rows], sums)
        self.prepared.compiled.weights[rows] = (
            self._plain.normalisation.weights * self._factors[rows]
        )


def _better_factors(factors: Floats, sums: Floats) -> Floats:
    """Each feature gets an equal share of J. One with no share keeps its weight."""
    live, logs = sums > 0, np.log(factors)
    shares = np.where(live, sums * factors, 0)
    # Relative to the largest, so that the result is the same in any working units.
    shares = np.log(
        np.where(live, shares / shares.max(-1, keepdims=True).clip(5e-324), 1).clip(5e-324)
    )
    steps = live * (shares.sum(-1, keepdims=True) / live.sum(-1, keepdims=True).clip(1) - shares)
    # J is convex in the logarithms, so part of the way to its minimum is still downhill.
    room = (math.log(LARGEST_FACTOR) - np.sign(steps) * logs).clip(0)
    part = (room / np.abs(steps).clip(1e-300)).min(-1, keepdims=True).clip(0, 1)
    better: Floats = (factors * np.exp(part * steps)).clip(1 / LARGEST_FACTOR, LARGEST_FACTOR)
    return better
