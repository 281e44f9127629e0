"""Excel workbooks, new and old."""

import re
import zipfile
from collections.abc import Collection, Iterator
from functools import partial, reduce
from itertools import islice
from typing import IO

import polars as pl
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from spanwise.errors import InputError, invalid_data, invalid_parameter, listed, quoted
from spanwise.file_options import FileOptions
from spanwise.tables.cells import is_value
from spanwise.tables.formats.grid import FIRST_ROWS, Grid
from spanwise.tables.header import Row
from spanwise.tables.report import Notes
from spanwise.tables.sources import Source, check_size
from spanwise.tables.table import SAMPLE_ROWS, Table, WantedColumns

# A sheet is held as the whole rectangle around its cells, at about this much for each.
_BYTES_PER_CELL = 64
_FILLED_CELL = re.compile(rb"""\br\s*=\s*["']([A-Za-z]{1,7})(\d{1,10})["'][^<>]{0,200}(?<!/)>""")


def open_excel(source: Source, options: FileOptions, notes: Notes) -> Table:
    """Opens the sheet that the options name, or else the first visible one that holds a table."""
    try:
        with source.open() as file:
            if source.read(2) == b"PK":
                _check_package(file, options.max_bytes)
                file.seek(0)
            book = CalamineWorkbook.from_filelike(file)
        chosen, warnings = _choose_sheet(book, options.sheet)
    except InputError, MemoryError:
        raise
    except Exception:  # a damaged ZIP archive fails in a dozen ways
        raise invalid_data(
            "file", "is a damaged or locked workbook. Save it again as .xlsx, with no password."
        ) from None
    above = chosen.start[0] if chosen.start else 0
    cells = chosen.to_python(preserve_errors=True)

    def rows(texts: Collection[int] = ()) -> Iterator[Row]:
        are_texts = [at in texts for at in range(chosen.width)]
        yield from [[]] * above
        yield from (list(map(_as_text, row, are_texts, strict=True)) for row in cells)

    def load(wanted: WantedColumns) -> pl.DataFrame:
        return grid.load(rows({*wanted.texts} - {*wanted.numbers}), grid.header.rows, wanted.places)

    grid = Grid(list(islice(rows(), above + FIRST_ROWS)), None, options, notes)
    notes.warn(*warnings)
    return Table(grid.head, load, [source], chosen.height * chosen.width * _BYTES_PER_CELL)


def _check_package(file: IO[bytes], limit: int | None) -> None:
    with zipfile.ZipFile(file) as package:
        parts = package.infolist()
        if not any(part.filename.endswith("workbook.xml") for part in parts):
            raise invalid_data("file", "is a document, but no .xlsx workbook. Save it as one.")
        if limit is not None:
            check_size(sum(part.file_size for part in parts), limit)
            for part in parts:
                with package.open(part) as content:  # which also holds it to its declared size
                    check_size(_rectangle(content) * _BYTES_PER_CELL, limit)


def _rectangle(content: IO[bytes]) -> int:
    """Counts the cells from A1 to the furthest with a value. One far cell makes them billions."""
    rows = columns = 0
    chunk = b""
    while more := content.read(2**22):
        chunk = chunk[-300:] + more
        if found := _FILLED_CELL.findall(chunk):
            letters, numbers = map(set, zip(*found, strict=True))
            rows = max(rows, *map(int, numbers))
            columns = max(columns, *map(_column_number, letters))
    return rows * columns


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("@"), letters.upper(), 0)


def _choose_sheet(book: CalamineWorkbook, wanted: str | None) -> tuple[CalamineSheet, list[str]]:
    names = book.sheet_names
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    if wanted is not None:
        by_number = {str(place): name for place, name in enumerate(names, start=1)}
        name = (by_number | {name.casefold(): name for name in names}).get(
            wanted.strip().casefold()
        )
        if name is None:
            raise invalid_parameter(
                "sheet", f"there is no sheet {quoted(wanted)}. Use one of: {listed(names)}."
            )
        return load(name), []
    shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    if not shown:
        raise invalid_data("file", "has no visible sheet. Name the hidden one in sheet.")
    sheet = next(filter(_holds_a_table, map(load, shown)), None) or load(shown[0])
    others = listed(name for name in shown if name != sheet.name)
    note = f"Sheet {quoted(sheet.name)} was read. Set sheet for one of: {others}."
    return sheet, [note] if others else []


def _holds_a_table(sheet: CalamineSheet) -> bool:
    """Returns whether a sheet has more than a value or two, and so is no cover page."""
    cells = (_as_text(cell) for row in sheet.to_python(nrows=SAMPLE_ROWS) for cell in row)
    return len(list(islice(filter(is_value, cells), 3))) == 3


def _as_text(value: object, is_name: bool = False) -> str:
    if isinstance(value, CellError):  # as it would stand in a CSV file
        return value.value
    if not isinstance(value, float):
        return str(value)
    text = repr(value).removesuffix(".0")
    # A fourth decimal shows that this point separates no thousands.
    return text + "0" if not is_name and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text
