import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import spanwise as sw
from spanwise.tables import aggregate
from tests import naive, shapes_of_data
from tests.samples import points, random_data, reference_path, transformed


def drawn(make, seed=0):
    return make(np.random.default_rng(seed))


def touching(count=300, **more):
    """Skewed and correlated, with no gap."""
    data = random_data(count, 4, **more)
    shared = np.random.default_rng(1).gamma(2, 2, (count, 1))
    return transformed(data, shift=shared * [1, -1, 1, 2])


@pytest.mark.parametrize("make", shapes_of_data.CLOUDS)
def test_one_cloud_is_one_cluster(make):
    for seed in range(4):
        found = sw.auto_cluster(drawn(make, seed))
        assert (found.k, found.stability.tolist(), found.labels.any()) == (1, [1], False)
        assert found.method.startswith("No groups")
        assert len(found.alternatives) == 3


@pytest.mark.parametrize("make", shapes_of_data.GROUPS)
@pytest.mark.parametrize("seed", range(3))
def test_clear_groups_are_found_with_and_without_k(make, seed):
    data = drawn(make, seed)
    k = len(set(data.classes))
    for found in (sw.auto_cluster(data), sw.auto_cluster(data, k)):
        assert found.k == k
        assert found.quality.adjusted_rand > 0.97
        assert found.stability.min() > 0.8


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (shapes_of_data.groups_by_width, "differ in width:"),
        (shapes_of_data.groups_by_skew, "differ in skew:"),
        (shapes_of_data.twenty_five_groups, "differ in position:"),
    ],
)
def test_it_says_what_the_groups_differ_in(make, words):
    assert words in sw.auto_cluster(drawn(make)).method


def test_a_mistyped_object_is_named_and_labelled_by_its_other_cells():
    data = drawn(shapes_of_data.groups_with_a_typo)
    found = sw.auto_cluster(data)
    assert found.quality.adjusted_rand == 1
    assert "1 object lay far from all others, and had no say in the groups: 7." in found.warnings[0]


def around(centres, radius=1):
    return sw.Intervals(centres - radius, centres + radius)


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize(("count", "far"), [(100, 3), (100, 4), (100, 5), (50_000, 50)])
def test_a_few_far_objects_together_are_a_group(count, far):
    centres = normal(count + far, 3)
    centres[count:] += 50
    assert np.bincount(sw.auto_cluster(around(centres)).labels).tolist() == [count, far]


@pytest.mark.parametrize("count", [100, 50_000])
@pytest.mark.parametrize("wild", [[500], [300, 301], [200, 400, 700, 999]])
def test_scattered_wild_cells_are_named_and_move_no_prototype(count, wild):
    centres = normal(count, 3)
    centres[: len(wild), 0] = wild
    found = sw.auto_cluster(around(centres))
    assert found.k == 1
    assert f"groups: {', '.join(map(str, range(len(wild))))}" in found.warnings[0]
    assert found.clusters[0].prototype[0, 0] == pytest.approx(
        centres[len(wild) :, 0].mean() - 1, abs=1e-3
    )


@pytest.mark.parametrize(("sizes", "apart"), [([200, 200], 4), ([1800, 200], 4.5), ([300] * 3, 4)])
def test_groups_that_touch_along_one_feature_are_found(sizes, apart):
    classes = np.repeat(range(len(sizes)), sizes)
    centres = normal(len(classes), 8)
    centres[:, 3] += apart * classes
    found = sw.auto_cluster(around(centres))
    assert found.k == len(sizes)
    assert sw.accuracy(found.labels, classes) > 0.94


def test_many_identical_objects_are_a_group():
    centres = 50 + 5 * normal(200, 4)
    centres[:80] = 0
    data = around(centres, centres / 20)
    for labels in (sw.auto_cluster(data).labels, sw.tune(data).best.labels):
        assert np.bincount(labels).tolist() == [80, 120]


def test_a_far_clump_that_k_leaves_no_room_for_drags_no_prototype():
    centres = 10 * np.eye(3, 4)[np.arange(600) % 3] + normal(600, 4)
    centres[:8] = 5000
    assert max(each.prototype.max() for each in sw.auto_cluster(around(centres), 3).clusters) < 12


def test_each_copy_of_a_stray_is_one():
    found = sw.auto_cluster(around(np.r_[np.full((3, 4), 9999), normal(150, 4)]))
    assert found.warnings[0].startswith("3 objects lay far")
    assert abs(found.clusters[0].prototype).max() < 2


