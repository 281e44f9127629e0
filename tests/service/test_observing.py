"""Logs and metrics."""

import json
import logging

import pytest
from prometheus_client.parser import text_string_to_metric_families

from spanwise_service.runtime.logs import configure_logs
from tests.jobs.calls import ENDLESS, TINY, ended, submit, under_way
from tests.live import Server, wait_for

SECRET = "hush-hush"


@pytest.fixture
def watched():
    """A new one each time, since a job is counted a moment after it is seen to have ended."""
    with Server(api_keys=f"ann:key-{SECRET}", job_workers=1, log_level="DEBUG") as server:
        server.client.headers["Authorization"] = f"Bearer key-{SECRET}"
        yield server


def line_with(server, **fields):
    def find():
        lines = map(json.loads, server.log.split("\n")[:-1])  # the last may be half written
        return next((line for line in lines if fields.items() <= line.items()), None)

    return wait_for(find)


def test_a_request_has_an_id_in_its_reply_and_in_its_line(watched):
    response = watched.client.post("/jobs/cluster/kmeans", json=TINY)
    line = line_with(watched, request_id=response.headers["x-request-id"])
    assert (line["route"], line["status"], line["owner"]) == ("/jobs/cluster/kmeans", 202, "ann")
    assert {"time", "level", "seconds"} <= line.keys()
    assert line_with(watched, message="job", job_id=line["job_id"])["outcome"] == "succeeded"


@pytest.mark.parametrize(
    ("given", "kept"), [("order-17", True), ('a "b"', False), ("x" * 65, False)]
)
def test_a_callers_own_id_is_kept_if_it_is_plain(client, given, kept):
    response = client.get("/nowhere", headers={"X-Request-ID": given})
    assert (response.headers["x-request-id"] == given) == kept


def test_no_key_and_no_request_data_reach_a_log_a_metric_or_the_disk(watched, capsys):
    client, data = watched.client, {"intervals": [[[2, 1]]], "ids": [SECRET]}
    client.post("/distance", json={"data": data, SECRET: 1})
    client.post("/distance", json={"data": data})
    client.get(f"/jobs/{SECRET}?wait={SECRET}")
    client.get(f"/{SECRET}", headers={"Authorization": f"Bearer {SECRET}"})
    client.post("/datasets", files={"file": (SECRET, SECRET)})
    client.post(
        "/datasets", content=SECRET, headers={"Content-Type": "multipart/form-data; boundary=x"}
    )
    ended(client, submit(client, TINY, headers={"Idempotency-Key": SECRET}))
    line_with(watched, request_id=client.get("/jobs").headers["x-request-id"])
    assert SECRET not in watched.log + client.get("/metrics").text
    stored = [path.read_bytes() for path in watched.data_dir.rglob("*") if path.is_file()]
    assert SECRET.encode() not in b"".join(stored)


def test_a_failure_is_logged_with_its_place_but_not_its_words(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    configure_logs("info")
    try:
        float(SECRET)
    except ValueError:
        logging.getLogger("spanwise").exception("It failed.")
    error = json.loads(capsys.readouterr().err)["error"]
    assert error.endswith("ValueError")
    assert __file__ in error
    assert SECRET not in error


def test_metrics_count_requests_the_queue_and_job_times(watched):
    def metric(name, **labels):
        families = text_string_to_metric_families(client.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    client = watched.client
    assert client.get("/metrics", headers={"Authorization": ""}).status_code == 401
    running, queued = under_way(client, submit(client, ENDLESS)), submit(client, TINY)
    assert (metric("spanwise_queue_depth"), metric("spanwise_running_jobs")) == (1, 1)
    client.post(f"{running}/cancel")
    ended(client, queued)
    wait_for(lambda: metric("spanwise_job_seconds_count", kind="kmeans", outcome="succeeded") == 1)
    assert metric("spanwise_queue_depth") == 0
    assert metric("spanwise_requests_total", route="/jobs/{job_id}/cancel", status="200") == 1
