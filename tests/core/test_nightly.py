"""What fits no cluster, trimming, and labels that stay from one day to the next."""

import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import spanwise as sw
from spanwise.tables import aggregate
from tests.core.test_explaining import each_call
from tests.live import ROOT
from tests.samples import each_metric, points, random_data, reference_path, transformed

OPTIONS = [
    {},
    {"metric": "l1"},
    {"metric": "p_distance"},
    {"prototype": "medoid"},
    {"adaptive": "global"},
    {"adaptive": "per_cluster"},
    {"metric": "l2", "fuzziness": 1.3},
]
each_kind = pytest.mark.parametrize("options", OPTIONS, ids=str)


@each_call
def test_about_one_in_a_hundred_lies_beyond_reach_among_old_objects_and_new(call):
    data = random_data(4500, groups=3)
    found = call(data[:1500])
    model = getattr(found, "best", found).model
    for part in (data[:1500], data[1500:]):
        assigned = sw.assign(part, sw.Model.from_dict(model.to_dict()))
        assert 0.004 < len(assigned.outliers) / len(part) < 0.02
        assert assigned.warnings == []


@pytest.mark.parametrize("gaps", [0, 0.5])
def test_readings_in_fahrenheit_are_flagged_with_a_warning(gaps):
    by_month = {"date_column": "Date", "objects_per": "year", "features_per": "month"}
    data = aggregate(
        reference_path("stations/australia.csv.gz"), "Location", **by_month, missing="drop"
    ).data
    model = sw.kmeans(data, 6).model
    holes = np.where(np.arange(12) < 12 * gaps, np.nan, 1)

    def assigned(data):
        parts = (part * holes for part in (data.lower, data.upper, data.mean, data.std))
        return sw.assign(sw.Intervals(*parts, missing="keep"), model)

    wrong = assigned(transformed(data, 1.8, 32))
    assert len(wrong.outliers) == len(data)
    assert "(100%) fit no cluster" in wrong.warnings[-1]
    assert len(assigned(data).outliers) < 0.03 * len(data)


def test_one_object_is_worth_a_warning_only_if_it_lies_far_out():
    model = sw.kmeans(points(*np.linspace(-1, 1, 201)), 1).model
    near, far = (sw.assign(points(value), model) for value in (1.2, 9))
    assert (near.outliers.tolist(), near.warnings) == ([0], [])
    assert "1 of 1 object (100%) fit no cluster" in far.warnings[0]


def test_a_model_without_reach_still_assigns_and_says_that_it_cannot_flag():
    parts = sw.kmeans(points(0, 1, 9), 2).model.to_dict()
    del parts["reach"]
    found = sw.assign(points(99), sw.Model.from_dict(parts))
    assert (found.labels.tolist(), found.outliers.tolist(), found.knows_reach) == ([1], [], False)
    assert list(found.to_frame()) == ["label", "distance"]
    assert ">Outlier<" not in found.report()


def corrupted(count, how):
    bounds = random_data(count, 4, groups=4, seed=3).bounds.copy()
    rows = np.arange(3, count, 33)
    if how == "codes":
        bounds[rows] = -999
    else:
        bounds[rows, rows % 4] += np.random.default_rng(0).uniform(1e3, 1e5, (len(rows), 1))
    return sw.Intervals.from_pairs(bounds), rows


@each_kind
@pytest.mark.parametrize("how", ["codes", "typos"])
@pytest.mark.parametrize("count", [200, 10_000])
def test_trimmed_rows_take_no_cluster_and_set_no_scale(options, how, count):
    data, rows = corrupted(count, how)
    found = sw.kmeans(data, 4, trim=0.05, **options)
    sound = np.delete(np.arange(count), rows)
    assert sw.adjusted_rand(found.labels[sound], sound % 4) > 0.95
    assert len(found.trimmed) == count // 20
    assigned = sw.assign(data, found.model)
    assert_array_equal(assigned.labels, found.labels)
    if found.metric.name != "p_distance":  # under which nothing is very far
        assert set(rows) <= set(found.trimmed) & set(assigned.outliers)
        assert len(assigned.outliers) < len(rows) + 0.02 * count
    assert found.quality.silhouette > 0.2 < np.percentile(found.explanation.silhouettes, 10)
    assert not [each for each in found.warnings if "wild" in each]


def test_trimmed_prototypes_are_the_means_of_the_nearest_objects():
    data = random_data(103)
    found = sw.kmeans(data, 3, "l2", trim=0.1)
    distances = sw.cdist(data, found.model.prototypes, "l2").min(axis=1)
    kept = np.sort(distances.argsort()[:92])
    assert_array_equal(found.trimmed, np.delete(np.arange(103), kept))
    assert found.criterion == pytest.approx(np.square(distances[kept]).sum())
    for label, cluster in enumerate(found.clusters):
        assert_allclose(
            cluster.prototype, data.bounds[kept[found.labels[kept] == label]].mean(axis=0)
        )