@pytest.mark.parametrize(("count", "wild"), [(1500, 20), (30_000, 20), (30_000, 200)])
def test_many_wild_cells_take_no_cluster(count, wild):
    random, classes = np.random.default_rng(0), np.arange(count) % 3
    centres = 10 * np.eye(3, 4)[classes] + normal(count, 4)
    places = random.choice(count, wild, replace=False), random.integers(4, size=wild)
    centres[places] = random.uniform(1e3, 1e5, wild)
    found = sw.auto_cluster(around(centres))
    assert (found.k, sw.accuracy(found.labels, classes) > 0.99) == (3, True)
    assert max(cluster.prototype.max() for cluster in found.clusters) < 12


def test_rings_are_groups():
    classes, turns = np.arange(600) % 2, np.linspace(0, 2 * np.pi, 600)
    radii = 1 + 2 * classes[:, None] + normal(600, 1) / 10
    data = around(radii * np.c_[np.cos(turns), np.sin(turns)])
    assert sw.accuracy(sw.auto_cluster(data).labels, classes) == 1
    assert sw.tune(data, method="spectral").best.k > 1


def with_one_half(centres):
    centres[0, 0] += 0.5
    return centres


@pytest.mark.parametrize(
    "data",
    [
        around(with_one_half(normal(300, 2).round())),
        around(normal(300, 2).round(), 0.05),
        around(normal(300, 2).round(), np.random.default_rng(1).random((300, 2))),
        around((((2 * normal(1000, 2)).round() - 32) / 1.8).round(1)),
        around(normal(300, 4), np.random.default_rng(1).integers(1, 3, (300, 4))),
        around(normal(100, 4).repeat(3, axis=0)),
        around(normal(100, 4).repeat(6, axis=0)),
    ],
)
def test_neither_rounding_nor_duplicates_make_groups(data):
    assert sw.auto_cluster(data).k == sw.tune(data).best.k == 1


def test_it_says_when_there_may_be_more_groups_than_it_looks_for():
    centres = np.tile(40 * normal(130, 6), (10, 1)) + normal(1300, 6)
    assert "There may be more groups" in sw.auto_cluster(around(centres)).warnings[0]


def test_australia_has_regions_that_keep_their_stations():
    by_month = {"date_column": "Date", "objects_per": "year", "features_per": "month"}
    path = reference_path("stations/australia.csv.gz")
    data = aggregate(path, "Location", **by_month, missing="neighbors").data
    labels, stations = sw.auto_cluster(data).labels, np.array(data.keys["Location"])
    years = {name: np.bincount(labels[stations == name]) for name in set(stations)}
    assert sum(counts.max() for counts in years.values()) > 0.9 * len(data)
    regions = [
        ["Darwin", "Cairns", "Katherine", "Townsville"],
        ["Sydney", "Wollongong", "CoffsHarbour"],
        ["AliceSprings", "Woomera", "Cobar"],
        ["Hobart", "Ballarat", "Launceston"],
        ["MountGinini"],
    ]
    found = [{years[name].argmax() for name in region} for region in regions]
    assert [len(each) for each in found] == [1] * 5
    assert len(set.union(*found)) == 5


def test_it_never_reads_the_classes_and_ignores_order_and_units():
    data, order = touching(), np.random.default_rng(0).permutation(300)
    found = sw.auto_cluster(data)
    assert found.method.startswith("Groups that touch")
    classed = sw.Intervals.from_pairs(data.bounds, classes=order % 7)
    assert sw.auto_cluster(classed).model.to_dict() == found.model.to_dict()
    assert sw.adjusted_rand(sw.auto_cluster(data[order]).labels, found.labels[order]) == 1
    converted = transformed(data, np.array([1e-20, 1, 1e40, 1.8]), np.array([0, 1e6, 0, 32]))
    assert sw.adjusted_rand(sw.auto_cluster(converted).labels, found.labels) > 0.98


def test_the_reply_is_the_same_on_any_number_of_threads():
    script = (
        "import hashlib, pickle, sys, spanwise as sw\n"
        "from tests.core.test_auto import touching\n"
        "sw.set_threads(int(sys.argv[1]))\n"
        "found = sw.auto_cluster(touching(20_000), ks=[3, 4])\n"
        "parts = found.labels.tolist(), found.stability.tolist(), found.model.to_dict()\n"
        "print(hashlib.sha256(repr(parts).encode()).hexdigest())"
    )
    one, two = (
        subprocess.check_output(
            ["env", f"OPENBLAS_NUM_THREADS={n}", sys.executable, "-c", script, n]
        )
        for n in "12"
    )
    assert one == two != b""


