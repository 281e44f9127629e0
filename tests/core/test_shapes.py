import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import squareform

import spanwise as sw
from tests import naive
from tests.samples import random_data

RANDOM = np.random.default_rng(0)
RATIOS = np.r_[1e-12, 1e-6, 1e-3, 0.25, 0.5, 0.999, 1 - 1e-6, RANDOM.random(25)]


def spans(name, params, ratios):
    """Beside a feature of another shape, so that every shape is looked up in its curve."""
    upper = np.c_[ratios, np.ones(len(ratios))]
    metric = sw.Metric("p_distance", alpha=1, feature_pdfs=[sw.Shape(name, params), "laplace"])
    return sw.cdist(sw.Intervals([[0, 0]], [[1, 1]]), sw.Intervals(0 * upper, upper), metric)[0]


@pytest.mark.parametrize(
    ("name", "params", "expected"),
    [
        ("uniform", None, 0.8),
        ("normal", None, 0.6471153),
        ("triangular", None, 0.6666667),
        ("laplace", None, 0.5349922),
        ("beta", None, 0.7005136),
        ("histogram", [4, 3, 2, 1], 0.76),
    ],
)
def test_known_spans(name, params, expected):
    assert spans(name, params, [0.2]) == pytest.approx([expected], abs=1e-7)
    assert spans(name, params, [1, 0]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("name", "params"),
    [(name, None) for name in ("normal", "triangular", "laplace")]
    + [("beta", ab) for ab in [(2, 5), (1, 1), (1, 3), (0.5, 0.5), (0.3, 4), (0.9, 0.2), (1.01, 9)]]
    + [("beta", ab) for ab in [(0.05, 0.05), (60, 90)]]
    + [("histogram", bins) for bins in [(1,), (4, 3, 2, 1), (1, 0, 0, 1), (0, 0, 1), (9, 1e-9, 1)]]
    + [("histogram", tuple(RANDOM.random(count) ** 4)) for count in (10, 64)],
    ids=lambda value: str(value)[:20],
)
def test_spans_equal_the_integral(name, params):
    steps = 2000 if name == "histogram" else 20_000
    expected = [1 - naive.integrated_area(name, params, ratio, steps) for ratio in RATIOS]
    assert_allclose(spans(name, params, RATIOS), expected, rtol=0, atol=3e-7)


@pytest.mark.parametrize("name", ["uniform", "normal", "triangular", "laplace"])
def test_curves_keep_closed_forms_to_ten_digits(name):
    ratios = np.r_[np.logspace(-30, 0, 2000), np.linspace(0, 1, 2000)]
    expected = [1 - naive.shared_area(name, ratio, 1) for ratio in ratios]
    assert_allclose(spans(name, None, ratios), expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("params", [(0.01, 0.01), (0.01, 1e4), (1e4, 0.01), (1e4, 1e4), (1, 1e4)])
def test_the_most_extreme_betas_give_an_area(params):
    found = spans("beta", params, np.linspace(0, 1, 500))
    assert ((found >= 0) & (found <= 1 + 1e-7)).all()
    assert_allclose(found, spans("beta", params[::-1], np.linspace(0, 1, 500)), atol=1e-6)


def test_each_feature_has_its_own_shape_and_mean():
    shapes = [{"name": "beta", "params": (3, 1.5)}, {"name": "normal"}]
    shapes += [{"name": "histogram", "params": (1, 0, 5)}, shapes[0]]
    spec, data = {"name": "p_distance", "feature_pdfs": shapes}, random_data(9, 4, zero_widths=0.2)
    expected = naive.matrix(*[naive.objects_of(data)] * 2, **spec)
    assert_allclose(squareform(sw.pdist(data, sw.Metric(**spec))), expected, atol=1e-6)


def test_estimated_is_the_first_data_sets_histograms():
    bins = [[5, 1], [1, 2, 3], [1]]
    data, other = random_data(9, histograms=bins), random_data(4, seed=1)
    given = sw.Metric("p_distance", feature_pdfs=[sw.Shape("histogram", each) for each in bins])
    expected = sw.cdist(data, other, given)
    for options in ({"pdf": "estimated"}, {"feature_pdfs": ["estimated"] * 3}):
        assert_array_equal(sw.cdist(data, other, sw.Metric("p_distance", **options)), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pdf": "estimated"}, "data.histograms: is missing.*uniform, normal, triangular"),
        ({"pdf": "histogram"}, "pdf: histogram needs bin weights.*feature_pdfs"),
        ({"feature_pdfs": ["normal"]}, "feature_pdfs: has 1 entries. Give 3"),
        ({"feature_pdfs": []}, "feature_pdfs: has 0 entries"),
        ({"feature_pdfs": ["gauss"]}, r"feature_pdfs\[0\].name.*Use one of"),
        ({"feature_pdfs": [{"name": "normal", "params": [1]}]}, "normal has no params"),
        ({"feature_pdfs": [{"name": "beta", "params": [0, 1]}]}, r"must be \[a, b\]"),
        ({"feature_pdfs": [{"name": "histogram"}]}, "1 to 256 equal bins"),
        ({"feature_pdfs": [{"name": "histogram", "params": [0, 0]}]}, "no weight above 0"),
    ],
)
def test_a_shape_that_cannot_be_had_is_refused(options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.pdist(random_data(3), sw.Metric("p_distance", **options))
