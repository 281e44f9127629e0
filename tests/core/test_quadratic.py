"""k-means and fuzzy c-means under adaptive quadratic distances."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import spanwise as sw
from tests import naive
from tests.samples import random_data

each_kind = pytest.mark.parametrize("adaptive", ["quadratic_global", "quadratic_per_cluster"])
hard_and_fuzzy = pytest.mark.parametrize("fuzziness", [None, 2])


def slanted_groups(count, seed=0):
    """Two long, thin groups, side by side."""
    random, classes = np.random.default_rng(seed), np.arange(count) % 2
    along, across = random.normal(0, 10, count), random.normal(4 * classes, 0.4)
    centres, radii = np.c_[along + across, along - across], random.uniform(0.5, 1, (count, 2))
    return sw.Intervals(centres - radii, centres + radii, classes=classes)


@each_kind
@hard_and_fuzzy
@pytest.mark.parametrize("name", ["l2", "wasserstein", "mu_sigma_l2"])
def test_it_equals_its_twin(adaptive, fuzziness, name):
    data, init = random_data(60, 3, moments=True, groups=3), [0, 1, 2]
    vectors = {
        "l2": (data.lower, data.upper),
        "wasserstein": (data.bounds.mean(axis=2), (data.upper - data.lower) / 12**0.5),
        "mu_sigma_l2": (data.mean, data.std),
    }[name]
    shares, criterion, matrices = naive.quadratic_kmeans(
        *vectors, init, adaptive == "quadratic_global", fuzziness, 6
    )
    found = sw.kmeans(data, 3, name, adaptive=adaptive, fuzziness=fuzziness, init=init, max_iter=6)
    order = list(dict.fromkeys(shares.argmax(axis=1)))
    assert found.labels.tolist() == naive.renumber(shares.argmax(axis=1).tolist())
    assert_allclose(found.criterion, criterion)
    assert_allclose(found.matrices, np.array(matrices)[order], atol=1e-8)
    if fuzziness:
        assert_allclose(found.memberships, shares[:, order], atol=1e-9)


@each_kind
@hard_and_fuzzy
@pytest.mark.parametrize("count", [300, 9000])
def test_it_finds_slanted_groups_that_plain_kmeans_cuts_across(adaptive, fuzziness, count):
    data = slanted_groups(count)
    found = sw.kmeans(data, 2, adaptive=adaptive, fuzziness=fuzziness)
    assert sw.adjusted_rand(found.labels, data.classes) == 1
    assert sw.adjusted_rand(sw.kmeans(data, 2).labels, data.classes) < 0.1
    assert_allclose(np.linalg.det(found.matrices), 1)


def singular_data():
    plain = random_data(40, 3, groups=2).bounds
    yield random_data(9, 30)
    yield sw.Intervals.from_pairs(np.concatenate([plain, plain[:, :1] + plain[:, 1:2]], axis=1))
    yield sw.Intervals.from_pairs(np.concatenate([plain, np.ones((40, 1, 2))], axis=1))
    yield sw.Intervals.from_pairs(plain.round())[np.arange(40) % 5]


@each_kind
@hard_and_fuzzy
@pytest.mark.parametrize("data", [random_data(80, 4), *singular_data()])
def test_j_never_rises_and_the_determinant_is_1_even_if_the_scatter_is_singular(
    adaptive, fuzziness, data
):
    options = {"adaptive": adaptive, "fuzziness": fuzziness, "init": [0, 1, 2]}
    runs = [sw.kmeans(data, 3, max_iter=steps, **options) for steps in (1, 2, 3, 4, 6, 9, 30)]
    criteria = np.array([run.criterion for run in runs])
    assert (np.diff(criteria) <= 1e-9 * criteria[0]).all()
    for run in runs:
        assert np.isfinite(run.matrices).all()
        assert_allclose(np.linalg.det(run.model.cholesky), 1)


@each_kind
def test_units_change_no_label(adaptive):
    data = random_data(90, 3, groups=3)
    other = sw.Intervals.from_pairs(data.bounds * [[1e-7], [1], [1e6]])
    first, second = (sw.kmeans(each, 4, "l2", adaptive=adaptive) for each in (data, other))
    assert_array_equal(first.labels, second.labels)


def test_too_few_members_for_a_matrix_get_a_warning():
    found = sw.kmeans(random_data(12, 30), 2, adaptive="quadratic_per_cluster")
    assert "under 16 members" in found.warnings[0]


def test_a_gap_counts_as_the_cell_that_would_be_nearest():
    data = random_data(60, 3, groups=2)
    found = sw.kmeans(data, 2, "l2", adaptive="quadratic_per_cluster")
    bounds, kept = data.bounds.copy(), [0, 2]
    bounds[:, 1] = np.nan
    squares = []
    for cluster, matrix in zip(found.clusters, found.matrices, strict=True):
        marginal = np.linalg.inv(np.linalg.inv(matrix)[np.ix_(kept, kept)])
        differences = (data.bounds - cluster.prototype)[:, kept]
        squares.append(np.einsum("nis,ij,njs->n", differences, marginal, differences))
    assigned = sw.assign(sw.Intervals.from_pairs(bounds, missing="keep"), found.model)
    assert_allclose(assigned.distances**2, np.min(squares, axis=0))


@each_kind
def test_a_model_resumes_with_its_matrices_and_trimming_spares_them(adaptive):
    data = slanted_groups(200)
    first = sw.kmeans(data, 2, adaptive=adaptive)
    again = sw.kmeans(data, init_model=sw.Model.from_dict(first.model.to_dict()))
    assert_array_equal(again.labels, first.labels)
    assert_allclose(again.matrices, first.matrices)
    bounds = data.bounds.copy()
    bounds[:4, 0] += 1000
    trimmed = sw.kmeans(sw.Intervals.from_pairs(bounds), 2, adaptive=adaptive, trim=0.02)
    assert trimmed.trimmed.tolist() == [0, 1, 2, 3]
    assert sw.adjusted_rand(trimmed.labels[4:], data.classes[4:]) == 1


def test_tuning_takes_the_metric_that_the_option_needs():
    tuned = sw.tune(
        random_data(60, groups=2), method="kmeans", adaptive="quadratic_global", ks=[2, 3]
    )
    assert (tuned.metric.name, tuned.best.k) == ("l2", 2)
    assert "without the adapted matrices" in tuned.warnings[0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metric": "hausdorff"}, "adaptive: has no meaning for hausdorff"),
        ({"prototype": "medoid"}, "prototype: quadratic distances have means"),
        ({"kernel": "gaussian"}, "adaptive: cannot go with a kernel"),
    ],
)
def test_options_that_do_not_suit_it_are_refused(options, words):
    with pytest.raises(sw.InputError, match=words):
        sw.kmeans(random_data(9), 2, adaptive="quadratic_global", **options)
