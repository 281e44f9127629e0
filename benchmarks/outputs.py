"""The other operations over HTTP and as jobs, and a job's downloads and plots."""

from collections.abc import Iterator
from functools import partial

import spanwise as sw
from benchmarks.jobs import fetch, submit
from benchmarks.library import L2, P_DISTANCE
from benchmarks.measuring import Row, make_data, race
from benchmarks.service import body_of, send
from tests.live import Server


def _described(cluster: partial) -> object:
    result = cluster()
    return result.quality, result.clusters, result.model


def outputs() -> Iterator[Row]:
    data, few = make_data(50_000), make_data(900)
    model, p_distance = sw.kmeans(few, 30).model, {"name": "p_distance"}
    cases = [
        ("10 nearest", "/distance", data, {"nearest": 10}, partial(sw.nearest, data, 10)),
        (
            "assigning",
            "/cluster/assign",
            data,
            {"model": model.to_document()},
            partial(sw.assign, data, model),
        ),
        ("tuning", "/cluster/tune", few, {"metric": p_distance}, partial(sw.tune, few, P_DISTANCE)),
        (
            "fuzzy",
            "/cluster/kmeans",
            data,
            {"k": 5, "fuzziness": 2, "metric": {"name": "l2"}},
            partial(_described, partial(sw.kmeans, data, 5, L2, fuzziness=2)),
        ),
        (
            "two-stage",
            "/cluster/hierarchical",
            data,
            {"k": 30, "strategy": "two_stage"},
            partial(_described, partial(sw.hierarchical, data, k=30, strategy="two_stage")),
        ),
    ]
    with Server(sync_seconds=100) as server:
        for name, path, objects, options, library in cases:
            body = body_of(objects, **options)
            work = f"{name}, n = {len(objects):,}, {len(body) / 1e6:.1f} MB of JSON"
            yield race(f"HTTP, {work}", partial(send, server, path, body), "our library", library)
            yield race(
                "The same as a job", partial(_job, server, path, body), "our library", library
            )
        tree = _job(server, path, body)
        result = partial(fetch, server, tree)
        for part in ("download?format=csv", "download?format=newick", "cut?k=7", "plot?kind=boxes"):
            yield race(f"Its {part}", partial(_get, server, f"{tree}/{part}"), "its JSON", result)
        for kind in ("dendrogram", "profiles", "heatmap"):
            part = f"plot?kind={kind}"
            yield race(f"Its {part}", partial(_get, server, f"{tree}/{part}"), "its JSON", result)
        matrix = _job(server, "/distance", body_of(make_data(2000)))
        for format in ("npy", "csv", "parquet"):
            ours = partial(_get, server, f"{matrix}/download?format={format}")
            work = f"A 2,000 x 2,000 matrix as {format}"
            yield race(work, ours, "its JSON", partial(fetch, server, matrix))


def _job(server: Server, path: str, body: bytes) -> str:
    fetch(server, job := submit(server, body, f"/jobs{path}"))
    return job


def _get(server: Server, path: str) -> None:
    server.client.get(path).raise_for_status()
