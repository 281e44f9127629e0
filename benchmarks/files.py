"""Reading and aggregating files, against Polars alone."""

import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.measuring import Row, best_times, make_data, peak_megabytes
from spanwise import tables
from tests.live import Server

_READ = {"csv": pl.read_csv, "parquet": pl.read_parquet}
_THREE_TIMES = 0.33


def _intervals(count: int) -> pl.DataFrame:
    bounds = make_data(count).bounds.reshape(count, -1).round(4)
    names = [f"x{place // 2}_{('min', 'max')[place % 2]}" for place in range(bounds.shape[1])]
    ids = pl.format("object {}", pl.int_range(count)).alias("id")
    return pl.DataFrame(bounds, names).select(ids, *names)


def _records(count: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    frame = pl.DataFrame(random.gamma(2, 10, (count, 4)).round(2), list("abcd"))
    groups = pl.Series(random.integers(1000, size=count))
    return frame.select(pl.format("station {}", groups).alias("station"), *"abcd")


def _group_by(read: Callable[[Path], pl.DataFrame], path: Path) -> pl.DataFrame:
    values = pl.col(*"abcd")
    indices = (getattr(values, name)().name.suffix(name) for name in ("min", "max", "mean", "std"))
    return read(path).group_by("station").agg(*indices)


def send(url: str, paths: Sequence[Path], options: Mapping[str, str]) -> None:
    """With curl, since a Python client would take a third of the two cores."""
    fields = [f"file=@{path}" for path in paths] + [f"{name}={options[name]}" for name in options]
    command = [
        "curl",
        "--silent",
        "--fail",
        "--noproxy",
        "*",
        *(f"-F{each}" for each in fields),
        url,
    ]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def _peak_growth(call: Callable[[Server], None]) -> float:
    """The most that any process of a new server has grown by, in MB. Linux only."""
    with Server() as server:
        before = {process.pid: peak_megabytes(process.pid) for process in server.children()}
        call(server)
        return max(peak_megabytes(pid) - size for pid, size in before.items())


def uploads() -> Iterator[Row]:
    cases = [
        ("Reading", _intervals, 1_000_000, "/datasets", {}),
        ("Aggregating", _records, 10_000_000, "/datasets/aggregate", {"group_by": "station"}),
    ]
    with TemporaryDirectory() as folder, Server() as server:
        for verb, make, count, route, fields in cases:
            frame = make(count)
            for kind, read in _READ.items():
                path, tenth = Path(folder, f"all.{kind}"), Path(folder, f"tenth.{kind}")
                getattr(frame, f"write_{kind}")(path)
                getattr(frame[: count // 10], f"write_{kind}")(tenth)
                library = (
                    partial(tables.aggregate, group_by="station")
                    if fields
                    else tables.read_intervals
                )
                peer = partial(_group_by, read) if fields else read
                ours, sent, less, theirs = best_times(
                    4,
                    partial(library, path),
                    partial(send, server.url + route, [path], fields),
                    partial(send, server.url + route, [tenth], fields),
                    partial(peer, path),
                )
                work = f"{verb} {count:,} rows of {kind}, {path.stat().st_size / 1e6:.0f} MB"
                yield Row(f"{work}, library", ours, "Polars", theirs, _THREE_TIMES)
                yield Row(f"{work}, uploaded and stored", sent, "Polars", theirs, _THREE_TIMES)
                yield Row("The same upload", sent, "a tenth of the rows", less)
                sizes = [
                    _peak_growth(lambda new, file=file: send(new.url + route, [file], fields))  # noqa: B023
                    for file in (path, tenth)
                ]
                yield Row("Its peak memory", sizes[0], "a tenth of the rows", sizes[1], unit="MB")
