"""Fits Gaussians by expectation and maximisation, a batch of objects at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spanwise._engine.algebra import sum_over_batches
from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.threads import Progress, paused_at
from spanwise.clustering.kmeans.runs import Stopping, share_done
from spanwise.clustering.mixture.gaussians import Batch, Densities, Gaussians

LEAST_VARIANCE = 1e-6
"""It is added to each variance, of columns whose own variance is 1."""

_NUMBERS_IN_CACHE, _FEWEST_IN_A_BATCH = 2**17, 256
_NEGLIGIBLE = -200  # a logarithm of a share. Far below it lie subnormal numbers, which are slow
_EMPTY = 1e-14  # the size of a component that has lost all its members


class Form(NamedTuple):
    """What covariances a mixture has."""

    width: int
    """The columns in each block."""
    is_tied: bool
    """Whether all components share one."""
    shrinkage: float
    rounding: Floats | float = 0
    """The variance that each column has from its rounding alone. No component has less."""

    def work(self, k: int, columns: int) -> int:
        """The multiplications for one object, in one step."""
        return 2 * columns * (k + (1 if self.is_tied else k) * self.width)


class Fit(NamedTuple):
    """Where one run stopped."""

    gaussians: Gaussians
    prior: Floats
    """d: the variances towards which the covariances were shrunk."""
    log_likelihood: float
    iterations: int
    stop_reason: str


class _Totals(NamedTuple):
    """Sums over the objects, each weighted by its memberships."""

    sizes: Floats
    firsts: Floats
    seconds: Floats
    log_likelihood: Floats


_Weigh = Callable[[Batch, slice], tuple[Floats, float]]


class EM:
    """Fits `k` components of one `form` to the objects in d x n standardised `columns`."""

    def __init__(self, columns: Floats, k: int, form: Form) -> None:
        self._columns, self._k, self._form = columns, k, form
        width, matrices = len(columns), 1 if form.is_tied or form.width <= 2 else k
        self._step = max(_FEWEST_IN_A_BATCH, _NUMBERS_IN_CACHE // (k + width * (2 + matrices)))

    def from_labels(self, labels: Ints, stopping: Stopping, progress: Progress) -> Fit:
        """Starts from the clusters of `labels`, whose pooled variances become the prior."""
        clusters = np.arange(self._k)[:, None]
        totals = self._add_up(
            lambda _, rows: ((clusters == labels[rows]).astype(float), 0), paused_at(progress, 0)
        )
        prior = np.einsum("gmbb->mb", self._scatters(totals)).clip(0).ravel() / len(labels)
        return self.resume(self._maximise(totals, prior), prior, stopping, progress)

    def resume(
        self, gaussians: Gaussians, prior: Floats, stopping: Stopping, progress: Progress
    ) -> Fit:
        """Goes on from `gaussians`, until the mean log-likelihood changes by less than `tol`."""
        iterations, change = 0, np.inf
        totals, before = self._expect(gaussians, paused_at(progress, 0)), -np.inf
        while iterations < stopping.max_iter and change >= stopping.tol and change:
            now = float(totals.log_likelihood) / self._columns.shape[1]
            iterations, change, before = iterations + 1, abs(now - before), now
            gaussians = self._maximise(totals, prior)
            totals = self._expect(gaussians, paused_at(progress, share_done(1, 1, iterations)))
        reason = "max_iter" if change >= stopping.tol and change else "converged"
        return Fit(gaussians, prior, float(totals.log_likelihood), iterations, reason)

    def _expect(self, gaussians: Gaussians, progress: Progress) -> _Totals:
        densities = Densities(gaussians)

        def weigh(batch: Batch, rows: slice) -> tuple[Floats, float]:
            shares = densities(batch)
            greatest = shares.max(axis=0)
            shares -= greatest
            np.exp(np.maximum(shares, _NEGLIGIBLE, out=shares), out=shares)
            total = shares.sum(axis=0)
            shares /= total
            return shares, greatest.sum() + np.log(total).sum()

        return self._add_up(weigh, progress)

    def _add_up(self, weigh: _Weigh, progress: Progress) -> _Totals:
        """`weigh` gives a batch's k x n memberships, and its log-likelihood."""
        form, (width, count) = self._form, self._columns.shape

        def sums(rows: slice) -> _Totals:
            batch = Batch(self._columns[:, rows], form.width)
            shares, log_likelihood = weigh(batch, rows)
            seconds = batch.second_moments(np.ones_like(shares[:1]) if form.is_tied else shares)
            firsts = shares @ batch.columns.T
            return _Totals(shares.sum(axis=1), firsts, seconds, np.array(log_likelihood))

        terms = count * form.work(self._k, width)
        return _Totals(*sum_over_batches(sums, count, self._step, terms, progress))

    def _scatters(self, totals: _Totals) -> Floats:
        """The sums of (x - mean)(x - mean)ᵀ, in the shape of the covariances."""
        firsts = totals.firsts.reshape(self._k, -1, self._form.width)
        means = firsts / (totals.sizes[:, None, None] + _EMPTY)
        if self._form.is_tied:
            scatters = totals.seconds - firsts[:, 0].T @ means[:, 0]
        else:
            scatters = totals.seconds - firsts[..., None] * means[:, :, None]
        symmetric: Floats = (scatters + scatters.mT) / 2
        return symmetric

    def _maximise(self, totals: _Totals, prior: Floats) -> Gaussians:
        """Each covariance is shrunk as if it had a few more members, with variances `prior`."""
        form, sizes = self._form, totals.sizes + _EMPTY
        imagined, identity = form.shrinkage * form.width, np.eye(form.width)
        members = sizes.sum(keepdims=True) if form.is_tied else sizes
        scatters = self._scatters(totals) + imagined * prior.reshape(-1, form.width, 1) * identity
        covariances = scatters / (members[:, None, None, None] + imagined)
        variances = np.einsum("gmbb->gmb", covariances)  # a view
        least = np.broadcast_to(form.rounding, len(prior)).reshape(-1, form.width)
        np.maximum(variances, least, out=variances)
        means = totals.firsts / sizes[:, None]
        return Gaussians(sizes / sizes.sum(), means, covariances + LEAST_VARIANCE * identity)
