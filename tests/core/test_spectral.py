import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import SpectralClustering

import spanwise as sw
from spanwise.clustering.spectral.embedding import Embedding
from spanwise.methods import no_progress
from tests import naive
from tests.samples import each_metric, points, random_data


@each_metric
def test_its_clusters_are_settled_on_its_twins_eigenvectors(spec):
    data = random_data(40)
    objects = naive.objects_of(data)
    places = naive.spectral_places(naive.matrix(objects, objects, **spec), 6, 3)
    labels = sw.spectral(data, 3, sw.Metric(**spec), neighbors=6).labels
    means = np.array([places[labels == each].mean(axis=0) for each in range(3)])
    assert_array_equal(np.linalg.norm(places[:, None] - means, axis=2).argmin(axis=1), labels)


@pytest.mark.parametrize(("features", "groups"), [(1, 1), (2, 1), (8, 1), (8, 3)])
def test_each_sparse_solver_gives_the_dense_ones_eigenvectors(features, groups):
    lower = random_data(900, features, groups=groups).lower
    data = sw.Intervals(lower, lower)
    expected = naive.spectral_places(sw.cdist(data, data).tolist(), 15, 5)
    found = Embedding(sw.nearest(data, 15).indices, 5, no_progress).places(5)
    assert_allclose(found @ found.T, expected @ expected.T, atol=1e-3)


def rings(count):
    random, classes = np.random.default_rng(0), np.arange(count) % 2
    turns, radii = random.uniform(0, 2 * np.pi, count), random.normal(1 + 2 * classes, 0.25)
    centres = radii[:, None] * np.c_[np.cos(turns), np.sin(turns)]
    return sw.Intervals(centres - 0.1, centres + 0.1), classes


def test_it_parts_rings_as_scikit_learn_does_and_its_model_labels_new_objects():
    data, classes = rings(1600)
    found = sw.spectral(data[:1000], 2, "l2", neighbors=60)
    peer = SpectralClustering(2, affinity="nearest_neighbors", n_neighbors=61, random_state=0)
    assert sw.adjusted_rand(found.labels, peer.fit_predict(data.lower[:1000])) > 0.99
    assert (sw.assign(data[1000:], found.model).labels == classes[1000:]).mean() > 0.97


def test_more_pieces_than_k_are_joined_by_nearness():
    found = sw.spectral(points(0, 1, 50, 51, 10, 11, 60, 61), 2, neighbors=1)
    assert found.labels.tolist() == [0, 0, 1, 1, 0, 0, 1, 1]
    assert "4 pieces" in found.warnings[0]


def test_threads_change_nothing(on_threads):
    data = random_data(5000, 6)
    assert_array_equal(
        *(on_threads(count, lambda: sw.spectral(data, 5).labels) for count in (1, 2))
    )
