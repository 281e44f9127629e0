"""One module for each kind of file. The content says which it is, not the file's name."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import groupby

from spanwise.errors import invalid_data, invalid_parameter
from spanwise.file_options import FileOptions
from spanwise.tables.formats.delimited import Body, Delimited
from spanwise.tables.formats.excel import open_excel
from spanwise.tables.formats.netcdf import open_netcdf
from spanwise.tables.formats.parquet import open_parquet
from spanwise.tables.formats.sodas import open_sodas
from spanwise.tables.report import Notes
from spanwise.tables.sources import Source, check_size, naming_errors
from spanwise.tables.table import Table

_SIGNATURES = {
    "excel": (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"),
    "parquet": (b"PAR1\x15",),
    "netcdf": (b"\x89HDF\r\n", b"CDF\x01", b"CDF\x02", b"CDF\x05"),
}
_OPENERS = {"excel": open_excel, "netcdf": open_netcdf, "xml": open_sodas}
_NOT_READ = {
    rb"7z\xbc\xaf|Rar!\x1a": "is a 7z or RAR archive. Pack it as zip.",
    rb"(?i)<!doctype html|<html": "is a web page, perhaps from a failed download. Give the table.",
    rb"%PDF-": "is a PDF document. Give the table as CSV.",
    rb"GRIB...[\x01\x02]": "is GRIB. Convert it to NetCDF.",
    rb"RD[XA]\d\n|X\n\0\0\0": "is saved from R. Write it with write.csv.",
}
_REMEMBERED_LAYOUTS = 8


def format_of(source: Source) -> str:
    """Tells a file's format from its first bytes: excel, parquet, netcdf, xml, json or text."""
    start = source.read(4096)
    for name, signatures in _SIGNATURES.items():
        if start.startswith(signatures):
            return name
    for signature, message in _NOT_READ.items():
        if re.match(signature, start.lstrip(), re.DOTALL):
            raise invalid_data("file", message)
    # Past any byte-order mark, and the zeros of UTF-16.
    opening = start.removeprefix(BOM_UTF8).translate(None, b"\xff\xfe\0").lstrip()
    if opening.startswith((b"<?xml", b"<!", b"<assofile")):
        return "xml"
    return "json" if re.match(rb"\{|\[\s*\[", opening) else "text"


def open_tables(
    sources: list[Source], options: FileOptions, notes: Notes, is_all: bool = True
) -> list[Table]:
    """Opens the tables in `sources`, in order. `options.max_bytes` limits their total size.

    Unless that `is_all` of them, an option may be meant for others.
    """
    named = len(sources) > 1
    kinds = []
    for source in sources:
        with naming_errors(source, named):
            kinds.append(format_of(source))
            if kinds[-1] == "json":
                raise invalid_data(
                    "file", "is JSON, which is read only as one file of intervals. Give it as CSV."
                )
    if is_all and options.sheet is not None and "excel" not in kinds:
        raise invalid_parameter("sheet", "is for Excel workbooks, and this is none. Leave it out.")
    if is_all and options.header_row is not None and not {"excel", "text"} & set(kinds):
        raise invalid_parameter("header_row", "is for text and Excel. Leave it out.")
    tables, size = [], 0
    for table in _tables(sources, kinds, options, notes):
        size += table.size
        check_size(size, options.max_bytes)
        tables.append(table)
    return tables


def _tables(
    sources: list[Source], kinds: list[str], options: FileOptions, notes: Notes
) -> Iterator[Table]:
    named = len(sources) > 1
    layouts: list[Delimited] = []

    def find_layout(source: Source) -> tuple[Delimited, Body]:
        for layout in reversed(layouts[-_REMEMBERED_LAYOUTS:]):
            if body := layout.find_body(source):
                return layout, body
        with naming_errors(source, named):
            layouts.append(Delimited(source, options, notes))
        return layouts[-1], layouts[-1].first

    for kind, run in groupby(zip(sources, kinds, strict=True), key=lambda pair: pair[1]):
        alike = [source for source, _ in run]
        if kind == "text":
            for layout, found in groupby(map(find_layout, alike), key=lambda pair: pair[0]):
                bodies = [body for _, body in found]
                yield from layout.tables(bodies, named, options.max_bytes is not None)
        elif kind == "parquet":
            yield from open_parquet(alike, options.max_bytes, named)
        else:
            for source in alike:
                with naming_errors(source, named):
                    table = _OPENERS[kind](source, options, notes)
                yield table
