"""A stored data set as a request's `data`, a piece at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from spanwise.methods import Blocks
from spanwise_service.runtime.encoding import json_pieces
from spanwise_service.storage.archive import ArchivePieces


def data_json(archive: ArchivePieces) -> Iterator[bytes]:
    """The pieces of the JSON of the data set in `archive`."""
    lists, has_gaps = archive.lists, False

    def cells() -> Iterator[Any]:
        nonlocal has_gaps
        for bounds in archive.rows("intervals") or ():
            if not np.isnan(bounds).any():
                yield bounds
                continue
            has_gaps = True
            rows = bounds.tolist()
            for row, feature in np.argwhere(np.isnan(bounds).all(axis=2)).tolist():
                rows[row][feature] = None  # and not [null, null]
            yield rows

    def names(field: str) -> Blocks | None:
        return Blocks(lists.pieces(field)) if field in lists else None

    def numbers(field: str) -> Blocks | None:
        rows = archive.rows(field)
        return None if rows is None else Blocks(rows)

    return json_pieces(
        {
            "intervals": Blocks(cells()),
            **{field: names(field) for field in ("ids", "features", "classes")},
            **{field: numbers(field) for field in ("mean", "std")},
            "histograms": lists.whole("histograms"),
            "keys": {name: names(field) for name, field in archive.keys.items()} or None,
            "missing": lambda: "keep" if has_gaps else None,
        }
    )
