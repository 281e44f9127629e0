"""Our own JSON: the `data` object of a request, alone or in its request."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json

from spanwise.errors import invalid_data
from spanwise.intervals import Intervals
from spanwise.reading import path as path_of
from spanwise.reading import read_numbers
from spanwise.tables.formats.text import decode
from spanwise.tables.repairs import repair
from spanwise.tables.report import Reading
from spanwise.tables.table import check_size

_BY_OBJECT = ("ids", "classes", "mean", "std")
_FIELDS = (*_BY_OBJECT, "features", "histograms")
_BYTES_PER_BYTE = 8  # of JSON, once it is Python's lists


def read_json(path: Path, missing: str, inverted: str, limit: int | None) -> Reading:
    check_size(path.stat().st_size * _BYTES_PER_BYTE, limit)
    data = _parse(path)
    bounds = read_numbers(data["intervals"], "intervals", lambda _: "", pairs=True, gaps=True)
    fields = {name: data[name] for name in _FIELDS if data.get(name) is not None}
    for name, value in fields.items():
        if not isinstance(value, list):
            raise invalid_data(name, "must be a list.")
        if name in _BY_OBJECT and len(value) != len(bounds):
            raise invalid_data(
                name, f"has {len(value)} entries. Give {len(bounds)}: one for each object."
            )
    fixed = repair(bounds, missing, inverted, lambda *at: path_of("intervals", at[:2]))
    kept = np.arange(len(bounds))[fixed.kept].tolist()
    fields.setdefault("ids", range(len(bounds)))
    fields |= {name: [fields[name][at] for at in kept] for name in _BY_OBJECT if name in fields}
    ignored = [name for name in data if name not in (*_FIELDS, "intervals")]
    intervals = Intervals.from_pairs(fixed.bounds, **fields)
    return Reading(intervals, [], None, None, ignored, fixed.changes, fixed.warnings)


def _parse(path: Path) -> dict[str, Any]:
    try:
        # Unlike the standard library's, this parser refuses deep nesting and broken characters.
        document = from_json(decode(path.read_bytes()).content.encode())
    except ValueError as error:
        raise invalid_data("file", f"is broken JSON: {error}. Correct it there.") from None
    data = document.get("data", document) if isinstance(document, dict) else {"intervals": document}
    if not isinstance(data, dict) or "intervals" not in data:
        raise invalid_data("file", 'is JSON without "intervals". Give the `data` of a request.')
    return data
