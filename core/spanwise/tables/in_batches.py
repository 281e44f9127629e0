"""Aggregates records that do not fit in memory, in steps whose parts can run on different workers.

1. The start of every table gives the columns of them all.
2. Each file is read in batches, whose values are put away by a hash of their objects (`spilling`).
3. The batches' keys are matched, and the features chosen.
4. Each share of the objects is summed up, from its values in every batch.

Values reach a cell in the order of their records, so its sums are those of reading all at once.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from spanwise._engine.arrays import Ints
from spanwise._engine.threads import Progress, paused_at, read_ahead, stage
from spanwise.errors import Fault, InputError
from spanwise.file_options import RecordOptions
from spanwise.parts import Parts, Piece
from spanwise.tables.batches import BATCH_BYTES, Batches, LargeFile
from spanwise.tables.formats import open_tables
from spanwise.tables.keys import CodedKeys, combine, in_natural_order, resolve_key
from spanwise.tables.pooling import PoolingCheck
from spanwise.tables.record_columns import RecordColumns
from spanwise.tables.report import Notes
from spanwise.tables.rows import check_file_names
from spanwise.tables.shares import Shares
from spanwise.tables.sources import check_members
from spanwise.tables.spilling import spill
from spanwise.tables.stack import Stack
from spanwise.tables.summaries import Aggregates, check_order
from spanwise.tables.table import TableHead

_START_BYTES = 2**18


def aggregate_in_batches(
    files: Sequence[LargeFile],
    options: RecordOptions,
    memory: int,
    parts: Parts,
    notes: Notes,
    progress: Progress,
) -> tuple[RecordColumns, Aggregates]:
    """Sums up the records in `files`, within so many bytes of `memory`."""
    survey = parts.once(
        lambda step: _survey(files, options, memory, step), stage(progress, 0, 0.02)
    )
    head, groups = TableHead.from_document(survey["head"]), _in_groups(files, parts.wanted)
    columns = RecordColumns(head, options, notes)
    pooling = PoolingCheck(head, columns.roles, columns.features)

    def read(place: int, report: Progress) -> Piece:
        batches = Batches(options, memory // 4, BATCH_BYTES).of(_reporting(groups[place], report))
        named = survey["tables"] > 1
        return {
            "batches": [spill(batch, head, options, parts, named) for batch in read_ahead(batches)]
        }

    pieces = parts.run(len(groups), read, stage(progress, 0.02, 0.75))
    plan = parts.once(lambda _: _plan(pieces, columns, pooling, options), paused_at(progress, 0.75))
    notes.add_document(plan["notes"])
    if plan["variables"] is not None:
        columns.choose_variables(plan["variables"])
    shares, swapped = Shares(plan, columns.features, pooling, options, memory, parts), list[int]()
    found = shares.summarise(swapped, stage(progress, 0.75, 0.95))
    pooling.judge_counts(plan["doubts"], [piece["repeats"] for piece in found])
    reversed_, whole = np.sum([piece["reversed"] for piece in found], axis=0).T
    for place in np.flatnonzero(2 * reversed_ > whole).tolist():
        check_order(columns.titles(columns.features[place]), options, notes)
        swapped.append(place)
    if swapped:
        found = shares.summarise(swapped, paused_at(progress, 0.95))
    return columns, shares.join(found, stage(progress, 0.95, 1))


def _survey(
    files: Sequence[LargeFile], options: RecordOptions, memory: int, progress: Progress
) -> Piece:
    """The `head` of all tables in the `files`, and the number of those `tables`."""
    batches, head, count = Batches(options, memory // 4, _START_BYTES), None, 0
    for batch in batches.of(_reporting(files, progress), only_starts=True):
        tables = open_tables(batch.sources, options, Notes(), is_all=False)
        head, count = Stack(tables, head).head, count + len(batch.sources)
    check_members(options.members, batches.entries, count)
    assert head is not None
    return {"head": head.to_document(), "tables": count}


def _in_groups(files: Sequence[LargeFile], most: int) -> list[Sequence[LargeFile]]:
    """At `most` so many runs of the `files`, of about equal size."""
    ends = np.cumsum([file.size + 1 for file in files])
    middles = ends - np.diff(ends, prepend=0) / 2
    starts = np.unique(middles * most // ends[-1], return_index=True)[1]
    return [files[start:stop] for start, stop in pairwise([*starts, len(files)])]


def _reporting(files: Sequence[LargeFile], progress: Progress) -> Iterator[LargeFile]:
    """The same `files`, which tell `progress` how far they have been read."""
    total, done = sum(file.size for file in files) or 1, 0
    for file in files:
        yield file.reporting(stage(progress, done / total, (done + file.size) / total))
        done += file.size


def _plan(
    pieces: Sequence[Piece], columns: RecordColumns, pooling: PoolingCheck, options: RecordOptions
) -> Piece:
    """Checks all batches against each other, and gives their keys common codes."""
    notes, batches, refusals = Notes(), [], list[Any]()
    keys: list[_Names] = []
    slot_keys: list[_Names] = []
    classes, variables = _Names(), _Names()
    for batch in (each for piece in pieces for each in piece["batches"]):
        notes.add_document(batch.pop("notes"))
        if "refusal" in batch:
            variables.codes_of(batch.get("variables", ()))
            refusals += filter(None, [batch["refusal"]])
            continue
        keys, slot_keys = (
            known or [_Names() for _ in batch[field]]
            for known, field in ((keys, "keys"), (slot_keys, "slot_keys"))
        )
        for field, known in (("keys", keys), ("slot_keys", slot_keys)):
            batch[field] = list(map(_Names.codes_of, known, batch[field], strict=True))
        for field, names in (("classes", classes), ("variables", variables)):
            batch[field] = None if batch[field] is None else names.codes_of(batch[field])
        batches.append(batch)
    if not batches:
        if variables.as_key().names:
            columns.choose_variables(variables.as_key().names)
        code, faults = refusals[0]
        raise InputError(code, [Fault(*fault) for fault in faults])

    def resolved(names: _Names, place: int | None, key_case: str | None) -> CodedKeys:
        key = names.as_key()
        return (
            key if place is None else resolve_key(key, columns.head.title(place), key_case, notes)
        )

    roles, case = columns.roles, options.key_case
    check_file_names(_file_names(pieces), notes)
    doubts = pooling.judge_names([batch["pooling"] for batch in batches], notes)
    own = [
        resolved(names, place, case)
        for names, place in zip(keys, [*roles.keys, None], strict=False)
    ]
    own += [resolved(classes, roles.classes, case or "keep")] * (roles.classes is not None)
    slot_places = [roles.features_by] * (roles.features_by is not None) + [None]
    slots = [
        in_natural_order(resolved(names, at, case))
        for names, at in zip(slot_keys, slot_places, strict=False)
    ]
    slot_names = _number_slots(batches, slots)
    variable = resolved(variables, roles.variable, case)
    return {
        "titles": batches[0]["titles"],
        "names": [key.names for key in own],
        "slots": slot_names,
        "doubts": doubts,
        "variables": None if roles.variable is None else variable.names,
        "batches": [_with_common_codes(batch, own, variable) for batch in batches],
        "notes": notes.to_document(),
    }


def _file_names(pieces: Sequence[Piece]) -> pl.Series:
    """The name of each file that has records, once however many batches it fills."""
    names, counted = list[str](), list[str]()
    for batch in (each for piece in pieces for each in piece["batches"]):
        counted = counted if batch["goes_on"] else []
        new = [name for name in batch.get("files", ()) if name not in counted]
        names += new
        counted += new
    return pl.Series(names, dtype=pl.String)


def _with_common_codes(batch: Piece, keys: list[CodedKeys], variable: CodedKeys) -> Piece:
    """What `Shares` needs of a `batch`. The last of the `keys` may be the class."""
    given = [*batch["keys"], batch["classes"]]
    if batch["variables"] is not None:
        for column in batch["columns"]:
            column["place"] = int(variable.codes[batch["variables"][column["place"]]])
    codes = [key.codes[own].astype(np.int32) for key, own in zip(keys, given, strict=False)]
    return {"codes": codes, **{name: batch[name] for name in ("objects", "slots", "columns")}}


class _Names:
    """The distinct names of one key, in order of first appearance."""

    def __init__(self) -> None:
        self._codes: dict[str, int] = {}

    def codes_of(self, names: Sequence[str]) -> Ints:
        """Adds the `names` that are new, and returns the code of each."""
        return np.array(
            [self._codes.setdefault(name, len(self._codes)) for name in names], np.int64
        )

    def as_key(self) -> CodedKeys:
        """A key that has each name once."""
        return CodedKeys(np.arange(len(self._codes)), list(self._codes))


def _number_slots(batches: list[Piece], keys: list[CodedKeys]) -> list[list[str]]:
    """Replaces each batch's `slots` by their places among all, and returns the names of those."""
    if not keys:
        for batch in batches:
            batch["slots"] = np.zeros(1, np.int64)
        return [[]]
    joined = [
        CodedKeys(
            key.codes[
                np.concatenate([each["slot_keys"][at][each["slots"][:, at]] for each in batches])
            ],
            key.names,
        )
        for at, key in enumerate(keys)
    ]
    codes, names = combine(joined, in_order=True)
    ends = np.cumsum([len(batch["slots"]) for batch in batches])
    for batch, own in zip(batches, np.split(codes, ends[:-1]), strict=True):
        batch["slots"] = own
    return list(map(list, zip(*names, strict=True)))
