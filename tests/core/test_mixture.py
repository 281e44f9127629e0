import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.linalg import block_diag
from sklearn.mixture import GaussianMixture

import spanwise as sw
from tests import naive
from tests.samples import points, random_data, transformed, with_and_without_moments

WIDTHS = {"diagonal": 1, "by_feature": 2, "tied": 6, "full": 6}
each_covariance = pytest.mark.parametrize("covariance", WIDTHS)
each_spread = pytest.mark.parametrize("spread", ["plain", "log"])


def columns_of(data, spread="plain"):
    pairs = np.array([[naive.moments(cell) for cell in x] for x in naive.objects_of(data)])
    if spread == "log":
        pairs[..., 1] = np.log(pairs[..., 1])
    return pairs.reshape(len(data), -1)


def first_labels(data, init):
    return sw.cdist(data, data[init]).argmin(axis=1)


def in_label_order(memberships):
    return memberships[:, list(dict.fromkeys(memberships.argmax(axis=1)))]


@each_covariance
@each_spread
@with_and_without_moments
def test_it_equals_its_twin(covariance, spread, moments):
    data, init = random_data(60, moments=moments), [0, 1, 2]
    found = sw.mixture(data, 3, covariance=covariance, spread=spread, init=init, max_iter=4, tol=0)
    form = WIDTHS[covariance], covariance == "tied", 1
    expected = naive.mixture(columns_of(data, spread), first_labels(data, init), *form, 4)
    assert_allclose(found.memberships, in_label_order(expected), atol=1e-8)
    assert (found.stop_reason, "max_iter" in found.warnings[0]) == ("max_iter", True)


@pytest.mark.parametrize(("ours", "theirs"), [("diagonal", "diag"), ("tied",) * 2, ("full",) * 2])
def test_it_agrees_with_scikit_learn_from_the_same_start(ours, theirs):
    data, init = random_data(9000, moments=True, groups=2), [0, 1, 2]
    columns, labels = columns_of(data), first_labels(data, init)

    class FromLabels(GaussianMixture):
        def _initialize_parameters(self, points, random_state, xp=None):
            self._initialize(points, np.eye(3)[labels])

    peer = FromLabels(3, covariance_type=theirs).fit(columns)
    found = sw.mixture(data, 3, covariance=ours, shrinkage=0, init=init)
    assert_allclose(found.memberships, in_label_order(peer.predict_proba(columns)), atol=2e-3)
    assert found.bic == pytest.approx(peer.bic(columns), rel=1e-5)
    assert found.iterations == peer.n_iter_


@each_covariance
def test_the_bic_is_least_at_the_true_k(covariance):
    random = np.random.default_rng(0)
    centres = 9 * np.eye(3)[np.arange(600) % 3] + random.normal(size=(600, 3))
    radii = random.normal(2, 0.2, centres.shape)
    data = sw.Intervals(centres - radii, centres + radii)
    assert np.argmin([sw.mixture(data, k, covariance=covariance).bic for k in range(1, 6)]) == 2


@pytest.mark.parametrize("width", [0, 0.1])
def test_widths_that_never_vary_add_nothing_to_the_bic(width):
    values = np.random.default_rng(0).normal(50, 7, (99, 1))
    likelihood = stats.norm(values.mean(), values.std()).logpdf(values).sum()
    found = sw.mixture(sw.Intervals(values, values + width), 1)
    assert found.bic == pytest.approx(2 * np.log(99) - 2 * likelihood)


def test_it_finds_groups_that_differ_only_in_width():
    random, classes = np.random.default_rng(0), np.arange(200) % 2
    centres, radii = (
        random.normal(0, 20, (200, 2)),
        random.normal(1 + classes[:, None], 0.1, (200, 2)),
    )
    assert_array_equal(
        sw.mixture(sw.Intervals(centres - radii, centres + radii), 2).labels, classes
    )


