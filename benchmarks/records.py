"""Weather records in each published form against Polars alone, and the filling of gaps."""

import gzip
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import spanwise as sw
from benchmarks.files import send
from benchmarks.measuring import Row, best_times, climate_data, make_data
from spanwise import tables
from tests.live import Server

_TWICE, _FIVE_TIMES = 0.5, 0.2
_DAYS = pl.date_range(date(2010, 1, 1), date(2019, 12, 31), eager=True)
_LONG = {"variable_column": "element", "value_column": "value"}
_LONG |= {"lower_columns": "TMIN", "upper_columns": "TMAX"}


def _daily(stations: int) -> pl.DataFrame:
    """Ten years of each station, with one minimum in fifty missing."""
    random, count = np.random.default_rng(0), stations * len(_DAYS)
    lowest = random.normal(8, 9, count).round(1)
    columns = {
        "station": pl.Series([f"S{at:05}" for at in range(stations)]).gather(
            np.arange(count) // len(_DAYS)
        ),
        "date": _DAYS.gather(np.arange(count) % len(_DAYS)),
        "TMIN": np.where(random.random(count) < 0.02, np.nan, lowest),
        "TMAX": (lowest + random.gamma(9, 1, count)).round(1),
        "PRCP": random.exponential(2, count).round(1),
    }
    return pl.DataFrame(columns).fill_nan(None)


def _by_month(frame: pl.LazyFrame, station: str, is_long: bool) -> pl.DataFrame:
    """The least that Polars must do: no check, and μ and σ of each column apart."""
    keys = [pl.col(station), pl.col("date").dt.year().alias("year"), pl.col("date").dt.month()]
    values = pl.col("TMIN", "TMAX")
    if is_long:
        frame = frame.filter(pl.col("element").is_in(["TMIN", "TMAX"]))
        keys, values = [*keys, pl.col("element")], pl.col("value")
    indices = (getattr(values, name)().name.suffix(name) for name in ("min", "max", "mean", "std"))
    return frame.group_by(keys).agg(*indices).collect()


def _save(frame: pl.DataFrame, folder: Path, suffix: str, apart: bool) -> list[Path]:
    parts = frame.partition_by("station", include_key=False) if apart else [frame]
    paths = [folder / f"S{at:05}{suffix}" for at in range(len(parts))]
    for part, path in zip(parts, paths, strict=True):
        if suffix == ".parquet":
            part.write_parquet(path)
        else:
            text = part.write_csv().encode()
            path.write_bytes(gzip.compress(text, 6) if suffix.endswith(".gz") else text)
    return paths


def records() -> Iterator[Row]:
    with Server() as server:
        for stations, is_long, suffix, apart in (
            (50, False, ".csv.gz", False),
            (2000, False, ".csv", False),
            (2000, False, ".parquet", False),
            (1000, True, ".csv", False),
            (1000, True, ".parquet", False),
            (1000, False, ".csv", True),
            (1000, True, ".csv.gz", True),
            (1000, False, ".parquet", True),
        ):
            frame = _daily(stations)
            options = {"group_by": "file" if apart else "station", "date_column": "date"}
            if is_long:
                frame = frame.unpivot(index=["station", "date"], variable_name="element")
                frame, options = frame.drop_nulls().sort("station", "date"), options | _LONG
            else:
                options["ignore_columns"] = "PRCP"
            with TemporaryDirectory() as folder:
                paths = _save(frame, Path(folder), suffix, apart)
                scan: Callable[..., pl.LazyFrame] = partial(pl.scan_csv, try_parse_dates=True)
                scan = pl.scan_parquet if suffix == ".parquet" else scan
                lazy = scan(paths, include_file_paths="file" if apart else None)
                ours, sent, theirs = best_times(
                    4,
                    partial(tables.aggregate, paths, **options),
                    partial(send, f"{server.url}/datasets/aggregate", paths, options),
                    partial(_by_month, lazy, options["group_by"], is_long),
                )
            form = "long" if is_long else "wide"
            work = f"{len(frame):,} {form} records in {len(paths):,} {suffix[1:]}"
            yield Row(f"{work}, library", ours, "Polars", theirs, _TWICE)
            yield Row("The same, uploaded and stored", sent, "Polars", theirs)


def gaps() -> Iterator[Row]:
    for name, data in (("climate", climate_data(200_000)), ("clustered", make_data(200_000))):
        bounds = data.bounds.copy()
        bounds[np.random.default_rng(0).random(bounds.shape[:2]) < 0.1] = np.nan
        ours, theirs = best_times(
            2,
            partial(sw.Intervals.from_pairs, bounds, missing="neighbors"),
            partial(sw.nearest, data, 5),
        )
        work = f"Filling a tenth of 200,000 x 12, {name}"
        yield Row(work, ours, "our 5 nearest", theirs, _FIVE_TIMES)
