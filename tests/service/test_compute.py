import codecs
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import squareform

import spanwise as sw
from spanwise.methods import METHODS
from spanwise_service.schemas.method_schemas import reply_schema
from tests.samples import as_json, each_metric, points, random_data, reference_table

CLUSTERINGS = ["/cluster/hierarchical", "/cluster/kmeans"]


def post(client, path, data, **fields):
    response = client.post(path, json={"data": as_json(data), **fields})
    assert response.status_code == 200, response.text
    return response.json()


@each_metric
def test_distances_are_the_librarys_in_each_form(client, spec):
    data, other = random_data(9, moments=True), random_data(2, seed=1, moments=True, ids="xy")
    expected = sw.pdist(data, sw.Metric(**spec))
    assert_array_equal(post(client, "/distance", data, metric=spec)["matrix"], squareform(expected))
    condensed = post(client, "/distance", data, metric=spec, form="condensed")
    assert_array_equal(condensed["condensed"], expected)
    cross = post(client, "/distance", data, metric=spec, other=as_json(other))
    assert_array_equal(cross["matrix"], sw.cdist(data, other, sw.Metric(**spec)))
    assert (cross["ids"], cross["other_ids"]) == (list("012345678"), ["x", "y"])


def test_the_temperatures_get_their_distances_tree_and_partition(client):
    data = reference_table("china_temperature.csv")
    assert_array_equal(post(client, "/distance", data)["matrix"], squareform(sw.pdist(data)))
    metric = {"name": "p_distance", "alpha": 0.4, "pdf": "normal"}
    tree = post(client, "/cluster/hierarchical", data, metric=metric, k=60)
    assert round(tree["quality"]["entropy"], 4) == 0.3031
    assert_array_equal(tree["merges"], sw.hierarchical(data, sw.Metric(**metric)).merges)
    partition = post(client, "/cluster/kmeans", data, k=6)
    assert_array_equal(partition["labels"], sw.kmeans(data, 6).labels)
    assert partition["ids"][0] == "AnQing_1974"


@pytest.mark.parametrize("count", [3000, 40_000], ids=["thread", "process"])
def test_large_bodies_are_read_like_small_ones(client, count):
    data = random_data(count, moments=True, groups=2)
    reply = post(client, "/cluster/kmeans", data, k=2, n_init=1)
    expected = sw.kmeans(data, 2, n_init=1)
    assert (reply["labels"], reply["criterion"]) == (expected.labels.tolist(), expected.criterion)
    assert reply["clusters"][1]["std"] == expected.clusters[1].std.tolist()
    body = as_json(data)
    body["intervals"][-1][2] = [1, 0]
    problem = client.post("/distance", json={"data": body}).json()
    assert problem["errors"][0]["field"] == f"data.intervals[{count - 1}][2]"


def test_the_echoed_metric_is_whole_and_can_be_sent_back(client, oils):
    reply = post(client, "/distance", oils)
    given = {name: value for name, value in reply["metric"].items() if value is not None}
    assert given == {"name": "mu_sigma", "order": 2, "scale": "range"}
    assert post(client, "/distance", oils, metric=reply["metric"]) == reply
    named = post(client, "/distance", oils, metric={"name": "p_distance"})["metric"]
    assert (named["alpha"], named["pdf"], named["scale"]) == (0.2, "uniform", "none")


def test_other_may_list_its_features_in_another_order(client, oils):
    other = {"intervals": oils.bounds[:, ::-1].tolist(), "features": oils.features[::-1]}
    cross = post(client, "/distance", oils, other=other)
    assert cross["matrix"] == post(client, "/distance", oils)["matrix"]


@pytest.mark.parametrize("path", CLUSTERINGS)
@pytest.mark.parametrize(("values", "k"), [([7], 1), ([1, 2, 4], 3), ([1, 2, 4], 1), ([5] * 9, 1)])
def test_trivial_partitions_have_null_indices(client, path, values, k):
    reply = post(client, path, points(*values), k=k)
    assert len(reply["clusters"]) == len(set(reply["labels"])) == k
    assert reply["quality"]["silhouette"] is None


