"""Results in other tools' formats, as pieces of bytes, so that none is ever held whole.

A caller's ids stay text in each: no spreadsheet runs one, and no tree reader takes one apart.
"""

import io
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain

import numpy as np
import orjson
import polars as pl
import pyarrow.parquet as pq
from numpy.typing import ArrayLike

from spanwise.arrays import Floats, Ints

KeyColumns = Mapping[str, Sequence[str]] | None

_ROWS_PER_PIECE = 2**15
# An apostrophe of the text's own gets another, so that taking one off gives the text back.
_FORMULA = r"^'*(?:\s*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}]|[\t\r])"
_KEY_MARK = " (key)"
_PLAIN_NUMBER = r"^[-+]?\d+(?:\.\d+)?$"


def label_table(
    ids: Sequence[str],
    labels: Ints | Sequence[int],
    distances: ArrayLike | None = None,
    memberships: ArrayLike | None = None,
    keys: KeyColumns = None,
) -> Iterator[pl.DataFrame]:
    """A row for each object: its id, its label, whatever else is given, and last its `keys`."""
    more = {} if distances is None else {"distance": np.asarray(distances, np.float64)}
    shares = () if memberships is None else np.asarray(memberships, np.float64).T
    more |= {f"membership_{label}": column for label, column in enumerate(shares)}
    columns = {"id": ids, "label": labels, **more}
    if keys and tuple(keys.get("id", ())) == tuple(ids):
        keys = {name: key for name, key in keys.items() if name != "id"}
    yield pl.DataFrame(columns | key_columns(keys, columns))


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
    ids: Sequence[str], other_ids: Sequence[str], indices: ArrayLike, distances: ArrayLike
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


def merge_table(ids: Sequence[str], merges: Floats) -> Iterator[pl.DataFrame]:
    """The linkage matrix, with the id of each side that is a single object."""
    names = pl.Series(ids, dtype=pl.String).extend_constant(None, len(merges))
    left, right, size = merges[:, [0, 1, 3]].astype(np.int64).T
    sides = {"left": left, "right": right, "height": merges[:, 2], "size": size}
    yield pl.DataFrame(sides | {"left_id": names.gather(left), "right_id": names.gather(right)})


def pair_table(
    ids: Sequence[str], other_ids: Sequence[str], blocks: Iterable[Floats]
) -> Iterator[pl.DataFrame]:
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
    for place, table in enumerate(tables):
        for start in range(0, max(1, len(table)), _ROWS_PER_PIECE):
            piece = table.slice(start, _ROWS_PER_PIECE).with_columns(_as_csv(pl.col(pl.String)))
            if place == start == 0:
                yield ",".join(_csv_cells(table.columns)).encode() + b"\n"
            yield piece.write_csv(include_header=False, quote_style="never").encode()


def matrix_to_csv(
    ids: Sequence[str], other_ids: Sequence[str], blocks: Iterable[Floats]
) -> Iterator[bytes]:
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


def _csv_cells(texts: Sequence[str]) -> pl.Series:
    return pl.select(_as_csv(pl.lit(pl.Series(texts)))).to_series()


def _as_csv(text: pl.Expr) -> pl.Expr:
    """Quoted if need be, and after an apostrophe if a spreadsheet would take it for a formula."""
    live = text.str.contains(_FORMULA) & ~text.str.contains(_PLAIN_NUMBER)
    safe = pl.when(live).then(text.str.replace("^", "'")).otherwise(text)
    quoted = safe.str.replace_all('"', '""').str.replace(r"(?s)^(.*)$", '"${1}"')
    return pl.when(safe.str.contains(r'[",;\s]')).then(quoted).otherwise(safe)


def to_parquet(tables: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    sink, writer = io.BytesIO(), None

    def drain() -> bytes:
        written = sink.getvalue()
        sink.seek(0)
        sink.truncate()
        return written

    for table in tables:
        arrow = table.to_arrow(compat_level=pl.CompatLevel.oldest())
        texts = [name for name, dtype in table.schema.items() if dtype == pl.String]
        writer = writer or pq.ParquetWriter(sink, arrow.schema, use_dictionary=texts)
        writer.write_table(arrow)
        yield drain()
    if writer:
        writer.close()
    yield drain()


WRITERS = {"csv": to_csv, "parquet": to_parquet}
"""What writes tables, by the name of its format."""


def to_npy(shape: tuple[int, ...], blocks: Iterable[Floats]) -> Iterator[bytes]:
    header = io.BytesIO()
    layout = {"descr": np.dtype(np.float64).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, layout)
    yield header.getvalue()
    yield from (block.astype(np.float64, copy=False).tobytes() for block in blocks)


def to_newick(ids: Sequence[str], merges: Floats) -> Iterator[bytes]:
    """Each branch is as long as its parent's height is above its own."""
    count = len(ids)
    children = merges[:, :2].astype(np.int64).tolist()
    heights = [0.0] * count + merges[:, 2].tolist()
    pending: list[int | str] = [";\n", len(heights) - 1]
    while pending:
        parts: list[str] = []
        while pending and len(parts) < _ROWS_PER_PIECE:
            node = pending.pop()
            if isinstance(node, str) or node < count:
                parts.append(node if isinstance(node, str) else _as_newick(ids[node]))
                continue
            left, right = children[node - count]
            lengths = heights[node] - heights[left], heights[node] - heights[right]
            pending += [f":{lengths[1]!r})", right, f":{lengths[0]!r},", left, "("]
        yield "".join(parts).encode()


def _as_newick(name: str) -> str:
    """Unquoted, even an underscore would be read as a space. No label may hold a line break."""
    if re.fullmatch(r"[A-Za-z0-9.-]+", name):
        return name
    return "'" + re.sub(r"[\x00-\x1f]", " ", name).replace("'", "''") + "'"
