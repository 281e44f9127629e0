"""Linear algebra whose results do not depend on the number of threads."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, reduce

import numpy as np
import scipy.linalg
from threadpoolctl import ThreadpoolController

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.threads import Progress, in_parallel

_EXACT_UP_TO = 200  # columns
_SPARE_AXES, _POWER_STEPS = 10, 4
_SLABS = 16  # summed apart, so that the order of additions does not follow the threads

_lock, _limits = threading.Lock(), ExitStack()
_holders = 0


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keeps BLAS to one thread, since it would round otherwise for each number of them.

    The limit is the whole process's, so it is lifted only when the last computation has ended.
    """
    global _holders
    with _lock:
        if not _holders:
            _limits.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limits.close()


def sum_over_batches(
    sums: Callable[[slice], Sequence[Floats]],
    count: int,
    step: int,
    terms: float,
    progress: Progress,
) -> list[Floats]:
    """Adds up the arrays that `sums` gives for each `step` of `count` rows.

    `terms` is the cost of them all.
    """
    firsts, slabs = range(0, count, step), dict[int, Sequence[Floats]]()

    def work(start: int, stop: int) -> None:
        for slab in range(start, stop):
            for first in firsts[slab::_SLABS]:
                found = sums(slice(first, first + step))
                if slab in slabs:
                    found = list(map(np.add, slabs[slab], found, strict=True))
                slabs[slab] = found

    in_parallel(work, min(_SLABS, len(firsts)), terms, progress)
    in_order = (slabs[slab] for slab in range(len(slabs)))
    return [reduce(np.add, parts) for parts in zip(*in_order, strict=True)]


def main_axes(centred: Floats, count: int) -> Floats:
    """Finds up to `count` directions in which the n x d `centred` points vary most: d x count."""
    width, count = centred.shape[1], min(count, *centred.shape)
    if width <= max(_EXACT_UP_TO, count + _SPARE_AXES):
        return np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1][:, :count]
    # Halko, Martinsson & Tropp (2011), so that the cost follows the number of cells.
    basis = np.random.default_rng(0).normal(size=(width, count + _SPARE_AXES))
    for _ in range(_POWER_STEPS):
        basis = scipy.linalg.qr(centred.T @ (centred @ basis), mode="economic")[0]
    return basis @ main_axes(centred @ basis, count)


def whitening(covariance: Floats) -> Floats:
    """Returns the matrix that, applied to rows, turns this `covariance` into the identity."""
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def group_means(points: Floats, labels: Ints) -> Floats:
    """Computes the mean of the n x d `points` of each label, from 0 to the highest."""
    members = np.arange(labels.max() + 1)[:, None] == labels
    means: Floats = members @ points / np.maximum(members.sum(axis=1, keepdims=True), 1)
    return means
