"""Keys, budgets and slots, on a server with small ones."""

import json

import pytest

from tests.live import Server, run_spanwise, wait_for
from tests.raw_calls import holding_a_slot
from tests.samples import as_json, points, random_data
from tests.service.test_errors import problem_of

KEY = {"Authorization": "Bearer s3:cret"}
SMALL = {"data": as_json(points(1, 2))}
# Minutes of work, in little memory.
ENDLESS = {"data": as_json(random_data(1000)), "k": 20, "n_init": 200_000}


@pytest.fixture(scope="module")
def strict():
    settings = {
        "max_reply_bytes": 400_000,
        "max_body_bytes": 200_000,
        "max_memory_bytes": 2_000_000,
    }
    with Server(api_keys="ann:s3:cret, bob:other", **settings) as server:
        yield server.client


@pytest.mark.parametrize(
    "header", [None, "Bearer wrong", "Bearer", "Basic s3:cret", b"Bearer \xe9"]
)
def test_a_missing_or_wrong_key_is_refused(strict, header):
    response = strict.post("/distance", json=SMALL, headers=header and {"Authorization": header})
    assert problem_of(response, 401)["code"] == "unauthorized"
    assert response.headers["www-authenticate"] == "Bearer"


def test_a_right_key_works_and_probes_need_none(strict):
    assert strict.post("/distance", json=SMALL, headers=KEY).json()["matrix"] == [[0, 1], [1, 0]]
    for path in ("/health", "/ready", "/docs", "/openapi.json", "/docs/static/swagger-ui.css"):
        assert strict.get(path).status_code == 200


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_body_is_refused_with_the_limit(strict, chunked):
    content = iter([b" " * 1000] * 201) if chunked else b" " * 200_001
    problem = problem_of(strict.post("/distance", content=content, headers=KEY), 413)
    assert problem["code"] == "body_too_large"
    assert "200,000 bytes" in problem["detail"]


def test_a_cut_by_height_is_held_to_the_reply_limit_too(strict):
    body = {"data": {"intervals": [[[n, n]] * 10 for n in range(500)]}, "linkage": "single"}
    assert strict.post("/cluster/hierarchical", json=body | {"height": 9}, headers=KEY).is_success
    response = strict.post("/cluster/hierarchical", json=body | {"height": 0}, headers=KEY)
    assert problem_of(response, 413)["code"] == "reply_too_large"


def test_work_over_the_memory_limit_is_refused_with_the_limit(strict):
    body = {"data": as_json(points(*range(5000)))}
    problem = problem_of(strict.post("/cluster/hierarchical", json=body, headers=KEY), 413)
    assert problem["code"] == "memory_limit"
    assert "2,000,000" in problem["detail"]


@pytest.mark.parametrize(
    ("path", "fields", "code", "limit"),
    [
        ("/distance", {}, "reply_too_large", "100,000,000"),
        ("/cluster/hierarchical", {}, "too_slow", "10 s"),
        ("/cluster/kmeans", {"k": 50_000}, "too_slow", "10 s"),
        ("/cluster/kmeans", {"k": 2, "n_init": 1_000_000}, "too_slow", "10 s"),
    ],
)
def test_work_past_the_budget_is_refused_before_it_starts(client, path, fields, code, limit):
    body = {"data": {"intervals": [[[x, x]] for x in range(200_000)]}, **fields}
    problem = problem_of(client.post(path, json=body), 413)
    assert problem["code"] == code
    assert limit in problem["detail"]
    assert "would" in problem["detail"]
    assert f"/jobs{path}" in problem["detail"]


def test_gaps_are_not_filled_for_work_that_will_be_refused():
    cells = [[[x, x + 1], None if x % 2 else [0, x]] for x in range(20_000)]
    body = {"data": {"intervals": cells, "missing": "neighbors"}, "k": 2, "n_init": 1}
    with Server(sync_seconds=0.001) as server:
        for path in ("/cluster/kmeans", "/jobs/cluster/kmeans"):
            assert "Filling" in problem_of(server.client.post(path, json=body), 413)["detail"]
        stored = server.client.post("/datasets", files={"file": json.dumps(body)}).json()
        assert stored["changes"]["values_filled"] == 20_000


def test_a_busy_server_answers_probes_refuses_more_and_stops_when_the_caller_leaves():
    with Server(sync_slots=1, sync_seconds=1e6) as server:

        def small():
            return server.client.post("/distance", json=SMALL)

        with holding_a_slot(server, "/cluster/kmeans", json.dumps(ENDLESS).encode()):
            used = server.processor_seconds()
            wait_for(lambda: server.processor_seconds() > used + 0.5, what="the work to begin")
            refused = small()
            assert problem_of(refused, 429)["code"] == "busy"
            assert refused.headers["retry-after"] == "1"
            assert all(server.client.get("/health").is_success for _ in range(50))
        wait_for(lambda: small().is_success, 30, "the abandoned work to stop")
        assert "Traceback" not in server.log


@pytest.mark.parametrize(
    ("arguments", "settings", "words"),
    [
        (["--host", "0.0.0.0"], {}, "SPANWISE_ALLOW_ANONYMOUS"),
        ([], {"api_keys": "hush"}, "SPANWISE_API_KEYS is wrong: entry 1 must be owner:key"),
        ([], {"sync_slots": 0}, "SPANWISE_SYNC_SLOTS is wrong"),
        ([], {"api_key": "ann:hush"}, "Did you mean SPANWISE_API_KEYS?"),
        ([], {"database_url": "postgresql://u:p@hush@127.0.0.1/d"}, "%40"),
        ([], {"database_url": "postgresql://u:hush@127.0.0.1:1/d"}, "Connection refused"),
        ([], {"database_url": "postgresql://u:hush@127.0.0.1:x/d"}, "DATABASE_URL is wrong"),
        (
            [],
            {"database_url": "postgresql://u:hush@127.0.0.1:1/d?ssl=1"},
            "invalid connection option",
        ),
        (
            [],
            {"database_url": "postgresql://u:hush@127.0.0.1:1/d?connect_timeout=x"},
            "connect_timeout",
        ),
        ([], {"database_url": "mysql://u:hush@127.0.0.1/d"}, "must start with postgresql://"),
        ([], {"root_path": "a b"}, "SPANWISE_ROOT_PATH is wrong"),
        ([], {"log_level": "loud"}, "SPANWISE_LOG_LEVEL is wrong"),
    ],
)
def test_an_unsafe_or_wrong_start_stops_with_one_line(arguments, settings, words):
    ended = run_spanwise("serve", *arguments, **settings)
    assert ended.returncode == 1
    (line,) = ended.stderr.splitlines()
    assert words in line
    assert "hush" not in line


def test_a_port_that_is_taken_stops_the_start_with_one_line(server):
    (line,) = run_spanwise("serve", "--port", server.port).stderr.splitlines()
    assert "another --host or --port" in line


@pytest.mark.parametrize(
    "headers", [{"Origin": "https://example.org"}, {"Origin": "null"}, {"Host": "example.org"}]
)
def test_without_keys_a_web_page_cannot_drive_the_service(server, headers):
    assert problem_of(server.client.get("/jobs", headers=headers), 403)["code"] == "foreign_origin"
    for own in ({"Origin": server.url}, {"Host": "localhost:8000"}, {"Host": "[::1]:8000"}):
        assert server.client.get("/jobs", headers=own).is_success
