"""Results in other tools' formats, as pieces of bytes, so that none is ever held whole.

A caller's ids stay text in each: no spreadsheet runs one, and no tree reader takes one apart.
"""

import io
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import orjson
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import ArrayLike

from spanwise._engine.arrays import Floats
from spanwise._engine.groups import means_by_label
from spanwise.reply_fields import Columns, ReplyPieces

__all__ = ["WRITERS", "to_csv", "to_newick", "to_npy", "to_parquet"]

Names = Sequence[str] | pl.Series
KeyColumns = Mapping[str, Sequence[str]] | None

_BYTES_PER_PIECE, _BYTES_PER_CELL = 2**21, 20
_WIDE = 400
# An apostrophe of the text's own gets another, so that taking one off gives the text back.
_FORMULA = r"^'*(?:\s*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}]|[\t\r])"
_KEY_MARK = " (key)"
_PLAIN_NUMBER = r"^[-+]?\d+(?:\.\d+)?$"


def object_table(reply: ReplyPieces, columns: Columns) -> Iterator[pl.DataFrame]:
    """A row for each object of a `reply`: its id, those of `columns` that it has, and its keys.

    `columns` names the column of each list. A list of rows gives `name_0`, `name_1` and so on.
    `outliers`, which lists only some objects, gives true or false.
    """
    present = {name: column for name, column in columns.items() if name in reply}
    lists = [name for name in present if name != "outliers"]
    outliers, done = _whole(reply, "outliers") if "outliers" in present else [], 0
    keys = dict(reply.key_lists)
    if "id" in keys and all(tuple(a) == tuple(b) for a, b in reply.pieces("ids", keys["id"])):
        del keys["id"]
    for ids, *pieces in reply.pieces("ids", *lists, *keys.values()):
        table, found = {"id": ids}, dict(zip(lists, pieces, strict=False))
        found["outliers"], done = np.isin(done + np.arange(len(ids)), outliers), done + len(ids)
        for name, column in present.items():
            if callable(column):
                table |= column(found[name])
            elif len(found[name]) and isinstance(found[name][0], str):
                table[column] = found[name]
            elif (values := np.asarray(found[name])).ndim == 1:
                table[column] = values
            else:
                table |= {f"{column}_{at}": part for at, part in enumerate(values.T)}
        key_pieces = dict(zip(keys, pieces[len(lists) :], strict=True))
        yield pl.DataFrame(table | key_columns(key_pieces, table))


def cluster_table(reply: ReplyPieces) -> Iterator[pl.DataFrame]:
    """A row for each cluster of a `reply`: its size, and all else that the reply says of it."""
    labels = np.concatenate([piece for (piece,) in reply.pieces("labels")])
    prototypes = np.array(_whole(reply, "prototypes")) if "prototypes" in reply else None
    sentences = _whole(reply, "sentences") if "sentences" in reply else []
    sizes = np.bincount(labels, minlength=len(sentences if prototypes is None else prototypes))
    table: dict[str, Any] = {"label": np.arange(len(sizes)), "size": sizes}
    if sentences:
        silhouettes = np.concatenate([piece for (piece,) in reply.pieces("silhouettes")])
        ids = read_ids(reply)
        table["description"] = sentences
        table["typical"] = ["; ".join(ids[at] for at in each) for each in _whole(reply, "typical")]
        table["silhouette"] = means_by_label(silhouettes, labels, len(sizes))
    if "outliers" in reply:
        outliers = np.array(_whole(reply, "outliers"), np.int64)
        table["outliers"] = np.bincount(labels[outliers], minlength=len(sizes))
    table |= {
        name: _whole(reply, name) for name in ("stability", "drift", "reach") if name in reply
    }
    if prototypes is not None:
        names = _whole(reply, "features") if "features" in reply else range(prototypes.shape[1])
        for name, (lower, upper) in zip(names, prototypes.transpose(1, 2, 0), strict=True):
            table |= {f"{name}_lower": lower, f"{name}_upper": upper}
    yield pl.DataFrame(table)


def _whole(reply: ReplyPieces, name: str) -> list[Any]:
    return [item for (piece,) in reply.pieces(name) for item in piece]


def read_ids(reply: ReplyPieces, name: str = "ids") -> pl.Series:
    """The whole list of ids with that `name`. Without a second data set, `other_ids` are `ids`."""
    pieces = reply.pieces(name if name in reply else "ids")
    return pl.concat(pl.Series(ids, dtype=pl.String) for (ids,) in pieces).rechunk()


def key_columns(keys: KeyColumns, taken: Collection[str]) -> dict[str, Sequence[str]]:
    """`keys` under names that are not `taken`: a key called label becomes `label (key)`."""
    used = set(taken)
    return {
        name + _KEY_MARK if name in used or name.endswith(_KEY_MARK) else name: key
        for name, key in (keys or {}).items()
    }


