"""Reads columns of text as numbers, with the decimal mark that the file as a whole shows."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from spanwise._engine.arrays import Ints
from spanwise.data.validation import LARGEST
from spanwise.errors import MAX_FAULTS, Fault, InputError, quoted
from spanwise.file_options import DECIMALS, FileOptions
from spanwise.tables.cells import FOOTNOTED, GROUP_MARK, MISSING_WORDS, NEGATED, WRITTEN, is_missing
from spanwise.tables.keys import factorize
from spanwise.tables.missing_codes import CodeList
from spanwise.tables.report import Notes

_WRITTEN = {mark: rf"^[-+]?{pattern}$" for mark, pattern in WRITTEN.items()}
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


class _Unparsed(NamedTuple):
    """The cells of a column that a plain cast may misread."""

    rows: Ints
    """Their rows."""
    codes: Ints
    """Each one's index into `texts`, which are cleaned and distinct."""
    texts: pl.Series


def parse_numbers[Key](
    columns: Mapping[Key, pl.Series],
    options: FileOptions,
    separator: str | None,
    locate: Callable[[Key, int], str],
    notes: Notes,
    unsigned: Collection[Key] = (),
) -> dict[Key, pl.Series]:
    """Parses each column as floats, null or NaN if missing. `locate` names a cell in a message.

    In the `unsigned` columns, which hold intervals, `(5)` and `5-` are no negative numbers.
    """
    absent = CodeList(options.na_values)
    decimal = options.decimal
    floats = {key: column.cast(pl.Float64, strict=False) for key, column in columns.items()}
    texts = {key: column for key, column in columns.items() if column.dtype == pl.String}
    unread = {key: floats[key].is_null() & column.is_not_null() for key, column in texts.items()}
    unread = {key: which for key, which in unread.items() if which.any()}
    # Spreadsheets use semicolons where the comma is decimal, so there a point may part thousands.
    plain = decimal == "point" or (decimal is None and separator != ";")
    if not plain or any(_has_commas(texts[key].filter(which)) for key, which in unread.items()):
        unread = {key: column.is_not_null() for key, column in texts.items()}

    unparsed = {
        key: _clean(texts[key], which, absent, key not in unsigned, notes)
        for key, which in unread.items()
    }
    mark = decimal or _infer_mark(unparsed, separator, locate)
    no_numbers: dict[Key, Ints] = {}
    for key, (rows, codes, cleaned) in unparsed.items():
        numbers = _convert(cleaned, mark, strict=bool(decimal))
        floats[key] = floats[key].scatter(rows, numbers.gather(codes))
        no_numbers[key] = rows[(numbers.is_null() & cleaned.is_not_null()).to_numpy()[codes]]
    floats = {key: absent.blank(column, notes) for key, column in floats.items()}
    if faults := list(_faults(columns, floats, no_numbers, locate)):
        raise InputError("invalid_data", faults)
    return floats


def _has_commas(column: pl.Series) -> bool:
    return bool(column.str.contains(",", literal=True).any())


def _clean(
    column: pl.Series, which: pl.Series, absent: CodeList, signed: bool, notes: Notes
) -> _Unparsed:
    """With plain digits and signs, no spaces between thousands, and null for what is missing."""
    codes, spellings = factorize(column.filter(which))
    found = _Unparsed(which.arg_true().to_numpy(), codes, spellings)
    if not spellings.str.contains(r"[^-+.,\deE]|^[-.]*$|-$|[^\x00-\x7f]").any():
        return found
    texts = spellings.str.normalize("NFKC").str.strip_chars()
    texts = texts.str.replace("^[\N{MINUS SIGN}\N{EN DASH}]", "-")

    def count(action: str, chosen: pl.Series) -> None:
        if chosen.any():
            example = spellings.filter(chosen)[0].strip()
            notes.count(action, "cell", int(chosen.to_numpy()[codes].sum()), example)

    lower_case = texts.str.to_lowercase()
    nothing = is_missing(texts) | lower_case.is_in(absent.words)
    count("Read as missing", nothing & ~lower_case.is_in(MISSING_WORDS))
    count("Read without their marks", texts.str.contains(FOOTNOTED) & ~nothing)
    texts = texts.str.replace(FOOTNOTED, "$1")
    if signed:
        count("Read as negative", texts.str.contains(NEGATED) & ~nothing)
        texts = texts.str.replace(NEGATED, "-$1$2")
    grouped = texts.str.contains(rf"^[-+]?\d{{1,3}}(?:{GROUP_MARK}\d{{3}})+(?:[.,]\d+)?$")
    texts = texts.str.replace_all(GROUP_MARK, "").zip_with(grouped, texts)
    return found._replace(texts=texts.set(nothing, None))


