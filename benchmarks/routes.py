"""Each route as a caller first tries it, with no option but those that it needs."""

import io
import time
from collections.abc import Callable, Iterator
from functools import partial

import orjson
import polars as pl

import spanwise as sw
from benchmarks.jobs import ended, fetch, submit
from benchmarks.measuring import best_times, climate_data, real_data
from benchmarks.service import body_of, send
from spanwise import tables
from spanwise.methods import METHODS, no_progress
from spanwise_service.operations.operation import Operation
from spanwise_service.runtime.settings import Settings
from tests.live import Server

_CALLS = [
    ("distance", {}),
    ("distance", {"nearest": 10}),
    ("auto", {}),
    ("hierarchical", {"k": 8}),
    ("kmeans", {"k": 8}),
    ("kmeans", {"k": 8, "adaptive": "quadratic_per_cluster"}),
    ("kmeans", {"k": 8, "kernel": "gaussian"}),
    ("leaders", {}),
    ("pca", {}),
    ("mixture", {"k": 8}),
    ("spectral", {"k": 8}),
    ("stability", {"k": 8}),
    ("assign", {}),
    ("tune", {}),
]
_MOST_SECONDS = 120
_MOST_IN_A_BODY = 10_000


def routes() -> Iterator[str]:
    yield "\n| Data | Call | Library | HTTP | Job | Estimate |\n|---|---|---|---|---|---|"
    sets = {f"{count:,} climate": climate_data(count) for count in (100, 10_000, 1_000_000)}
    sets["10,000 with moments"] = climate_data(10_000, has_moments=True)
    with Server() as server:
        for data_name, data in (sets | real_data()).items():
            to_body = as_body(server, data)
            for name, options in _CALLS:
                call = " ".join(
                    [METHODS[name].path, *(f"{key}={at}" for key, at in options.items())]
                )
                if name == "assign":
                    options = {"model": sw.kmeans(data[:1000], 8).model.to_dict()}
                times = _times(server, name, options, data, to_body(**options))
                yield f"| {data_name} | `{call}` | {' | '.join(times)} |"


def longest_calls() -> Iterator[str]:
    """The default tree and tuning of a million objects, which `routes` leaves out."""
    data = climate_data(1_000_000)
    tree = Operation.from_json(METHODS["hierarchical"], {"k": 8}, {"data": data})
    (seconds,) = best_times(1, tree.method.compute_reply)
    yield f"| Tree, library | {_shown(seconds)} | estimate {_shown(tree.cost.seconds)} |"
    with Server() as server:
        to_body = as_body(server, data)
        location = submit(server, to_body(), "/jobs/cluster/tune")
        start = time.perf_counter()
        job = ended(server, location)
        seconds, estimate = time.perf_counter() - start, job["estimate"]["seconds"]
        yield f"| Tuning, job {job['status']} | {_shown(seconds)} | estimate {_shown(estimate)} |"


def as_body(server: Server, data: sw.Intervals) -> Callable[..., bytes]:
    """Makes requests that hold the `data`, or else name them as a stored set."""
    if len(data) <= _MOST_IN_A_BODY:
        return partial(body_of, data)
    pl.concat(tables.dataset_table(data)).write_parquet(file := io.BytesIO())
    stored = server.client.post("/datasets", files={"file": ("data.parquet", file.getvalue())})
    stored_id = stored.raise_for_status().json()["id"]
    return lambda **options: orjson.dumps(
        {"dataset_id": stored_id, **options}, option=orjson.OPT_SERIALIZE_NUMPY
    )


def _times(server: Server, name: str, options: dict, data: sw.Intervals, body: bytes) -> list[str]:
    """The library computes all that a reply holds. A job's time includes fetching its result."""
    kind, limits = METHODS[name], Settings.model_construct()
    operation = Operation.from_json(kind, options, {"data": data})
    estimate, reply_bytes = operation.cost.seconds, operation.method.reply_bytes()
    if estimate > _MOST_SECONDS or operation.cost.memory > limits.job_memory:
        status = server.client.post(kind.path, content=body).status_code
        return ["not run", str(status), "not run", _shown(estimate)]

    def library() -> None:
        Operation.from_json(kind, options, {"data": data}).run_in_full(
            limits.job_memory, no_progress
        )

    def job() -> None:
        location = submit(server, body, f"/jobs{kind.path}")
        if reply_bytes > 10 * limits.max_reply_bytes:  # as JSON, a matrix would time the download
            assert ended(server, location)["status"] == "succeeded"
        else:
            fetch(server, location)

    is_taken = server.client.post(kind.path, content=body).status_code != 413
    calls = [library, job, *[partial(send, server, kind.path, body)] * is_taken]
    own, as_job, *at_once = map(_shown, best_times(5 if estimate < 0.2 else 1, *calls))
    return [own, *(at_once or ["413"]), as_job, _shown(estimate)]


def _shown(seconds: float) -> str:
    return (
        f"{float(f'{seconds:.2g}'):,g} s"
        if seconds >= 1
        else f"{float(f'{1000 * seconds:.2g}'):g} ms"
    )
