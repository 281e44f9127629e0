"""scikit-learn estimators for interval data. Importing this loads scikit-learn.

`X` is an `Intervals`; a frame whose columns are pandas' intervals or pair up by name, such as
`t_min` and `t_max`; or any other table, whose columns are then lower, upper, lower, upper.
"""

from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from spanwise._engine.arrays import Floats, Ints
from spanwise.clustering.assignment import assign, prototype_distances
from spanwise.clustering.hierarchical.tree_method import TreeOptions, hierarchical
from spanwise.clustering.kmeans.kmeans_method import kmeans
from spanwise.clustering.kmeans.kmeans_options import KMeansOptions
from spanwise.clustering.partition import Partition
from spanwise.data.frames import is_frame
from spanwise.data.intervals import Intervals
from spanwise.errors import invalid_data, invalid_parameter, listed, renaming
from spanwise.metrics.metric import Metric
from spanwise.tables.bound_names import Pair, pair_by_words

__all__ = ["IntervalAgglomerative", "IntervalKMeans"]

_KMEANS, _TREE = KMeansOptions(k=8), TreeOptions()


class _IntervalClusterer(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    _pairs: list[Pair]

    def predict(self, X: Any) -> Ints:
        """The label of each object of `X`, by the fitted `model_`."""
        check_is_fitted(self)
        return assign(self._as_intervals(X, reset=False), self.model_).labels

    def _keep(self, partition: Partition) -> None:
        self.labels_, self.model_ = partition.labels, partition.model
        self.n_clusters_ = len(self.model_.prototypes)
        self.cluster_centers_ = self.model_.prototypes.bounds.reshape(self.n_clusters_, -1).copy()

    def _as_intervals(self, X: Any, reset: bool) -> Intervals:
        """With `reset`, as in `fit`, the number and names of the columns are recorded."""
        if isinstance(X, Intervals):
            if reset:
                self.__dict__.pop("feature_names_in_", None)
                self.n_features_in_, self._pairs = 2 * X.n_features, []
            return X
        if is_frame(X) and all(map(_holds_intervals, X.dtypes)):
            validate_data(self, X, reset=reset, skip_check_array=True)
            if reset:
                self._pairs = []
            return _from_interval_columns(X)
        columns = validate_data(self, X, reset=reset, dtype=np.float64)
        pairs = _pairs_by_name(list(map(str, X.columns)) if is_frame(X) else [])
        if reset:
            self._pairs = pairs
        return self._paired(columns, pairs or self._pairs)

    def _paired(self, columns: Floats, pairs: list[Pair]) -> Intervals:
        """The `columns` in those `pairs`, or without any as lower, upper, lower, upper."""
        if pairs:
            features, lowers, uppers = zip(*pairs, strict=True)
            distinct = features if len(set(features)) == len(features) else None
            return Intervals(columns[:, lowers], columns[:, uppers], features=distinct)
        if columns.shape[1] % 2:
            raise invalid_data(
                "X", f"has {columns.shape[1]} feature(s). Give two for each interval: lower, upper."
            )
        return Intervals(columns[:, ::2], columns[:, 1::2])


def _holds_intervals(dtype: Any) -> bool:
    """Whether a column has pandas' intervals, also as the categories that `pd.cut` gives."""
    return "interval" in str(getattr(getattr(dtype, "categories", None), "dtype", dtype))


def _from_interval_columns(frame: Any) -> Intervals:
    """Each column is a feature and each row an object, whatever their names."""
    import pandas as pd

    columns = [pd.IntervalIndex(column) for _, column in frame.items()]
    lower = np.column_stack([column.left for column in columns])
    upper = np.column_stack([column.right for column in columns])
    return Intervals(lower, upper, features=list(frame.columns))


def _pairs_by_name(names: list[str]) -> list[Pair]:
    """The pairs among the columns with those `names`: of all of them, or of none."""
    pairs = sorted(pair_by_words(dict(enumerate(names))), key=lambda pair: pair.lower)
    paired = {place for pair in pairs for place in (pair.lower, pair.upper)}
    if pairs and len(paired) < len(names):
        alone = listed(name for place, name in enumerate(names) if place not in paired)
        raise invalid_data(
            "X",
            f"has columns that pair up by name, but {alone} do not. Leave those out, or give each "
            "a partner, as in x_min and x_max.",
        )
    return pairs


def _under_own_names() -> AbstractContextManager[None]:
    """Has errors name the estimators' parameters, and not the options that they stand for."""
    names = {"k": "n_clusters", "seed": "random_state", "height": "distance_threshold"}
    return renaming(lambda field: names.get(field, field))


class IntervalKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _IntervalClusterer):  # type: ignore[misc]
    """`spanwise.kmeans` as a scikit-learn estimator.

    Args:
        n_clusters: The number of clusters.
        metric: A `Metric` or its name. Default: `mu_sigma`, scaled by each feature's range.
        prototype: As for `kmeans`.
        adaptive: As for `kmeans`.
        fuzziness: As for `kmeans`.
        n_init: As for `kmeans`.
        max_iter: As for `kmeans`.
        tol: As for `kmeans`.
        trim: As for `kmeans`.
        kernel: As for `kmeans`.
        kernel_width: As for `kmeans`.
        random_state: The seed, a `RandomState`, or None for NumPy's own.

    Attributes:
        labels_: Each object's cluster.
        model_: The `Model` with which it predicts.
        inertia_: The criterion J.
        n_iter_: The iterations of the best restart.
        cluster_centers_: The prototypes. Their columns are lower, upper, lower, upper.

    Examples:
        >>> from spanwise.estimators import IntervalKMeans
        >>> IntervalKMeans(2).fit_predict([[0, 1], [0, 2], [8, 9]]).tolist()
        [0, 0, 1]
    """

    def __init__(
        self,
        n_clusters: int = _KMEANS.clusters,
        *,
        metric: Metric | str | None = None,
        prototype: str = _KMEANS.prototype,
        adaptive: str | None = None,
        fuzziness: float | None = None,
        n_init: int = _KMEANS.n_init,
        max_iter: int = _KMEANS.max_iter,
        tol: float | None = None,
        trim: float = _KMEANS.trim,
        kernel: str | None = None,
        kernel_width: float | None = None,
        random_state: Any = _KMEANS.seed,
    ) -> None:
        self.n_clusters, self.metric, self.prototype = n_clusters, metric, prototype
        self.adaptive, self.fuzziness, self.tol, self.trim = adaptive, fuzziness, tol, trim
        self.kernel, self.kernel_width = kernel, kernel_width
        self.n_init, self.max_iter, self.random_state = n_init, max_iter, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Clusters the objects of `X`, and returns the estimator. `y` is not used."""
        options = self.get_params(deep=False)
        k, seed = options.pop("n_clusters"), options.pop("random_state")
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        with _under_own_names():
            result = kmeans(self._as_intervals(X, reset=True), k, seed=seed, **options)
        self._keep(result)
        self.inertia_, self.n_iter_ = result.criterion, max(1, result.iterations)
        self._n_features_out = self.n_clusters_
        return self

    def transform(self, X: Any) -> Floats:
        """n x k: the distance from each object of `X` to each prototype."""
        check_is_fitted(self)
        return prototype_distances(self._as_intervals(X, reset=False), self.model_)

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the sum of D^order from each object of `X` to its nearest prototype."""
        check_is_fitted(self)
        distances = assign(self._as_intervals(X, reset=False), self.model_).distances
        return -float((distances**self.model_.metric.power).sum())