@each_covariance
@each_spread
def test_widths_in_whole_numbers_do_not_take_the_components(covariance, spread):
    random, classes = np.random.default_rng(0), np.arange(200) % 2
    lower = random.normal(30 * classes, 4)[:, None].round()
    data = sw.Intervals(lower, lower + random.integers(5, 7, lower.shape))
    assert_array_equal(sw.mixture(data, 2, covariance=covariance, spread=spread).labels, classes)


@pytest.mark.parametrize("seed", range(4))
def test_nor_do_two_exact_widths_around_real_centres(seed):
    random, classes = np.random.default_rng(seed), np.arange(300) % 3
    centres = 6 * np.eye(3, 2)[classes] + random.normal(size=(300, 2))
    radii = random.integers(1, 3, centres.shape) / 2
    found = sw.mixture(sw.Intervals(centres - radii, centres + radii), 3)
    assert sw.accuracy(found.labels, classes) > 0.97


@each_covariance
def test_more_features_than_objects_are_no_trouble(covariance):
    found = sw.mixture(random_data(12, 40, groups=3), 3, covariance=covariance)
    assert_array_equal(found.labels, np.arange(12) % 3)


@each_covariance
def test_units_and_threads_change_nothing(covariance, on_threads):
    data = random_data(20_000, groups=3)
    one, two = (on_threads(n, lambda: sw.mixture(data, 4, covariance=covariance)) for n in (1, 2))
    assert one.model.to_dict() == two.model.to_dict()
    moved = sw.mixture(transformed(data, 1e-30, 1e-27), 4, covariance=covariance)
    assert_allclose(moved.memberships, one.memberships, atol=1e-6)


@each_covariance
def test_an_object_with_a_gap_gets_the_probabilities_of_its_other_features(covariance):
    data = random_data(90, moments=True)
    model = sw.mixture(data, 3, covariance=covariance).model
    bounds, parts = data.bounds.copy(), model.mixture
    bounds[::2, 0] = np.nan
    found = sw.assign(sw.Intervals.from_pairs(bounds, data.mean, data.std, missing="keep"), model)
    columns = (columns_of(data) - parts.origin.ravel()) / parts.unit.ravel()
    width, densities = WIDTHS[covariance], []
    for label in range(3):
        blocks = parts.covariances[label % len(parts.covariances)].reshape(-1, width, width)
        normal = stats.multivariate_normal(parts.means[label, 2:], block_diag(*blocks)[2:, 2:])
        densities.append(parts.shares[label] * normal.pdf(columns[::2, 2:]))
    assert_allclose(found.memberships[::2], (densities / np.sum(densities, axis=0)).T, atol=1e-9)
    assert_allclose(found.memberships[1::2], sw.assign(data, model).memberships[1::2])


def test_a_logarithm_refuses_cells_with_no_spread():
    with pytest.raises(sw.InputError, match=r"intervals\[0\]\[0\].*Use spread plain"):
        sw.mixture(points(1, 2, 3), 2, spread="log")
    model = sw.mixture(random_data(20, 1), 2, spread="log").model
    with pytest.raises(sw.InputError, match="no spread"):
        sw.assign(points(1), model)


@pytest.mark.parametrize("method", [sw.mixture, sw.auto_cluster])
def test_a_model_needs_moments_only_if_it_read_them(method):
    rich, plain = random_data(20, moments=True), random_data(20)
    with pytest.raises(sw.InputError, match=r"data\.mean: is missing, and the model reads it"):
        sw.assign(plain, method(rich, 2).model)
    found = method(plain, 2)
    assert_array_equal(sw.assign(rich, found.model).labels, found.labels)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"covariances": [[[-1]] * 6] * 2}, "model.mixture.covariances: must be positive"),
        ({"covariances": [[1]]}, "model.mixture.covariances: must be 2 x 6 x 6"),
        ({"shares": [0, 1]}, "model.mixture.shares"),
        ({"means": None}, "model.mixture.means"),
        ({"mean": 1}, "'mean' is not known"),
    ],
)
def test_a_damaged_model_is_refused(change, message):
    parts = sw.mixture(random_data(20), 2).model.to_dict()
    with pytest.raises(sw.InputError, match=message):
        sw.Model.from_dict(parts | {"mixture": parts["mixture"] | change})
