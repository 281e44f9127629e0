"""No caller can stop the service for the others."""

import asyncio
import io
import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

from spanwise_service.runtime.sharing import Places
from tests.jobs.calls import ENDLESS, KMEANS, TINY, ended, result, submit, under_way
from tests.live import Server, is_gone, needs, wait_for
from tests.raw_calls import holding_a_slot, is_closed, send
from tests.samples import as_json, points, random_data
from tests.service.test_errors import problem_of

ANN, BOB = ({"Authorization": f"Bearer {key}"} for key in "ab")
# Its estimate is a few milliseconds, but it never settles.
RESTLESS = {"k": 25, "prototype": "pooled", "n_init": 1, "max_iter": 1_000_000}
_random = np.random.default_rng(0)
_centres, _radii = _random.normal(size=(700, 12)), _random.uniform(0.2, 1.2, (700, 12))
RESTLESS["data"] = {"intervals": np.stack([_centres - _radii, _centres + _radii], -1).tolist()}
MATRIX = {"data": as_json(points(*range(1500)))}


@pytest.fixture(scope="module")
def shared():
    limits = {"sync_slots": 3, "sync_workers": 2, "max_queued_jobs": 3, "sync_seconds": 1e6}
    limits["max_waiting"] = 3
    with Server(api_keys="ann:a,bob:b", **limits) as server:
        server.client.headers.update(ANN)
        yield server
        assert "Traceback" not in server.log


@pytest.fixture(scope="module")
def hasty():
    limits = {"sync_slots": 1, "body_timeout_seconds": 2, "keep_alive_seconds": 1}
    with Server(sync_seconds=0.3, **limits) as server:
        server.client.headers["Connection"] = "close"  # or it might use one just as that expires
        yield server
        assert "Traceback" not in server.log


def is_busy(server):
    return server.client.post(KMEANS, json=TINY).status_code == 429


def test_work_that_outgrows_its_estimate_is_stopped_and_the_probes_go_on(hasty):
    with ThreadPoolExecutor() as pool:
        running, answers = pool.submit(hasty.client.post, KMEANS, json=RESTLESS), 0
        while not running.done():
            answers += hasty.client.get("/health").is_success
    assert "far past its estimate" in problem_of(running.result(), 413)["detail"]
    assert answers > 5


def test_such_work_also_stops_when_its_caller_hangs_up(shared):
    body = json.dumps(RESTLESS).encode()
    with holding_a_slot(shared, KMEANS, body), holding_a_slot(shared, KMEANS, body):
        assert is_busy(shared)
        assert shared.client.post(KMEANS, json=ENDLESS | {"n_init": 9}, headers=BOB).is_success
    wait_for(lambda: shared.client.post(KMEANS, json=ENDLESS | {"n_init": 9}).is_success)


def test_an_owner_that_trickles_bodies_gets_only_its_share_of_the_slots(shared):
    with ExitStack() as callers:
        for _ in range(2):
            callers.enter_context(holding_a_slot(shared, "/distance", b"{", length=99))
        for _ in range(6):
            caller = callers.enter_context(send(shared, "POST /distance", b"{", length=99))
            assert caller.recv(12) == b"HTTP/1.1 429"
        assert is_busy(shared)
        assert shared.client.post(KMEANS, json=TINY, headers=BOB).is_success
    wait_for(lambda: not is_busy(shared))


def test_an_owner_gets_only_its_share_of_the_workers_and_the_queue(shared):
    client = shared.client
    jobs = [under_way(client, submit(client, ENDLESS)) for _ in range(2)]
    jobs += [submit(client, TINY) for _ in range(2)]
    assert problem_of(client.post(f"/jobs{KMEANS}", json=TINY), 429)["code"] == "queue_full"
    with httpx.Client(base_url=shared.url, headers=BOB, trust_env=False, timeout=120) as bob:
        assert result(bob, submit(bob, TINY)).json()["labels"] == [0, 0, 1]
    assert [client.get(job).json()["status"] for job in jobs] == ["running"] * 2 + ["queued"] * 2
    with ExitStack() as waiting:
        for _ in range(2):  # a stream has its place once it has begun
            stream = waiting.enter_context(send(shared, f"GET {jobs[0]}/events"))
            assert stream.recv(12) == b"HTTP/1.1 200"
        assert client.get(f"{jobs[0]}?wait=0.001").status_code == 429
        assert client.get(f"{jobs[0]}/events").headers["connection"] == "close"
        assert client.get(jobs[0]).is_success
    wait_for(lambda: client.get(f"{jobs[0]}?wait=0.001").is_success)
    for job in jobs:
        client.delete(job)


