"""`make soak`: good, bad and oversized requests from 32 clients, with jobs, for ten minutes.

`make soak ARGS=60` runs it for a minute. It fails on a 500, a wrong status, a lost job or
growing memory.
"""

import random
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import httpx
import numpy as np
import psutil

import spanwise as sw
from benchmarks.measuring import make_data
from benchmarks.service import body_of
from examples.papers.data import OILS
from tests.live import Server

_CLIENTS, _MAX_BODY, _MAX_QUEUED = 32, 6_000_000, 100
_FLAT = 1.1
_TREE, _KMEANS = "/cluster/hierarchical", "/cluster/kmeans"
_SMALL, _MEDIUM, _LARGE = (make_data(count) for count in (20, 900, 10_000))
_FEW = body_of(_SMALL, k=3)

# How often, where, what, and the status that it should get unless the server is busy.
_REQUESTS = [
    (20, _TREE, _FEW, 200),
    (10, _KMEANS, body_of(_SMALL, k=3, fuzziness=2, metric={"name": "l2"}), 200),
    (5, "/cluster/tune", body_of(_SMALL, metric={"name": "p_distance", "pdf": "beta"}), 200),
    (5, _TREE, body_of(_MEDIUM, k=5), 200),
    (2, "/distance", body_of(_MEDIUM), 200),
    (1, _KMEANS, body_of(_LARGE, k=5), 200),
    (8, _TREE, _FEW[:-9], 422),
    (8, _TREE, body_of(_SMALL, k=99), 422),
    (4, _TREE, b'{"data": {"intervals": [[[2, 1]], [[NaN, "x"]]]}}', 422),
    (4, _TREE, b"[" * 100_000, 422),
    (2, "/nowhere", b"", 404),
    (1, "/distance", body_of(_LARGE), 413),
    (2, _TREE, b" " * (_MAX_BODY + 1), 413),
]
_JOBS = [(data, body_of(data, k=3)) for data in (_SMALL, _MEDIUM, make_data(4000))]


class Caller:
    def __init__(self, server: Server, seed: int) -> None:
        self._client = httpx.Client(base_url=server.url, timeout=120, trust_env=False)
        self._random = random.Random(seed)
        self.statuses, self.wrong, self.jobs = Counter[int](), 0, list[tuple[str, int]]()

    def run(self, until: float) -> None:
        actions: list[tuple[int, Callable[[], object]]] = [
            (share, partial(self._call, "POST", path, status, content=body))
            for share, path, body, status in _REQUESTS
        ]
        actions += [(4, self._submit), (2, self._upload), (1, self._chunks), (1, self._plot)]
        shares, calls = zip(*actions, strict=True)
        while time.monotonic() < until:
            self._random.choices(calls, shares)[0]()

    def _call(self, method: str, path: str, status: int, **options: object) -> httpx.Response:
        response = self._client.request(method, path, **options)
        self.statuses[response.status_code] += 1
        self.wrong += response.status_code not in (status, 429)
        return response

    def _submit(self) -> None:
        which = self._random.randrange(len(_JOBS))
        response = self._call("POST", f"/jobs{_TREE}", 202, content=_JOBS[which][1])
        if response.is_success:
            self.jobs.append((response.headers["location"], which))

    def _upload(self) -> None:
        self._call("POST", "/datasets", 422, files={"file": self._random.randbytes(999)})
        response = self._call("POST", "/datasets", 201, files={"file": OILS.read_bytes()})
        if response.is_success:
            self._call("DELETE", response.headers["location"], 204)

    def _chunks(self) -> None:
        self._call("POST", _TREE, 413, content=iter([b" " * (_MAX_BODY // 4)] * 5))

    def _plot(self) -> None:
        if self.jobs and self._call("GET", self.jobs[0][0], 200).json()["status"] == "succeeded":
            self._call("GET", f"{self.jobs[0][0]}/plot", 200)


def _megabytes(server: Server) -> tuple[float, float]:
    """What the server's own process holds beside mapped files; and all its processes, with shared
    pages counted once.
    """
    own, total = psutil.Process(server.popen.pid), 0
    for process in (own, *server.children()):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    memory = own.memory_info()
    return (memory.rss - memory.shared) / 1e6, total / 1e6


def _lost(server: Server, jobs: list[tuple[str, int]]) -> int:
    expected, lost = [sw.hierarchical(data, k=3).labels.tolist() for data, _ in _JOBS], 0
    for job, which in jobs:
        url = server.client.get(f"{job}?wait=100").json().get("result_url", job)
        lost += server.client.get(url).json().get("labels") != expected[which]
    return lost


def soak(seconds: float) -> bool:
    with Server(max_body_bytes=_MAX_BODY, max_queued_jobs=_MAX_QUEUED) as server:
        callers, until = (
            [Caller(server, seed) for seed in range(_CLIENTS)],
            time.monotonic() + seconds,
        )
        memory = []
        with ThreadPoolExecutor(_CLIENTS) as pool:
            running = [pool.submit(caller.run, until) for caller in callers]
            while time.monotonic() < until:
                memory.append(_megabytes(server))
                time.sleep(seconds / 300)
        for future in running:
            future.result()
        jobs = [job for caller in callers for job in caller.jobs]
        statuses = sum((caller.statuses for caller in callers), Counter[int]())
        wrong, lost = sum(caller.wrong for caller in callers), _lost(server, jobs)
        failures = server.log.count("Traceback")
    tenths = np.array([np.median(part, axis=0) for part in np.array_split(memory, 10)])
    print(f"{statuses.total():,} requests in {seconds:g} s: {dict(sorted(statuses.items()))}")
    print(
        f"Wrong statuses: {wrong}. Failures logged: {failures}. Jobs: {len(jobs):,}, lost: {lost}"
    )
    for name, sizes in zip(("server", "all processes"), tenths.T, strict=True):
        print(f"Median MB in each tenth, {name}: {' '.join(f'{size:.0f}' for size in sizes)}")
    flat = (tenths[-1] < _FLAT * tenths[1:5].max(axis=0)).all()  # the first tenth is warming up
    return flat and not (wrong or lost or failures)


if __name__ == "__main__":
    sys.exit(not soak(float(sys.argv[1]) if sys.argv[1:] else 600))
