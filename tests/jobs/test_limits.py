"""Limits on jobs, their expiry, and starts that must be refused."""

from contextlib import suppress

import psutil
import pytest

from tests.jobs.calls import ENDLESS, KMEANS, TINY, ended, result, submit, under_way
from tests.live import Server, Worker, run_spanwise, wait_for
from tests.samples import as_json, points
from tests.service.test_errors import problem_of


def line(count):
    return {"data": as_json(points(*range(count)))}


def refusal_to_start(command, **settings):
    ended = run_spanwise(command, **settings)
    assert ended.returncode == 1
    return ended.stderr.splitlines()[-1]


@pytest.fixture(scope="module")
def strict():
    limits = {"max_memory_bytes": 20_000_000, "max_result_bytes": 10**9, "job_seconds": 3000}
    with Server(max_queued_jobs=1, job_workers=1, job_retention_days=0, **limits) as server:
        yield server.client


@pytest.mark.parametrize(
    ("path", "body", "code", "limit"),
    [
        ("/cluster/hierarchical", line(50_000), "memory_limit", "20,000,000"),
        ("/distance", line(20_000), "result_too_large", "1,000,000,000"),
        (KMEANS, line(8000) | {"k": 200, "n_init": 10**6}, "too_slow", "3,000"),
    ],
)
def test_a_job_too_large_for_a_worker_gets_the_estimate_and_the_limit(
    strict, path, body, code, limit
):
    problem = problem_of(strict.post(f"/jobs{path}", json=body), 413)
    assert problem["code"] == code
    assert "about" in problem["detail"]
    assert limit in problem["detail"]


def test_a_full_queue_refuses_new_jobs_but_knows_its_own(strict):
    running, key = under_way(strict, submit(strict, ENDLESS)), {"Idempotency-Key": "k"}
    queued = submit(strict, TINY, headers=key)
    refused = strict.post(f"/jobs{KMEANS}", json=TINY)
    assert problem_of(refused, 429)["code"] == "queue_full"
    assert int(refused.headers["retry-after"]) >= 1
    assert submit(strict, TINY, headers=key) == queued
    strict.delete(running)
    assert ended(strict, queued)["expires_at"] is None  # kept for ever, as set
    ended(strict, submit(strict, TINY))


def test_the_workers_memory_is_the_limit_not_the_apis(fleet):
    with Server(run_jobs=False, **fleet) as api:
        early = submit(api.client, line(5000), "/cluster/hierarchical")
        with Worker(max_memory_bytes=999_999, **fleet):
            refused = api.client.post("/jobs/cluster/hierarchical", json=line(5000))
            assert "999,999" in problem_of(refused, 413)["detail"]
            assert ended(api.client, early, "failed")["error"] == refused.json()


def test_large_distances_are_stored_in_little_memory_and_too_large_for_json(server):
    client, used = server.client, [0]
    body = line(12_000) | {"form": "condensed"}  # 576 MB
    assert "/jobs/distance" in problem_of(client.post("/distance", json=body), 413)["detail"]
    job = submit(client, body, "/distance")

    def has_ended():
        for process in server.job_processes():
            with suppress(psutil.Error):
                used.append(process.memory_full_info().uss)
        return client.get(job).json()["status"] not in ("queued", "running")

    wait_for(has_ended)
    assert 0 < max(used) < 200_000_000
    problem = problem_of(client.get(ended(client, job)["result_url"]), 413)
    assert problem["code"] == "reply_too_large"
    assert f"{job}/download" in problem["detail"]
    client.delete(job)


def test_only_expiry_removes_a_job(embedded):
    with Server(**embedded) as server:
        kept = submit(server.client, TINY)
        ended(server.client, kept)
    with Server(job_retention_days=1 / 86_400, **embedded) as server:
        client, key = server.client, {"Idempotency-Key": "k"}
        running = under_way(client, submit(client, ENDLESS))
        brief = submit(client, TINY, headers=key)
        wait_for(lambda: client.get(brief).status_code == 404)
        assert submit(client, TINY | {"k": 1}, headers=key) != brief
        wait_for(lambda: not (embedded["data_dir"] / "files" / brief[1:]).exists())
        assert result(client, kept).json()["labels"] == [0, 0, 1]
        assert client.get(running).json()["status"] == "running"


def test_a_second_process_on_the_folder_is_refused(embedded):
    with Server(**embedded):
        assert "another process is using" in refusal_to_start("serve", **embedded)


def test_a_process_with_another_store_than_the_fleets_is_refused(fleet, tmp_path):
    with Server(run_jobs=False, **fleet):
        lost = fleet | {"storage_url": tmp_path / "elsewhere"}
        assert "the same SPANWISE_STORAGE_URL" in refusal_to_start("worker", **lost)


def test_a_worker_needs_a_postgres_that_answers(postgres, fleet):
    assert "needs SPANWISE_DATABASE_URL" in refusal_to_start("worker")
    wrong = fleet["database_url"].replace("test@", "test:hush@") + "_absent"
    message = refusal_to_start("worker", **fleet | {"database_url": wrong})
    assert "does not exist" in message
    assert "hush" not in message + refusal_to_start("worker", database_url="postgresql://u:hush/x")
