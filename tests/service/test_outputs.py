"""Downloads and plots, read back by other tools."""

import csv
import io
import itertools
from xml.etree import ElementTree

import dendropy
import numpy as np
import pyarrow.parquet as pq
import pytest
from matplotlib.image import imread
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import cophenet

import spanwise as sw
from tests.jobs.calls import ENDLESS, KMEANS, ended, submit
from tests.samples import as_json, random_data
from tests.service.test_errors import problem_of

TREE = "/cluster/hierarchical"
IDS = ["=1+1", "a,b", "(x:y)", "<b>", "$5$", 'it\'s_"so"', "-5", "@é $\\x$"]
IN_CSV = ["'=1+1", *IDS[1:-1], "'" + IDS[-1]]
DATA = sw.Intervals.from_pairs(random_data(8).bounds, ids=IDS, features=["$a$", "<i>", "c"])


def finished(client, path, data=DATA, **fields):
    job = submit(client, {"data": as_json(data), **fields}, path)
    ended(client, job)
    return job


def fetch(client, job, format):
    response = client.get(f"{job}/download", params={"format": format})
    assert response.headers["content-disposition"].endswith(f'.{format}"')
    if format == "csv":
        return list(csv.reader(io.StringIO(response.text)))
    read = {"parquet": lambda file: pq.read_table(file).to_pydict(), "npy": np.load}
    return read[format](io.BytesIO(response.content)) if format in read else response.text


@pytest.mark.parametrize(("path", "method"), [(TREE, sw.hierarchical), (KMEANS, sw.kmeans)])
def test_labels(client, path, method):
    job, labels = finished(client, path, k=3), method(DATA, k=3).labels.tolist()
    assert fetch(client, job, "parquet") == {"id": IDS, "label": labels}
    rows = [[name, str(label)] for name, label in zip(IN_CSV, labels, strict=True)]
    assert fetch(client, job, "csv") == [["id", "label"], *rows]
    assert "csv or parquet" in problem_of(client.get(f"{job}/download?format=npy"))["detail"]


def test_a_tree_is_read_back_by_a_tree_library(client):
    job, merges = finished(client, TREE), sw.hierarchical(DATA).merges
    tree = dendropy.Tree.get(data=fetch(client, job, "newick"), schema="newick")
    leaves = {taxon.label: taxon for taxon in tree.taxon_namespace}
    paths = tree.phylogenetic_distance_matrix()
    lengths = [paths(leaves[a], leaves[b]) for a, b in itertools.combinations(IDS, 2)]
    assert_allclose(lengths, 2 * cophenet(merges))
    table = fetch(client, job, "parquet")
    assert_array_equal(
        np.transpose([table[n] for n in ("left", "right", "height", "size")]), merges
    )
    assert table["left_id"][0] == IDS[int(merges[0, 0])]


def test_a_deep_tree_and_a_single_object_have_newick_too(client):
    chain = sw.Intervals.from_pairs([[[0, 1]]] * 5000)
    assert (
        fetch(client, finished(client, TREE, chain, linkage="single"), "newick").count("(") == 4999
    )
    alone = finished(client, TREE, sw.Intervals([[0]], [[1]], ids=["a b"]))
    assert fetch(client, alone, "newick") == "'a b';\n"
    assert len(fetch(client, alone, "csv")) == 1


def test_a_matrix(client):
    other = random_data(2, seed=1, ids=["+x", "y"])
    job, expected = finished(client, "/distance", other=as_json(other)), sw.cdist(DATA, other)
    assert_array_equal(fetch(client, job, "npy"), expected)
    header, *rows = fetch(client, job, "csv")
    assert (header, [row[0] for row in rows]) == (["id", "'+x", "y"], IN_CSV)
    assert_array_equal(np.array([row[1:] for row in rows], float), expected)
    table = fetch(client, job, "parquet")
    assert list(zip(table["id"], table["other_id"], strict=True)) == list(
        itertools.product(IDS, other.ids)
    )
    assert table["distance"] == expected.ravel().tolist()