def key_name(column: str) -> str:
    """The key that `key_columns` gave that name."""
    return column.removesuffix(_KEY_MARK)


def neighbor_table(
    ids: Names, other_ids: Names, indices: ArrayLike, distances: ArrayLike
) -> Iterator[pl.DataFrame]:
    """A row for each neighbour. The nearest has rank 1."""
    rows, ranks = np.indices(np.shape(indices)).reshape(2, -1)
    names, others = pl.Series(ids, dtype=pl.String), pl.Series(other_ids, dtype=pl.String)
    pairs = {
        "id": names.gather(rows),
        "rank": ranks + 1,
        "other_id": others.gather(np.ravel(indices)),
    }
    yield pl.DataFrame(pairs | {"distance": np.ravel(distances).astype(np.float64)})


def merge_table(ids: Names, merges: Floats) -> Iterator[pl.DataFrame]:
    """The linkage matrix, or some rows of it, with the id of each side that is a single object."""
    names = pl.Series(ids, dtype=pl.String).extend_constant(None, 1)  # a cluster has no id
    left, right, size = merges[:, [0, 1, 3]].astype(np.int64).T
    columns = {"left": left, "right": right, "height": merges[:, 2], "size": size}
    leaves = {
        f"{side}_id": names.gather(np.minimum(columns[side], len(ids)))
        for side in ("left", "right")
    }
    yield pl.DataFrame(columns | leaves)


def pair_table(ids: Names, other_ids: Names, blocks: Iterable[Floats]) -> Iterator[pl.DataFrame]:
    """A row for each distance in the blocks of `distance_blocks`."""
    names, others = pl.Series(ids, dtype=pl.String), pl.Series(other_ids, dtype=pl.String)
    rows, done = np.arange(len(ids)), 0
    for block in blocks:
        skipped = rows + 1 if block.ndim == 1 else 0 * rows  # a condensed row starts further on
        starts = np.cumsum(len(others) - skipped) - (len(others) - skipped)
        places = np.arange(done, done + block.size)
        row = np.searchsorted(starts, places, side="right") - 1
        column = places - (starts - skipped)[row]
        done += block.size
        pairs = {"id": names.gather(row), "other_id": others.gather(column)}
        yield pl.DataFrame(pairs | {"distance": block.ravel()})


