"""One table, saved in each format and in the ways that people save it."""

import csv
import io
import json
import re
import unicodedata
from xml.sax.saxutils import escape

import numpy as np
import openpyxl
import polars as pl

IDS = ["Sésame", "São Paulo", "007", "Müller, K."]
FEATURES = ["Größe", "t"]
BOUNDS = np.array(
    [
        [[0.93, 1.125], [-27, -18]],
        [[1.25, 1250.5], [-5.5, 4]],
        [[0.1 + 0.2, 3], [0, 0]],
        [[2, 2.5], [1e-7, 1200]],
    ]
)


def plain_rows():
    header = ["name", *(f"{name}_{side}" for name in FEATURES for side in ("min", "max"))]
    return [header, *([name, *row.ravel().tolist()] for name, row in zip(IDS, BOUNDS, strict=True))]


def bracketed_rows():
    cells = ([f"[{lower}; {upper}]" for lower, upper in row] for row in BOUNDS.tolist())
    return [["name", *FEATURES], *([name, *row] for name, row in zip(IDS, cells, strict=True))]


def rsda_rows():
    rows = zip(["", *IDS], [[[name] * 2 for name in FEATURES], *BOUNDS.tolist()], strict=True)
    return [[name, *(cell for pair in row for cell in ("$I", *pair))] for name, row in rows]


def as_text(rows, separator=",", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def as_workbook(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for number, rows in enumerate(sheets, start=1):
        sheet = book.create_sheet(f"Page {number}")
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def as_parquet(rows):
    file = io.BytesIO()
    pl.DataFrame(rows[1:], rows[0], orient="row", strict=False).write_parquet(file)
    return file.getvalue()


def json_text():
    data = {"intervals": BOUNDS.tolist(), "ids": IDS, "features": FEATURES}
    return json.dumps(data, ensure_ascii=False, indent=1)


def sodas_text():
    people = "".join(f"<stindiv><label> {escape(name)}</label></stindiv>\n" for name in IDS)
    variables = "".join(
        f"<stvar><ident><label>{name}</label></ident><inter-cont/></stvar>\n" for name in FEATURES
    )
    cell = "<valmat><val_interv><pmin>{}</pmin><pmax>{}</pmax></val_interv></valmat>\n".format
    lines = "".join(f"<ligmat>{''.join(cell(*c) for c in row)}</ligmat>" for row in BOUNDS.tolist())
    declaration = '<?xml version="1.0" encoding="Iso_8859-1"?>\n'
    return f"{declaration}<assofile>{people}{variables}<indiv_mat>{lines}</indiv_mat></assofile>"


def _each_cell(change):
    return lambda rows: [[change(cell) for cell in row] for row in rows]


def _on_text(change):
    return _each_cell(lambda cell: change(cell) if isinstance(cell, str) else cell)


_decimal_commas = _each_cell(lambda cell: re.sub(r"(?<=\d)\.(?=\d)", ",", str(cell)))

CELL_HABITS = {
    "clean": lambda rows: rows,
    "stray spaces": _each_cell(lambda cell: f" {cell}\N{NO-BREAK SPACE}"),
    "separate accents": _on_text(lambda cell: unicodedata.normalize("NFD", cell)),
    "decimal commas": _decimal_commas,
    "true minus signs": _each_cell(lambda c: re.sub(r"(?<!e)-", "\N{MINUS SIGN}", str(c))),
}
ROW_HABITS = CELL_HABITS | {
    "a title": lambda rows: [["Survey, 2024"], [], ["Source:", "our own", 2024], *rows],
    "a padded title": lambda rows: [["Survey"] + [""] * (len(rows[0]) - 1), *rows],
    "empty rows": lambda rows: [rows[0], [], rows[1], [""] * len(rows[0]), [" "], *rows[2:], []],
    "empty columns": lambda rows: [[*row, "", ""] for row in rows],
}
BYTE_HABITS = {
    "utf-8": str.encode,
    "a byte-order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "big-endian utf-16": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}
