"""Explanations, tables of clusters and reports, through HTTP and jobs."""

import io

import polars as pl
import pytest

import spanwise as sw
from spanwise.methods import METHODS
from tests.jobs.calls import result, submit
from tests.live import ROOT
from tests.samples import as_json, random_data
from tests.service.test_errors import problem_of

DATA = random_data(60, groups=3, ids=[f"=o{at}" for at in range(60)])
BOUNDS = DATA.bounds.copy()
BOUNDS[5] += 4
BODY = {"data": as_json(DATA) | {"intervals": BOUNDS.tolist()}}


def table(client, job, **query):
    return pl.read_parquet(
        io.BytesIO(client.get(f"{job}/download", params=query | {"format": "parquet"}).content)
    )


@pytest.mark.parametrize("kind", [each for each in METHODS.values() if each.gives_model])
def test_a_job_has_the_same_explanation_in_its_reply_its_tables_and_its_report(client, kind):
    body = BODY | {"tune": {"ks": [3]}, "leaders": {}}.get(kind.name, {"k": 3})
    assert "explanation" not in client.post(kind.path, json=body).json()
    expected = client.post(kind.path, json=body | {"explain": True}).json()["explanation"]
    job = submit(client, body | {"explain": True}, kind.path)
    assert result(client, job).json()["explanation"] == expected
    objects, clusters = table(client, job), table(client, job, table="clusters")
    assert objects.columns[:5] == ["id", "label", "distance", "silhouette", "outlier"]
    assert objects["silhouette"].to_list() == expected["silhouettes"]
    assert objects["outlier"].arg_true().to_list() == expected["outliers"]
    assert clusters["description"].to_list() == expected["sentences"]
    assert clusters["typical"][0].startswith(f"=o{expected['typical'][0][0]}; ")
    assert (clusters["size"].sum(), clusters["outliers"].sum()) == (60, len(expected["outliers"]))
    assert "\"'=o" in client.get(f"{job}/download?table=clusters").text
    unexplained = submit(client, body, kind.path)
    result(client, unexplained)
    page = client.get(f"{unexplained}/report")
    assert page.headers["content-type"] == "text/html; charset=utf-8"
    assert all(sentence in page.text for sentence in expected["sentences"])


def test_a_report_says_how_its_data_set_was_read_after_that_is_deleted(client):
    form = {"group_by": "station", "date_column": "date", "missing": "neighbors"}
    files = {"file": ("<i>.csv", (ROOT / "examples/stations.csv").read_bytes())}
    stored = client.post("/datasets/aggregate", data=form, files=files).json()["id"]
    job = submit(client, {"dataset_id": stored, "k": 4}, "/cluster/hierarchical")
    result(client, job)
    client.delete(f"/datasets/{stored}")
    page = client.get(f"{job}/report").text
    for words in ("&lt;i&gt;.csv", "3 values: &#39;Coast 2_2023", "of 9 changed cluster", "k 4"):
        assert words in page
    assert len(client.get(f"{job}/cut?k=2&explain=true").json()["explanation"]["sentences"]) == 2


def test_assigning_flags_in_its_reply_its_table_and_its_report(client):
    model = client.post("/cluster/kmeans", json={"data": as_json(DATA), "k": 3}).json()["model"]
    cells = [BOUNDS[2].tolist(), (BOUNDS[2] + 300).tolist(), [None, *BOUNDS[2, 1:].tolist()]]
    job = submit(client, {"data": {"intervals": cells}, "model": model}, "/cluster/assign")
    assert result(client, job).json()["outliers"] == [1]
    assert table(client, job)["outlier"].to_list() == [False, True, False]
    assert table(client, job, table="clusters")["outliers"].sum() == 1
    assert "It has no members." in client.get(f"{job}/report").text


def test_a_result_without_clusters_has_a_report_and_no_table_of_them(client):
    job = submit(client, BODY, "/distance")
    result(client, job)
    assert "<svg" in client.get(f"{job}/report").text
    assert (
        "has no clusters" in problem_of(client.get(f"{job}/download?table=clusters"), 422)["detail"]
    )


def test_a_model_starts_the_next_days_job(client):
    first = sw.kmeans(DATA, 3, "l2")
    body = {"data": as_json(DATA[::-1]), "init_model": first.model.to_dict()}
    job = submit(client, body, "/cluster/kmeans")
    reply = result(client, job).json()
    assert (reply["labels"], reply["drift"]) == (first.labels[::-1].tolist(), [0, 0, 0])
    assert table(client, job)["label"].to_list() == reply["labels"]
    assert "init_model given" in client.get(f"{job}/report").text