@each_kind
@pytest.mark.parametrize("count", [300, 12_000])
def test_the_same_data_in_another_order_keep_all_labels(options, count):
    data, order = random_data(count), np.random.default_rng(0).permutation(count)
    first = sw.kmeans(data, 5, n_init=1, **options)
    model = sw.Model.from_dict(json.loads(json.dumps(first.model.to_dict())))
    second = sw.kmeans(data[order], init_model=model, prototype=options.get("prototype", "optimal"))
    assert_array_equal(second.labels, first.labels[order])
    assert second.drift.max() < 1e-4


@each_metric
def test_drift_is_the_distance_between_old_and_new_prototypes_under_the_old_scaling(spec):
    data, metric = random_data(60, groups=3), sw.Metric(**spec, scale="range")
    first = sw.kmeans(data, 3, metric)
    second = sw.kmeans(
        transformed(data, 1.01, 0.1, slice(None, None, -1)), 3, init_model=first.model
    )
    assert_array_equal(second.labels[::-1], first.labels)
    assert_array_equal(second.model.scaling, first.model.scaling)
    assert_allclose(second.drift, sw.assign(second.model.prototypes, first.model).distances)


def test_most_machines_keep_their_label_from_one_day_to_the_next():
    one, two = (
        aggregate(reference_path(f"stations/cpu_{day}.csv.gz"), "machine", features_by="hour").data
        for day in (20110411, 20110412)
    )
    first = sw.kmeans(one, 8)
    frames = first.to_frame(), sw.kmeans(two, init_model=first.model).to_frame()
    before, after = (frame["label"] for frame in frames)
    assert (before - after).dropna().eq(0).mean() > 0.6


def test_a_cluster_that_has_lost_its_members_is_told():
    model = sw.kmeans(points(0, 1, 50, 51, 100, 101), 3).model
    found = sw.kmeans(points(100, 101, 0, 1, 3), init_model=model)
    assert found.labels[:3].tolist() == [2, 2, 0]
    assert "cluster 1." in found.warnings[0]


def test_a_corrupt_row_that_takes_a_cluster_is_told():
    data = random_data(300, groups=3)
    bounds = data.bounds.copy()
    bounds[2] = 9999
    found = sw.kmeans(sw.Intervals.from_pairs(bounds), init_model=sw.kmeans(data, 3).model)
    assert "moved beyond its old reach" in found.warnings[0]


@pytest.mark.parametrize("fuzziness", [None, 1.2])
def test_autos_model_starts_a_run_on_data_with_moments(fuzziness):
    data = transformed(random_data(300, groups=3, moments=True, seed=1), shift=20)
    first = sw.auto_cluster(data)
    second = sw.kmeans(data, init_model=first.model, fuzziness=fuzziness)
    assert (second.stop_reason, second.warnings) == ("converged", [])
    assert_array_equal(second.labels, first.labels)
    assert_allclose(second.model.prototypes.std, first.model.prototypes.std, rtol=0.02)


def test_copies_do_not_shrink_the_reach():
    data = points(*[0] * 800, *[1] * 170, *[2] * 30, *np.linspace(28, 32, 300))
    assert len(sw.assign(data, sw.kmeans(data, 2).model).outliers) <= 13


@pytest.mark.parametrize("seed", range(8))
def test_trimming_finds_nearly_as_many_corrupt_rows_as_its_share(seed):
    bounds = random_data(3000, 4, groups=3, seed=3).bounds.copy()
    bounds[:120] = 9999
    found = sw.kmeans(sw.Intervals.from_pairs(bounds), 3, trim=0.05, seed=seed)
    assert set(range(120)) <= set(found.trimmed)
    assert "Left out for wild cells: 120 objects" in found.report()


def test_autos_model_flags_a_width_that_its_metric_does_not_feel():
    random = np.random.default_rng(0)
    centres, radii = random.normal(0, 10, (600, 4)), random.uniform(0.9, 1.1, (600, 4))
    radii *= np.tile([0.5, 1, 2], 200)[:, None]
    found = sw.auto_cluster(sw.Intervals(centres - radii, centres + radii))
    assert "these clusters differ in width" in found.report()
    assert len(sw.assign(sw.Intervals(centres - 8, centres + 8), found.model).outliers) == 600