class IntervalAgglomerative(_IntervalClusterer):
    """`spanwise.hierarchical` as a scikit-learn estimator, which can also `predict`.

    Args:
        n_clusters: The number of clusters, or None with `distance_threshold`.
        metric: A `Metric` or its name. Default: `mu_sigma`, scaled by each feature's range.
        linkage: As for `hierarchical`.
        strategy: As for `hierarchical`.
        distance_threshold: The height at which to cut, in place of `n_clusters`.

    Attributes:
        labels_: Each object's cluster.
        model_: The `Model` with which it predicts.
        n_clusters_: The number of clusters.
        cluster_centers_: The prototypes. Their columns are lower, upper, lower, upper.
        children_: The two sides of each merge.
        distances_: The height of each merge.

    Examples:
        >>> from spanwise.estimators import IntervalAgglomerative
        >>> IntervalAgglomerative(2).fit_predict([[0, 1], [0, 2], [8, 9]]).tolist()
        [0, 0, 1]
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Metric | str | None = None,
        linkage: str = _TREE.linkage,
        strategy: str = _TREE.strategy,
        distance_threshold: float | None = None,
    ) -> None:
        self.n_clusters, self.metric, self.linkage = n_clusters, metric, linkage
        self.strategy, self.distance_threshold = strategy, distance_threshold

    def fit(self, X: Any, y: Any = None) -> Self:
        """Builds and cuts the tree of `X`, and returns the estimator. `y` is not used."""
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise invalid_parameter(
                "n_clusters", "must be None if distance_threshold is given, and only then."
            )
        data, cut = self._as_intervals(X, reset=True), self.distance_threshold
        with _under_own_names():
            tree = hierarchical(
                data,
                self.metric,
                self.linkage,
                k=self.n_clusters,
                height=cut,
                strategy=self.strategy,
            )
        assert tree.partition is not None
        self._keep(tree.partition)
        self.children_, self.distances_ = tree.merges[:, :2].astype(np.int64), tree.merges[:, 2]
        return self
