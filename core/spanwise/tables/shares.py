"""Sums up the values that `spilling` has put away, for one share of the objects at a time."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Ints
from spanwise._engine.threads import Progress, paused_at, stages
from spanwise.errors import invalid_parameter
from spanwise.file_options import RecordOptions
from spanwise.parts import Parts, Piece
from spanwise.tables.bound_names import Pair
from spanwise.tables.keys import CodedKeys, combined_codes, names_of_objects
from spanwise.tables.pooling import PoolingCheck
from spanwise.tables.records import one_class_each
from spanwise.tables.short_decimals import restored
from spanwise.tables.sources import check_size
from spanwise.tables.spilling import BUCKETS
from spanwise.tables.summaries import Aggregates, Fetch, Values, summarise

_CELLS_AT_ONCE, _VALUES_AT_ONCE = 4_000_000, 16_000_000
_BYTES_PER_CELL, _BYTES_PER_OBJECT, _BYTES_PER_TRIMMED_VALUE = 48, 200, 60
_FEWER_THAN_READ = 3  # parts, since summing up is that much quicker than reading


class _Column(NamedTuple):
    """One column's values in some `buckets`. They are fetched anew for each pass."""

    parts: Parts
    batches: Sequence[Piece]
    rows: Sequence[Ints]
    """For each batch, the first cell of each of its objects in these buckets."""
    buckets: slice
    place: int | str
    progress: Progress

    def fetched(self) -> Iterator[Values]:
        """The values of one batch after another."""
        for batch, rows in zip(self.batches, self.rows, strict=True):
            slots, firsts = batch["slots"], batch["objects"]["starts"][self.buckets]
            for column in (each for each in batch["columns"] if each["place"] == self.place):
                if (own := _within(column, self.buckets)).start < own.stop:
                    within = self.parts.fetch(column["cells"], own).astype(np.int64)
                    objects = within // len(slots)
                    cells = slots.take(within - objects * len(slots))
                    objects += np.repeat(
                        firsts - firsts[0], np.diff(column["starts"])[self.buckets]
                    )
                    cells += rows.take(objects)
                    codes = self.parts.fetch(column["values"], own)
                    yield Values(self._decoded(column, codes), cells)
                    self.progress(0)

    def _decoded(self, column: Piece, codes: np.ndarray) -> np.ndarray:
        if "hashes" in column:
            return self.parts.fetch(column["hashes"]).take(codes)
        return restored(codes, column["decimals"])


def _within(table: Piece, buckets: slice) -> slice:
    """The rows of a `table` that belong to those `buckets`."""
    return slice(int(table["starts"][buckets.start]), int(table["starts"][buckets.stop]))


