"""How much faster two workers finish one job than one does, and what a part costs."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import spanwise as sw
from benchmarks.century import submit_records, write_records
from benchmarks.jobs import ended, submit
from benchmarks.measuring import Row, best_times, climate_data
from benchmarks.routes import as_body
from tests.backends import Postgres, SeaweedS3
from tests.live import Server, Worker

_SETTLING_SECONDS = 5  # in which a new worker's fork server loads the kernels
_ONE_THREAD = {"threads": 1, "job_workers": 1}


def _jobs(api: Server, records: list[Path]) -> dict[str, Callable[[], str]]:
    """What submits each job. One worker needs about two minutes for each but the last."""
    few, more, many = (as_body(api, climate_data(count)) for count in (20_000, 40_000, 120_000))

    def tuning(body: Callable[..., bytes], ks: range) -> Callable[[], str]:
        return partial(submit, api, body(method="kmeans", tol=0, ks=[*ks]), "/jobs/cluster/tune")

    return {
        "10 nearest of 120,000 by `p_distance`": partial(
            submit, api, many(nearest=10, metric={"name": "p_distance"}), "/jobs/distance"
        ),
        "Aggregating 100,000,000 records": partial(submit_records, api, records),
        "Tuning k-means, 40,000, 24 k": tuning(more, range(2, 26)),
        "Tuning k-means, 20,000, 12 k": tuning(few, range(5, 17)),
    }


def _search(_: int) -> float:
    sw.set_threads(1)
    return best_times(1, partial(sw.nearest, climate_data(30_000), 10, "p_distance"))[0]


def _two_cores() -> Row:
    """What the machine itself allows, since its cores may share their units and caches."""
    with ProcessPoolExecutor(2, get_context("spawn"), sw.warm_up) as pool:
        turns = [
            (max(pool.map(_search, range(2))), pool.submit(_search, 0).result()) for _ in range(3)
        ]
    together, alone = np.mean(turns, axis=0)
    return Row("Two searches by the library, in two processes", together, "in one", 2 * alone)


def _timed(api: Server, submit_job: Callable[[], str]) -> tuple[float, int]:
    job, start = submit_job(), time.perf_counter()
    state = ended(api, job)
    assert state["status"] == "succeeded", state
    return time.perf_counter() - start, state["parts"]["total"]


def _one_against_two(settings: dict, where: str, records: list[Path]) -> Iterator[Row]:
    settings = settings | _ONE_THREAD
    with Server(run_jobs=False, **settings) as api, Worker(**settings):
        for name, submit_job in _jobs(api, records).items():
            one, parts = _timed(api, submit_job)
            with Worker(**settings):
                time.sleep(_SETTLING_SECONDS)
                two, _ = _timed(api, submit_job)
            yield Row(f"{name}, {parts} parts, two workers, {where}", two, "one worker", one, 1.7)


def _cost_of_a_part(settings: dict, postgres: Postgres, where: str) -> Iterator[Row]:
    """From a job whose parts have next to no work."""
    with Server(part_seconds=1e-9, slowness=1000, **settings | _ONE_THREAD) as api:
        body = as_body(api, climate_data(100))()
        before = postgres.processor_seconds()
        seconds, parts = _timed(api, partial(submit, api, body, "/jobs/distance"))
        used = postgres.processor_seconds() - before
    yield Row(f"An empty part, {where}", seconds / parts)
    yield Row("PostgreSQL's processor time for it", used / parts)


def fleet() -> Iterator[Row]:
    sw.warm_up()
    with Postgres() as postgres, SeaweedS3() as s3, TemporaryDirectory() as folder:
        records = write_records(Path(folder), stations=10_000)
        yield _two_cores()
        for where in ("a shared folder", "S3"):
            for part in (
                partial(_one_against_two, records=records),
                partial(_cost_of_a_part, postgres=postgres),
            ):
                with TemporaryDirectory() as files:
                    store = s3.settings() if where == "S3" else {"storage_url": files}
                    yield from part(postgres.settings() | store, where=where)
