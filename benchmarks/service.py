"""Round trips to a real server, against a stock FastAPI app."""

import sys
from collections.abc import Iterator
from functools import partial

import orjson

import spanwise as sw
from benchmarks.measuring import Row, best_times, make_data
from examples.papers.data import read_table, reference_file
from spanwise_service.operations import OPERATIONS
from spanwise_service.operations.parsing import parse
from spanwise_service.settings import Settings
from tests.live import Server

_OPTIONS = {"distance": {}, "hierarchical": {"k": 5}, "kmeans": {"k": 5}}
_PEER_TREE_LIMIT = 20_000  # beyond it, SciPy's two copies of the matrix pass 3 GB


def body_of(data: sw.Intervals, **options: object) -> bytes:
    request = {"data": {"intervals": data.bounds}, **options}
    return orjson.dumps(request, option=orjson.OPT_SERIALIZE_NUMPY)


def send(server: Server, path: str, body: bytes) -> None:
    headers = {"Content-Type": "application/json"}
    server.client.post(path, content=body, headers=headers).raise_for_status()


def _most_accepted(name: str) -> int:
    """Within 2% of the most objects that the default limits let through."""
    kind, limits = OPERATIONS[name], Settings.model_construct()
    low, high = 1000, 400_000
    while high > 1.02 * low:
        count = round((low * high) ** 0.5)
        body = body_of(make_data(count), **_OPTIONS[name])
        operation = kind(*parse(kind, body)[:2])
        accepted = (
            len(body) <= limits.max_body_bytes
            and operation.reply_bytes() <= limits.max_reply_bytes
            and operation.cost().seconds <= limits.sync_seconds
        )
        low, high = (count, high) if accepted else (low, count)
    return low


def http() -> Iterator[Row]:
    with Server() as ours, Server([sys.executable, "-m", "benchmarks.stock_app"]) as stock:

        def race(work: str, path: str, body: bytes, repeats: int, target: int | None = None) -> Row:
            mine, peer = best_times(repeats, *(partial(send, s, path, body) for s in (ours, stock)))
            return Row(f"HTTP, {work}", mine, "stock app", peer, target)

        if file := reference_file("china_temperature.csv"):
            for name in ("mu_sigma", "p_distance"):
                body = body_of(read_table(file), k=60, metric={"name": name})
                yield race(
                    f"the 899 temperatures' tree, {name}", "/cluster/hierarchical", body, 50, 1
                )
        for name in ("hierarchical", "distance"):
            path = OPERATIONS[name].path
            yield race(f"{path}, n = 900", path, body_of(make_data(900), **_OPTIONS[name]), 20, 2)
        for name, options in _OPTIONS.items():
            path, most = OPERATIONS[name].path, _most_accepted(name)
            for count, repeats in ((10, 200), (1000, 20), (most, 2)):
                work = f"{path}, n = {count:,}" + (", the most accepted" * (count == most))
                body = body_of(make_data(count), **options)
                if name == "hierarchical" and count > _PEER_TREE_LIMIT:
                    yield Row(
                        f"HTTP, {work}", *best_times(repeats, partial(send, ours, path, body))
                    )
                else:
                    yield race(work, path, body, repeats)
