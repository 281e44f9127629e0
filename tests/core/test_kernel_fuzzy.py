"""Fuzzy c-means with a Gaussian kernel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import spanwise as sw
from tests import naive
from tests.samples import random_data

CENTRES = np.array([[0, 0], [8, 0], [0, 8]])


def groups_with_outliers(count, seed, is_one_lump):
    random = np.random.default_rng(seed)
    centres = CENTRES[np.arange(count) % 3] + random.normal(size=(count, 2))
    far = count // 20
    centres[:far] += 60 if is_one_lump else random.normal(0, 200, (far, 2))
    return sw.Intervals(centres - 1, centres + 1)


def worst_miss(result):
    found = [cluster.prototype.mean(axis=1) for cluster in result.clusters]
    return cdist(CENTRES, found).min(axis=1).max()


@pytest.mark.parametrize(("fuzziness", "width"), [(2, None), (1.4, 0.3)])
@pytest.mark.parametrize("name", ["l2", "mu_sigma_l2"])
def test_it_equals_its_twin(name, fuzziness, width):
    data, init = random_data(40, moments=True, groups=3), [0, 1, 2]
    objects = naive.objects_of(data)
    distance = naive.Distance(objects, name, scale="range")
    shares, criterion, own_width = naive.kernel_fuzzy(objects, distance, init, fuzziness, width, 5)
    shares = shares[:, list(dict.fromkeys(shares.argmax(axis=1)))]
    options = {"kernel": "gaussian", "kernel_width": width, "fuzziness": fuzziness}
    found = sw.kmeans(data, 3, sw.Metric(name, scale="range"), init=init, max_iter=5, **options)
    assert_allclose(found.memberships, shares, atol=1e-9)
    assert_allclose([found.criterion, found.kernel_width], [criterion, own_width])
    model = sw.Model.from_dict(found.model.to_dict())
    assert_allclose(sw.assign(data, model).memberships, shares, atol=1e-9)


@pytest.mark.parametrize("is_one_lump", [False, True])
@pytest.mark.parametrize(("count", "seed"), [(200, 0), (200, 1), (2000, 2), (10_000, 3)])
def test_far_outliers_hardly_move_its_prototypes(count, seed, is_one_lump):
    data = groups_with_outliers(count, seed, is_one_lump)
    assert worst_miss(sw.kmeans(data, 3, kernel="gaussian")) < 0.5
    assert worst_miss(sw.kmeans(data, 3, fuzziness=2, n_init=2)) > 1


@pytest.mark.parametrize("width", [1e7, 1e300])
def test_a_very_wide_kernel_gives_the_plain_result(width):
    data = random_data(90, groups=3)
    plain = sw.kmeans(data, 3, "l2", fuzziness=2)
    wide = sw.kmeans(data, 3, "l2", kernel="gaussian", kernel_width=width)
    assert_allclose(wide.memberships, plain.memberships, atol=1e-5)


def test_j_never_rises():
    data, options = random_data(80), {"kernel": "gaussian", "init": [0, 1, 2]}
    criteria = [sw.kmeans(data, 3, max_iter=steps, **options).criterion for steps in range(1, 12)]
    assert (np.diff(criteria) <= 0).all()


def test_a_model_resumes_with_its_kernel():
    data = groups_with_outliers(200, 0, is_one_lump=True)
    first = sw.kmeans(data, 3, kernel="gaussian")
    again = sw.kmeans(data[:150], init_model=first.model)
    assert again.kernel_width == first.kernel_width
    assert_array_equal(again.labels[10:], first.labels[10:150])


def test_a_width_needs_a_kernel_and_a_kernel_needs_means():
    with pytest.raises(sw.InputError, match="kernel_width: needs a kernel"):
        sw.kmeans(random_data(9), 2, kernel_width=1)
    with pytest.raises(sw.InputError, match="kernel: has no meaning for l1"):
        sw.kmeans(random_data(9), 2, "l1", kernel="gaussian")


@pytest.mark.parametrize(("count", "far"), [(21, 1), (150, 8), (150, 15)])
def test_far_objects_do_not_set_the_width_though_they_are_in_over_a_tenth_of_the_pairs(count, far):
    random = np.random.default_rng(0)
    centres = CENTRES[np.arange(count) % 3] + random.normal(0, 0.5, (count, 2))
    centres[:far] = random.normal(0, 1000, (far, 2))
    assert (
        worst_miss(sw.kmeans(sw.Intervals(centres - 1, centres + 1), 3, "l2", kernel="gaussian"))
        < 1
    )


def test_a_kernel_that_reaches_nothing_gets_a_warning():
    found = sw.kmeans(random_data(90), 2, kernel="gaussian", kernel_width=1e-6)
    assert any("Raise kernel_width" in warning for warning in found.warnings)
