"""The XML files of SODAS, the symbolic data package."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, ParseError

import polars as pl
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from spanwise.errors import invalid_data
from spanwise.file_options import FileOptions
from spanwise.tables.cells import tidy
from spanwise.tables.formats.text import decode
from spanwise.tables.report import Notes
from spanwise.tables.sources import Source, check_size
from spanwise.tables.table import ROW, SAMPLE_ROWS, Table, TableHead, WantedColumns, check_width

_BYTES_PER_BYTE = 10  # of XML, once it is a tree


def open_sodas(source: Source, options: FileOptions, notes: Notes) -> Table:
    """Opens a table of ids, a `min` and a `max` for each interval, and other variables' labels."""
    size = source.size * _BYTES_PER_BYTE
    check_size(size, options.max_bytes)
    root = _parse(source)
    variables, individuals = list(root.iter("stvar")), list(root.iter("stindiv"))
    lines = [line.findall("valmat") for line in root.iter("ligmat")]
    if not variables or len(lines) != len(individuals):
        raise invalid_data(
            "file", "is XML, but not SODAS's: it needs stvar, and a ligmat for each stindiv."
        )
    check_width(2 * len(variables))
    for number, line in enumerate(lines, start=1):
        if len(line) != len(variables):
            raise invalid_data(
                f"row {number}",
                f"has {len(line)} valmat. Give {len(variables)}: one for each stvar.",
            )
    names, columns = ["id"], [list(map(_label, individuals))]
    for place, variable in enumerate(variables):
        name = _label(variable.find("ident"))
        cells = [line[place] for line in lines]
        if variable.find("inter-cont") is not None:
            names += [f"{name} min", f"{name} max"]
            columns += [[c.findtext(f".//{tag}", "") for c in cells] for tag in ("pmin", "pmax")]
        else:
            labels = {tidy(e.findtext("num", "")): _label(e) for e in variable.iter("list-nom")}
            values = ("".join(f" {text}" for text in cell.itertext()).split() for cell in cells)
            names.append(name)
            columns.append(["/".join(labels.get(code, code) for code in each) for each in values])

    def load(wanted: WantedColumns) -> pl.DataFrame:
        chosen = {str(place): columns[place] for place in wanted.places}
        return pl.DataFrame(chosen, dict.fromkeys(chosen, pl.String)).with_row_index(ROW, 1)

    samples: list[Sequence[str]] = [list(map(str.strip, each[:SAMPLE_ROWS])) for each in columns]
    return Table(TableHead(names, samples), load, [source], size)


def _parse(source: Source) -> Element:
    try:
        # As text, since an editor that saves it in another encoding leaves its declaration as is.
        return fromstring(decode(source.read(), Notes()).lstrip())
    except DefusedXmlException:
        raise invalid_data(
            "file", "defines XML entities, which are refused. Remove them."
        ) from None
    except ParseError as error:
        raise invalid_data("file", f"is broken XML: {error}. Export it again.") from None


def _label(element: Element | None) -> str:
    if element is None:
        return ""
    return tidy(element.findtext("label", "")) or tidy(element.findtext("name", ""))
