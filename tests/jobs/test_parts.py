"""Jobs in parts, on real workers."""

import gzip
import io
import json
import signal
from contextlib import ExitStack

import numpy as np
import pytest

import spanwise as sw
from spanwise import tables
from spanwise_service.runtime.settings import Settings
from spanwise_service.storage.database import Database
from spanwise_service.storage.sql_tables import JOBS
from tests.jobs.calls import TINY, ended, result, submit
from tests.live import Server, Worker, wait_for
from tests.samples import as_json, random_data
from tests.service.test_errors import problem_of
from tests.tables.test_batches import BY_YEAR, as_csv, records

TUNE, AGGREGATE = "/cluster/tune", "/jobs/datasets/aggregate"
DATA = as_json(random_data(300, groups=3))
NOISE = as_json(random_data(400))


def tuning(restarts, last_k):
    """A part for each k, whose time follows the `restarts`."""
    return {"data": NOISE, "method": "kmeans", "n_init": restarts, "ks": [*range(9, last_k + 1)]}


@pytest.fixture(scope="module")
def dividing():
    """A server on which any but the smallest job is in parts."""
    with Server(part_seconds=1e-4, slowness=20, sync_seconds=1000) as server:
        yield server


def files_of(folder, job):
    own = folder / job.strip("/")
    return sorted(str(path.relative_to(own)) for path in own.rglob("*") if path.is_file())


def parts_of(client, job):
    return client.get(job).json()["parts"]


def logged_parts(*processes):
    lines = (line for each in processes for line in each.log.splitlines() if '"part"' in line)
    return [each for each in map(json.loads, lines) if each["outcome"] == "succeeded"]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/distance", {"data": DATA, "plot": "heatmap"}),
        ("/distance", {"data": DATA, "nearest": 3}),
        (TUNE, {"data": DATA, "metric": {"name": "p_distance"}, "alphas": [0, 1], "ks": [2, 3]}),
        ("/cluster/auto", {"data": as_json(random_data(40, groups=3)), "ks": [2, 3]}),
    ],
    ids=["matrix", "nearest", "tune", "auto"],
)
def test_a_job_in_parts_gives_the_bytes_of_the_synchronous_reply(dividing, path, body):
    client = dividing.client
    job = submit(client, body, path)
    assert result(client, job).content == client.post(path, json=body).content
    assert parts_of(client, job)["done"] == parts_of(client, job)["total"] > 2
    assert client.get(f"{job}/download").text.startswith("id,")
    if "plot" not in body:
        wait_for(lambda: len(files_of(dividing.data_dir / "files", job)) == 2)


def test_assigning_in_parts_gives_the_same_labels(dividing):
    client, data = dividing.client, random_data(70_000, 1)
    model = sw.kmeans(data[:3000], 900, "l2", n_init=1).model
    job = submit(client, {"data": as_json(data), "model": model.to_dict()}, "/cluster/assign")
    assert result(client, job).json()["labels"] == sw.assign(data, model).labels.tolist()
    assert parts_of(client, job) == {"done": 3, "total": 3}


def test_a_small_job_is_one_part(client):
    job = submit(client, {"data": DATA}, "/distance")
    assert ended(client, job)["parts"] == {"done": 1, "total": 1}


def test_eight_workers_give_the_right_result_and_repeat_only_the_parts_of_two_that_are_killed(
    fleet,
):
    settings, body = fleet | {"job_workers": 1, "threads": 1, "part_seconds": 0.01}, tuning(100, 32)
    with ExitStack() as running:
        api = running.enter_context(Server(run_jobs=False, sync_seconds=1000, **settings))
        workers = [running.enter_context(Worker(**settings)) for _ in range(8)]
        job = submit(api.client, body, TUNE)
        wait_for(lambda: parts_of(api.client, job)["done"] >= 2)
        for _ in range(2):
            alive = [each for each in workers if each.popen.poll() is None]
            wait_for(lambda alive=alive: [each for each in alive if each.job_processes()])[0].kill()
        assert result(api.client, job).content == api.client.post(TUNE, json=body).content
        places = [each["place"] for each in logged_parts(*workers)]
        assert len(places) == len(set(places)) >= 22  # one may die between its record and its log
        assert sum(bool(logged_parts(each)) for each in workers) > 2


@pytest.mark.parametrize("is_deleted", [False, True])
def test_cancelling_and_deleting_reach_all_parts_and_leave_no_file(dividing, is_deleted):
    client, folder = dividing.client, dividing.data_dir / "files"
    job = submit(client, tuning(150, 60), TUNE)
    wait_for(lambda: parts_of(client, job)["done"] >= 1)
    assert 0 < client.get(job).json()["progress"] < 1
    (client.delete(job) if is_deleted else client.post(f"{job}/cancel")).raise_for_status()
    wait_for(lambda: not dividing.job_processes())
    ended(client, submit(client, TINY))  # which was behind all its parts
    assert files_of(folder, job) == ["input.npz"] * (not is_deleted)
    assert len([each for each in logged_parts(dividing) if each["job_id"] in job]) < 20


