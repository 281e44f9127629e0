"""A century of records in, and regions out. It needs 12 GB in the temporary folder."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import psutil

from benchmarks.jobs import ended
from benchmarks.measuring import Row, alone, best_times, peak_megabytes
from spanwise import tables
from tests.live import Process, Server

OPTIONS = {"group_by": "station", "date_column": "date"}
_DAYS_A_YEAR, _YEARS_A_FILE, _REGIONS = 100, 5, 6
_MOST_MEGABYTES = 2000


def write_records(folder: Path, stations: int = 20_000, years: int = 100) -> list[Path]:
    """Gzip files of daily minima and maxima. Each cell's records lie in two of them."""
    random, paths = np.random.default_rng(0), []
    regions = random.uniform([-2, 3, 5], [25, 22, 15], (_REGIONS, 3))
    level, swing, width = random.normal(regions[np.arange(stations) % _REGIONS], 0.5).T[..., None]
    names = pl.Series([f"ST{number:06}" for number in range(stations)])
    days = np.linspace(0, 364, _DAYS_A_YEAR).astype("m8[D]")
    for first, half in np.ndindex(years // _YEARS_A_FILE, 2):
        starts = np.datetime64("1920") + first * _YEARS_A_FILE + np.arange(_YEARS_A_FILE)
        dates = (starts.astype("M8[D]")[:, None] + days[half::2]).ravel()
        season = np.cos(np.tile(days[half::2].astype(int), _YEARS_A_FILE) * 2 * np.pi / 365)
        centres = level + swing / 2 * season + random.normal(0, 2, (stations, len(dates)))
        records = {
            "station": names.gather(np.repeat(np.arange(stations), len(dates))),
            "date": np.tile(dates, stations),
            "tmin": (centres - width / 2).ravel(),
            "tmax": (centres + width / 2).ravel(),
        }
        paths.append(folder / f"{starts[0]}-{half}.csv.gz")
        packing = {"compression": "gzip", "compression_level": 1}
        pl.DataFrame(records).write_csv(paths[-1], float_precision=1, **packing)
    return paths


def submit_records(server: Server, paths: list[Path]) -> str:
    with ExitStack() as opened:
        files = [("file", (path.name, opened.enter_context(path.open("rb")))) for path in paths]
        response = server.client.post("/jobs/datasets/aggregate", files=files, data=OPTIONS)
    return response.raise_for_status().headers["location"]


def _by_polars(paths: list[Path]) -> tuple[float, float]:
    date, values = pl.col("date"), pl.col("tmin", "tmax")
    query = pl.scan_csv(paths, try_parse_dates=True).group_by(
        "station", year=date.dt.year(), month=date.dt.month()
    )
    query = query.agg(
        pl.min("tmin"),
        pl.max("tmax"),
        values.mean().name.suffix("_mean"),
        values.std().name.suffix("_std"),
    )
    return *best_times(1, lambda: query.collect(engine="streaming")), peak_megabytes(os.getpid())


def _by_the_library(paths: list[Path]) -> tuple[float, float]:
    return *best_times(1, lambda: tables.aggregate(paths, **OPTIONS)), peak_megabytes(os.getpid())


@contextmanager
def _peak_of_jobs(worker: Process) -> Iterator[list[float]]:
    """Gives a list of the megabytes that its job processes hold together, ten times a second."""
    seen, stop = [0.0], threading.Event()

    def watch() -> None:
        while not stop.wait(0.1):
            with suppress(psutil.NoSuchProcess):
                seen.append(sum(each.memory_info().rss for each in worker.job_processes()) / 1e6)

    threading.Thread(target=watch).start()
    try:
        yield seen
    finally:
        stop.set()


def measure(paths: list[Path]) -> Iterator[Row]:
    peer, peers_memory = alone(_by_polars, paths)
    yield Row("Polars' memory", peers_memory, unit="MB")
    seconds, memory = alone(_by_the_library, paths)
    yield Row("200,000,000 records, library", seconds, "Polars", peer, 0.5)
    yield Row("Its memory", memory, "the limit", _MOST_MEGABYTES, 1, "MB")
    with Server() as server:
        start, job = time.perf_counter(), submit_records(server, paths)
        yield Row("Their upload", (accepted := time.perf_counter()) - start)
        with _peak_of_jobs(server) as held:
            state = ended(server, job)
        work = f"The same as a job, in {state['parts']['total']} parts"
        yield Row(work, time.perf_counter() - accepted, "Polars", peer, 0.5)
        yield Row("Its processes' memory", max(held), "the limit", _MOST_MEGABYTES, 1, "MB")

        dataset = server.client.get(state["result_url"]).raise_for_status().json()
        start, body = time.perf_counter(), {"dataset_id": dataset["id"]}
        job = server.client.post("/jobs/cluster/auto", json=body).raise_for_status()
        with _peak_of_jobs(server) as held:
            state = ended(server, job.headers["location"])
        k = server.client.get(state["result_url"]).raise_for_status().json()["k"]
        size = f"{dataset['n_objects']:,} x {len(dataset['features'])}"
        yield Row(f"`/jobs/cluster/auto` on that {size}: k = {k}", time.perf_counter() - start)
        yield Row("Its memory", max(held), unit="MB")


def century() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        yield from measure(write_records(Path(folder)))
