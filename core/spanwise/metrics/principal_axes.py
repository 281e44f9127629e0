"""Principal components of intervals (Cazes, Chouakria, Diday & Schektman 1997).

`pca`, the `boxes` plot and `hull_hausdorff` all take their axes from here.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from spanwise._engine.algebra import one_blas_thread, sum_over_batches
from spanwise._engine.arrays import Floats
from spanwise._engine.compilation import kernel, subroutine
from spanwise._engine.intrinsics import flat_view
from spanwise._engine.threads import Progress, in_parallel, no_progress, paused_at
from spanwise.data.intervals import Intervals

_CELLS_AT_ONCE, _FEWEST_AT_ONCE = 2**15, 256
_MOST_FOR_A_MATRIX = 400  # features. A few axes of more are found without their covariances
_GLANCED_AT, _CELLS_IN_A_TILE = 64, 384
_LARGEST_EXPONENT = 1000
_TERMS_PER_CELL = 30
_CLEARLY_LARGER = 1 - 1e-9


class UnitScale(NamedTuple):
    """Maps each feature to about [-1, 1]: x becomes (x - least) · factor - middle."""

    least: Floats
    factor: Floats
    """A power of two."""
    middle: Floats


class Axes(NamedTuple):
    """The leading principal axes of some data, once each feature has been scaled."""

    loadings: Floats
    """components x p: each row is an axis, of length 1."""
    explained: Floats
    """Each axis' share of the whole variance."""
    feature_shares: Floats
    """p: each feature's share of it."""
    scale: UnitScale
    """Its middle is the mean of the centres."""
    gains: Floats
    """p: what turns a length in that scale into a scaled one."""

    @property
    def centre(self) -> Floats:
        """p: the mean of the centres, in the data's units."""
        return self.scale.least + self.scale.middle / self.scale.factor

    def project(self, bounds: Floats, progress: Progress = no_progress) -> Floats:
        """n x components x 2: the interval that each of the n x p x 2 boxes covers on each axis."""
        found = np.empty((len(bounds), len(self.loadings), 2))
        coefficients = self.loadings * self.gains

        def work(start: int, stop: int) -> None:
            _project(bounds[start:stop], self.scale, coefficients, found[start:stop])

        terms = bounds.size / 2 * (_TERMS_PER_CELL + 10 * len(coefficients))
        in_parallel(work, len(bounds), terms, progress)
        return found


def holds_covariances(features: int, components: int) -> bool:
    """Whether so many `components` come from the whole matrix of covariances."""
    return features <= max(_MOST_FOR_A_MATRIX, 8 * components)


