import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

TWO = [[[0, 1], [2, 3]], [[4, 5], [6, 7]]]
NAMES = {"ids": ["a", "b"], "features": ["x", "y"]}
MOMENTS = {"mean": [[0, 2], [4, 6]], "std": [[0, 0], [0, 0]]}


def problem_of(response, status=422):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    assert len(response.content) < 20_000
    return problem


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("[5, 4]", "lower bound 5.0 is above the upper bound 4.0"),
        ("[NaN, 5]", "lower bound is NaN"),
        ("[4, Infinity]", "upper bound is infinite"),
        ("[-Infinity, 4]", "infinite"),
        ("[4, 1e999]", "infinite"),
        ("[4, 1.1e100]", "1e+100"),
        (f"[4, {10**400}]", "1e+100"),
        ("[null, 5]", "null"),
        ("[true, 5]", "boolean"),
        ('["4", 5]', "text"),
        ("[[4], 5]", "list"),
        ("[4]", "pair"),
        ("[4, 5, 6]", "pair"),
        ("4", "pair"),
        ('"45"', "pair"),
        ('{"lower": 4, "upper": 5}', "pair"),
        ("null", "pair"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_cell_is_named(client, cell, words):
    body = json.dumps({"data": {"intervals": TWO} | NAMES}).replace("[4, 5]", cell)
    problem = problem_of(client.post("/distance", content=body))
    assert problem["code"] == "invalid_data"
    assert [fault["field"] for fault in problem["errors"]] == ["data.intervals[1][0]"]
    assert "object 'b', feature 'x'" in problem["detail"]
    assert words in problem["detail"]


@pytest.mark.parametrize(
    ("data", "field"),
    [
        ({"intervals": [TWO[0], TWO[1][:1]]}, "intervals[1]"),
        ({"intervals": [TWO[0], 3]}, "intervals[1]"),
        ({"intervals": []}, "intervals"),
        ({"intervals": [[]]}, "intervals[0]"),
        ({"intervals": [[0, 1]]}, "intervals[0][0]"),
        ({"intervals": "text"}, "intervals"),
        ({"intervals": None}, "intervals"),
        ({"intervals": {"0": 1}}, "intervals"),
        ({"ids": ["a"]}, "ids"),
        ({"ids": ["a", None]}, "ids[1]"),
        ({"classes": [1, 2, 3]}, "classes"),
        ({"features": []}, "features"),
        ({"features": ["x", "x"]}, "features"),
        ({"mean": MOMENTS["mean"]}, "std"),
        (MOMENTS | {"mean": [[0, 2]]}, "mean"),
        (MOMENTS | {"mean": [[0], [4, 6]]}, "mean[0]"),
        (MOMENTS | {"mean": [[0, 2], [4, 7.000001]]}, "mean[1][1]"),
        (MOMENTS | {"std": [[0, -1], [0, 0]]}, "std[0][1]"),
        (MOMENTS | {"std": [[0, True], [0, 0]]}, "std[0][1]"),
        ({"labels": [0, 1]}, "labels"),
    ],
)
def test_badly_shaped_data_name_the_field(client, data, field):
    problem = problem_of(client.post("/distance", json={"data": {"intervals": TWO} | data}))
    assert problem["errors"][0]["field"] == f"data.{field}"
    assert problem["detail"].startswith(f"data.{field}: ")


@pytest.mark.parametrize(
    ("route", "fields", "field", "words"),
    [
        ("distance", {"colour": 1}, "colour", "not a field"),
        ("distance", {"metric": "l2"}, "metric", "JSON object"),
        ("distance", {"metric": {"name": "L2"}}, "metric.name", "'l2'"),
        ("distance", {"metric": {"name": "l2", "alpha": 0.2}}, "metric.alpha", "l2 has no alpha"),
        ("distance", {"metric": {"name": "l1", "pdf": "normal"}}, "metric.pdf", "p_distance"),
        ("distance", {"metric": {"name": "p_distance", "alpha": 1.1}}, "metric.alpha", "0 to 1"),
        ("distance", {"metric": {"name": "p_distance", "alpha": -1}}, "metric.alpha", "0 to 1"),
        ("distance", {"metric": {"name": "p_distance", "alpha": True}}, "metric.alpha", "number"),
        ("distance", {"metric": {"name": "hausdorff", "order": 3}}, "metric.order", "2 or 1"),
        ("distance", {"metric": {"name": "l1", "weights": [1]}}, "metric.weights", "Give 2"),
        ("distance", {"metric": {"name": "l1", "weights": [1, -1]}}, "metric.weights[1]", "from 0"),
        ("distance", {"metric": {"name": "l1", "weights": [0, 0]}}, "metric.weights", "above 0"),
        ("distance", {"other": {"intervals": [[[1, 0]]]}}, "other.intervals[0][0]", "above"),
        ("distance", {"other": {"intervals": [[[0, 1]]]}}, "other.intervals", "1 features"),
        ("distance", {"other": {"intervals": TWO, "features": "xz"}}, "other.features", "list"),
        ("distance", {"other": {"intervals": TWO, "features": [*"xz"]}}, "other.features", "'y'"),
        ("distance", {"other": {"intervals": TWO} | MOMENTS}, "other.mean", "both"),
        ("distance", {"other": {"intervals": TWO}, "form": "condensed"}, "form", "two data sets"),
        ("cluster/hierarchical", {"k": 3}, "k", "objects, 2"),
        ("cluster/hierarchical", {"k": 0}, "k", "at least 1"),
        ("cluster/hierarchical", {"k": True}, "k", "integer"),
        ("cluster/hierarchical", {"k": 1, "height": 1}, "height", "one of them"),
        ("cluster/hierarchical", {"height": -1}, "height", "at least 0"),
        ("cluster/hierarchical", {"linkage": "median"}, "linkage", "'ward'"),
        ("cluster/kmeans", {}, "k", "missing"),
        ("cluster/kmeans", {"k": 10**30}, "k", "objects, 2"),
        ("cluster/kmeans", {"k": 2, "init": [0]}, "init", "k = 2"),
        ("cluster/kmeans", {"k": 2, "init": [0, 2]}, "init[1]", "0 to 1"),
        ("cluster/kmeans", {"k": 2, "init": [0, 0]}, "init[1]", "repeats"),
        ("cluster/kmeans", {"k": 2, "n_init": 10**400}, "n_init", "at most"),
        ("cluster/kmeans", {"k": 2, "seed": -1}, "seed", "at least 0"),
        (
            "cluster/kmeans",
            {"k": 2, "fuzziness": 2, "metric": {"name": "l1"}},
            "fuzziness",
            "l2, wasserstein",
        ),
        ("cluster/kmeans", {"k": 2, "adaptive": "yes"}, "adaptive", "per_cluster"),
        (
            "distance",
            {"metric": {"name": "p_distance", "pdf": "estimated"}},
            "data.histograms",
            "normal",
        ),
        ("distance", {"metric": {"name": "l2", "gamma": 0.1}}, "metric.gamma", "ichino_yaguchi"),
        ("distance", {"metric": {"name": "ichino_yaguchi", "gamma": 0.6}}, "metric.gamma", "0.5"),
        ("distance", {"nearest": 99}, "nearest", "to choose from"),
        ("distance", {"nearest": 1, "form": "square"}, "form", "nearest"),
        ("cluster/tune", {"by": "entropy"}, "by", "silhouette"),
        ("cluster/assign", {}, "model", "missing"),
    ],
)
def test_a_bad_option_is_named_with_its_remedy(client, route, fields, field, words):
    body = {"data": {"intervals": TWO} | NAMES} | fields
    (fault,) = problem_of(client.post(f"/{route}", json=body))["errors"]
    assert fault["field"] == field
    assert words in fault["message"]


def test_kmeans_counts_the_distinct_objects(client):
    body = {"data": {"intervals": [[[x, x]] for x in (0, 0, 5, 5)]}, "k": 3}
    assert "only 2 distinct" in problem_of(client.post("/cluster/kmeans", json=body))["detail"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "line 1"),
        (b'{"data": {"intervals": [[[0, 1]],]}}', "column 34"),
        (b"[" * 5000, "nested too deeply"),
        (b'{"data": {"intervals": ' + b"[" * 5000 + b"]" * 5000 + b"}}", "nested too deeply"),
        (b'{"a":' * 5000, "nested too deeply"),
        (b'{"data": "\xff"}', "UTF-8"),
        (b'{"data": "\\ud800"}', "line 1"),
        (b'{"k": ' + b"9" * 10_000 + b"}", "line 1"),
    ],
    ids=lambda value: str(value[:20]),
)
def test_broken_json_is_placed(client, body, words):
    problem = problem_of(client.post("/distance", content=body))
    assert problem["code"] == "invalid_json"
    assert words in problem["detail"]


