"""Adaptive distances (De Carvalho, Souza, Chavent & Lechevallier 2006).

The k-means criterion J gains a weight λ for each feature, called its factor here. The factors have
product 1, and are the same for all clusters or each cluster's own. Under a quadratic distance
the factors are a matrix, which `quadratic` adapts.
"""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.groups import Groups
from spanwise._engine.threads import Progress, in_parallel
from spanwise.clustering.kmeans.balancing import better_factors
from spanwise.clustering.kmeans.quadratic import better_cholesky, scatter
from spanwise.clustering.prototypes import best_prototypes
from spanwise.metrics.members import sum_by_feature
from spanwise.metrics.prepared import PreparedData

QUADRATIC = ("quadratic_global", "quadratic_per_cluster")
ADAPTIVE = ("global", "per_cluster", *QUADRATIC)


class Adaptation(NamedTuple):
    """How the weights adapt: `kind` is one of `ADAPTIVE`."""

    kind: str
    first: Floats
    """1 x p: the λ to start from, or 1 x p x p. One run may have such factors for each cluster."""


def is_per_cluster(kind: str | None) -> bool:
    """Whether under that `kind` of adaptation each cluster has factors of its own."""
    return kind is not None and kind.endswith("per_cluster")


def plain_factors(kind: str, features: int) -> Floats:
    """The 1 x p, or 1 x p x p, factors of that `kind` that change no distance."""
    return np.eye(features)[None] if kind in QUADRATIC else np.ones((1, features))


def first_factors(prepared: PreparedData, kind: str, progress: Progress) -> list[Floats]:
    """Computes the factors of all objects as one cluster, for restarts to begin with.

    From λ = 1, the feature with the largest numbers would decide the first partition, and the
    weights would then only confirm it. A quadratic distance has two starts. The whole matrix finds
    groups that lie side by side, but shrinks the direction in which distant ones lie apart.
    """
    everyone, plain = np.arange(len(prepared)), plain_factors(kind, prepared.data.n_features)
    one_group = Groups(everyone, np.array([0, len(prepared)]))
    centre = best_prototypes(prepared, one_group, progress).cells
    if kind in QUADRATIC:
        whole = scatter(prepared, centre[0], progress=progress)
        return [better_cholesky(plain, each) for each in (whole * plain, whole[None])]
    sums = np.empty_like(plain)
    sum_by_feature(prepared.compiled, prepared.cells, everyone, centre, 0, sums[0])
    return [better_factors(plain, sums)]


class Weights:
    """The factors of several runs.

    `prepared` measures with them. Its first row of weights stays plain, and without `adaptive` that
    is the only row.
    """

    def __init__(
        self, prepared: PreparedData, runs: int, k: int, adaptive: Adaptation | None
    ) -> None:
        self.prepared, self.adapts = prepared, adaptive is not None
        self.is_quadratic = adaptive is not None and adaptive.kind in QUADRATIC
        self._rows_per_run = k if adaptive and is_per_cluster(adaptive.kind) else 1
        self.rows: Ints = np.zeros((runs, k), np.int64)
        """runs x k: each cluster's row of the weights."""
        self.sums = np.zeros((runs, k, *(adaptive.first.shape[1:] if adaptive else [0])))
        """For `adapt`, each cluster's sum of weight · d^order in each feature, or its scatter."""
        if adaptive:
            plain = plain_factors(adaptive.kind, prepared.data.n_features)
            self._factors = plain.repeat(1 + runs * self._rows_per_run, axis=0)
            self._factors[1:] = adaptive.first
            self.rows += (
                1
                + self._rows_per_run * np.arange(runs)[:, None]
                + np.arange(k) % self._rows_per_run
            )
            self.prepared = prepared.weighted(self._factors)

    def factors(self, run: int) -> Floats | None:
        """Returns a run's factors for each cluster, or None if the weights do not adapt."""
        return self._factors[self.rows[run]] if self.adapts else None

    def adapt(self, runs: Ints, progress: Progress) -> None:
        """Sets the factors of `runs` to those that minimise J, from their `sums`."""
        rows, sums = self.rows[runs, : self._rows_per_run].ravel(), self.sums[runs]
        sums = sums.reshape(-1, *sums.shape[2:]) if self._rows_per_run > 1 else sums.sum(axis=1)
        better = better_cholesky if self.is_quadratic else better_factors

        def work(start: int, stop: int) -> None:
            own = rows[start:stop]
            self._factors[own] = better(self._factors[own], sums[start:stop])
            self.prepared.compiled.weights[own] = self.prepared.weight_rows(self._factors[own])

        in_parallel(work, len(rows), sums.size * sums.shape[-1] * self.is_quadratic * 20, progress)
