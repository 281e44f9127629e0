"""Limits on what a request holds and on what an owner stores; and who sees what."""

import resource
import select
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from examples.papers.data import OILS
from tests.jobs.calls import TINY, ended, result, submit
from tests.live import Server
from tests.samples import as_json, random_data
from tests.service.test_errors import problem_of

ANN, BOB = ({"Authorization": f"Bearer {key}"} for key in "ab")
FILE = {"file": OILS.read_bytes()}


@pytest.fixture(scope="module")
def small():
    limits = {"max_objects": 1000, "max_features": 4, "max_stored_bytes": 200_000}
    with Server(api_keys="ann:a,bob:b", body_timeout_seconds=1, **limits) as server:
        server.client.headers.update(ANN)
        yield server


@pytest.mark.parametrize(
    ("count", "features", "setting"), [(1001, 1, "OBJECTS"), (2, 5, "FEATURES")]
)
def test_too_many_objects_or_features_are_refused_on_every_way_in(small, count, features, setting):
    client, data = small.client, as_json(random_data(count, features))
    header = ",".join(f"x{j}_min,x{j}_max" for j in range(features))
    table = "\n".join([header, *[",".join(["1,2"] * features)] * count])
    for response in (
        client.post("/distance", json={"data": data}),
        client.post("/distance", json={"data": TINY["data"], "other": data}),
        client.post("/jobs/cluster/hierarchical", json={"data": data}),
        client.post("/datasets", files={"file": table}),
    ):
        problem = problem_of(response, 413)
        assert (problem["code"], setting in problem["detail"]) == ("data_too_large", True)


@pytest.mark.parametrize(("depth", "code"), [(199, "invalid_request"), (201, "invalid_json")])
def test_nesting_has_a_limit(small, depth, code):
    response = small.client.post("/distance", content='{"data":' + "[" * depth + "]" * depth + "}")
    assert problem_of(response)["code"] == code


@pytest.mark.parametrize("drip", [b"", b" "])
def test_a_body_that_stalls_gives_up_its_slot(small, drip):
    with socket.create_connection(("127.0.0.1", small.port), timeout=20) as caller:
        head = "POST /distance HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer a\r\n"
        caller.sendall(f"{head}Content-Length: 99\r\n\r\n{{".encode())
        for _ in range(60):
            if select.select([caller], [], [], 0.2)[0]:
                break
            caller.sendall(drip)
        caller.setblocking(False)
        assert caller.recv(12) == b"HTTP/1.1 408"


def test_an_owner_can_store_only_so_much_until_something_is_deleted(small):
    client, body = small.client, {"data": as_json(random_data(110))}  # a result of 97 kB
    job = submit(client, body, "/distance")
    problem = problem_of(client.post("/jobs/distance", json=body), 413)
    assert (problem["code"], "200,000" in problem["detail"]) == ("quota_exceeded", True)
    with ThreadPoolExecutor(16) as pool:
        racing = pool.map(
            lambda _: client.post("/jobs/distance", json=body, headers=BOB), range(16)
        )
        assert sorted(response.status_code for response in racing) == [202] + [413] * 15
    table = "id,x_min,x_max\n" + "".join(f"{'n' * 100}{row},1,2\n" for row in range(900))
    assert (
        problem_of(client.post("/datasets", files={"file": table}), 413)["code"] == "quota_exceeded"
    )
    assert not list(small.data_dir.glob("files/datasets/*"))
    client.delete(job)
    assert client.post("/datasets", files={"file": table}).status_code == 201
    assert problem_of(client.post("/jobs/distance", json=body), 413)["code"] == "quota_exceeded"


def test_neither_turning_keys_on_nor_replacing_one_strands_what_is_stored(tmp_path):
    key = {"Idempotency-Key": "once"}
    with Server(data_dir=tmp_path) as server:
        dataset = server.client.post("/datasets", files=FILE).headers["location"]
        ended(server.client, job := submit(server.client, TINY, headers=key))
    for secret in ("first", "second"):
        with Server(data_dir=tmp_path, api_keys=f"default:{secret},bob:b") as server:
            client = server.client
            assert [client.get(at, headers=BOB).status_code for at in (dataset, job)] == [404, 404]
            client.headers["Authorization"] = f"Bearer {secret}"
            assert client.get(f"{dataset}/data").json()["ids"][0] == "Linseed"
            assert result(client, job).json()["labels"] == [0, 0, 1]
            assert submit(client, TINY, headers=key) == job


def test_the_largest_bodies_are_refused_under_a_memory_cap():
    with Server(max_memory_bytes=300_000_000, cold=True) as server:
        for process in (psutil.Process(server.popen.pid), *server.children()):
            cap = process.memory_info().data + 600_000_000
            process.rlimit(resource.RLIMIT_DATA, (cap, cap))
        for content, status, code in (
            (b'{"data":{"intervals":[' + b"[]," * 33_000_000 + b"[]]}}", 413, "memory_limit"),
            (b'{"data":[' + b'{"a":1},' * 12_000_000 + b"1]}", 413, "memory_limit"),
            (b'{"data":' + b"[" * 900_000, 422, "invalid_json"),
            (iter([b" " * 10**6] * 101), 413, "body_too_large"),
        ):
            assert (
                problem_of(server.client.post("/distance", content=content), status)["code"] == code
            )
        upload = server.client.post(
            "/datasets", files={"file": b"a_min,a_max\n" + b"1,2\n" * 10**7}
        )
        assert problem_of(upload, 413)["code"] == "file_too_large"
        assert server.client.post("/cluster/kmeans", json=TINY).is_success
