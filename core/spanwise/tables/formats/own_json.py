"""Our own JSON: the `data` object of a request, alone or in its request."""

from typing import Any

import numpy as np
import polars as pl
from pydantic_core import from_json

from spanwise.data.validation import field_path, read_numbers
from spanwise.errors import invalid_data, invalid_parameter
from spanwise.file_options import IntervalOptions
from spanwise.options import options_of
from spanwise.tables.formats.text import decode
from spanwise.tables.missing_codes import CodeList, refuse_codes
from spanwise.tables.repairs import repair
from spanwise.tables.report import Notes, Reading
from spanwise.tables.sources import Source, check_size

_LISTS = ("ids", "classes", "mean", "std", "features", "histograms")
_FIELDS = (*_LISTS, "keys")
_OPTIONS = ("members", "na_values", "real_values", "missing", "inverted")
_BYTES_PER_BYTE = 8  # of JSON, once it is Python's lists


def read_json(source: Source, options: IntervalOptions) -> Reading:
    """Reads a data set from our own JSON, and refuses the options that only tables have."""
    for name, *_ in options_of(IntervalOptions):
        if name not in _OPTIONS and getattr(options, name) not in (None, ()):
            raise invalid_parameter(name, "is for tables, and this is JSON. Leave it out.")
    check_size(source.size * _BYTES_PER_BYTE, options.max_bytes)
    data = _parse(source)
    bounds = read_numbers(data["intervals"], "intervals", lambda _: "", pairs=True, gaps=True)
    fields = {name: data[name] for name in _FIELDS if data.get(name) is not None}
    for name in _LISTS:
        if not isinstance(fields.get(name, []), list):
            raise invalid_data(name, "must be a list.")
    bounds[np.isin(bounds, CodeList(options.na_values).numbers)] = np.nan
    names = dict(enumerate(fields.get("features", ())))
    columns = {str(names.get(at, at)): bounds[:, at].ravel() for at in range(bounds.shape[1])}
    refuse_codes({name: pl.Series(column) for name, column in columns.items()}, options)
    fields.setdefault("ids", range(len(bounds)))
    if options.missing == "error" and data.get("missing") is not None:
        options = IntervalOptions(**vars(options) | {"missing": data["missing"]})

    def locate(row: int, feature: int, side: int | None) -> str:
        return field_path("intervals", (row, feature))

    found = repair(bounds, fields, options, locate, Notes())
    ignored = [name for name in data if name not in (*_FIELDS, "intervals", "missing")]
    return Reading(feature_columns=[], ignored_columns=ignored, **found._asdict())


def _parse(source: Source) -> dict[str, Any]:
    try:
        # Unlike the standard library's, this parser refuses deep nesting and broken characters.
        document = from_json(decode(source.read(), Notes()).encode())
    except ValueError as error:
        raise invalid_data("file", f"is broken JSON: {error}. Correct it there.") from None
    data = document.get("data", document) if isinstance(document, dict) else {"intervals": document}
    if not isinstance(data, dict) or "intervals" not in data:
        raise invalid_data("file", 'is JSON without "intervals". Give the `data` of a request.')
    return data