def test_features_are_matched_to_the_model_by_name():
    data = sw.Intervals.from_pairs(random_data(50).bounds, features="abc")
    first, turned = (
        sw.kmeans(data, 3),
        sw.Intervals.from_pairs(data.bounds[:, ::-1], features="cba"),
    )
    assert_array_equal(sw.kmeans(turned, init_model=first.model).labels, first.labels)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 3}, "k: must be that of init_model, 2"),
        ({"metric": "l1"}, "metric: must be that of init_model"),
        ({"init": [0, 1]}, "init: cannot be given with init_model"),
        ({"init_model": None}, "k: is missing"),
        ({"trim": 0.6}, "trim: must be"),
    ],
)
def test_what_goes_against_the_model_is_refused(options, message):
    data = points(0, 1, 9)
    with pytest.raises(sw.InputError, match=message):
        sw.kmeans(data, **{"init_model": sw.kmeans(data, 2).model} | options)


def test_the_nightly_example(tmp_path):
    command = [sys.executable, ROOT / "examples/nightly.py", tmp_path / "model.json"]
    lines = subprocess.check_output(command, text=True).splitlines()
    assert lines[2].startswith("2: Much cooler than most all year")
    assert lines[3:6] == [
        "labels: 0 0 0 1 1 1 2 2 1",
        "flagged: Summit 3_2023",
        "labels: 0 0 0 1 1 1 2 2",
    ]
    assert len(json.loads((tmp_path / "model.json").read_text())["reach"]) == 3


def around(centres, radii=1.0):
    return sw.Intervals(centres - radii, centres + radii)


def three_clouds(count, seed=0):
    noise = np.random.default_rng(seed).normal(size=(count, 4))
    return 10 * np.eye(3, 4)[np.arange(count) % 3] + noise


@pytest.mark.parametrize("jitter", [0, 1e-6])
def test_copies_in_one_cluster_do_not_stretch_the_reach_of_a_small_one(jitter):
    centres = np.random.default_rng(0).normal(size=(1090, 4))
    centres[:600] *= jitter
    centres[1000:] += 30
    assert_allclose(sw.kmeans(around(centres), 2, "l2").model.reach, 5, rtol=0.2)


@pytest.mark.parametrize(("copies", "others"), [(900, 100), (970, 30), (72, 18), (54, 36)])
@pytest.mark.parametrize("options", [{}, {"metric": "l1"}, {"prototype": "medoid"}], ids=str)
def test_a_cluster_that_is_mostly_copies_reaches_its_other_members(copies, others, options):
    centres = np.random.default_rng(0).normal(size=(copies + others + 500, 4))
    centres[:copies] = 0
    centres[-500:] += 30
    found = sw.assign(around(centres), sw.kmeans(around(centres), 2, **options).model)
    assert len(found.outliers) < 0.02 * len(centres)


def test_trimming_finds_a_sixth_of_identical_corrupt_rows_from_any_seed():
    centres = three_clouds(3000)
    centres[:501] = -999
    for seed in range(20):
        found = sw.kmeans(around(centres), 3, trim=0.2, seed=seed)
        assert sw.adjusted_rand(found.labels[501:], np.arange(501, 3000) % 3) == 1


@pytest.mark.parametrize(("count", "value"), [(75, 9999), (24, 40)])
def test_trimmed_rows_that_lie_apart_do_not_swamp_the_silhouettes(count, value):
    centres = three_clouds(600)
    centres[np.arange(count), np.arange(count) % 4] = value
    found = sw.kmeans(around(centres), 3, trim=0.2, explain=True)
    assert found.quality.silhouette > 0.6
    assert found.explanation.silhouettes[count:].min() > 0


def test_mild_drift_does_not_hide_far_outliers_from_the_warning():
    model, centres = sw.kmeans(around(three_clouds(900)), 3).model, three_clouds(3000, seed=7)
    centres[:75] += 1000
    assert "75 of them at over twice" in sw.assign(around(centres + 0.7), model).warnings[0]


def test_autos_model_of_one_exact_width_flags_another():
    centres = np.random.default_rng(0).normal(0, 10, (600, 4))
    centres[::2] += 100
    model = sw.auto_cluster(around(centres)).model
    assert len(sw.assign(around(centres, 8), model).outliers) == 600
    assert len(sw.assign(around(centres, 1.05), model).outliers) < 12
    of_points = sw.auto_cluster(around(centres, 0)).model
    assert len(sw.assign(around(centres, 3), of_points).outliers) == 600


def test_corrupt_rows_among_copies_are_outliers():
    centres = three_clouds(900)
    centres[::3] = [50, 0, 0, 0]
    centres[:15:3, 3] = [20, 22, 24, 26, 28]
    assert sw.kmeans(around(centres), 3, "l1").explanation.outliers.tolist() == [0, 3, 6, 9, 12]


def test_copies_at_the_edge_of_a_cluster_lie_within_its_reach():
    centres = three_clouds(900)
    centres[:240:3] = [10, 0, 0, 6]
    assert len(sw.assign(around(centres), sw.kmeans(around(centres), 3).model).outliers) < 12