def test_a_freed_place_goes_to_the_owner_that_has_fewest():
    async def order_of_turns():
        places, order = Places(3, is_shared=True), []

        async def work(owner):
            async with places.turn(owner):
                order.append(owner)
                await asyncio.sleep(0)

        given_up = asyncio.create_task(work("x"))
        await asyncio.sleep(0)
        given_up.cancel()
        await asyncio.gather(*map(work, "aaaaaabc"))
        return "".join(order), places.taken

    assert asyncio.run(order_of_turns()) == ("xaabcaaaa", 0)


@pytest.mark.parametrize("kind", ["reply", "result", "download", "data"])
def test_a_reply_keeps_its_slot_until_sent_and_a_stalled_reader_is_dropped(hasty, kind):
    client, body = hasty.client, b""
    if kind == "reply":
        head, body = "POST /distance", json.dumps(MATRIX).encode()
    elif kind == "data":
        table = "x_min,x_max\n" + "1.125,2.125\n" * 10**6
        head = f"GET {client.post('/datasets', files={'file': table}).headers['location']}/data"
    else:
        job = submit(client, MATRIX, "/distance")
        url = ended(client, job)["result_url"]
        head = f"GET {url}" if kind == "result" else f"GET {job}/download?format=npy"
    dropped = hasty.log.count("was dropped")
    with send(hasty, head, body) as caller:
        assert caller.recv(12) == b"HTTP/1.1 200"
        wait_for(lambda: not is_busy(hasty))
        assert hasty.log.count("was dropped") == dropped + 1  # so the slot was not free before
        assert is_closed(caller)


def test_a_head_that_never_ends_loses_its_connection(hasty):
    with socket.create_connection(("127.0.0.1", hasty.port), timeout=120) as caller:
        caller.sendall(b"GET /health HTTP/1.1\r\nHo")
        assert is_closed(caller)


def test_a_helper_that_hangs_is_killed_at_its_deadline():
    with Server(pool_seconds=1) as server:
        helper = server.helper()
        helper.suspend()
        refused = server.client.post("/datasets", files={"file": "x_min,x_max\n1,2"})
        assert "POOL_SECONDS" in problem_of(refused, 413)["detail"]
        assert is_gone(helper)


@pytest.fixture(scope="module")
def roomy():
    with Server(cold=True) as server:
        job = submit(server.client, TINY)
        ended(server.client, job)
        server.client.get(f"{job}/download?format=parquet")  # which loads Polars
        yield server


@pytest.fixture(scope="module")
def large(roomy):
    """A data set of 77 MB, and its ids."""
    columns = [f"x{j}_{side}" for j in range(12) for side in ("min", "max")]
    bounds = random_data(400_000, 12, groups=3).bounds
    table = pl.DataFrame(bounds.reshape(len(bounds), -1), columns, orient="row")
    table = table.insert_column(0, pl.Series("id", [f"object {at}" for at in range(len(table))]))
    table.write_parquet(file := io.BytesIO())
    return roomy.client.post("/datasets", files={"file": file.getvalue()}).json()["id"], table


def download(server, url):
    """The file, once it is seen not to have been held in memory."""
    got = []
    assert server.growth_during(lambda: got.append(server.client.get(url))) < 100_000_000
    assert got[0].status_code == 200
    return got[0].content


