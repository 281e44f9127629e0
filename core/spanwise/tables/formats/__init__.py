"""One module for each kind of file. The content says which it is, not the file's name."""

import re
from codecs import BOM_UTF8
from pathlib import Path

from spanwise.errors import invalid_data, invalid_parameter
from spanwise.tables.formats.delimited import open_delimited
from spanwise.tables.formats.excel import open_excel
from spanwise.tables.formats.parquet import open_parquet
from spanwise.tables.formats.sodas import open_sodas
from spanwise.tables.table import Table

_PACKED = (b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!")


def format_of(path: Path) -> str:
    if path.exists() and not path.is_file():
        raise invalid_data("file", "is not a regular file. Save what a pipe gives to one first.")
    with path.open("rb") as file:
        start = file.read(4096)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "excel"
    if start.startswith(b"PAR1\x15"):
        return "parquet"
    if start.startswith(_PACKED):
        raise invalid_data("file", "is compressed. Unpack it first.")
    # Past any byte-order mark, and the zeros of UTF-16.
    opening = start.removeprefix(BOM_UTF8).translate(None, b"\xff\xfe\0").lstrip()
    if opening.startswith((b"<?xml", b"<!", b"<assofile")):
        return "sodas"
    return "json" if re.match(rb"\{|\[\s*\[", opening) else "text"


def open_table(path: Path, sheet: str | None, header_row: int | None, limit: int | None) -> Table:
    """`limit` is the most bytes that the table may unpack to."""
    kind = format_of(path)
    if kind == "excel":
        return open_excel(path, sheet, header_row, limit)
    if sheet is not None:
        raise invalid_parameter("sheet", "is for Excel workbooks, and this is none. Leave it out.")
    if kind == "json":
        raise invalid_data("file", "is JSON. Give raw records as CSV, Excel or Parquet.")
    if kind == "text":
        return open_delimited(path, header_row, limit)
    if header_row is not None:
        raise invalid_parameter("header_row", "is for text and Excel. Leave it out.")
    return open_parquet(path, limit) if kind == "parquet" else open_sodas(path, limit)