def test_one_object_has_distances(client):
    assert post(client, "/distance", points(1))["matrix"] == [[0]]
    assert post(client, "/distance", points(1), form="condensed")["condensed"] == []


def test_a_tree_is_cut_by_k_by_height_or_not_at_all(client):
    def labels(**fields):
        data, metric = points(0, 1, 10, 11), {"name": "hausdorff"}
        return post(client, "/cluster/hierarchical", data, metric=metric, **fields)["labels"]

    assert len(set(labels(k=3))) == 3
    assert labels(height=1) == labels(k=2.0) == [0, 0, 1, 1]
    assert labels() is labels(k=None, linkage=None) is None


def test_thousands_of_copies(client):
    data = sw.Intervals.from_pairs([[[0.1, 49.1]]] * 3000)
    reply = post(client, "/cluster/hierarchical", data, k=2)
    assert len(reply["clusters"]) == 2
    assert not np.array(reply["merges"])[:, 2].any()
    assert not any(post(client, "/distance", data, form="condensed")["condensed"])


def test_a_cycle_and_saturation_are_reported(client):
    reply = post(client, "/cluster/kmeans", points(2, 4, 3), k=2, init=[0, 1], prototype="pooled")
    assert reply["stop_reason"] == "cycle"
    for path in ("/distance", "/cluster/hierarchical"):
        reply = post(client, path, points(2, 4, 3, features=["t"]), metric={"name": "p_distance"})
        assert "feature 't'" in reply["warnings"][0]


def test_numbers_in_ids_and_classes_are_text(client):
    data = as_json(points(0, 1, 9)) | {"ids": [1, 2.5, "é\n"], "classes": [1.0, "1", 2]}
    reply = client.post("/cluster/kmeans", json={"data": data, "k": 2}).json()
    assert (reply["ids"], reply["quality"]["accuracy"]) == (["1", "2.5", "é\n"], 1)


def test_a_file_saved_on_windows_is_read(client, oils):
    text = json.dumps({"data": as_json(oils)}, indent=1).replace("\n", "\r\n")
    response = client.post("/distance", content=codecs.BOM_UTF8 + text.encode())
    assert response.json() == post(client, "/distance", oils)


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("kmeans", {"k": 3, "adaptive": "per_cluster"}),
        ("kmeans", {"k": 3, "fuzziness": 1.5, "metric": {"name": "wasserstein"}}),
        ("kmeans", {"k": 3, "metric": {"name": "gowda_diday"}}),
        ("kmeans", {"k": 3, "metric": {"name": "p_distance", "pdf": "estimated"}}),
        ("hierarchical", {"k": 3, "strategy": "two_stage"}),
        ("tune", {"metric": {"name": "p_distance", "feature_pdfs": [{"name": "beta"}] * 3}}),
    ],
)
def test_each_clustering_is_the_librarys_and_its_model_labels_objects(client, path, fields):
    data = random_data(90, groups=3, moments=True, histograms=[[1, 3]] * 3)
    reply = post(client, f"/cluster/{path}", data, **fields)
    reply_schema(METHODS[path]).model_validate(reply)
    metric = sw.Metric(**fields["metric"]) if "metric" in fields else None
    expected = getattr(sw, path)(data, **fields | {"metric": metric})
    found, expected = reply.get("best", reply), getattr(expected, "best", expected)
    assert_array_equal(found["labels"], expected.labels)
    assert found["model"] == json.loads(json.dumps(expected.model.to_dict()))
    assigned = post(client, "/cluster/assign", data, model=found["model"])
    assert (assigned["labels"], assigned["metric"]) == (found["labels"], found["model"]["metric"])
    for name in ("memberships", "medoids", "feature_weights"):
        assert_array_equal(reply.get(name), getattr(expected, name, None))


@pytest.mark.parametrize("count", [9, 9000])
def test_neighbours_are_the_librarys(client, count):
    data, other = random_data(count), random_data(5, seed=1)
    for fields, options in (({}, {}), ({"other": as_json(other)}, {"other": other})):
        found = post(client, "/distance", data, nearest=3, **fields)["neighbors"]
        expected = sw.nearest(data, 3, **options)
        assert found == {name: part.tolist() for name, part in expected._asdict().items()}
