"""Reads one batch of records, and puts its values away, sorted so that any objects' can be fetched.

Each object falls into one of `BUCKETS` by a hash of its keys, the same in every batch.
"""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from spanwise._engine.arrays import Ints
from spanwise._engine.groups import group
from spanwise.errors import Fault, InputError, invalid_data
from spanwise.file_options import RecordOptions
from spanwise.parts import Parts, Piece
from spanwise.tables.batches import Batch
from spanwise.tables.formats import open_tables
from spanwise.tables.keys import CodedKeys, combined_codes, fold_case
from spanwise.tables.records import Records
from spanwise.tables.repeats import Hashed
from spanwise.tables.report import Notes, with_later_rows
from spanwise.tables.short_decimals import shortened
from spanwise.tables.sources import naming_errors
from spanwise.tables.stack import Stack
from spanwise.tables.table import NoRecordsError, TableHead

BUCKETS = 1024
_MOST_CODED = 2**16


def spill(
    batch: Batch, head: TableHead, options: RecordOptions, parts: Parts, named: bool
) -> Piece:
    """Keeps the values of a `batch` in `parts`, and says what they are and where.

    `head` has the columns of all files. If errors are to be `named`, they name their file.

    Returns:
        `notes`; whether it `goes_on` with a file; and either `refusal`, the faults of a batch that
        has no record, or these:
        `keys`, `slot_keys` and `classes`, with the names that their codes stand for;
        `objects`, a table of the codes of each one's keys and class, and of its place in the batch;
        `slots`, a table of the codes of each one's keys, where a slot makes a feature of a column;
        `pooling` and `files`, for the checks of all batches against each other;
        `variables`, in long form; and `columns`, with each one's `values`, `shortened` to its
        `decimals`, and its `cells`, counted from the first of their bucket. The hashes for
        `PoolingCheck` are further columns.
        Each table's `starts` say where the rows of each bucket begin.
    """
    notes, first = Notes(), batch.sources[0]
    options = replace(options, header_row=0) if batch.has_no_header else options
    try:
        with naming_errors(first, named and len(batch.sources) == 1):
            try:
                stack = Stack(open_tables(batch.sources, options, notes, is_all=False), head)
                if len(stack.head.names) > len(head.names):
                    raise invalid_data("file", "changes its columns midway. Set header_row.")
                # A column that began empty keeps the role that this gave it.
                stack.head.samples, stack.head.known_kinds = head.samples, head.known_kinds
                found = _put_away(Records(stack, options, notes, is_all=False), parts)
            except NoRecordsError as error:
                found = {"refusal": [error.code, [list(fault) for fault in error.faults]]}
    except InputError as error:
        later = (Fault(with_later_rows(at, batch.rows_before), words) for at, words in error.faults)
        raise InputError(error.code, later) from None
    return found | {"notes": notes.to_document(batch.rows_before), "goes_on": batch.rows_before > 0}


def _put_away(records: Records, parts: Parts) -> Piece:
    if not len(records):  # in long form, they were all of other variables
        return {"refusal": None, "variables": records.columns.variable_names}
    keys, slot_keys, classes = records.object_keys(), records.slot_keys(), records.class_key()
    telling = [*keys.values(), *([] if classes is None else [classes])]
    objects, firsts = combined_codes(telling, len(records))
    buckets = _buckets(
        [CodedKeys(codes[firsts], names) for codes, names in keys.values()], len(firsts)
    )
    order, starts = group(buckets, BUCKETS)
    table = np.column_stack([*(key.codes[firsts[order]] for key in telling), order])

    slots, slot_firsts = combined_codes(slot_keys, len(records))
    size = len(slot_firsts)
    cells = (np.argsort(order) * size).astype(np.min_scalar_type(len(order) * size))[objects]
    np.add(cells, slots, out=cells, casting="unsafe")
    bucket_of_row, first_cells = buckets[order], starts[:-1] * size

    def sort(own: Ints) -> tuple[Ints, Piece]:
        by_bucket, value_starts = group(bucket_of_row.take(own // size), BUCKETS)
        within = own.take(by_bucket) - np.repeat(first_cells, np.diff(value_starts))
        within = within.astype(np.min_scalar_type(within.max(initial=0)))
        return by_bucket, {"starts": value_starts, "cells": parts.keep(within)}

    columns, sort_all = [], cache(lambda: sort(cells))
    for place, (numbers, own) in records.values(cells).items():
        by_bucket, where = sort_all() if own is cells else sort(own)
        codes, decimals = shortened(numbers)
        kept = parts.keep(codes.take(by_bucket))
        columns.append({"place": place, "values": kept, "decimals": decimals, **where})
    for key, hashed in records.pooling_hashes():
        by_bucket, where = sort_all()
        columns.append({"place": key, **_keep_hashes(hashed, by_bucket, parts), **where})
    return {
        "titles": list(keys),
        **records.evidence(),
        "keys": [key.names for key in keys.values()],
        "slot_keys": [key.names for key in slot_keys],
        "classes": None if classes is None else classes.names,
        "objects": {"table": parts.keep(table.astype(np.int32)), "starts": starts},
        "slots": _as_table([key.codes[slot_firsts] for key in slot_keys], size),
        "variables": records.columns.variable_names,
        "columns": columns,
    }


def _keep_hashes(hashed: Hashed, order: Ints, parts: Parts) -> Piece:
    """As codes where those are short. Each share fetches all the `hashes` that they stand for."""
    codes, hashes = hashed.codes.take(order), hashed.hashes
    if len(hashes) > _MOST_CODED:
        return {"values": parts.keep(hashes.take(codes)), "decimals": None}
    short = codes.astype(np.min_scalar_type(len(hashes) - 1))
    return {"values": parts.keep(short), "hashes": parts.keep(hashes)}


def _as_table(columns: Sequence[Ints], rows: int) -> Any:
    return np.array(columns, np.int64).reshape(len(columns), rows).T


def _buckets(keys: Sequence[CodedKeys], count: int) -> Ints:
    """That of each of `count` objects. Keys that may prove to be one, as 7 and 7.0, share it."""
    hashes = np.zeros(count, np.uint64)
    for codes, names in keys:
        own = (
            zlib.crc32(fold_case(name).removesuffix(".0").encode(errors="replace"))
            for name in names
        )
        hashes += np.fromiter(own, np.uint64, len(names))[codes]
        hashes *= np.uint64(0x9E3779B97F4A7C15)  # Knuth's, whose high bits depend on all others
    return (hashes // np.uint64(2**64 // BUCKETS)).astype(np.int64)
