"""Whatever freezes, hangs or is cut short, each job ends and no file is left."""

import io
import json
import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

import numpy as np
import psutil
import psycopg
import pyarrow.parquet as pq
import pytest

from spanwise_service.runtime.refusals import UnavailableError
from spanwise_service.runtime.settings import Settings
from spanwise_service.storage import file_store
from spanwise_service.storage.database import Database
from spanwise_service.storage.drafts import Drafts
from spanwise_service.storage.file_store import FileStore
from spanwise_service.storage.opening import open_stores
from tests.jobs.calls import ENDLESS, KMEANS, SLOW, TINY, ended, result, submit, under_way
from tests.jobs.test_faults import assert_recovers, assert_right, assert_tiny_is_right, fill
from tests.live import Server, is_gone, wait_for
from tests.raw_calls import send
from tests.service.test_callers import RESTLESS
from tests.service.test_errors import problem_of

TABLE = {"file": "x_min,x_max\n1,2\n3,4"}


@contextmanager
def frozen(*processes):
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


@pytest.fixture(scope="module")
def watchful(tmp_path_factory):
    temporary = tmp_path_factory.mktemp("t")
    with Server(worker_timeout_seconds=3, TMPDIR=temporary) as server:
        yield server, temporary


def test_a_job_whose_process_freezes_is_tried_again(watchful):
    server, _ = watchful
    job = under_way(server.client, submit(server.client, SLOW))
    (process,) = server.job_processes()
    with frozen(process):
        assert_right(server.client, job)
        assert is_gone(process)


@pytest.mark.lengthy
def test_a_fork_server_that_freezes_or_loses_its_socket_is_replaced(watchful):
    server, temporary = watchful
    with frozen(server.fork_server()):
        ended(server.client, submit(server.client, TINY))
    running = under_way(server.client, submit(server.client, SLOW))
    shutil.rmtree(temporary)
    assert_tiny_is_right(server.client, submit(server.client, TINY))
    assert_right(server.client, running)
    assert server.client.post("/datasets", files=TABLE).status_code == 201


def test_a_job_that_outgrows_its_estimate_is_stopped():
    with Server(job_seconds=0.3) as server:
        state = ended(server.client, submit(server.client, RESTLESS), "failed")
        assert state["error"]["code"] == "too_slow"


def test_a_worker_that_freezes_in_a_transaction_loses_the_jobs_row(fleet):
    with Server(run_jobs=False, **fleet) as api:
        job = submit(api.client, TINY)
        engine = Database(Settings(database_url=fleet["database_url"])).engine
        with closing(engine.raw_connection()) as stuck:
            stuck.cursor().execute("UPDATE spanwise_jobs SET progress = 0")
            with Server(**fleet):
                assert_tiny_is_right(api.client, job)
            with pytest.raises(psycopg.Error, match="idle-in-transaction"):
                stuck.commit()
            stuck.invalidate()


def test_postgres_hangs(postgres, fleet):
    with Server(**fleet) as server, ThreadPoolExecutor(20) as pool:
        client = server.client
        job = under_way(client, submit(client, SLOW))
        with frozen(psutil.Process(postgres.process.popen.pid), *postgres.process.children()):
            calls = [pool.submit(client.post, f"/jobs{KMEANS}", json=TINY) for _ in range(18)]
            calls += [pool.submit(client.get, path) for path in (job, "/ready")]
            assert client.post(KMEANS, json=SLOW | {"n_init": 20}).is_success
            for call in calls:
                problem_of(call.result(), 503)
        assert_recovers(client, job)
        assert "Traceback" not in server.log


def test_s3_hangs(s3):
    with Server(sync_workers=1, **s3.settings()) as server, ThreadPoolExecutor() as pool:
        client = server.client
        request = {"dataset_id": client.post("/datasets", files=TABLE).json()["id"], "k": 1}
        with frozen(psutil.Process(s3.process.popen.pid)):
            calls = [
                pool.submit(client.post, path, json=request) for path in (KMEANS, f"/jobs{KMEANS}")
            ]
            time.sleep(0.5)  # for those to arrive
            assert client.post(KMEANS, json=SLOW | {"n_init": 20}).is_success
            assert not any(call.done() for call in calls)
            for call in calls:
                problem_of(call.result(), 503)
        assert_recovers(client)


def test_a_draft_that_expired_before_it_was_written_leaves_no_file(tmp_path):
    with open_stores(Settings(data_dir=tmp_path)) as (database, files, _, _):
        slow, other = Drafts(database, files, lease=-1), Drafts(database, files, lease=9)
        slow.begin("datasets/late")
        other.clear()
        files.put("datasets/late/data.npz", b"x")
        with pytest.raises(UnavailableError), database.transaction() as connection:
            slow.adopt(connection, "datasets/late")
        slow.discard("datasets/late")
        assert files.subfolders("datasets") == []


