"""How much faster two workers finish one job than one does, and what a part costs."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import spanwise as sw
from benchmarks.century import submit_records, write_records
from benchmarks.jobs import ended, submit
from benchmarks.measuring import Row, climate_data
from benchmarks.routes import as_body
from tests.backends import Postgres, SeaweedS3
from tests.live import Server, Worker

_ONE_THREAD = {"threads": 1, "job_workers": 1}


def _jobs(api: Server, records: list[Path]) -> dict[str, Callable[[], str]]:
    """What submits each job. One worker needs about half a minute for it."""
    few, many = (as_body(api, climate_data(count)) for count in (20_000, 120_000))
    metric = {"name": "p_distance"}
    return {
        "10 nearest of 120,000 by `p_distance`": partial(
            submit, api, many(nearest=10, metric=metric), "/jobs/distance"
        ),
        "Tuning k-means, 20,000": partial(
            submit, api, few(method="kmeans", tol=0, ks=[*range(5, 17)]), "/jobs/cluster/tune"
        ),
        "Aggregating 30,000,000 records": partial(submit_records, api, records),
    }


def _timed(api: Server, submit_job: Callable[[], str]) -> tuple[float, int]:
    job, start = submit_job(), time.perf_counter()
    state = ended(api, job)
    assert state["status"] == "succeeded", state
    return time.perf_counter() - start, state["parts"]["total"]


def _one_against_two(settings: dict, where: str, records: list[Path]) -> Iterator[Row]:
    with ExitStack() as running:
        api = running.enter_context(Server(run_jobs=False, **settings | _ONE_THREAD))
        jobs, times = _jobs(api, records), []
        for _ in range(2):
            running.enter_context(Worker(**settings | _ONE_THREAD))
            times.append([_timed(api, each) for each in jobs.values()])
    for name, (one, _), (two, parts) in zip(jobs, *times, strict=True):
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
        records = write_records(Path(folder), stations=3000)
        for where in ("a shared folder", "S3"):
            for part in (
                partial(_one_against_two, records=records),
                partial(_cost_of_a_part, postgres=postgres),
            ):
                with TemporaryDirectory() as files:
                    store = s3.settings() if where == "S3" else {"storage_url": files}
                    yield from part(postgres.settings() | store, where=where)
