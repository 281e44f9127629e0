"""Frames and open files, as the bytes of a file that holds the same."""

import io
from collections import Counter
from typing import IO, Any

import polars as pl


def is_table(value: object) -> bool:
    """Returns whether `value` is a pandas or Polars frame or Series, or a Polars query."""
    return isinstance(value, pl.LazyFrame) or (
        hasattr(value, "to_numpy") and hasattr(value, "head")
    )


def as_parquet(table: Any) -> bytes:
    """Writes a frame as Parquet, which keeps its types, its index and pandas' intervals."""
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    if len(table.shape) == 1:
        table = table.to_frame()
    file = io.BytesIO()
    if isinstance(table, pl.DataFrame):
        table.write_parquet(file, compression="uncompressed")
    else:
        _with_plain_columns(table).to_parquet(file, compression=None)
    return file.getvalue()


def read_open_file(file: IO[bytes] | IO[str]) -> tuple[str, bytes]:
    """Returns an open file's name, and the rest of its content as bytes."""
    name, content = getattr(file, "name", None), file.read()
    if not isinstance(name, str):
        name = "file"
    if isinstance(content, str):
        content = content.encode()
    return name, content


def _with_plain_columns(frame: Any) -> Any:
    """Gives each column one type and a distinct text for a name, as Parquet needs."""
    frame = frame.copy(deep=False)
    uses: Counter[str] = Counter()
    names = []
    for place, label in enumerate(frame.columns):
        name = " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)
        names.append(f"{name}.{uses[name]}" if uses[name] else name)  # as pandas reads a file
        uses[name] += 1
        frame.isetitem(place, _of_one_type(frame.iloc[:, place]))
    frame.columns = names
    levels = [frame.index.get_level_values(at) for at in range(frame.index.nlevels)]
    if any(map(_is_of_intervals, levels)):  # they name objects there
        frame = frame.set_index([each.astype(str) for each in levels])
    return frame


def _of_one_type(column: Any) -> Any:
    """A pandas column as Parquet can hold it: `pd.cut`'s bins as intervals, and objects as text."""
    import pandas as pd

    if isinstance(column.dtype, pd.SparseDtype):
        return column.sparse.to_dense()
    if _is_of_intervals(column):
        return pd.Series(pd.IntervalIndex(column), column.index)
    values = column.cat.categories if column.dtype == "category" else column
    kind = pd.api.types.infer_dtype(values)
    is_unusual = values.dtype == object and (
        kind in ("integer", "mixed", "unknown-array") or len(set(map(type, values.dropna()))) > 1
    )
    if is_unusual or kind == "complex":
        return column.astype(object).map(str, na_action="ignore").astype("string")
    return column


def _is_of_intervals(values: Any) -> bool:
    import pandas as pd

    return bool(pd.api.types.infer_dtype(getattr(values.dtype, "categories", values)) == "interval")