def test_a_name_that_holds_nul_harms_nothing(fleet):
    data = TINY["data"] | {"features": ["a\0b"], "ids": ["\0", "b", "c"]}
    with Server(max_stored_bytes=10_000, **fleet) as server:
        client = server.client
        stored = client.post("/datasets", files={"file": json.dumps(data)}).json()
        too_large = client.post("/jobs/distance", json={"data": {"intervals": [[[0, 1]]] * 99}})
        assert problem_of(too_large, 413)["code"] == "quota_exceeded"  # so it was all added up
        job = submit(client, {"dataset_id": stored["id"], "k": 2})
        assert result(client, job).json()["features"] == stored["features"] == ["a\0b"]
        table = client.get(f"/datasets/{stored['id']}/download?format=parquet").content
        assert pq.read_schema(io.BytesIO(table)).names == ["id", "a\0b_min", "a\0b_max"]


def test_all_who_wait_share_one_query(fleet):
    def commits():
        query = "SELECT xact_commit FROM pg_stat_database WHERE datname = current_database()"
        with psycopg.connect(fleet["database_url"]) as connection:
            return connection.execute(query).fetchone()[0]

    with Server(run_jobs=False, **fleet) as server, ExitStack() as stack:
        job = submit(server.client, ENDLESS)
        paths = [f"{job}?wait=600", f"{job}/events"] * 50
        callers = [stack.enter_context(send(server, f"GET {path}")) for path in paths]
        time.sleep(3)
        before = commits()
        time.sleep(3)
        assert commits() - before < 6 * len(callers)  # alone, each would make 60 or so
        server.client.post(f"{job}/cancel")
        for caller in callers:
            with caller.makefile("rb") as reply:
                wait_for(lambda reply=reply: b"canceled" in reply.read1())


def test_it_starts_on_a_full_disk_so_that_room_can_be_made(small_disk):
    with Server(data_dir=small_disk / "data") as server:
        table = "x_min,x_max\n" + "1,2\n" * 500_000
        dataset = server.client.post("/datasets", files={"file": table}).headers["location"]
        server.popen.terminate()
        server.popen.wait()
    fill(small_disk / "ballast")
    with Server(data_dir=small_disk / "data", probe="/health") as server:
        problem_of(server.client.get("/ready"), 503)
        assert server.client.delete(dataset).status_code == 204
        assert_recovers(server.client)


@pytest.mark.parametrize("where", ["embedded", "fleet"])
def test_an_upload_that_is_cut_by_a_kill_leaves_no_file(where, request, tmp_path_factory, tmp_path):
    temporary = tmp_path_factory.mktemp("t")
    settings = request.getfixturevalue(where) | {"TMPDIR": temporary}

    def left():
        return [*temporary.glob("spanwise-*"), *tmp_path.glob("files/datasets/*")]

    with Server(**settings) as server, ThreadPoolExecutor() as pool:
        kept = server.client.post("/datasets", files=TABLE).headers["location"]
        before, children = left(), server.children()
        table = "a_min,a_max\n" + "1,2\n" * 10**7
        upload = pool.submit(server.client.post, "/datasets", files={"file": table})
        while len(left()) < 3:  # the upload's folder, and the data set's as it is written
            assert not upload.done()
            time.sleep(0.002)
        server.kill()
        wait_for(lambda: all(map(is_gone, children)))
    with Server(**settings) as server:
        wait_for(lambda: left() == before)
        assert [each["id"] for each in server.client.get("/datasets").json()["datasets"]] == [
            kept.rpartition("/")[2]
        ]


@contextmanager
def slow_line(port, bytes_per_second):
    """The port of a proxy to `port`, and the most that it has passed in one direction of a call."""
    listener, most = socket.create_server(("127.0.0.1", 0)), [0]

    def relay(source, target, passed, other):
        with suppress(OSError), source:
            while chunk := source.recv(2**16):
                passed[0], other[0] = passed[0] + len(chunk), 0
                most[0] = max(most[0], passed[0])
                time.sleep(len(chunk) / bytes_per_second)
                target.sendall(chunk)

    def accept():
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                counts = [0], [0]
                for step in (1, -1):
                    arguments = *ends[::step], *counts[::step]
                    threading.Thread(target=relay, args=arguments, daemon=True).start()

    with listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1], most


def test_a_large_file_goes_to_s3_in_parts_that_may_be_slow(s3, monkeypatch):
    monkeypatch.setattr(file_store, "_SMALL_SECONDS", 1.5)  # less than a part takes
    content, settings = np.random.default_rng(0).bytes(17_000_000), s3.settings()
    with slow_line(s3.port, 4_000_000) as (port, most):
        for name, value in (settings | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}"}).items():
            monkeypatch.setenv(name, value)
        files = FileStore(Settings(storage_url=settings["storage_url"]))
        files.put("large", content)
        assert files.get("large") == content
    assert most[0] < len(content) * 0.6
