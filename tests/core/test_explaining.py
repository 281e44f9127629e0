import calendar
import pickle
from html.parser import HTMLParser

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import silhouette_samples

import spanwise as sw
from tests import naive
from tests.samples import each_metric, points, random_data, tolerance, with_and_without_moments

MONTHS = [month[:3] for month in calendar.month_name[1:]]
CALLS = {
    "auto": sw.auto_cluster,
    "tree": lambda data, **more: sw.hierarchical(data, k=3, **more),
    "kmeans": lambda data, **more: sw.kmeans(data, 3, adaptive="per_cluster", **more),
    "mixture": lambda data, **more: sw.mixture(data, 3, **more),
    "spectral": lambda data, **more: sw.spectral(data, 3, **more),
    "stability": lambda data, **more: sw.stability(data, 3, resamples=2, **more),
    "tune": sw.tune,
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@each_metric
@with_and_without_moments
def test_it_equals_its_twins(spec, moments):
    data, metric = random_data(40, moments=moments), sw.Metric(**spec)
    found = sw.kmeans(data, 3, metric)
    labels, explanation, objects = found.labels, found.explanation, naive.objects_of(data)
    distance, prototypes = naive.Distance(objects, **spec), naive.objects_of(found.model.prototypes)
    distances = np.array(
        [distance(x, prototypes[at]) for x, at in zip(objects, labels, strict=True)]
    )
    assert_allclose(explanation.distances, distances, atol=tolerance(spec))
    widths = silhouette_samples(sw.cdist(data, data, metric), labels, metric="precomputed")
    assert_allclose(explanation.silhouettes, widths, atol=1e-12)
    for label, typical in enumerate(explanation.typical):
        nearest = np.sort(distances[labels == label])[:3]
        assert_allclose(distances[typical], nearest, atol=tolerance(spec))
        assert (labels[typical] == label).all()
    kept = np.delete(np.arange(40), explanation.outliers)
    pairs = np.array([[naive.moments(cell) for cell in x] for x in objects])[kept]
    expected = [
        [naive.separation(list(each), list(labels[kept])) for each in part] for part in pairs.T
    ]
    assert_allclose([explanation.position_separation, explanation.width_separation], expected)


@each_call
def test_every_method_explains_its_own_clusters(call):
    data = random_data(90, groups=3)
    found = call(data, explain=True, progress=lambda _: None)
    best = getattr(found, "best", found)
    assert_allclose(found.explanation.distances, sw.assign(data, best.model).distances)
    clusters = found.cluster_frame()
    assert_array_equal(clusters["size"], np.bincount(best.labels))
    assert clusters["description"].tolist() == found.explanation.sentences
    assert_array_equal(clusters["0_upper"], best.model.prototypes.upper[:, 0])
    assert found.explanation.sentences[0] in pickle.loads(pickle.dumps(found)).report()
    if call is not sw.tune:
        assert_array_equal(found.to_frame()["silhouette"], found.explanation.silhouettes)
        assert "silhouette" not in call(data).to_frame()


def test_a_tight_clusters_strays_are_outliers_and_a_loose_ones_members_are_not():
    random, classes = np.random.default_rng(0), np.arange(400) % 2
    centres = random.normal(100 * classes[:, None], np.where(classes, 10, 0.2)[:, None], (400, 4))
    centres[[0, 2]] += 3
    found = sw.kmeans(sw.Intervals(centres, centres + 1), 2).explanation
    assert found.outliers.tolist() == [0, 2]
    assert found.distances[0] < np.median(found.distances[classes == 1])


def test_position_width_and_skew_are_told_apart():
    random, sides = np.random.default_rng(0), np.arange(200) % 2
    centres, radii, skews = random.normal(
        [[[0]], [[3]], [[0]]], [[[1]], [[0.1]], [[0.03]]], (3, 200, 4)
    )
    centres[:, 1] += 9 * sides
    radii[:, 2] += sides
    skews[:, 3] += sides / 3
    data = sw.Intervals(
        centres - radii, centres + radii, centres + skews * radii, radii / 2, features="abcd"
    )
    found = sw.Partition.from_labels(data, sides).explanation
    table = [found.position_separation, found.width_separation, found.skew_separation]
    assert_array_equal(np.round(table), np.eye(4)[1:])
    assert found.ranking[-1] == 0
    assert found.sentences[1] == (
        "Higher than most in b and d, with wide ranges in c and values near the top of the range "
        "in d."
    )


@pytest.mark.parametrize(
    ("stem", "months", "sentence"),
    [
        ("t_", [5, 6, 7], "Warmer than most from June to August, with narrow ranges."),
        ("Temp_", [11, 0, 1], "Warmer than most from December to February, with narrow ranges."),
        ("rain_", [2, 3], "Higher than most in March and April, with narrow ranges."),
        ("", range(12), "Higher than most all year, with narrow ranges."),
    ],
)
def test_a_sentence_speaks_of_months(stem, months, sentence):
    random, is_special = np.random.default_rng(0), np.arange(300) % 2
    centres = random.normal(size=(300, 12)) + 6 * np.outer(is_special, np.isin(range(12), months))
    radii = 3 - 2 * is_special[:, None]
    data = sw.Intervals(centres - radii, centres + radii, features=[stem + each for each in MONTHS])
    assert sw.kmeans(data, 2).explanation.sentences[1] == sentence


@pytest.mark.parametrize(
    ("names", "raised", "where"),
    [
        (sorted(MONTHS), ["Apr", "Aug", "Dec"], "in April, August and December"),
        (sorted(MONTHS), ["Mar", "Apr", "May"], "from March to May"),
        (MONTHS[::3], ["Jan", "Apr", "Jul"], "in January, April and July"),
        (sorted(map(str, range(12))), ["9", "10", "11"], "from x_9 to x_11"),
    ],
)
def test_a_run_of_periods_follows_time_and_not_the_columns(names, raised, where):
    sides = np.arange(200) % 2
    centres = np.random.default_rng(0).normal(9 * np.outer(sides, np.isin(names, raised)))
    data = sw.Intervals(centres, centres, features=[f"x_{name}" for name in names])
    assert sw.kmeans(data, 2).explanation.sentences[1] == f"Higher than most {where}."


def test_a_tiny_cluster_both_kinds_of_width_and_twins_are_told():
    centres, labels = np.random.default_rng(0).normal(size=(10_000, 2)), np.arange(10_000) >= 5
    centres[:5, 0] += 12
    tiny = sw.Partition.from_labels(sw.Intervals(centres, centres, features="ab"), labels)
    assert tiny.explanation.sentences[0] == "Much higher than most in a."
    radii = np.tile([[1, 3], [3, 1]], (50, 1))
    crossed = sw.kmeans(sw.Intervals(-radii, radii, features="ab"), 2).explanation.sentences[0]
    assert crossed == "Near the middle on average, with wide ranges in b and narrow ranges in a."
    steps = sw.kmeans(points(*np.repeat(range(10), 9)), 10).explanation.sentences
    assert steps[2] == "Lower than most in feature 0; on the whole above cluster 1."


def test_large_data_are_explained_from_samples_that_come_close(on_threads):
    data = random_data(30_000, 6)
    one, two = (on_threads(count, lambda: sw.kmeans(data, 5, explain=True)) for count in (1, 2))
    found, rows = one.explanation, np.arange(0, 30_000, 150)
    assert_array_equal(found.silhouettes, two.explanation.silhouettes)
    distances = sw.cdist(data, data[rows])
    means = np.array([distances[one.labels == label].mean(axis=0) for label in range(5)])
    is_own = np.arange(5)[:, None] == one.labels[rows]
    own, other = means.T[is_own.T], np.where(is_own, np.inf, means).min(axis=0)
    assert abs(found.silhouettes[rows] - (other - own) / np.maximum(own, other)).mean() < 0.03
    centres = data.bounds.mean(axis=2).T.tolist()
    expected = [naive.separation(column, one.labels.tolist()) for column in centres]
    assert_allclose(found.position_separation, expected, atol=0.02)
    assert found.typical[0][0] == np.where(one.labels == 0, found.distances, np.inf).argmin()


def test_a_tree_with_no_cut_has_nothing_to_explain():
    with pytest.raises(sw.InputError, match="explain: needs clusters"):
        sw.hierarchical(points(1, 2), explain=True)
    assert "The tree of 2 objects" in sw.hierarchical(points(1, 2)).report()


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.words = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.words += data


def test_a_report_says_which_stations_changed_cluster_in_which_year():
    keys = {"year": ["10", "9", "11", "8"] * 2, "station": "aaaabbbb"}
    page = Page(sw.kmeans(points(50, 0, 51, 1, 2, 1, 0, 2, keys=keys), 2).report())
    assert "By station: 1 of 2 changed cluster from one year to another" in page.words
    assert "a11 in 8 to 9 0 in 10 to 11" in page.words


def test_a_report_keeps_long_and_hostile_names_as_text_within_its_size():
    def names(count):
        return [f"<script>{at}</svg><b>\0" + '"&😀' * 300 for at in range(count)]

    keys = {name: names(3000) * 2 for name in names(9)} | {"year": [1] * 3000 + [2] * 3000}
    data = sw.Intervals.from_pairs(
        random_data(6000, 30).bounds, ids=names(6000), features=names(30), keys=keys
    )
    text = sw.hierarchical(data, k=400).report()
    page = Page(text)
    assert len(text.encode()) < 5e6
    assert (page.tags.count("script"), page.tags.count("b"), page.tags.count("svg")) == (1, 0, 4)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert "http" not in text.replace("http-equiv", "")


def test_two_narrow_clusters_are_told_apart():
    labels = np.minimum(np.arange(400) % 5, 3)
    radii = 3.0 ** labels[:, None] * np.random.default_rng(0).uniform(0.95, 1.05, (400, 3))
    for seed in range(6):
        centres = np.random.default_rng(seed).normal(0, 0.05, (400, 3))
        found = sw.Partition.from_labels(sw.Intervals(centres - radii, centres + radii), labels)
        assert found.explanation.sentences[1].endswith("; on the whole wider than cluster 0.")
