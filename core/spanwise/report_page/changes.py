"""Which stations changed their cluster in which year, or the like for other keys."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from spanwise._engine.arrays import Ints
from spanwise.data.intervals import Intervals
from spanwise.report_page.page_tables import Cell, Part, Table, clean, name, number, table

_TIMES = ("year", "yyyy", "yr", "season", "quarter", "month", "week", "day", "date", "hour", "time")
_SEASONS = {"DJF": "1", "MAM": "2", "JJA": "3", "SON": "4"}
_MOST_ROWS, _MOST_SPELLS, _ROOM, _LONGEST_TIME = 500, 40, 500_000, 24


class Changes(NamedTuple):
    """Of a `total` of things that are followed through `time`, those that changed cluster."""

    things: str
    time: str
    total: int
    table: Table


def group_changes(data: Intervals, labels: Ints) -> Changes | None:
    """One key is the time: by its name, or else the last. The others name what is followed."""
    keys = data.keys or {}
    if len(keys) < 2:
        return None
    time = next((key for key in reversed(keys) if key.lower() in _TIMES), list(keys)[-1])
    others = [key for key in keys if key != time]
    parts = pl.DataFrame({str(at): keys[key] for at, key in enumerate(others)})
    things = parts.select(pl.concat_str(pl.all(), separator=", ")).to_series()
    objects = pl.DataFrame({"thing": things, "time": keys[time], "label": labels})
    objects = objects.sort("thing", _in_time(objects["time"]), maintain_order=True)
    spells = (
        objects.group_by(spell=pl.struct("thing", "label").rle_id(), maintain_order=True)
        .agg(pl.first("thing", "label"), first=pl.first("time"), last=pl.last("time"))
        .group_by("thing", maintain_order=True)
        .agg("label", "first", "last", changes=pl.len() - 1)
    )
    moved = spells.filter(pl.col("changes") > 0).sort(
        "changes", descending=True, maintain_order=True
    )
    headings = [", ".join(others), "Changes", f"Its clusters, by {time}"]
    rows = table(headings, _rows(moved), len(moved), "those that changed most", _MOST_ROWS, _ROOM)
    return Changes(clean(", ".join(others)), clean(time), len(spells), rows)


def _in_time(times: pl.Series) -> pl.Expr:
    if not times.cast(pl.Float64, strict=False).has_nulls():
        return pl.col("time").cast(pl.Float64)
    return pl.col("time").str.replace_many(_SEASONS)


def _rows(moved: pl.DataFrame) -> Iterator[Sequence[Cell]]:
    for thing, labels, firsts, lasts, changes in moved.head(_MOST_ROWS).iter_rows():
        spells = [
            Part(f"{label} in {_period(first, last)}", label)
            for label, first, last in zip(labels[:_MOST_SPELLS], firsts, lasts, strict=False)
        ]
        yield [name(thing), number(changes, ","), spells + [Part("…")] * (changes >= _MOST_SPELLS)]


def _period(first: str, last: str) -> str:
    ends = dict.fromkeys(clean(end, _LONGEST_TIME) for end in (first, last))
    return " to ".join(ends)
