"""The library, as users of pandas and scikit-learn call it."""

import io
import pickle
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import spanwise as sw
from spanwise import tables
from spanwise.estimators import IntervalAgglomerative, IntervalKMeans
from tests.samples import random_data

DATA = random_data(30, groups=3)
IDS = [f"o{at}" for at in range(30)]
LOWER, UPPER = (pd.DataFrame(side, IDS, list("abc")) for side in (DATA.lower, DATA.upper))
COLUMNS = DATA.bounds.reshape(30, -1)


def test_frames_keep_their_labels_and_are_matched_by_them():
    classes = pd.Series(IDS, IDS)[::-1]
    data = sw.Intervals(LOWER, UPPER[list("cab")][::-1].astype("Float64"), classes=classes)
    assert (data.ids, data.classes, data.features) == (tuple(IDS), tuple(IDS), tuple("abc"))
    assert_array_equal(data.bounds, DATA.bounds)
    polars = sw.Intervals(pl.from_pandas(LOWER), pl.from_pandas(UPPER).select("b", "c", "a"))
    assert (polars.ids, polars.features) == (None, tuple("abc"))
    assert_array_equal(polars.bounds, DATA.bounds)


def test_frames_with_other_labels_or_none_go_by_position():
    assert_array_equal(sw.Intervals(LOWER, pd.DataFrame(DATA.upper)).bounds, DATA.bounds)
    plain = sw.Intervals(pd.DataFrame(DATA.lower), UPPER)
    assert (plain.ids, plain.features) == (None, None)


def test_an_index_of_several_levels_gives_keys_and_na_is_a_gap():
    index = pd.MultiIndex.from_tuples([("Oslo", 1), ("Oslo", 2)], names=["station", "year"])
    lower = pd.DataFrame({"t": [1, None], "u": [2, 3]}, index, dtype="Int64")
    data = sw.Intervals(lower, lower + 1, missing="keep")
    assert (data.ids, data.keys["year"]) == (("Oslo_1", "Oslo_2"), ("1", "2"))
    assert data.gaps.tolist() == [[False, False], [True, False]]


def test_assigning_matches_a_frames_columns():
    result = sw.kmeans(sw.Intervals(LOWER, UPPER), 3)

    def labels(change):
        return sw.assign(sw.Intervals(change(LOWER), change(UPPER)), result.model).labels

    assert_array_equal(labels(lambda frame: frame[list("cab")]), result.labels)
    assert_array_equal(labels(lambda frame: frame.add_prefix("new ")), result.labels)
    with pytest.raises(sw.InputError, match="lacks 'c'"):
        labels(lambda frame: frame.set_axis(list("baz"), axis=1))


def as_intervals():
    cells = {name: pd.arrays.IntervalArray.from_arrays(LOWER[name], UPPER[name]) for name in LOWER}
    return pd.DataFrame(cells, IDS)


def as_pairs():
    return pd.concat([LOWER.add_suffix("_min"), UPPER.add_suffix("_max")], axis=1)


@pytest.mark.parametrize(
    "make",
    [
        as_intervals,
        as_pairs,
        lambda: pd.concat({"min": LOWER, "max": UPPER}, axis=1).swaplevel(axis=1),
        lambda: pl.from_pandas(as_pairs().reset_index(names="id")).lazy(),
        lambda: io.StringIO(as_pairs().to_csv()),
        lambda: io.BytesIO(as_pairs().to_parquet()),
    ],
    ids=["intervals", "pairs", "two levels", "polars", "text", "bytes"],
)
def test_frames_and_open_files_go_where_a_path_does(make):
    data = sw.Intervals.from_frame(make())
    assert (data.ids, data.features) == (tuple(IDS), tuple("abc"))
    assert_array_equal(data.bounds, DATA.bounds)


def test_records_may_be_frames_with_mixed_columns():
    frame = pd.DataFrame({"g": ["a", "a", 7], "t": [1.5, "---", 4]})
    data = tables.aggregate([frame, pl.DataFrame({"g": ["a"], "t": [3]})], "g").data
    assert (data.ids, data.bounds.tolist()) == (("a", "7"), [[[1.5, 3]], [[4, 4]]])


