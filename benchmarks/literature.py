"""Quadratic distances, the kernel, leaders and PCA: the methods that the two papers cite."""

import warnings
from collections.abc import Iterator
from functools import partial

from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning

import spanwise as sw
from benchmarks.choosing import MixtureFromLabels
from benchmarks.measuring import Row, climate_data, flat, race

_K = 8
_SIZES = (1000, 1_000_000)
_VARIANTS = {
    "`quadratic_global`": {"adaptive": "quadratic_global"},
    "`quadratic_per_cluster`": {"adaptive": "quadratic_per_cluster"},
    "fuzzy `quadratic_global`": {"adaptive": "quadratic_global", "fuzziness": 2},
    "fuzzy `quadratic_per_cluster`": {"adaptive": "quadratic_per_cluster", "fuzziness": 2},
    "the kernel": {"kernel": "gaussian"},
}


def iterations() -> Iterator[Row]:
    """A whole run from given starts, over its iterations. The peer has the 2p bounds."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    for count, steps in zip(_SIZES, (10, 3), strict=True):
        data, init = climate_data(count), list(range(0, 15 * _K, 15))
        mixture = MixtureFromLabels(_K, covariance_type="full", max_iter=steps, tol=0)
        mixture.labels = sw.cdist(data, data[init]).argmin(axis=1)
        for name, options in _VARIANTS.items():
            ours = partial(sw.kmeans, data, _K, init=init, max_iter=steps, **options)
            work, peer = f"An iteration, {name}, n = {count:,}", partial(mixture.fit, flat(data))
            row = race(work, ours, "scikit-learn's full mixture", peer)
            yield row._replace(ours=row.ours / ours().iterations, peer=row.peer / steps, target=1)


def components() -> Iterator[Row]:
    for count in _SIZES:
        data = climate_data(count)
        peer = partial(PCA(2).fit_transform, data.bounds.mean(axis=2))
        for method in ("centers", "vertices"):
            work, ours = f"PCA by {method}, n = {count:,}", partial(sw.pca, data, method=method)
            yield race(work, ours, "scikit-learn, on the centres", peer)._replace(target=1)
        few = data[:1000]
        ours, peer = (
            partial(sw.nearest, data, 1, name, other=few)
            for name in ("hull_hausdorff", "hausdorff")
        )
        yield race(f"`hull_hausdorff`, {count:,} objects to 1,000", ours, "`hausdorff`", peer)


def leaders() -> Iterator[Row]:
    for count in _SIZES:
        data = climate_data(count)
        for threshold in (None, 0.6, 0.3):
            ours = partial(sw.leaders, data, upper_threshold=threshold)
            model = ours().model
            given = "no threshold" if threshold is None else f"threshold {threshold}"
            work = f"Leaders, n = {count:,}, {given}, k = {len(model.prototypes):,}"
            yield race(work, ours, "`assign`", partial(sw.assign, data, model))._replace(target=1)
