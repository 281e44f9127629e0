"""Reads the labels of pandas and Polars frames, without importing either library."""

from typing import Any, NamedTuple

import numpy as np


class FrameLabels(NamedTuple):
    """The names in a frame's index and columns. Labels that only count from 0 give None."""

    ids: list[str] | None = None
    features: list[str] | None = None
    keys: dict[str, list[str]] | None = None


def is_frame(value: object) -> bool:
    """Returns whether `value` is a pandas or Polars `DataFrame`."""
    return hasattr(value, "columns") and hasattr(value, "to_numpy")


def labels_of(table: Any) -> FrameLabels:
    """Reads the labels of `table`, if it is a frame. A MultiIndex's levels also become keys."""
    if not is_frame(table):
        return FrameLabels()
    features = _as_names(table.columns)
    if features is not None and len(set(features)) < len(features):
        features = None
    index = getattr(table, "index", None)
    keys = None
    if index is not None and index.nlevels > 1 and None not in index.names:
        keys = {
            str(name): list(map(str, index.get_level_values(at)))
            for at, name in enumerate(index.names)
        }
    return FrameLabels(None if index is None else _as_names(index), features, keys)


def in_order_of(reference: Any, table: Any) -> Any:
    """Reorders the rows and columns of a frame or Series, `table`, to match `reference`.

    An axis is put in order only if both have the same labels on it, each once.
    """
    if not is_frame(reference):
        return table
    if hasattr(reference, "iloc") and hasattr(table, "iloc"):
        own, wanted = table.index, reference.index
        if not own.equals(wanted) and _are_same_labels(list(own), list(wanted)):
            table = table.iloc[own.get_indexer(wanted)]
    if is_frame(table):
        own, wanted = list(table.columns), list(reference.columns)
        if own != wanted and _are_same_labels(own, wanted):
            table = table[wanted]
    return table


def cells_of(table: Any) -> Any:
    """Converts a frame to an array, with None for pandas' `NA`. Anything else stays as it is."""
    if not is_frame(table):
        return table
    cells = np.asarray(table)
    if cells.dtype == object and hasattr(table, "isna"):
        cells = np.where(table.isna(), np.array(None), cells)
    return cells


def _are_same_labels(first: list[Any], second: list[Any]) -> bool:
    return len(first) == len(second) == len(set(first)) and set(first) == set(second)


def _as_names(labels: Any) -> list[str] | None:
    listed = list(labels)
    counts_from_zero = all(type(label) is int and label == at for at, label in enumerate(listed))
    if counts_from_zero and getattr(labels, "name", None) is None:
        return None
    return ["_".join(map(str, each)) if isinstance(each, tuple) else str(each) for each in listed]


def mask_in_order_of(index: Any, rows: Any) -> Any:
    """Reorders `rows` to match a pandas `index`, if it is a mask with the same labels."""
    if is_frame(rows) or rows.dtype.kind != "b" or rows.index.equals(index):
        return rows
    if not _are_same_labels(list(rows.index), list(index)):
        return rows
    return rows.to_numpy(bool)[rows.index.get_indexer(index)]