@pytest.mark.parametrize(
    ("rows", "places"),
    [
        (-1, [29]),
        (slice(1, 6, 2), [1, 3, 5]),
        ([4, 2], [4, 2]),
        (["o7", "o1"], [7, 1]),
        ("o3", [3]),
        (np.arange(30) > 27, [28, 29]),
    ],
)
def test_objects_can_be_selected(rows, places):
    data = random_data(30, moments=True, ids=IDS, classes=range(30), keys={"n": range(30)})
    chosen, texts = data[rows], tuple(map(str, places))
    assert (chosen.ids, chosen.classes, chosen.keys) == (
        tuple(f"o{at}" for at in places),
        texts,
        {"n": texts},
    )
    assert_allclose(sw.cdist(chosen, data, "mu_sigma"), sw.cdist(data, data, "mu_sigma")[places])


def test_a_name_stands_for_a_metric():
    assert_array_equal(sw.pdist(DATA, "l2"), sw.pdist(DATA, sw.Metric("l2")))
    for result in (sw.kmeans(DATA, 2, "l2"), sw.hierarchical(DATA, "l2"), sw.tune(DATA, "l2")):
        assert result.metric == sw.Metric("l2")
    with pytest.raises(sw.InputError, match=r"metric.name: 'l9'"):
        sw.nearest(DATA, 1, "l9")


def test_results_print_and_give_frames_and_pictures():
    data = sw.Intervals(LOWER, UPPER)
    fuzzy, tree = sw.kmeans(data, 3, "l2", fuzziness=2), sw.hierarchical(data, k=3)
    assigned, tuned = sw.assign(data, tree.model), sw.tune(data, ks=[2, 3])
    assert repr(fuzzy) == "<KMeans: 30 objects, 3 clusters of 10 / 10 / 10, metric l2>"
    assert list(fuzzy.to_frame()) == ["label", "membership_0", "membership_1", "membership_2"]
    assert tree.to_frame()["label"].to_dict() == dict(zip(IDS, tree.labels, strict=True))
    assert_array_equal(assigned.to_frame()["distance"], assigned.distances)
    assert_array_equal(sw.hierarchical(data).to_frame(), tree.merges)
    assert tuned.to_frame()["silhouette"].tolist() == [
        row.quality.silhouette for row in tuned.table
    ]
    for result in (fuzzy, tree, tree.cut(k=2), assigned, tuned):
        assert len(repr(result)) < 100
        assert result.plot()._repr_png_().startswith(b"\x89PNG")


def test_importing_loads_no_library_that_only_some_calls_need():
    heavy = {"sklearn", "pandas", "polars", "matplotlib"}
    code = f"import sys, spanwise; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
    assert sw.__version__ == version("spanwise")


@pytest.mark.parametrize("table", [COLUMNS, as_pairs(), as_intervals(), DATA], ids=type)
def test_estimators_give_the_librarys_results(table):
    options = {"metric": "l2", "adaptive": "per_cluster"}
    result, fitted = sw.kmeans(DATA, 3, **options), IntervalKMeans(3, **options).fit(table)
    fitted = pickle.loads(pickle.dumps(fitted))
    assert_array_equal(fitted.predict(table), result.labels)
    squares = np.square(DATA.bounds[:, None] - result.model.prototypes.bounds).sum(axis=-1)
    assert_allclose(fitted.transform(table) ** 2, (squares * result.feature_weights).sum(axis=-1))
    assert fitted.score(table) == pytest.approx(-result.criterion)
    tree = clone(IntervalAgglomerative(None, distance_threshold=0.4)).fit(table)
    assert_array_equal(tree.labels_, sw.hierarchical(DATA, height=0.4).labels)


def test_estimators_work_in_a_pipeline_and_a_grid_search():
    pipeline = make_pipeline(IntervalKMeans(), LogisticRegression())
    grid = {"intervalkmeans__n_clusters": [1, 3], "intervalkmeans__metric": ["l1", sw.Metric("l2")]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(as_pairs(), np.arange(30) % 3)
    assert search.best_score_ == 1


class _OnPoints:
    """scikit-learn's checks give columns in no pairs, so each stands for both of its bounds."""

    def _paired(self, columns, names):
        return super()._paired(np.repeat(columns, 2, axis=1), [])


class KMeansOnPoints(_OnPoints, IntervalKMeans):
    pass


class TreeOnPoints(_OnPoints, IntervalAgglomerative):
    pass


@parametrize_with_checks([KMeansOnPoints(2, n_init=2), TreeOnPoints()])
def test_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)