class Shares:
    """Divides the objects of the batches in `plan` so that each share fits in little memory."""

    def __init__(
        self,
        plan: Piece,
        features: list[Pair],
        pooling: PoolingCheck,
        options: RecordOptions,
        memory: int,
        parts: Parts,
    ) -> None:
        self._plan, self._features, self._pooling, self._options = plan, features, pooling, options
        self._memory, self._parts, batches = memory, parts, plan["batches"]
        rows = sum(batch["objects"]["starts"] for batch in batches)
        values = sum((each["starts"] for batch in batches for each in batch["columns"]), 0 * rows)
        cells = rows * len(plan["slots"])  # too many, where batches repeat each other's objects
        needs = [cells * len(features) / _CELLS_AT_ONCE, values / _VALUES_AT_ONCE]
        load = np.max(needs, axis=0)
        count = min(BUCKETS, max(int(np.ceil(load[-1])), -(-parts.wanted // _FEWER_THAN_READ)))
        starts = np.unique(load[:-1] * count // load[-1], return_index=True)[1]
        self._shares = [slice(*ends) for ends in pairwise([*starts.tolist(), BUCKETS])]

    def summarise(self, swapped: Sequence[int], progress: Progress) -> Sequence[Piece]:
        """A piece for each share. The pairs at the places `swapped` exchange their columns."""
        return self._parts.run(
            len(self._shares),
            lambda place, report: self._summarise(self._shares[place], swapped, report),
            progress,
        )

    def _summarise(self, buckets: slice, swapped: Sequence[int], progress: Progress) -> Piece:
        table, rows = self._objects(buckets)
        shape, summaries = (len(table), len(self._plan["slots"])), []
        self._check_size(len(table))
        steps = stages(progress, len(self._features))
        for place, (pair, step) in enumerate(zip(self._features, steps, strict=True)):
            places = list(dict.fromkeys(pair[1:]))
            columns = [self._values(buckets, rows, at, paused_at(step, 0)) for at in places]
            summaries.append(summarise(columns, shape, self._options, place in swapped))

        def hashes(key: str) -> Iterator[Values]:
            column = _Column(
                self._parts, self._plan["batches"], rows, buckets, key, paused_at(progress, 1)
            )
            return (Values(found, cells // shape[1]) for found, cells in column.fetched())

        return {
            "repeats": self._pooling.count(self._plan["doubts"], hashes) if len(table) else {},
            "objects": self._parts.keep(table),
            "bounds": self._parts.keep(np.hstack([each.bounds for each in summaries])),
            "moments": self._parts.keep(np.hstack([each.moments for each in summaries])),
            "bins": np.vstack([each.bins for each in summaries]),
            "reversed": [each.reversed_cells for each in summaries],
        }

    def _objects(self, buckets: slice) -> tuple[Ints, list[Ints]]:
        """The objects in those `buckets`, and the `rows` for a `_Column`.

        Each object has the codes of its keys and any class, and then its rank by first appearance.
        """
        tables = []
        for place, batch in enumerate(self._plan["batches"]):
            own = self._parts.fetch(batch["objects"]["table"], _within(batch["objects"], buckets))
            codes = map(np.take, batch["codes"], own.T[:-1], strict=True)
            tables.append(np.column_stack([*codes, own[:, -1] + np.int64(place << 32)]))
        table, names, key_count = (
            np.concatenate(tables),
            self._plan["names"],
            len(self._plan["titles"]),
        )
        if not len(table):
            return table, [table[:, 0]] * len(tables)
        keys = list(map(CodedKeys, np.ascontiguousarray(table.T[:-1]), names, strict=True))
        objects, firsts = combined_codes(keys[:key_count], len(table))
        if len(keys) > key_count:
            own_keys = [CodedKeys(codes[firsts], each) for codes, each in keys[:key_count]]
            one_class_each(CodedKeys(objects, names_of_objects(own_keys)[0]), keys[-1])
        ends = np.cumsum(list(map(len, tables)))
        return table[firsts], np.split(objects * len(self._plan["slots"]), ends[:-1])

    def _values(self, buckets: slice, rows: list[Ints], place: int, progress: Progress) -> Fetch:
        """Held at once, unless a few cells have so many that they must be fetched for each pass."""
        column = _Column(self._parts, self._plan["batches"], rows, buckets, place, progress)
        tables = (
            each for batch in column.batches for each in batch["columns"] if each["place"] == place
        )
        count = sum(own.stop - own.start for own in (_within(each, buckets) for each in tables))
        if self._options.trim and count * _BYTES_PER_TRIMMED_VALUE > self._memory:
            raise invalid_parameter(
                "trim",
                f"needs all values of a few objects at once, and {count:,} are too many. Make "
                "smaller groups, or leave it out.",
            )
        return list(column.fetched()).__iter__ if count <= 2 * _VALUES_AT_ONCE else column.fetched

    def _check_size(self, objects: int) -> None:
        cells = len(self._plan["slots"]) * len(self._features)
        check_size(objects * (cells * _BYTES_PER_CELL + _BYTES_PER_OBJECT), self._memory)

    def join(self, pieces: Sequence[Piece], progress: Progress) -> Aggregates:
        """The objects of all `pieces`, in order of first appearance."""
        plan, fetch = self._plan, self._parts.fetch
        tables = [fetch(piece["objects"]) for piece in pieces]
        ends, table = np.cumsum(list(map(len, tables))), np.concatenate(tables)
        self._check_size(len(table))
        order = np.argsort(table[:, -1])
        keys = list(map(CodedKeys, table[order].T[:-1], plan["names"], strict=True))
        shape = len(table), len(self._features) * len(plan["slots"])
        bounds, moments = np.empty((*shape, 2)), np.empty((*shape, 2))
        rows = np.split(np.argsort(order), ends[:-1])
        for piece, own, report in zip(pieces, rows, stages(progress, len(rows)), strict=True):
            bounds[own], moments[own] = fetch(piece["bounds"]), fetch(piece["moments"])
            report(1)
        ids, key_names = names_of_objects(keys[: len(plan["titles"])])
        classes = None
        if len(keys) > len(plan["titles"]):
            classes = [keys[-1].names[code] for code in keys[-1].codes.tolist()]
        return Aggregates(
            ids,
            dict(zip(plan["titles"], key_names, strict=True)),
            classes,
            plan["slots"],
            bounds,
            moments,
            np.sum([piece["bins"] for piece in pieces], axis=0),
        )
