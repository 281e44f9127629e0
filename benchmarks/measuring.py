"""Inputs, timing and the printed table."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import spanwise as sw
from examples.papers.data import reference_file
from spanwise.tables import aggregate

FEATURES = 12


class Row(NamedTuple):
    work: str
    ours: float
    peer_name: str = ""
    peer: float | None = None
    target: float | None = None
    unit: str = "ms"

    def __str__(self) -> str:
        cells = [self.work, self._amount(self.ours), self.peer_name, "", ""]
        if self.peer is not None:
            ratio = self.peer / self.ours
            cells[2:4] = [f"{self.peer_name}, {self._amount(self.peer)}", f"{ratio:.2f}x"]
            if self.target:
                cells[4] = f"{self.target:g}x" + (" missed" if ratio < self.target else "")
        return f"| {' | '.join(cells)} |"

    def _amount(self, value: float) -> str:
        value *= 1000 if self.unit == "ms" else 1
        return f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 3}f} {self.unit}"


def make_data(count: int, groups: int = 30, features: int = FEATURES) -> sw.Intervals:
    """Normal clouds of centres, with radii from 0.2 to 1.2. One group is pure noise."""
    random = np.random.default_rng(count)
    places = 5 * random.normal(size=(groups, features))
    centres = places[random.integers(groups, size=count)] + random.normal(size=(count, features))
    radii = 0.2 + random.random((count, features))
    return sw.Intervals(centres - radii, centres + radii)


def climate_data(count: int, has_moments: bool = False) -> sw.Intervals:
    """Years of 12 months, 15 for each station. Stations form a continuum, as real ones do."""
    random = np.random.default_rng(count)
    stations = random.uniform([-2, 3, 5], [25, 22, 15], (count // 15 + 1, 3))
    level, swing, width = stations[np.arange(count) // 15].T[..., None]
    centres = (
        level + swing / 2 * np.cos(np.arange(12) * np.pi / 6) + random.normal(0, 1.2, (count, 12))
    )
    radii = width / 2 * random.normal(1, 0.15, (count, 12))
    if not has_moments:
        return sw.Intervals(centres - radii, centres + radii)
    means, stds = random.uniform([[[-0.2]], [[0.3]]], [[[0.2]], [[0.5]]], (2, count, 12)) * radii
    return sw.Intervals(centres - radii, centres + radii, centres + means, stds)


def real_data() -> dict[str, sw.Intervals]:
    """Australia's station-years and a day's processor loads, if the reference data are there."""
    stations, loads = (
        reference_file(f"stations/{name}.csv.gz") for name in ("australia", "cpu_20110411")
    )
    if not (stations and loads):
        return {}
    by_month = {"date_column": "Date", "objects_per": "year", "features_per": "month"}
    return {
        "Australia": aggregate(stations, "Location", **by_month, missing="neighbors").data,
        "Processor loads": aggregate(loads, "machine", features_by="hour", missing="drop").data,
    }


def resampled(data: sw.Intervals, count: int) -> sw.Intervals:
    return data[np.random.default_rng(0).integers(len(data), size=count)]


def data_of_kind(kind: str, count: int, features: int = FEATURES) -> sw.Intervals:
    """Any of the kinds of data that docs/benchmarks.md describes, by its name there."""
    if kind in ("climate", "moments"):
        return climate_data(count, has_moments=kind == "moments")
    bounds = make_data(count, 1 if kind == "noise" else 30, features).bounds
    if kind == "chain":
        places = np.sqrt(np.arange(count))[:, None, None]
        bounds = places + np.broadcast_to([0, 1], bounds.shape)
    elif kind == "copies":
        bounds = bounds[np.random.default_rng(0).integers(min(count, 50), size=count)]
    elif kind == "points":
        bounds = bounds[..., [0, 0]]
    return sw.Intervals.from_pairs(bounds)


def flat(data: sw.Intervals) -> np.ndarray:
    """The peers' easier problem: plain points, of 2p bounds each."""
    return data.bounds.reshape(len(data), -1).copy()


def peak_megabytes(pid: int) -> float:
    """Of a process, on Linux. `getrusage` would also count its parent's peak."""
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def alone(function: Callable[..., Any], *arguments: object) -> Any:
    """Call it in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(function, *arguments).result()


def race(work: str, ours: Callable[[], object], peer_name: str, peer: Callable[[], object]) -> Row:
    """Repeated for about a second."""
    once = best_times(1, ours, peer)
    again = best_times(int(min(200, max(1, 1 / sum(once)))), ours, peer)
    mine, theirs = np.minimum(once, again)
    return Row(work, mine, peer_name, theirs)


def best_times(repeats: int, *calls: Callable[[], object]) -> list[float]:
    """Each call's least time. They take turns, so that a noisy moment falls on all alike."""
    times = np.empty((repeats, len(calls)))
    for turn, index in np.ndindex(times.shape):
        start = time.perf_counter()
        calls[index]()
        times[turn, index] = time.perf_counter() - start
    return list(times.min(axis=0))