def _infer_mark[Key](
    cells: Mapping[Key, _Unparsed], separator: str | None, locate: Callable[[Key, int], str]
) -> str:
    """Infers the decimal mark for cells like 1,250. Any other cell shows its own."""
    columns = {key: each.texts for key, each in cells.items()}
    either = {key: column.str.contains(_EITHER) for key, column in columns.items()}
    unsure = {key: found for key, found in either.items() if found.any()}
    if not unsure:
        return "point"
    shown = [
        name
        for name, other in (DECIMALS, DECIMALS[::-1])
        if any(
            (column.str.contains(_WRITTEN[name]) & ~column.str.contains(_WRITTEN[other])).any()
            for column in columns.values()
        )
    ]
    if len(shown) == 1:
        return shown[0]
    if not shown and separator != ";":
        commas = {key: found & columns[key].str.contains(",") for key, found in unsure.items()}
        unsure = {key: found for key, found in commas.items() if found.any()}
        if not unsure:
            return "point"
    key, code = next((key, found.arg_true()[0]) for key, found in unsure.items())
    text = columns[key][code]
    row = cells[key].rows[np.argmax(cells[key].codes == code)]
    whole = text.replace(",", "").replace(".", "")
    message = (
        f"{quoted(text)} could be {text.replace(',', '.')} or {whole}, "
        "and the other cells do not show which. Set decimal to point or comma."
    )
    raise InputError("invalid_data", [Fault(locate(key, row), message)])


def _convert(column: pl.Series, mark: str, strict: bool) -> pl.Series:
    """Cells are read with `mark`. Unless `strict`, those that only fit the other get the other."""
    readings = {
        "point": pl.first().str.replace_all(",", "", literal=True),
        "comma": pl.first()
        .str.replace_all(".", "", literal=True)
        .str.replace(",", ".", literal=True),
    }
    order = [mark] if strict else sorted(readings, key=lambda name: name != mark)
    tried = (
        pl.when(pl.first().str.contains(_WRITTEN[name])).then(readings[name]) for name in order
    )
    return column.to_frame().select(pl.coalesce(tried).cast(pl.Float64, strict=False)).to_series()


def _faults[Key](
    columns: Mapping[Key, pl.Series],
    floats: Mapping[Key, pl.Series],
    no_numbers: Mapping[Key, Ints],
    locate: Callable[[Key, int], str],
) -> Iterator[Fault]:
    for key, numbers in floats.items():
        if key in no_numbers:
            for row in no_numbers[key][:MAX_FAULTS].tolist():
                yield Fault(
                    locate(key, row),
                    f"{quoted(columns[key][row])} is not a number. Write the number alone, as in "
                    "-12.5, or list it in na_values if it means missing.",
                )
        if (np.abs(np.array([numbers.min(), numbers.max()], float)) > LARGEST).any():
            for row in ((numbers.abs() > LARGEST) & numbers.is_not_nan()).arg_true()[:MAX_FAULTS]:
                yield Fault(
                    locate(key, row),
                    f"{quoted(str(columns[key][row]))} is not a number within ±{LARGEST:g}. Use "
                    "larger units, or list it in na_values if it means missing.",
                )