@pytest.mark.parametrize("data", [touching(), random_data(180, groups=6, seed=3)])
def test_an_alternative_is_what_its_k_gives(data):
    found = sw.auto_cluster(data)
    for k, method, silhouette in found.alternatives:
        asked = sw.auto_cluster(data, k)
        assert (asked.k, asked.method) == (k, method)
        assert k != found.k
        assert asked.quality.silhouette == pytest.approx(silhouette)


def test_it_keeps_to_the_ks_that_it_is_given():
    groups, cloud = drawn(shapes_of_data.groups_with_a_typo), random_data(100)
    assert [sw.auto_cluster(groups, ks=ks).k for ks in ([3, 5, 9], [2, 3], [7], [1])] == [
        5,
        3,
        7,
        1,
    ]
    assert sw.auto_cluster(cloud, ks=[1, 4]).k == 1
    assert "merely cut up" in sw.auto_cluster(cloud, ks=[3, 4]).warnings[0]


def test_large_data_are_chosen_on_a_sample_and_all_are_labelled():
    data = random_data(60_000, 6, groups=7)
    found = sw.auto_cluster(data)
    assert sw.adjusted_rand(found.labels, np.arange(60_000) % 7) > 0.99
    assert_array_equal(sw.assign(data, found.model).labels, found.labels)


def test_a_k_that_only_rare_objects_allow_is_met():
    assert np.bincount(sw.auto_cluster(points(*[0] * 30_000, 5, 9), 3).labels).tolist() == [
        30_000,
        1,
        1,
    ]


@pytest.mark.parametrize(
    ("values", "k"), [([7], 1), ([1, 2], 1), ([5] * 40, 1), ([0, 9] * 20, 2), ([0, 1, 8], 2)]
)
def test_few_objects_and_copies_get_a_plain_answer(values, k):
    assert sw.auto_cluster(points(*values)).k == k


@pytest.mark.parametrize("moments", [False, True])
def test_the_model_labels_new_objects_with_gaps_as_its_twin_does(moments):
    model = json.loads(json.dumps(sw.auto_cluster(touching(moments=moments), 4).model.to_dict()))
    new = touching(40, seed=1, moments=moments)
    cells = np.where(np.arange(160).reshape(40, 4) % 7 == 0, np.nan, 1)
    parts = [part * cells for part in (new.lower, new.upper, new.mean, new.std) if part is not None]
    new = sw.Intervals(*parts, missing="keep")
    expected = [naive.discriminant(x, model["discriminant"]) for x in naive.objects_of(new)]
    assert sw.assign(new, sw.Model.from_dict(model)).labels.tolist() == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 2, "ks": [2]}, "ks: cannot be given together with k"),
        ({"ks": []}, "ks: must have 1 to"),
        ({"k": 5}, "k: is more than the number of objects"),
        ({"ks": [2, 4]}, "ks: is too large.*3 distinct"),
    ],
)
def test_what_has_no_meaning_is_refused(options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.auto_cluster(points(1, 2, 3, 3), **options)


@pytest.mark.parametrize("change", [{"noise": [0] * 8}, {"factors": []}, {"limits": "x"}])
def test_a_damaged_model_is_refused(change):
    parts = sw.auto_cluster(points(1, 2, 8, 9)).model.to_dict()
    with pytest.raises(sw.InputError, match=f"model.discriminant.{next(iter(change))}: must be"):
        sw.Model.from_dict(parts | {"discriminant": parts["discriminant"] | change})


def test_three_mistyped_cells_among_few_objects_are_all_set_aside():
    centres = 20 + 10 * np.eye(3, 4)[np.arange(24) % 3] + normal(24, 4)
    centres[[0, 1, 2], [0, 1, 2]] *= 100
    found = sw.auto_cluster(around(centres))
    assert "no say in the groups: 0, 1, 2." in found.warnings[0]
    assert sw.adjusted_rand(found.labels[3:], np.arange(21) % 3) == 1


@pytest.mark.parametrize("seed", range(4))
def test_a_far_trio_does_not_shatter_the_groups_of_few_objects(seed):
    random = np.random.default_rng(0)
    centres = 20 + 10 * np.eye(3, 4)[np.arange(30) % 3] + random.normal(size=(30, 4))
    centres[:3] = 100 + np.random.default_rng(9).normal(size=(3, 4))
    assert sw.auto_cluster(around(centres, random.uniform(0.5, 1.5, (30, 4))), seed=seed).k == 4
