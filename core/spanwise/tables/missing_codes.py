"""Numbers, such as -9999, that publishers write where a value is missing."""

import re
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import polars as pl

from spanwise._engine.arrays import Floats
from spanwise.errors import Fault, InputError, counted, quoted
from spanwise.file_options import Codes, FileOptions
from spanwise.tables.report import Notes

_CODE = re.compile(
    r"""-?9{2,}(\.9+)? | -9\.99+                     # -99, 999.9
      | 9{3,}[078] | -9{3,}(\d | 0+ | \.25)          # neighbours of -9999
      | -[67]999 | 8888+                             # loggers' own
      | -(6{3,} | 7{3,} | 8{3,})(\.[678]+)?          # -777, -8888
      | -?3276\.?[678] | 6553[45] | -?214748364[78]  # the ends of integer types
      | -?(1 | 9\.9\d* | 3\.4\d*)e\+[23]\d | 10{15}  # 1e20, NetCDF's 9.96921e36, the last float32
    """,
    re.VERBOSE,
)
# How many times as far from 0 as any other value a code must lie.
_BELOW, _ABOVE, _ABOVE_FEW = 1.5, 2, 3
_FEW = 30
_CODE_WHEREVER = 9999  # in a column with no other value
_MOST_CODES = 20
_SAMPLE, _ENDS = 4096, 4
_CODES_PER_STRAY, _VALUES_PER_STRAY = 5, 1000


class CodeList:
    """The values of `na_values` or `real_values`: as `words` in lower case, and as numbers."""

    def __init__(self, codes: Codes) -> None:
        assert isinstance(codes, tuple)  # once the options are checked
        self.words: list[str] = []
        self.numbers: list[float] = []
        for code in codes:
            word = str(code).strip().lower().replace("\N{MINUS SIGN}", "-")
            try:
                number = float(word.replace(",", "."))
            except ValueError:
                self.words.append(word)
                continue
            self.numbers.append(number)
            if _as_written(_as_float32(number)) == _as_written(number):
                self.numbers.append(_as_float32(number))  # as a file of 32-bit floats holds it

    def blank(self, column: pl.Series, notes: Notes) -> pl.Series:
        """Replaces these numbers in `column` with null."""
        if not self.numbers:
            return column
        found = column.is_in(self.numbers).fill_null(False)
        if not found.any():
            return column
        example = _as_written(column.filter(found)[0])
        notes.count("Read as missing", "cell", int(found.sum()), example)
        return column.set(found, None)


def refuse_codes(columns: Mapping[str, Floats | pl.Series], options: FileOptions) -> None:
    """Raises an error for each code that lies far outside its column, unless it is listed as real.

    `columns` are by their names, and have NaN or null for missing values.
    """
    real = CodeList(options.real_values).numbers
    faults = [
        Fault(
            f"column {quoted(name)}",
            f"has {code} in {counted(count, 'cell')}, far from its other values. If that means "
            f"missing, set na_values={code}. If it is real, set real_values={code}.",
        )
        for name, column in columns.items()
        for code, count in find_codes(pl.Series(column), real)
    ]
    if faults:
        raise InputError("invalid_data", faults)


def find_codes(column: pl.Series, real: Iterable[float] = ()) -> Iterator[tuple[str, int]]:
    """Yields each code that lies far from the rest of `column` and is not `real`, and its count."""
    # A far code is at an end of its column, so those are taken off for as long as they are codes.
    # One that lies just behind a stray value is at an end of a sample.
    sample = np.unique(column.gather_every(1 + len(column) // _SAMPLE).drop_nulls().to_numpy())
    sample = sample[~np.isnan(sample)]
    rest = column
    ends = {*sample[:_ENDS].tolist(), *sample[-_ENDS:].tolist()}
    suspects: list[float] = []
    while len(suspects) < _MOST_CODES:
        ends |= {end for end in (rest.min(), rest.max()) if isinstance(end, float)}
        codes = list(filter(looks_like_a_code, ends))
        if not codes:
            break
        suspects += codes
        ends = set()
        rest = rest.filter(~rest.is_in(codes) & rest.is_not_nan())
    for code in sorted(set(suspects) - set(real)):
        count = int((column == code).sum())
        if _is_far(code, count, rest):
            yield _as_written(code), count


def looks_like_a_code(number: float) -> bool:
    """Returns whether publishers write this number for a missing value."""
    return bool(_CODE.fullmatch(_as_written(number)))


def _is_far(code: float, count: int, rest: pl.Series) -> bool:
    """Returns whether a code, which occurs `count` times, lies far from the `rest` of its column.

    A few faulty readings near a code that is much more common do not make it a value.
    """
    most_strays = 0 if len(rest) < _FEW else max(1, len(rest) // _VALUES_PER_STRAY)
    strays = min(count // _CODES_PER_STRAY, most_strays)
    if code > 0 and (rest > code).any():  # such as a dearer price
        strays = 0
    least, greatest = rest.bottom_k(strays + 1).max(), rest.top_k(strays + 1).min()
    if not isinstance(least, float) or not isinstance(greatest, float):
        return code <= -99 or code >= _CODE_WHEREVER
    if code < 0:
        return code < _BELOW * min(least, 0)
    # Percentages and prices do end in nines, and a few others say little about their range.
    times = _ABOVE_FEW if code.is_integer() and len(rest) < _FEW else _ABOVE
    return code > times * max(greatest, -least)


def _as_written(number: float) -> str:
    """Its shortest spelling, as a 32-bit float if it is one: -99.99 and not -99.98999786."""
    is_float32 = _as_float32(number) == number and not (number.is_integer() and abs(number) < 1e16)
    return str(np.float32(number) if is_float32 else number).removesuffix(".0")


def _as_float32(number: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(number))