def to_csv(tables: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    """Writes tables as one CSV file, with an apostrophe before text that a spreadsheet would run.

    Args:
        tables: Polars frames with the same columns.

    Yields:
        The file's pieces.

    Examples:
        >>> from spanwise import export, tables
        >>> table = tables.dataset_table(sw.Intervals([[0]], [[1]], ids=["=a"]))
        >>> print(b"".join(export.to_csv(table)).decode().splitlines()[1][:11])
        '=a,0.0,1.0
    """
    for place, table in enumerate(tables):
        if place == 0:
            yield ",".join(_csv_cells(table.columns)).encode() + b"\n"
        lengths = table.select(pl.col(pl.String).str.len_bytes().max().fill_null(0))
        # Each piece has a cost for each column, so a wide table is not cut finer for its width.
        row_bytes = _BYTES_PER_CELL * min(table.width, _WIDE) + sum(each[0] for each in lengths)
        for piece in table.iter_slices(max(1, _BYTES_PER_PIECE // row_bytes)):
            cells = piece.with_columns(_as_csv(pl.col(pl.String)))
            yield cells.write_csv(include_header=False, quote_style="never").encode()


def matrix_to_csv(ids: Names, other_ids: Names, blocks: Iterable[Floats]) -> Iterator[bytes]:
    """A row for each of `ids`, and a column for each of `other_ids`."""
    names, others = _csv_cells(ids), _csv_cells(other_ids)
    yield ",".join(["id", *others]).encode() + b"\n"
    for name, row in zip(names, chain.from_iterable(blocks), strict=True):
        numbers = orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
        yield b"%s,%s\n" % (name.encode(), numbers)


def without_guard(texts: pl.Series) -> pl.Series:
    """Texts from our own CSV, without the apostrophe that kept a spreadsheet from running them."""
    guarded = texts.str.starts_with("'") & texts.str.contains(_FORMULA)
    return texts.str.slice(1).zip_with(guarded, texts) if guarded.any() else texts


def _csv_cells(texts: Names) -> pl.Series:
    return pl.select(_as_csv(pl.lit(pl.Series(texts)))).to_series()


def _as_csv(text: pl.Expr) -> pl.Expr:
    """Quoted if need be, and after an apostrophe if a spreadsheet would take it for a formula."""
    live = text.str.contains(_FORMULA) & ~text.str.contains(_PLAIN_NUMBER)
    safe = pl.when(live).then(text.str.replace("^", "'")).otherwise(text)
    quoted = safe.str.replace_all('"', '""').str.replace(r"(?s)^(.*)$", '"${1}"')
    return pl.when(safe.str.contains(r'[",;\s]')).then(quoted).otherwise(safe)


def to_parquet(tables: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    """Writes tables as the row groups of one Parquet file.

    Args:
        tables: Polars frames with the same columns.

    Yields:
        The file's pieces.

    Examples:
        >>> from spanwise import export, tables
        >>> b"".join(export.to_parquet(tables.dataset_table(sw.Intervals([[0]], [[1]]))))[:4]
        b'PAR1'
    """
    sink, writer = io.BytesIO(), None

    def drain() -> bytes:
        written = sink.getvalue()
        sink.seek(0)
        sink.truncate()
        return written

    for table in tables:
        arrow = pa.table({column.name: _as_arrow(column) for column in table})
        texts = [name for name, dtype in table.schema.items() if dtype == pl.String]
        writer = writer or pq.ParquetWriter(
            sink,
            arrow.schema,
            use_dictionary=texts,
            dictionary_pagesize_limit=2**30,  # past it, every repeat would be spelled out
            write_statistics=[name for name in table.columns if name not in texts],
            store_schema=False,  # so that texts are read as texts, and not as categories
        )
        if len(table):
            writer.write_table(arrow)
        yield drain()
    if writer:
        writer.close()
    yield drain()


def _as_arrow(column: pl.Series) -> pa.Array:
    """With each text only once, since a table of pairs repeats each id thousands of times."""
    # Without its name, since Polars panics at one that holds NUL.
    array = column.alias("").to_arrow(compat_level=pl.CompatLevel.newest())
    if column.dtype != pl.String:
        return array
    return array.dictionary_encode().cast(pa.dictionary(pa.int32(), pa.large_string()))


WRITERS = {"csv": to_csv, "parquet": to_parquet}
"""What writes tables, by the name of its format."""


def to_npy(shape: tuple[int, ...], blocks: Iterable[Floats]) -> Iterator[bytes]:
    """Writes an array as a NumPy file.

    Args:
        shape: The shape of the whole array.
        blocks: Its consecutive parts, as `distance_blocks` gives them.

    Yields:
        The file's pieces.

    Examples:
        >>> import io
        >>> from spanwise import export
        >>> pieces = export.to_npy((3,), [np.zeros(2), np.ones(1)])
        >>> np.load(io.BytesIO(b"".join(pieces))).tolist()
        [0.0, 0.0, 1.0]
    """
    header = io.BytesIO()
    layout = {"descr": np.dtype(np.float64).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, layout)
    yield header.getvalue()
    yield from (block.astype(np.float64, copy=False).tobytes() for block in blocks)


def to_newick(ids: Names, merges: Floats) -> Iterator[bytes]:
    """Writes a tree in Newick's format. A branch's length is the difference in merge height.

    Args:
        ids: The objects' names.
        merges: The tree's linkage matrix.

    Yields:
        The file's pieces.

    Examples:
        >>> from spanwise import export
        >>> tree = sw.hierarchical(sw.Intervals([[0], [1]], [[2], [5]]), "hausdorff")
        >>> b"".join(export.to_newick(["a", "b"], tree.merges)).strip()
        b'(a:3.0,b:3.0);'
    """
    count = len(ids)
    # As quick to index as lists, in a quarter of the memory.
    lefts, rights = (merges[:, side].astype(np.int64).data for side in (0, 1))
    heights = np.append(np.zeros(count), merges[:, 2]).data
    pending: list[int | str] = [";\n", len(heights) - 1]
    while pending:
        parts: list[str] = []
        size = 0
        while pending and size < _BYTES_PER_PIECE:
            node = pending.pop()
            if isinstance(node, str) or node < count:
                parts.append(node if isinstance(node, str) else _as_newick(ids[node]))
                size += len(parts[-1])
                continue
            left, right = lefts[node - count], rights[node - count]
            lengths = heights[node] - heights[left], heights[node] - heights[right]
            pending += [f":{lengths[1]!r})", right, f":{lengths[0]!r},", left, "("]
        yield "".join(parts).encode()


def _as_newick(name: str) -> str:
    """Unquoted, even an underscore would be read as a space. No label may hold a line break."""
    if re.fullmatch(r"[A-Za-z0-9.-]+", name):
        return name
    return "'" + re.sub(r"[\x00-\x1f]", " ", name).replace("'", "''") + "'"
