"""A finished job as a file to download. Importing this loads Polars.

No result is held whole. A table that names objects in any order holds the ids, and Newick the tree.
"""

from collections.abc import Iterator
from itertools import chain
from operator import eq

import numpy as np
import polars as pl

from spanwise import export
from spanwise.errors import invalid_parameter
from spanwise_service.jobs.finished import Finished
from spanwise_service.storage.pieces import JsonLists, in_step


def download(job: Finished, format: str) -> Iterator[bytes]:
    """The pieces of the job's result in `format`, if it has that."""
    lists, formats = job.result.lists(), [*export.WRITERS]
    if job.result.block_counts:
        formats.append("npy")
    if "merges" in lists:
        formats.append("newick")
    if format not in formats:
        raise invalid_parameter(
            "format", f"this result has no {format}. Use {' or '.join(formats)}."
        )
    if job.result.block_counts:
        return _distances(job, lists, format)
    if format == "newick":
        merges = np.concatenate([np.empty((0, 4)), *lists.pieces("merges")])
        return export.to_newick(_names(lists, "ids"), merges)
    if "labels" in lists:
        tables = _labels(job, lists)
    else:
        tables = _merges(lists) if "merges" in lists else _neighbors(lists)
    return export.WRITERS[format](tables)


def _names(lists: JsonLists, name: str) -> pl.Series:
    """`other_ids` are the `ids`, where there was no other data set."""
    pieces = lists.pieces(name if name in lists else "ids")
    return pl.concat(pl.Series(piece, dtype=pl.String) for piece in pieces).rechunk()


def _distances(job: Finished, lists: JsonLists, format: str) -> Iterator[bytes]:
    ids, others = _names(lists, "ids"), _names(lists, "other_ids")
    (form,) = job.result.block_counts
    blocks, is_square = job.result.blocks(form), form == "matrix"
    if format == "npy":
        shape = (len(ids), len(others)) if is_square else (len(ids) * (len(ids) - 1) // 2,)
        return export.to_npy(shape, blocks)
    if format == "csv" and is_square:
        return export.matrix_to_csv(ids, others, blocks)
    # One object has no pair, but its table still has columns.
    return export.WRITERS[format](export.pair_table(ids, others, chain([np.empty(0)], blocks)))


def _labels(job: Finished, lists: JsonLists) -> Iterator[pl.DataFrame]:
    given = job.files.input_pieces()
    keys = dict(given.keys)
    if "id" in keys and all(
        map(eq, lists.cursor("ids").items, given.lists.cursor(keys["id"]).items)
    ):
        del keys["id"]
    fields = [name for name in ("ids", "labels", "distances", "memberships") if name in lists]
    for piece in in_step(*map(lists.cursor, fields), *map(given.lists.cursor, keys.values())):
        own = dict(zip(fields, piece, strict=False))
        key_columns = dict(zip(keys, piece[len(fields) :], strict=True))
        yield export.label_rows(
            own["ids"], own["labels"], own.get("distances"), own.get("memberships"), key_columns
        )


def _merges(lists: JsonLists) -> Iterator[pl.DataFrame]:
    ids = _names(lists, "ids")
    for piece in chain([()], lists.pieces("merges")):  # one object has no merge
        yield from export.merge_table(ids, np.array(piece, np.float64).reshape(-1, 4))


def _neighbors(lists: JsonLists) -> Iterator[pl.DataFrame]:
    others = _names(lists, "other_ids")
    for ids, indices, distances in in_step(*map(lists.cursor, ("ids", "indices", "distances"))):
        yield from export.neighbor_table(ids, others, indices, distances)
