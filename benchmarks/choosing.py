"""`auto_cluster`, and the methods that it draws on."""

import os
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.cluster import SpectralClustering
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

import spanwise as sw
from benchmarks.jobs import fetch, submit
from benchmarks.measuring import Row, alone, best_times, data_of_kind, flat, peak_megabytes, race
from benchmarks.routes import as_body
from spanwise.clustering.moments import cell_moments
from spanwise.methods import METHODS
from tests.live import Server

_PEERS_NAMES = {"diagonal": "diag", "tied": "tied", "full": "full"}
_K, _ITERATIONS = 8, 20


class MixtureFromLabels(GaussianMixture):
    labels: np.ndarray

    def _initialize_parameters(self, points, random_state, xp=None):
        self._initialize(points, np.eye(self.n_components)[self.labels])


def mixtures() -> Iterator[Row]:
    warnings.simplefilter("ignore", ConvergenceWarning)
    for count in (1000, 200_000):
        data = data_of_kind("moments", count)
        columns, init = cell_moments(data, True).reshape(count, -1), list(range(0, 15 * _K, 15))
        for ours, theirs in _PEERS_NAMES.items():
            peer = MixtureFromLabels(_K, covariance_type=theirs, max_iter=_ITERATIONS, tol=0)
            peer.labels = sw.cdist(data, data[init]).argmin(axis=1)
            options = {"covariance": ours, "init": init, "max_iter": _ITERATIONS, "tol": 0}
            work = f"Mixture, n = {count:,}, {ours}, {_ITERATIONS} iterations from the same start"
            fit = partial(sw.mixture, data, _K, **options)
            yield race(work, fit, "scikit-learn", partial(peer.fit_predict, columns))._replace(
                target=2
            )
        usual = GaussianMixture(_K, covariance_type="diag", random_state=0)
        work, fit = f"`mixture(data, {_K})`, n = {count:,}", partial(sw.mixture, data, _K)
        yield race(work, fit, "scikit-learn, `diag`", partial(usual.fit_predict, columns))


def spectral() -> Iterator[Row]:
    """The peer gets LOBPCG, since its default solver takes minutes to factor a noisy graph."""
    warnings.filterwarnings("ignore", module="sklearn")
    cases = [("climate", 1000, 12), *((kind, 50_000, 12) for kind in ("climate", "noise"))]
    for kind, count, features in [*cases, ("noise", 50_000, 1)]:
        data = data_of_kind(kind, count, features)
        solver = "lobpcg" if count * features > 50_000 else "arpack"
        peer = SpectralClustering(
            _K, affinity="nearest_neighbors", n_neighbors=16, eigen_solver=solver, n_jobs=-1
        )
        calls = partial(sw.spectral, data, _K), partial(peer.fit, flat(data))
        ours, theirs = best_times(1 if count > 1000 else 5, *calls)
        work = f"`spectral(data, {_K})`, {kind}, {count:,} x {features}"
        yield Row(work, ours, f"scikit-learn, `{solver}`", theirs, 2)


def _auto_with_its_peak(kind: str, count: int) -> float:
    METHODS["auto"].from_json({"data": data_of_kind(kind, count)}, {}).compute_reply()
    return peak_megabytes(os.getpid())


def auto() -> Iterator[Row]:
    for kind in ("climate", "moments", "clustered", "noise"):
        call = METHODS["auto"].from_json({"data": data_of_kind(kind, 1000)}, {})
        (seconds,) = best_times(2, call.compute_reply)
        yield Row(f"`auto_cluster(data)`, {kind}, n = 1,000", seconds, "the limit", 2, 1)
    with Server() as server:
        for kind in ("climate", "moments"):
            body = as_body(server, data_of_kind(kind, 1_000_000))()
            (seconds,) = best_times(
                1, lambda body=body: fetch(server, submit(server, body, "/jobs/cluster/auto"))
            )
            yield Row(f"The same as a job, {kind}, n = 1,000,000", seconds, "the limit", 60, 1)
            peak = alone(_auto_with_its_peak, kind, 1_000_000)
            yield Row("Its memory, in the library", peak, "the limit", 2000, 1, "MB")
    data = data_of_kind("climate", 10_000)
    work, test = "`stability(data, 8)`, 20 resamples, n = 10,000", partial(sw.stability, data, _K)
    yield race(work, test, "one tree", partial(sw.hierarchical, data, k=_K))
