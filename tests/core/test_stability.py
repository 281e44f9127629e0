import numpy as np
import pytest
from numpy.testing import assert_allclose

import spanwise as sw
from spanwise.methods import CLUSTERING_METHODS
from tests import naive
from tests.samples import points, random_data


@pytest.mark.parametrize("method", CLUSTERING_METHODS)
def test_it_equals_its_twin(method):
    data, cluster, random = random_data(50), getattr(sw, method), np.random.default_rng(0)
    resampled = []
    for _ in range(5):
        rows = sorted(set(random.integers(50, size=50).tolist()))
        resampled.append(dict(zip(rows, cluster(data[rows], k=4).labels, strict=True)))
    found, alone = sw.stability(data, 4, method=method, resamples=5), cluster(data, k=4)
    assert_allclose(found.stability, naive.stability(alone.labels.tolist(), resampled))
    assert (found.model.to_dict(), found.quality) == (alone.model.to_dict(), alone.quality)


def test_a_real_group_is_stable_and_the_pieces_of_a_cloud_are_named():
    bounds = random_data(300, 10).bounds.copy()
    bounds[:60] += 50
    found = sw.stability(sw.Intervals.from_pairs(bounds), 5, "l2", linkage="ward")
    assert found.stability[0] == 1
    assert "breaks up clusters 1, 2, 3, 4:" in found.warnings[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "kmeans", "init": [0, 1]}, "init: names objects that a resample may lack"),
        ({"height": 1}, "height: gives no fixed number"),
        ({"n_init": 1}, "n_init: is for method kmeans or mixture"),
        ({"resamples": 0}, "resamples"),
    ],
)
def test_what_has_no_meaning_is_refused(options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.stability(points(1, 2, 3), 2, **options)