def test_only_the_first_faults_are_listed_and_the_body_is_not_echoed(client):
    secret = "hush" * 10_000
    for data in (
        {"intervals": [[[1, 0]]] * 5000, "ids": [secret] + [""] * 4999},
        {"intervals": [[[secret, 0]]] * 50},
        {"intervals": TWO} | {f"{secret}{count}": 0 for count in range(50)},
    ):
        assert len(problem_of(client.post("/distance", json={"data": data}))["errors"]) == 20


def test_wrong_paths_and_methods_are_problems_too(client):
    assert problem_of(client.get("/nowhere"), 404)["code"] == "not_found"
    response = client.get("/distance")
    assert problem_of(response, 405)["code"] == "method_not_allowed"
    assert response.headers["allow"] == "POST"


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=6,
)
WHOLE_REQUESTS = {
    "/distance": {"other": {"intervals": TWO} | MOMENTS, "form": "square"},
    "/cluster/hierarchical": {"height": 1, "k": None, "linkage": "ward"},
    "/cluster/kmeans": {"k": 2, "init": [0, 1], "seed": 1, "n_init": 1, "max_iter": 2},
}


@pytest.mark.parametrize("path", WHOLE_REQUESTS)
@settings(max_examples=400)
@given(st.data(), ANY_JSON)
def test_no_value_in_any_place_gives_a_500(server, path, more, value):
    metric = {"name": "mu_sigma", "order": 2, "scale": "bounds", "weights": [1, 2]}
    request = {"data": {"intervals": TWO} | NAMES | MOMENTS, "metric": metric}
    root = parent = json.loads(json.dumps([request | WHOLE_REQUESTS[path]]))
    key = 0
    for _ in range(more.draw(st.integers(0, 6))):
        if isinstance(child := parent[key], dict | list):
            keys = list(child) if isinstance(child, dict) else range(len(child))
            parent, key = child, more.draw(st.sampled_from(keys))
    parent[key] = value
    response = server.client.post(path, content=json.dumps(root[0]))
    if response.status_code != 200:
        assert problem_of(response)["errors"]


@pytest.mark.parametrize("fields", [{"k": 2**64}, {"k": -1e30}, {"k": 1, "init": [10**400]}])
def test_a_number_beyond_64_bits_is_refused_with_an_idempotency_key_too(client, fields):
    body = {"data": {"intervals": [[[0, 1]]]}, **fields}
    response = client.post("/jobs/cluster/kmeans", json=body, headers={"Idempotency-Key": "big"})
    assert problem_of(response)["code"] == "invalid_parameter"
