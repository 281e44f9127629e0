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
from sklearn.model_selection import GridSearchCV, train_test_split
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


def test_scikit_learn_can_split_intervals():
    data = random_data(30, groups=3, moments=True, ids=IDS)
    train, test = train_test_split(data, test_size=10, shuffle=False)
    assert (train.ids, test.ids, "o3" in train, "o3" in test) == (
        data.ids[:20],
        data.ids[20:],
        1,
        0,
    )
    assert_array_equal(test, data.bounds[20:])
    search = GridSearchCV(IntervalKMeans(), {"n_clusters": [1, 3]}, cv=2).fit(data)
    assert search.best_params_ == {"n_clusters": 3}


@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_an_estimator_pairs_columns_as_it_did_in_fit_and_names_its_own_parameters():
    fitted = IntervalKMeans(3).fit(as_pairs())
    assert_array_equal(fitted.predict(as_pairs().to_numpy()), fitted.labels_)
    assert not hasattr(fitted.fit(DATA), "feature_names_in_")
    assert_array_equal(fitted.predict(as_pairs()), fitted.labels_)
    odd_names = as_intervals().set_axis(["id", "class", "name"], axis=1)
    assert_array_equal(
        fitted.fit(odd_names).cluster_centers_, clone(fitted).fit(DATA).cluster_centers_
    )
    with pytest.raises(sw.InputError, match="but 'x', 'y' do not"):
        fitted.fit(as_pairs().assign(x=0, y=1))
    with pytest.raises(sw.InputError, match=r"^n_clusters: is more than"):
        IntervalAgglomerative(31).fit(DATA)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(30),
        pd.Index(range(90, 0, -3)),
        pd.date_range("2024", periods=30),
        pd.MultiIndex.from_product([list("xyz"), range(10)], names=["station", "year"]),
    ],
    ids=type,
)
@pytest.mark.parametrize("gap", [False, True])
def test_a_results_frame_joins_the_frame_that_it_came_from(index, gap):
    frame, labels = as_pairs().set_axis(index), np.arange(30.0) % 3
    if gap:
        frame.iloc[3], frame.iloc[4, 0], labels[3:5] = np.nan, np.nan, np.nan
    sides = frame.iloc[:, :3], frame.iloc[:, 3:]
    for data in (
        sw.Intervals(*sides, missing="drop"),
        sw.Intervals.from_frame(frame, missing="drop"),
        sw.Intervals.from_frame(frame.assign(name=IDS), missing="drop"),
    ):
        assert_array_equal(frame.join(sw.kmeans(data, 3).to_frame())["label"], labels)
        assert sw.nearest(data[-2:], 1).to_frame().index.equals(index[-2:])


def test_a_series_is_matched_by_its_index():
    numbers = pd.Series(range(30), IDS)[::-1]
    data = sw.Intervals(LOWER, UPPER, keys={"n": numbers})
    assert data[numbers < 2].keys == {"n": ("0", "1")}
    shuffled = sw.Intervals(pd.DataFrame(DATA.lower), DATA.upper)[::-1]
    labels = sw.kmeans(shuffled, 3).to_frame()["label"]
    for mask in (labels == 0, labels.sort_index() == 0):
        assert_array_equal(shuffled[mask].bounds, DATA.bounds[29::-3])
    with pytest.raises(KeyError, match="No object has the id 'o30'"):
        data["o30"]


def test_columns_that_look_reordered_get_a_warning():
    lower, upper = LOWER.add_suffix("_min"), UPPER.add_suffix(" Max")
    data = sw.Intervals(lower, upper)
    assert data.warnings == ()
    assert "by position" in sw.Intervals(lower, upper.iloc[:, ::-1] + 1000).warnings[0]
    model, reordered = sw.kmeans(data, 3).model, [each[list("cab")] for each in (LOWER, UPPER)]
    assert "by position" in sw.metric_warnings(data, other=sw.Intervals(*reordered))[0]
    alike = (
        LOWER.set_axis(["tmin", "tmax", "q5"], axis=1),
        UPPER.set_axis(["tmin", "tmax", "q95"], axis=1),
    )
    assert sw.Intervals(*alike).warnings == ()
    assert "by position" in sw.assign(sw.Intervals(*reordered), model).warnings[0]


def test_a_saved_model_matches_features_as_before(client):
    result = sw.kmeans(sw.Intervals(LOWER.add_suffix("_min"), UPPER.add_suffix("_max")), 3)
    saved, named = result.model.to_dict(), sw.Intervals.from_frame(as_pairs())
    assert_array_equal(sw.assign(named, sw.Model.from_dict(saved)).labels, result.labels)
    body = {"data": {"intervals": DATA.bounds.tolist(), "features": list("abc")}, "model": saved}
    assert client.post("/cluster/assign", json=body).json()["labels"] == result.labels.tolist()


def test_bins_are_intervals_and_other_objects_are_text():
    bins = pd.cut([1, 5, 9, np.nan], [0, 4, 10])
    frame = pd.DataFrame({"g": bins, "other": [object(), {1}, 1j, None], "z": [1j] * 4})
    frame = frame.assign(large=[2**80, 1, 2, 3], sparse=pd.arrays.SparseArray([0, 0, 1, 0]))
    ranges = frame.groupby("g", observed=True)["large"].agg(["min", "max"]).astype(float)
    assert sw.Intervals.from_frame(ranges).ids == ("(0, 4]", "(4, 10]")
    data = sw.Intervals.from_frame(frame, missing="drop")
    assert data.bounds.tolist() == [[[0, 4]], [[4, 10]], [[4, 10]]]
    assert IntervalKMeans(2).fit_predict(frame[["g"]].dropna()).tolist() == [0, 1, 1]


def test_a_wrong_call_names_the_function():
    with pytest.raises(TypeError, match=r"^mixture\(\) missing 1 .* 'k'"):
        sw.mixture(DATA)
    with pytest.raises(TypeError, match=r"^tune\(\) got an unexpected .* 'linkag'"):
        sw.tune(DATA, linkag=None)


class _OnPoints:
    """scikit-learn's checks give columns in no pairs, so each stands for both of its bounds."""

    def _paired(self, columns, pairs):
        return super()._paired(np.repeat(columns, 2, axis=1), [])


class KMeansOnPoints(_OnPoints, IntervalKMeans):
    pass


class TreeOnPoints(_OnPoints, IntervalAgglomerative):
    pass


@parametrize_with_checks([KMeansOnPoints(2, n_init=2), TreeOnPoints()])
def test_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)
