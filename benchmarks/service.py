"""Round trips to a real server, against a stock FastAPI app."""

import sys
import time
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory

import orjson

import spanwise as sw
from benchmarks.measuring import Row, best_times, make_data
from examples.papers.data import read_table, reference_file
from spanwise.methods import METHODS
from spanwise_service.operations.operation import Operation
from spanwise_service.operations.parsing import parse
from spanwise_service.runtime.settings import Settings
from tests.live import Server, wait_for

_OPTIONS = {"distance": {}, "hierarchical": {"k": 5}, "kmeans": {"k": 5}}


def body_of(data: sw.Intervals, **options: object) -> bytes:
    request = {"data": {"intervals": data.bounds}, **options}
    if data.moments is not None:
        request["data"] |= {"mean": data.mean.copy(), "std": data.std.copy()}
    return orjson.dumps(request, option=orjson.OPT_SERIALIZE_NUMPY)


def send(server: Server, path: str, body: bytes) -> None:
    headers = {"Content-Type": "application/json"}
    server.client.post(path, content=body, headers=headers).raise_for_status()


def _most_accepted(name: str) -> int:
    """Within 2% of the most objects that the default limits let through."""
    kind, limits = METHODS[name], Settings.model_construct()
    low, high = 1000, 400_000
    while high > 1.02 * low:
        count = round((low * high) ** 0.5)
        body = body_of(make_data(count), **_OPTIONS[name])
        operation = Operation.from_json(kind, *parse(kind, body, limits)[:2])
        accepted = (
            len(body) <= limits.max_body_bytes
            and operation.method.reply_bytes() <= limits.max_reply_bytes
            and operation.cost.seconds <= limits.sync_seconds
        )
        low, high = (count, high) if accepted else (low, count)
    return low


def http() -> Iterator[Row]:
    with (
        Server(slowness=1) as ours,
        Server([sys.executable, "-m", "benchmarks.stock_app"]) as stock,
    ):

        def race(work: str, path: str, body: bytes, repeats: int, target: int | None = None) -> Row:
            mine, peer = best_times(repeats, *(partial(send, s, path, body) for s in (ours, stock)))
            return Row(f"HTTP, {work}", mine, "stock app", peer, target)

        if file := reference_file("china_temperature.csv"):
            for name in ("mu_sigma", "p_distance"):
                body = body_of(read_table(file), k=60, metric={"name": name})
                yield race(
                    f"the 899 temperatures' tree, {name}", "/cluster/hierarchical", body, 50, 1
                )
        for name, target in (("hierarchical", 2), ("distance", 2), ("kmeans", None)):
            path = METHODS[name].path
            yield race(
                f"{path}, n = 900", path, body_of(make_data(900), **_OPTIONS[name]), 60, target
            )
        small = body_of(make_data(10), k=2)
        for path in ("/distance", "/cluster/hierarchical", "/cluster/kmeans"):
            body = small if "cluster" in path else body_of(make_data(10))
            times = best_times(
                300, partial(send, ours, path, body), partial(send, stock, "/idle", body)
            )
            yield Row(f"HTTP, {path}, n = 10", times[0], "stock app, only reading it", times[1])
        for name, options in _OPTIONS.items():
            path, most = METHODS[name].path, _most_accepted(name)
            work = f"{path}, n = {most:,}, the most accepted"
            body = body_of(make_data(most), **options)
            if name == "hierarchical":  # SciPy's two copies of the matrix would not fit
                yield Row(f"HTTP, {work}", *best_times(2, partial(send, ours, path, body)))
            else:
                yield race(work, path, body, 2)


def start_up() -> Iterator[Row]:
    with TemporaryDirectory() as cache:
        for state, limit in (("cold", 20), ("warm", None)):
            start = time.perf_counter()
            with Server(probe="/health", NUMBA_CACHE_DIR=cache) as server:
                alive = time.perf_counter() - start
                wait_for(lambda: server.client.get("/ready").is_success)
                ready = time.perf_counter() - start
            yield Row(f"Start-up until /health, {state} cache", alive, "the limit", 2, 1)
            yield Row("Until /ready", ready, "the limit" if limit else "", limit, 1)