def test_other_owners_get_their_turn_between_parts_and_a_restart_keeps_finished_ones(embedded):
    settings = embedded | {"api_keys": "ann:a,bob:b,cy:c", "job_workers": 1, "part_seconds": 0.01}
    ann, bob, cy = ({"Authorization": f"Bearer {key}"} for key in "abc")
    with Server(**settings) as server:
        client = server.client
        jobs = [submit(client, tuning(150, 200), TUNE, headers=each) for each in (ann, bob)]
        client.headers.update(bob)
        wait_for(lambda: parts_of(client, jobs[1])["done"] >= 1)  # so both places are in use
        client.headers.update(cy)
        ended(client, submit(client, TINY))
        client.headers.update(bob)
        ended(client, submit(client, TINY))  # ahead of the same owner's parts
        before = parts_of(client, jobs[1])
        assert before["done"] < before["total"] / 2
        server.popen.send_signal(signal.SIGTERM)
        server.popen.wait()
    with Server(**settings) as server:
        server.client.headers.update(bob)
        assert parts_of(server.client, jobs[1])["done"] >= before["done"]
        wait_for(lambda: parts_of(server.client, jobs[1])["done"] > before["done"] + 1)
        own = [each["place"] for each in logged_parts(server) if each["owner"] == "bob"]
        assert min(own) >= before["done"]


def test_a_worker_leaves_alone_what_a_later_release_stored(fleet):
    def change(job, **values):
        with Database(Settings(**fleet | {"storage_url": None})).transaction() as connection:
            connection.execute(JOBS.update().where(JOBS.c.id == job.split("/")[-1]).values(values))

    later_step = {"span": [0, 1], "release": "99.0.0"}
    changes = [{"kind": "later"}, {"format": 99}, {"step": later_step}]
    with Server(run_jobs=False, **fleet) as api:
        jobs = [submit(api.client, TINY) for _ in changes]
        for job, values in zip(jobs, changes, strict=True):
            change(job, **values)
        with Worker(**fleet):
            for job in jobs:
                wait_for(
                    lambda job=job: "later release" in (api.client.get(job).json()["note"] or "")
                )
                assert api.client.get(job).json()["status"] == "queued"
                # As this worker would find it if it were of that release, or of a still later one.
                change(job, kind="kmeans", format=1, step=later_step | {"release": "0.0.1"})
            for job in jobs:
                assert result(api.client, job).json()["labels"] == [0, 0, 1]


def uploads(count=3):
    parts = records().iter_slices(3000 // count)
    return [
        ("file", (f"{at}.csv.gz", gzip.compress(as_csv(part), mtime=0)))
        for at, part in enumerate(parts)
    ]


def assert_aggregates(client):
    job = client.post(AGGREGATE, files=uploads(), data=BY_YEAR).headers["location"]
    summary = result(client, job).json()
    assert client.get(f"/datasets/{summary['id']}").json() == summary
    expected = tables.aggregate([tables.Source(*file) for _, file in uploads()], **BY_YEAR)
    stored = sw.Intervals.from_pairs(**client.get(f"/datasets/{summary['id']}/data").json())
    np.testing.assert_equal(
        *(each.to_arrays() | {"warnings": ()} for each in (stored, expected.data))
    )
    assert summary["warnings"] == expected.warnings
    return job


def test_a_small_aggregation_is_a_job_of_one_part(client):
    job = assert_aggregates(client)
    assert parts_of(client, job) == {"done": 1, "total": 1}
    for route in ("download", "plot", "report", "cut?k=2"):
        assert problem_of(client.get(f"{job}/{route}"), 409)["code"] == "no_result"


def test_an_aggregation_in_parts_leaves_only_its_summary(dividing):
    job = assert_aggregates(dividing.client)
    assert parts_of(dividing.client, job)["total"] > 5
    wait_for(lambda: len(files_of(dividing.data_dir / "files", job)) == 2)


def test_parts_work_through_s3(fleet, s3):
    with Server(part_seconds=1e-4, slowness=3, **fleet | s3.settings()) as server:
        client, body = server.client, {"data": DATA}
        assert parts_of(client, assert_aggregates(client))["total"] > 3
        job = submit(client, body, "/distance")
        assert result(client, job).content == client.post("/distance", json=body).content
        download = np.load(io.BytesIO(client.get(f"{job}/download?format=npy").content))
        assert download.shape == (300, 300)


def test_a_fault_in_one_part_fails_the_aggregation_and_makes_no_data_set(dividing):
    client, folder = dividing.client, dividing.data_dir / "files"
    before = client.get("/datasets").json()
    bad = ("file", ("late.csv", as_csv(records()) + b"S1,2020-01-01,cold,1,1,no\n"))
    job = client.post(AGGREGATE, files=[*uploads(), bad], data=BY_YEAR).headers["location"]
    error = ended(client, job, "failed")["error"]
    assert error["errors"][0]["field"] == "file 'late.csv', row 3002, column 'tmin'"
    wait_for(lambda: files_of(folder, job) == ["input.npz"])
    assert client.get("/datasets").json() == before
    failure = 'spanwise_job_seconds_count{kind="aggregate",outcome="failed"} 1'
    assert failure in client.get("/metrics").text


def test_an_aggregation_is_checked_at_once_and_can_be_sent_again(client):
    refused = client.post(
        AGGREGATE, files=uploads(), data={"objects_per": "day", "features_per": "year"}
    )
    assert problem_of(refused, 422)["code"] == "invalid_parameter"
    sending = {"data": BY_YEAR, "headers": {"Idempotency-Key": "records"}}
    first, second, other = (client.post(AGGREGATE, files=uploads(n), **sending) for n in (3, 3, 2))
    assert first.json()["id"] == second.json()["id"]
    assert problem_of(other, 409)["code"] == "idempotency_conflict"