@pytest.mark.parametrize("count", [1, 8, 2100], ids=["no pairs", "one block", "two blocks"])
def test_condensed_distances(client, count):
    data = random_data(count)
    job, expected = finished(client, "/distance", data, form="condensed"), sw.pdist(data)
    assert_array_equal(fetch(client, job, "npy"), expected)
    table = pq.read_table(io.BytesIO(client.get(f"{job}/download?format=parquet").content))
    assert_array_equal(
        [table[n].cast("int64") for n in ("id", "other_id")], np.triu_indices(count, 1)
    )
    assert_array_equal(table["distance"], expected)
    assert client.get(f"{job}/download").text.count("\n") == len(expected) + 1


@pytest.mark.parametrize(
    ("query", "texts"),
    [
        ({}, IDS),
        ({"kind": "boxes"}, IDS),
        ({"x": "<i>", "y": "$a$"}, [*IDS, "<i>", "$a$"]),
        ({"kind": "profiles"}, DATA.features),
        ({"kind": "heatmap"}, IDS),
    ],
)
def test_names_stay_text_in_every_plot(client, query, texts):
    job = finished(client, TREE, k=3)
    svg = client.get(f"{job}/plot", params=query)
    assert svg.headers["content-type"] == "image/svg+xml"
    drawn = ElementTree.fromstring(svg.content).iter("{http://www.w3.org/2000/svg}text")
    assert set(texts) <= {element.text for element in drawn}
    png = client.get(f"{job}/plot", params=query | {"format": "png"})
    assert imread(io.BytesIO(png.content)).std() > 0


def test_what_cannot_be_drawn_or_fetched_says_why(client):
    job = finished(client, KMEANS, k=2)
    for query, words in (
        ("kind=dendrogram", "has no dendrogram plot. Use one of: boxes"),
        ("x=c", "both"),
        ("x=c&y=d", "'<i>'"),
    ):
        assert words in problem_of(client.get(f"{job}/plot?{query}"))["detail"]
    assert client.get(f"{finished(client, '/distance', other=as_json(DATA))}/plot").is_success
    running = submit(client, ENDLESS)
    for route in ("plot", "download"):
        problem_of(client.get(f"{running}/{route}"), 409)
    client.delete(running)


def test_neighbours(client):
    table, found = (
        fetch(client, finished(client, "/distance", nearest=2), "parquet"),
        sw.nearest(DATA, 2),
    )
    assert (table["id"][::2], table["rank"]) == (IDS, [1, 2] * 8)
    assert table["other_id"] == [IDS[index] for index in found.indices.ravel()]
    assert table["distance"] == found.distances.ravel().tolist()


def test_assigned_labels_come_with_distances_and_memberships(client):
    model = sw.kmeans(DATA, 2, sw.Metric("l2"), fuzziness=2).model
    job, found = finished(client, "/cluster/assign", model=model.to_dict()), sw.assign(DATA, model)
    header, *rows = fetch(client, job, "csv")
    assert header == ["id", "label", "distance", "outlier", "membership_0", "membership_1"]
    numbers = np.delete(np.array(rows), [0, 3], axis=1).astype(float)
    assert_array_equal(numbers, np.column_stack(found))
    assert client.get(f"{job}/plot").is_success


def test_tuning_gives_its_best_labels_and_a_plot_of_its_table(client):
    job = finished(client, "/cluster/tune", metric={"name": "p_distance"}, by="dunn")
    best = sw.tune(DATA, sw.Metric("p_distance"), by="dunn").best
    assert fetch(client, job, "parquet")["label"] == best.labels.tolist()
    assert f"Chosen by dunn: k = {best.k}, α = {best.alpha:g}" in client.get(f"{job}/plot").text
    assert client.get(f"{job}/plot?kind=boxes").is_success
    problem = problem_of(client.get(f"{finished(client, TREE)}/plot?kind=tuning"))
    assert "has no tuning plot" in problem["detail"]


def test_a_two_stage_tree_stays_approximate_when_it_is_cut_again(client):
    job = finished(client, TREE, random_data(3000), strategy="two_stage")
    reply = client.get(f"{job}/cut?k=5").json()
    assert (reply["approximate"], reply["strategy"]) == (True, "two_stage")
    assert "approximate" in reply["warnings"][0]
    assert "groups" in problem_of(client.get(f"{job}/cut?k={reply['max_k'] + 1}"))["detail"]
