"""Adaptive quadratic distances (Souza, De Carvalho & Tenorio 2004; De Carvalho & Tenorio 2010).

D² = ΔaᵀMΔa + ΔbᵀMΔb with det M = 1, on scaled features. M is held as its Cholesky factor: the upper
triangular R with M = RᵀR. The other Euclidean metrics mix their two numbers of each cell likewise.
"""

import numpy as np

from spanwise._engine.algebra import one_blas_thread, sum_over_batches
from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.threads import Progress, no_progress
from spanwise.clustering.kmeans.balancing import better_factors
from spanwise.clustering.mixture.gaussians import Batch
from spanwise.costs import Cost, terms_cost
from spanwise.metrics.prepared import PreparedData

LARGEST_ENTRY = 1e15
"""Of an R. Beyond it a working distance could overflow."""

_NUMBERS_AT_ONCE, _FEWEST_AT_ONCE = 2**15, 256
_ROUNDING = 1e-11  # a share of the terms of a sum. A variance below it counts as none
_SECONDS_PER_MATRIX, _SECONDS_PER_ENTRY, _TERMS_PER_CUBE = 5e-6, 60e-9, 10


def scatter(
    prepared: PreparedData,
    prototype: Floats,
    members: Ints | None = None,
    weights: Floats | None = None,
    progress: Progress = no_progress,
) -> Floats:
    """Computes the p x p Q with which tr(MQ) is, but for a constant factor, Σ weight · D².

    The sum is of the `members`, by default all objects, to their `prototype`.
    """
    cells, features = prepared.cells, prepared.cells.shape[1]
    count, width = len(cells if members is None else members), 2 * features

    def sums(rows: slice) -> list[Floats]:
        chosen = cells[rows] if members is None else cells.take(members[rows], axis=0)
        columns = (chosen - prototype).reshape(-1, width).T
        own = np.ones((1, len(chosen))) if weights is None else weights[None, rows]
        return [Batch(columns, width).second_moments(own)]

    step = max(_FEWEST_AT_ONCE, _NUMBERS_AT_ONCE // width)
    with one_blas_thread():
        (moments,) = sum_over_batches(sums, count, step, count * scatter_terms(features), progress)
    firsts, mixed, seconds = prepared.metric.term(prepared.data).form or (0, 0, 0)
    by_side = moments.reshape(features, 2, features, 2)
    found: Floats = np.einsum("iajb,ab->ij", by_side, [[firsts, mixed], [mixed, seconds]])
    roots = np.sqrt(prepared.normalisation.weights / (prepared.normalisation.weights.max() or 1))
    return (found + found.T) * roots * roots[:, None] / 2


def scatter_terms(features: int) -> float:
    """The work of adding one object to a `scatter`, as `in_parallel` counts it."""
    return features * (100 + 4 * features)


def better_cholesky(cholesky: Floats, scatters: Floats) -> Floats:
    """Returns for each R in `cholesky` the one whose M = det(Q)^(1/p) Q⁻¹, for its Q in `scatters`.

    That M minimises tr(MQ). A singular Q has no such M. So as for plain weights, each direction in
    which the members do not vary keeps its weight, and the others keep their product. Then J falls
    too. Directions are first the rows of R, so that no unit hides one, and then the eigenvectors.
    """
    sizes = np.einsum("...ii->...i", scatters).clip(0)
    largest = sizes.max(axis=-1, keepdims=True).clip(5e-324)
    scatters, deviations = scatters / largest[..., None], np.sqrt(sizes / largest)[..., None]

    def mixed(rows: Floats) -> tuple[Floats, Floats]:
        """The scatter along the `rows`, and how much of each variance may be rounding."""
        return rows @ scatters @ rows.mT, _ROUNDING * np.square(abs(rows) @ deviations)[..., 0]

    with one_blas_thread():
        along, noise = mixed(cholesky)
        variances = np.einsum("...ii->...i", along)
        rows = _stretches(variances * (variances > noise)) * cholesky
        along, noise = mixed(rows)
        variances, axes = np.linalg.eigh(along)
        variances *= variances > noise.sum(axis=-1, keepdims=True)
        better = _triangular(_stretches(variances) * (axes.mT @ rows))
    with np.errstate(divide="ignore", invalid="ignore"):
        logarithms = np.log(np.einsum("...ii->...i", better))
        better /= np.exp(logarithms.mean(axis=-1))[..., None, None]  # rounding would pile up
    is_sound = (abs(better) <= LARGEST_ENTRY).all(axis=(-2, -1), keepdims=True)
    return np.where(is_sound, better, cholesky)


def _stretches(variances: Floats) -> Floats:
    """What multiplies each of some rows, so that the `variances` along them become alike."""
    return np.sqrt(better_factors(np.ones_like(variances), variances))[..., None]


def _triangular(rows: Floats) -> Floats:
    """The R with no negative diagonal entry for which RᵀR = rowsᵀ rows."""
    found: Floats = np.linalg.qr(rows, mode="r")
    return found * np.where(np.einsum("...ii->...i", found) < 0, -1, 1)[..., None] + 0.0


def matrices_of(cholesky: Floats) -> Floats:
    """Each M = RᵀR."""
    with one_blas_thread():
        return cholesky.mT @ cholesky


def without_features(cholesky: Floats, absent: Flags) -> Floats:
    """The factors that give the least distance that any cells in the `absent` features could."""
    present, skipped = np.flatnonzero(~absent), np.count_nonzero(absent)
    with one_blas_thread():
        reordered = _triangular(cholesky[..., np.argsort(~absent, kind="stable")])
    found = np.zeros_like(cholesky)
    found[:, present[:, None], present] = reordered[:, skipped:, skipped:]
    return found


def factoring_cost(features: int) -> Cost:
    """Estimates the work of finding one R."""
    serial = Cost(_SECONDS_PER_MATRIX + features**2 * _SECONDS_PER_ENTRY)
    return serial.then(terms_cost(features**3 * _TERMS_PER_CUBE))