def fit_axes(
    data: Intervals,
    components: int,
    divisors: Floats,
    *,
    weights: Floats | float = 1,
    by_vertices: bool = False,
    progress: Progress = no_progress,
) -> Axes:
    """Finds the axes of the features times their `weights`, over their `divisors`.

    They diagonalise the covariance of the centres, or `by_vertices` that of all boxes' corners,
    which differs only by each feature's mean r² on the diagonal.
    """
    _, least, greatest = data.bound_extrema
    ranges = greatest[:, 1] - least[:, 0]
    factor = np.ldexp(1.0, np.minimum(-np.frexp(ranges)[1], _LARGEST_EXPONENT))
    scale = UnitScale(least[:, 0].copy(), factor, np.zeros(len(factor)))
    # Sums are taken around a rough mean, so that one pass over the data loses no digits.
    glanced = data.bounds[:: -(-len(data) // _GLANCED_AT)].copy()
    glanced.flags.writeable = False
    scale = scale._replace(middle=_centres(glanced, scale)[1] / len(glanced))
    gains = np.where(ranges > 0, weights, 0) / (divisors * np.where(ranges > 0, factor, 1))
    relative = gains / (gains.max() or 1)

    solve = _by_matrix if holds_covariances(data.n_features, components) else _by_products
    with one_blas_thread():
        offset, diagonal, values, vectors = solve(
            data, scale, relative, by_vertices, components, progress
        )
    loadings = np.ascontiguousarray(vectors[:, : -components - 1 : -1].T)
    sizes = abs(loadings)
    leading = (sizes >= _CLEARLY_LARGER * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
    loadings *= np.sign(loadings[np.arange(components), leading])[:, None]
    whole = diagonal.sum() or 1
    explained = (values[: -components - 1 : -1] / whole).clip(0, 1)
    scale = scale._replace(middle=scale.middle + offset)
    return Axes(loadings + 0.0, explained, diagonal / whole, scale, gains)


class _Solution(NamedTuple):
    offset: Floats
    """p: the mean of the centres, in the scale."""
    diagonal: Floats
    values: Floats
    """Eigenvalues, in rising order."""
    vectors: Floats


def _by_matrix(
    data: Intervals, scale: UnitScale, gains: Floats, by_vertices: bool, _: int, progress: Progress
) -> _Solution:
    count, features = len(data), data.n_features

    def sums(rows: slice) -> tuple[Floats, ...]:
        centres, totals, squared_radii = _centres(data.bounds[rows], scale)
        return centres.T @ centres, totals, squared_radii

    step = max(_FEWEST_AT_ONCE, _CELLS_AT_ONCE // features)
    terms = count * features * (_TERMS_PER_CELL + features)
    seconds, offset, squared_radii = (
        part / count for part in sum_over_batches(sums, count, step, terms, progress)
    )
    covariance = seconds - offset * offset[:, None] + np.diag(squared_radii * by_vertices)
    covariance *= gains * gains[:, None]
    return _Solution(offset, covariance.diagonal().clip(0), *np.linalg.eigh(covariance))


def _by_products(
    data: Intervals,
    scale: UnitScale,
    gains: Floats,
    by_vertices: bool,
    axes: int,
    progress: Progress,
) -> _Solution:
    """By Lanczos' method, so that the cost follows the number of cells."""
    count, features, quietly = len(data), data.n_features, paused_at(progress, 0.5)
    centres, totals, squared_radii = _centres(data.bounds, scale)
    centres -= totals / count
    centres *= gains
    added = squared_radii * gains**2 * by_vertices
    diagonal = np.einsum("np,np->p", centres, centres) + added
    if not (whole := diagonal.sum()):
        return _Solution(totals / count, diagonal, np.zeros(axes), np.eye(features, axes))

    def times(vector: Floats) -> Floats:
        quietly(0)
        product: Floats = ((centres @ vector) @ centres + added * vector) / whole
        return product + vector  # ARPACK's test of convergence cannot pass at an eigenvalue of 0

    values, vectors = eigsh(LinearOperator((features, features), times, dtype=float), axes, rng=0)
    return _Solution(totals / count, diagonal, (values - 1) * whole, vectors)


@kernel
def _tiled(scale: UnitScale) -> Floats:
    """Repeats `scale` for a few objects, as a loop over one's features is too short to vectorise.

    Returns its three rows, and two more for `_split` to write.
    """
    features = len(scale.least)
    tile = np.empty((5, features * (1 + _CELLS_IN_A_TILE // features)))
    for at in range(tile.shape[1]):
        j = at % features
        tile[0, at], tile[1, at], tile[2, at] = scale.least[j], scale.factor[j] / 2, scale.middle[j]
    return tile


@subroutine
def _split(bounds: Floats, first: int, tile: Floats) -> int:
    """Writes the centres and radii of the cells from `first` on into the last rows of the `tile`.

    Returns how many cells that were.
    """
    count = min(tile.shape[1], bounds.size // 2 - first)
    cells = flat_view(bounds, 2 * first, 2 * count)
    least, half, middle, centres, radii = tile[0], tile[1], tile[2], tile[3], tile[4]
    for at in range(count):
        lower, upper = cells[2 * at], cells[2 * at + 1]
        centres[at] = ((lower - least[at]) + (upper - least[at])) * half[at] - middle[at]
        radii[at] = (upper - lower) * half[at]
    return count


@kernel
def _centres(bounds: Floats, scale: UnitScale) -> tuple[Floats, Floats, Floats]:
    """Returns the n x p centres of the `bounds` in `scale`, and each feature's Σ c and Σ r²."""
    tile, features = _tiled(scale), bounds.shape[1]
    centres, sums = np.empty(bounds.shape[:2]), np.zeros((2, tile.shape[1]))
    for first in range(0, centres.size, tile.shape[1]):
        out = flat_view(centres, first, _split(bounds, first, tile))
        for at in range(len(out)):
            out[at] = tile[3, at]
            sums[0, at] += tile[3, at]
            sums[1, at] += tile[4, at] * tile[4, at]
    for at in range(features, tile.shape[1]):
        sums[0, at % features] += sums[0, at]
        sums[1, at % features] += sums[1, at]
    return centres, sums[0, :features], sums[1, :features]


@kernel
def _project(bounds: Floats, scale: UnitScale, coefficients: Floats, out: Floats) -> None:
    """Writes v·c ± Σ |v| r into `out`, for each object and each row v of `coefficients`.

    Unlike a product of matrices, it gives equal objects the same last digits.

    Args:
        bounds: n x p x 2, which are first put into `scale`.
        out: n x components x 2, written.
    """
    tile, features = _tiled(scale), bounds.shape[1]
    for first in range(0, len(bounds), tile.shape[1] // features):
        for row in range(_split(bounds, first * features, tile) // features):
            for axis in range(len(coefficients)):
                centre = radius = 0.0
                for j in range(features):
                    at, coefficient = np.uint64(row * features + j), coefficients[axis, j]
                    centre += coefficient * tile[3, at]
                    radius += abs(coefficient) * tile[4, at]
                out[first + row, axis, 0] = centre - radius
                out[first + row, axis, 1] = centre + radius