@pytest.mark.lengthy
def test_long_ids_do_not_multiply_in_a_download(roomy):
    ids = [np.random.default_rng(at).bytes(500).hex() for at in range(700)]
    job = submit(roomy.client, {"data": as_json(points(*range(700))) | {"ids": ids}}, "/distance")
    ended(roomy.client, job)
    pairs = pl.read_parquet(download(roomy, f"{job}/download?format=parquet"))
    assert (len(pairs), pairs.row(-2)) == (700**2, (ids[-1], ids[-2], pytest.approx(1 / 699)))


@pytest.mark.lengthy
def test_many_labels_and_a_large_data_set_are_streamed(roomy, large):
    dataset_id, table = large
    request = {"dataset_id": dataset_id, "k": 3, "strategy": "two_stage"}
    job = submit(roomy.client, request, "/cluster/hierarchical")
    reply = json.loads(download(roomy, ended(roomy.client, job)["result_url"]))
    labels = pl.read_csv(download(roomy, f"{job}/download"))
    assert labels.to_dict(as_series=False) == {"id": reply["ids"], "label": reply["labels"]}
    again = pl.read_parquet(download(roomy, f"/datasets/{dataset_id}/download?format=parquet"))
    assert again.equals(table)
    assert download(roomy, f"/datasets/{dataset_id}/data").count(b"]],[[") == len(table) - 1


@pytest.mark.lengthy
def test_a_wide_data_set_is_not_cut_into_slivers(roomy):
    data = as_json(random_data(300, 2000))
    stored = roomy.client.post("/datasets", files={"file": json.dumps(data)}).headers["location"]
    file = pq.ParquetFile(io.BytesIO(roomy.client.get(f"{stored}/download?format=parquet").content))
    assert (file.num_row_groups, file.read()["1999_max"][-1].as_py()) == (
        1,
        data["intervals"][-1][-1][1],
    )


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("/distance", {}),
        ("/jobs/distance", {}),
        (KMEANS, {"k": 9999}),
    ],
)
def test_work_on_a_stored_set_is_refused_before_that_is_loaded(roomy, large, path, options):
    file = roomy.data_dir / "files" / "datasets" / large[0] / "data.npz"
    aside = file.rename(file.with_name("aside"))
    refused = roomy.client.post(path, json={"dataset_id": large[0], **options})
    aside.rename(file)
    problem_of(refused, 413)


def test_a_tree_of_a_stored_set_is_refused_once_its_objects_prove_distinct(roomy, large):
    refused = roomy.client.post("/cluster/hierarchical", json={"dataset_id": large[0]})
    assert problem_of(refused, 413)["code"] == "too_slow"


def test_a_body_is_read_though_its_request_offers_http2(roomy):
    command = [needs("curl"), "-sS", "--noproxy", "*", "--http2", "-d", json.dumps(TINY)]
    reply = json.loads(subprocess.check_output([*command, roomy.url + KMEANS]))
    assert reply["labels"] == [0, 0, 1]
    assert "pgrade" not in roomy.log


@pytest.mark.parametrize("sent", ["", "/tools/spanwise"], ids=["taken off", "left on"])
def test_it_works_under_a_path_prefix(sent):
    root = "/tools/spanwise"
    with Server(root_path=f"{root}/", api_keys="ann:a") as server:
        client = server.client
        assert client.get(f"{sent}/").headers["location"] == f"{root}/docs"
        assert f"'{root}/openapi.json'" in client.get(f"{sent}/docs").text
        assert client.get(f"{sent}/docs/static/swagger-ui.css").is_success
        assert client.get(f"{sent}/openapi.json").json()["servers"] == [{"url": root}]
        assert client.get(f"{sent}/jobs").status_code == 401
        client.headers.update(ANN)
        job = client.post(f"{sent}/jobs{KMEANS}", json=TINY).headers["location"]
        stored = client.post(f"{sent}/datasets", files={"file": "x_min,x_max\n1,2"})
        for path in (job, ended(client, job)["result_url"], stored.headers["location"]):
            assert path.startswith(f"{root}/")
            assert client.get(sent + path.removeprefix(root)).is_success
