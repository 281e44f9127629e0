"""What a caller gets, on each kind of deployment."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime, timedelta
from typing import NamedTuple

import httpx
import pytest

import spanwise as sw
from examples.papers.data import OILS
from spanwise_service.schemas.job_schemas import Job
from tests.jobs.calls import ENDLESS, KMEANS, SLOW, TINY, ended, result, submit, under_way
from tests.live import Process, Server, Worker, wait_for
from tests.samples import as_json, points, random_data
from tests.service.test_errors import problem_of

TREE = "/cluster/hierarchical"
ANN, BOB, CYD = ({"Authorization": f"Bearer {key}"} for key in "abc")
BETA = {"name": "beta", "params": [1, 3]}
MODEL = sw.kmeans(random_data(9, moments=True), 3).model.to_dict()


class Deployment(NamedTuple):
    """Jobs are sent through one API process and read through another, where there are two."""

    sender: httpx.Client
    reader: httpx.Client
    worker: Process
    stored: Callable[[], list[str]]


DEPLOYMENTS = ["sqlite", "postgres and s3", "postgres and a folder"]
# For the long tests: the first two have each database and each store between them.
on_each_database_and_store = pytest.mark.parametrize(
    "deployment", DEPLOYMENTS[:2], indirect=True, scope="module"
)


@pytest.fixture(scope="module", params=DEPLOYMENTS)
def deployment(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    settings = {"api_keys": "ann:a,bob:b,cyd:c", "storage_url": folder}

    s3 = request.getfixturevalue("s3") if "s3" in request.param else None

    def stored():
        if s3 is None:
            return [str(path) for path in folder.rglob("*")]
        return [entry["path"] for entry in s3.open(settings["storage_url"]).list().collect()]

    with ExitStack() as stack:
        if request.param == "sqlite":
            processes = [stack.enter_context(Server(**settings))] * 3
        else:
            settings |= request.getfixturevalue("postgres").settings()
            settings |= s3.settings() if s3 else {}
            with ThreadPoolExecutor() as pool:  # at once, as on an empty database in a real fleet
                starting = [pool.submit(Server, run_jobs=False, **settings) for _ in range(2)]
                starting.append(pool.submit(Worker, **settings))
            processes = [stack.enter_context(f.result()) for f in starting if not f.exception()]
            assert len(processes) == 3, [future.exception() for future in starting]
        sender, reader, worker = processes
        sender.client.headers.update(ANN)
        reader.client.headers.update(ANN)
        yield Deployment(sender.client, reader.client, worker, stored)
        assert not any("Traceback" in process.log for process in processes)


@pytest.mark.parametrize(
    ("path", "count", "fields"),
    [
        ("/distance", 1, {"form": "condensed"}),
        ("/distance", 2200, {"form": "condensed", "metric": {"name": "p_distance"}}),
        ("/distance", 1500, {}),
        ("/distance", 5, {"other": as_json(random_data(2, moments=True, ids=["é\0", "\n"]))}),
        (TREE, 3000, {"k": 4, "linkage": "ward"}),
        (TREE, 1, {}),
        (TREE, 2500, {"k": 4, "strategy": "two_stage"}),
        ("/distance", 9000, {"nearest": 2, "metric": {"name": "mutual"}}),
        (KMEANS, 50, {"k": 3, "fuzziness": 2, "adaptive": "global", "metric": {"name": "l2"}}),
        ("/cluster/tune", 50, {"metric": {"name": "p_distance", "feature_pdfs": [BETA] * 3}}),
        ("/cluster/assign", 50, {"model": MODEL}),
        (KMEANS, 300, {"k": 3, "seed": 2**64 - 1, "metric": {"name": "l1", "weights": [1, 0, 2]}}),
    ],
)
@on_each_database_and_store
def test_the_result_is_the_synchronous_reply(deployment, path, count, fields):
    data = random_data(count, moments=True, classes=[n % 3 for n in range(count)])
    body = {"data": as_json(data), **fields}
    stored = result(deployment.reader, submit(deployment.sender, body, path))
    assert stored.content == deployment.sender.post(path, json=body).content


def test_a_job_is_checked_before_it_is_accepted(deployment):
    before = deployment.stored()
    for body in (TINY | {"k": 4}, TINY | {"data": {"intervals": [[[1, 0]]]}}, TINY | {"x": 1}):
        refused = deployment.sender.post(f"/jobs{KMEANS}", json=body)
        assert problem_of(refused) == deployment.sender.post(KMEANS, json=body).json()
    assert deployment.stored() == before


def test_a_finished_job_has_its_times_and_expires_in_30_days(deployment):
    job = ended(deployment.reader, submit(deployment.sender, TINY))
    names = ("created_at", "started_at", "finished_at", "expires_at")
    times = [datetime.fromisoformat(job[name]) for name in names]
    assert times == sorted(times)
    assert abs(times[3] - times[2] - timedelta(days=30)) < timedelta(seconds=1)
    assert (job["progress"], job["error"]) == (1, None)


def test_events_show_real_progress(deployment):
    job = submit(deployment.sender, SLOW)
    with deployment.reader.stream("GET", f"{job}/events") as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        lines = [line for line in response.iter_lines() if line.startswith("data: ")]
    states = [Job.model_validate_json(line.removeprefix("data: ")) for line in lines]
    shares = [state.progress for state in states]
    assert shares == sorted(shares)
    assert any(0 < share < 1 for share in shares)
    assert states[-1].status == "succeeded"


def test_cancelling_stops_the_work_and_frees_the_worker(deployment):
    sender, reader, worker, _ = deployment
    running = [under_way(reader, submit(sender, ENDLESS)) for _ in range(2)]
    dropped, waiting = submit(sender, ENDLESS), submit(sender, TINY)
    state = reader.get(waiting, params={"wait": 0.3}).json()
    assert state["status"] == "queued"
    assert "queued" in problem_of(reader.get(state["result_url"]), 409)["detail"]
    for job in [dropped, *running]:
        assert reader.post(f"{job}/cancel").json()["status"] == "canceled"
    assert result(reader, waiting).json()["labels"] == [0, 0, 1]
    wait_for(lambda: not worker.job_processes())
    state = ended(reader, running[0], "canceled")
    assert "canceled" in problem_of(reader.get(state["result_url"]), 409)["detail"]
    assert ended(reader, dropped, "canceled")["started_at"] is None
    assert reader.post(f"{waiting}/cancel").json()["status"] == "succeeded"


def test_deleting_removes_a_job_and_its_files_even_as_it_runs(deployment):
    sender, reader, worker, stored = deployment
    done, running = submit(sender, TINY), under_way(reader, submit(sender, ENDLESS))
    ended(reader, done)
    for job in (done, running):
        assert any(job[1:] in path for path in stored())
        assert reader.delete(job).status_code == 204
        problem_of(sender.get(job), 404)
    wait_for(lambda: not worker.job_processes())
    assert not any(done[1:] in path or running[1:] in path for path in stored())


def test_a_key_makes_one_job_however_often_it_is_sent(deployment):
    sender, reader, _, stored = deployment
    key = {"Idempotency-Key": "order 17"}
    inputs = sum(path.endswith("input.npz") for path in stored())
    with ThreadPoolExecutor(8) as pool:
        (job,) = set(pool.map(lambda each: submit(each, TINY, headers=key), [sender, reader] * 8))
    assert sum(path.endswith("input.npz") for path in stored()) == inputs + 1
    respelled = json.dumps(dict(reversed(TINY.items())), indent=2)
    assert sender.post(f"/jobs{KMEANS}", content=respelled, headers=key).headers["location"] == job
    for path, body in ((KMEANS, TINY | {"k": 1}), (TREE, TINY)):
        conflict = sender.post(f"/jobs{path}", json=body, headers=key)
        assert problem_of(conflict, 409)["code"] == "idempotency_conflict"
    assert submit(sender, TINY, headers=key | BOB) != job
    sender.delete(job)
    assert submit(sender, TINY | {"k": 1}, headers=key) != job


def test_jobs_are_listed_in_pages_for_their_owner_alone(deployment):
    sender, reader, *_ = deployment
    jobs = [submit(sender, TINY, headers=CYD) for _ in range(5)]
    listed, query = [], {"limit": 2}
    while query.get("cursor", "first page"):
        page = reader.get("/jobs", params=query, headers=CYD).json()
        listed += [f"/jobs/{job['id']}" for job in page["jobs"]]
        query["cursor"] = page["next_cursor"]
    assert listed == jobs[::-1]
    assert reader.get("/jobs?status=failed", headers=CYD).json()["jobs"] == []
    for suffix in ("", "/events", "/result/kmeans", "/cut?k=1"):
        problem_of(reader.get(jobs[0] + suffix), 404)
    problem_of(reader.post(f"{jobs[0]}/cancel"), 404)
    problem_of(reader.delete(jobs[0]), 404)


def test_a_tree_is_cut_again_as_if_it_had_been_asked_for(deployment):
    sender, reader, *_ = deployment
    body = {"data": as_json(random_data(60, classes="abc" * 20)), "metric": {"name": "p_distance"}}
    job = submit(sender, body, TREE)
    ended(reader, job)
    for cut in ({"k": 7}, {"height": 0.9}):
        assert (
            reader.get(f"{job}/cut", params=cut).content
            == sender.post(TREE, json=body | cut).content
        )
    for query in ("", "k=61", "k=0", "k=2&height=1", "height=nan", "k=two"):
        assert problem_of(reader.get(f"{job}/cut?{query}"))["errors"]
    problem_of(reader.get(f"{job}/result/kmeans"), 404)
    other = submit(sender, TINY)
    ended(reader, other)
    assert "Only a tree" in problem_of(reader.get(f"{other}/cut?k=1"), 409)["detail"]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/%00", 404),
        ("/" + "0" * 32, 404),
        ("?cursor=%00", 422),
        ("?limit=0", 422),
        ("/x?wait=-1", 422),
    ],
)
def test_odd_ids_and_queries_are_problems(deployment, path, status):
    problem_of(deployment.reader.get(f"/jobs{path}"), status)


def test_deleting_a_data_set_does_not_break_an_accepted_job(deployment):
    sender, reader, _, stored = deployment
    upload = sender.post("/datasets", files={"file": OILS.read_bytes()})
    body = {"dataset_id": upload.json()["id"], "k": 3}
    expected = reader.post(TREE, json=body).content
    problem_of(reader.post(TREE, json=body, headers=BOB), 404)
    problem_of(reader.delete(upload.headers["location"], headers=BOB), 404)
    assert reader.get("/datasets", headers=BOB).json()["datasets"] == []
    blocking = [submit(sender, ENDLESS) for _ in range(2)]
    key = {"Idempotency-Key": "stored"}
    job = submit(sender, body, TREE, headers=key)
    assert reader.delete(upload.headers["location"]).status_code == 204
    assert not any(body["dataset_id"] in path for path in stored())
    for each in blocking:
        sender.delete(each)
    assert result(reader, job).content == expected
    assert submit(sender, body, TREE, headers=key) == job
    assert reader.get(f"{job}/plot?kind=boxes").is_success
    problem_of(sender.post(f"/jobs{TREE}", json=body), 404)


@on_each_database_and_store
@pytest.mark.lengthy
def test_100_jobs_from_20_clients_each_get_their_own_result(deployment):
    sender, reader, *_ = deployment

    def client(first):
        numbers = range(first, 100, 20)
        bodies = ({"data": as_json(points(0, n)), "metric": {"name": "l1"}} for n in numbers)
        jobs = [submit(sender, body, "/distance") for body in bodies]
        assert [result(reader, job).json()["matrix"][0][1] / 2 for job in jobs] == list(numbers)
        return jobs

    with ThreadPoolExecutor(20) as pool:
        jobs = [job for each in pool.map(client, range(20)) for job in each]
    assert len(set(jobs)) == 100
    results = [path for path in deployment.stored() if path.endswith("reply.jsonl")]
    assert all(sum(job[1:] in path for path in results) == 1 for job in jobs)
