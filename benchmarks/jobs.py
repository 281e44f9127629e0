"""Jobs: what they add to the work, and how many a worker takes."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import numpy as np

import spanwise as sw
from benchmarks.measuring import Row, best_times, make_data
from benchmarks.service import body_of
from tests.backends import Postgres, find_program
from tests.live import Server, Worker, wait_for

_TREE = "/jobs/cluster/hierarchical"
_TINY = body_of(make_data(10), k=2)
_BURST, _CLIENTS = 400, 20


def submit(server: Server, body: bytes, path: str = _TREE) -> str:
    return server.client.post(path, content=body).raise_for_status().headers["location"]


def ended(server: Server, job: str) -> dict:
    """The state of a `job` once it has ended, however long that takes."""
    while (state := server.client.get(f"{job}?wait=60").json())["status"] in ("queued", "running"):
        pass
    return state


def fetch(server: Server, job: str) -> None:
    server.client.get(ended(server, job)["result_url"]).raise_for_status()


def _tiny_job(server: Server, where: str) -> Row:
    times = []
    for pause in np.random.default_rng(0).random(60) / 10:  # out of step with the queue's poll
        time.sleep(pause)
        times += best_times(1, lambda: fetch(server, submit(server, _TINY)))
    work = f"A 10-object job, submission to result, 95th percentile, {where}"
    return Row(work, np.percentile(times, 95), "the limit", 0.2, 1)


def _throughput(server: Server, where: str) -> Row:
    def burst() -> None:
        with ThreadPoolExecutor(_CLIENTS) as pool:
            jobs = list(pool.map(lambda _: submit(server, _TINY), range(_BURST)))
        for job in jobs:
            fetch(server, job)

    return Row(f"10-object jobs, {where}", _BURST / best_times(1, burst)[0], unit="a second")


def _large_job(server: Server) -> Row:
    data = make_data(45_000)
    body = body_of(data, k=30)

    def library() -> object:
        tree = sw.hierarchical(data, k=30)
        return tree.leaf_order, tree.clusters, tree.quality

    ours, peer = best_times(3, lambda: fetch(server, submit(server, body)), library)
    return Row("A 45,000-object tree as a job, JSON to result", ours, "our library", peer, 0.91)


def _under_load(server: Server) -> Iterator[Row]:
    body = body_of(make_data(20_000, groups=1), k=50, n_init=10_000)
    busy = [submit(server, body, "/jobs/cluster/kmeans") for _ in range(2)]
    wait_for(lambda: all(server.client.get(job).json()["progress"] for job in busy))
    times = []
    for _ in range(1000):
        time.sleep(0.005)
        times += best_times(1, lambda: server.client.get("/health"))
    work = "/health, 99th percentile, while jobs fill every core"
    yield Row(work, np.percentile(times, 99), "the limit", 0.05, 1)

    def cancel() -> None:
        for job in busy:
            server.client.post(f"{job}/cancel")
        wait_for(lambda: not server.job_processes())

    yield Row(
        "Cancelling them, until their processes are gone", *best_times(1, cancel), "the limit", 1, 1
    )


def jobs() -> Iterator[Row]:
    with Server() as server:
        yield _tiny_job(server, "SQLite")
        yield _large_job(server)
        yield from _under_load(server)
        yield _throughput(server, "SQLite")
    if not find_program(Postgres.program):
        print("Not run, since PostgreSQL is not installed: the fleet's rows.")
        return
    with Postgres() as postgres, TemporaryDirectory() as folder, ExitStack() as running:
        settings = postgres.settings() | {"storage_url": folder}
        api = running.enter_context(Server(run_jobs=False, **settings))
        running.enter_context(Worker(**settings))
        yield _tiny_job(api, "PostgreSQL")
        yield _throughput(api, "PostgreSQL, one worker")
        running.enter_context(Worker(**settings))
        yield _throughput(api, "PostgreSQL, two workers")
