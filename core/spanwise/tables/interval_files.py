"""Reads a file in which each row is an object, and its cells are intervals or their bounds."""

from typing import Any, cast

import numpy as np
import polars as pl

from spanwise._engine.arrays import Floats
from spanwise._engine.threads import in_parallel
from spanwise.export import key_name, without_guard
from spanwise.file_options import IntervalOptions
from spanwise.options import taking
from spanwise.tables.cells import INTERVALS, IS_NUMBER, are_bare_pairs
from spanwise.tables.columns import Roles, assign_roles, find_chosen
from spanwise.tables.formats import format_of, open_tables
from spanwise.tables.formats.own_json import read_json
from spanwise.tables.keys import tidy_texts
from spanwise.tables.missing_codes import refuse_codes
from spanwise.tables.own_layout import own_roles, read_histograms
from spanwise.tables.record_columns import DATE_NAMES
from spanwise.tables.repairs import repair
from spanwise.tables.report import Notes, Reading
from spanwise.tables.rows import Rows, whole_cells
from spanwise.tables.sources import Files, unpack
from spanwise.tables.stack import Stack

_CELLS_AT_ONCE = 2**19


@taking(IntervalOptions)
def read_intervals(path: Files, options: IntervalOptions) -> Reading:
    """Reads tables in which each row is an object, and the cells are intervals or their bounds.

    Args:
        path: A file, or a list of them: delimited text, Excel, Parquet, NetCDF, our JSON, RSDA's
            CSV or SODAS XML, each plain, compressed or in an archive. An open file, or a pandas or
            Polars frame, may stand for one.

    Returns:
        The data, with a report of how they were read.

    Examples:
        >>> from spanwise import tables
        >>> data = tables.read_intervals("examples/oils.csv").data
        >>> len(data), list(data.features)
        (8, ['GRA', 'FRE', 'IOD', 'SAP'])
    """
    sources = unpack(path, options.members, options.max_bytes)
    notes = Notes()
    if len(sources) == 1 and format_of(sources[0]) == "json":
        return read_json(sources[0], options)
    stack = Stack(open_tables(sources, options, notes))
    chosen = find_chosen(stack.head, options)
    own = None if options.layout else own_roles(stack.head, chosen)
    roles = own or assign_roles(stack.head, chosen, options, notes)
    if roles.ids is None and any(name.casefold() in DATE_NAMES for name in roles.ignored):
        notes.warn("Each row became an object. If they are records, aggregate them with group_by.")
    frame_index = cast(Any, path).index if hasattr(path, "iloc") else None
    return _ObjectReader(stack, roles, options, notes).read(own is not None, frame_index)


class _ObjectReader:
    """Reads the objects from tables whose columns have their `roles`."""

    def __init__(self, stack: Stack, roles: Roles, options: IntervalOptions, notes: Notes) -> None:
        self._head, self._roles, self._options, self._notes = stack.head, roles, options, notes
        self._joined = [pair.lower for pair in roles.features if pair.lower == pair.upper]
        apart = [pair[1:] for pair in roles.features if pair.lower != pair.upper]
        self._apart = [at for pair in (*apart, *roles.moments) for at in pair]
        named = [at for at in (roles.ids, roles.classes) if at is not None]
        texts = [*self._joined, *named, *roles.keys, *roles.histograms]
        self._rows = Rows(stack, self._apart, texts, options, notes)

    def read(self, is_own: bool, frame_index: Any) -> Reading:
        """Reads the data. `is_own` says that the table is laid out as our downloads are.

        `frame_index` is its index, if it is a pandas frame.
        """
        head, roles, rows = self._head, self._roles, self._rows
        if not roles.histograms:
            rows.drop_totals(self._cells)
        numbers = rows.numbers(self._cells, roles.ids, unsigned=self._joined)
        if not roles.histograms:  # our own data have passed this check before
            columns = {head.title(at): numbers[at, 0] for at in self._apart}
            for at in self._joined:
                columns[head.title(at)] = pl.concat([numbers[at, 0], numbers[at, 1]])
            refuse_codes(columns, self._options)

        fields: dict[str, Any] = self._names(is_guarded=is_own and head.separator is not None)
        if roles.moments:
            moments = _side_by_side([numbers[at, 0] for pair in roles.moments for at in pair])
            fields |= {"mean": moments[..., 0], "std": moments[..., 1]}
        if roles.histograms and fields["features"] == list(map(str, range(len(roles.features)))):
            fields["features"] = None  # these stand in for names that the data never had
        fields["histograms"] = read_histograms(list(map(rows.column, roles.histograms)))
        sides = []
        for _, lower, upper in roles.features:
            sides += [numbers[lower, 0], numbers[upper, 1 if lower == upper else 0]]
        bounds = _side_by_side(sides)
        if frame_index is not None:
            frame_index = frame_index[rows.row_numbers().to_numpy() - 1]
        repaired = repair(bounds, fields, self._options, self._locate, self._notes, frame_index)
        return Reading(
            feature_columns=[
                list(map(head.title, dict.fromkeys(pair[1:]))) for pair in roles.features
            ],
            id_column=None if roles.ids is None else head.title(roles.ids),
            class_column=None if roles.classes is None else head.title(roles.classes),
            ignored_columns=roles.ignored,
            **repaired._asdict(),
        )

    def _names(self, is_guarded: bool) -> dict[str, Any]:
        """Reads the ids, classes, features and keys.

        With `is_guarded`, they lose the apostrophes that our CSV puts before formulas.
        """

        def plain(texts: pl.Series) -> list[str]:
            return (without_guard(texts) if is_guarded else texts).to_list()

        def cells(place: int | None) -> list[str] | None:
            return None if place is None else plain(tidy_texts(self._rows.column(place)))

        roles = self._roles
        titles = plain(pl.Series([self._head.title(at) for at in roles.keys], dtype=pl.String))
        return {
            "ids": cells(roles.ids),
            "classes": cells(roles.classes),
            "features": plain(pl.Series([pair.name for pair in roles.features])),
            "keys": {
                key_name(title): cells(at) for title, at in zip(titles, roles.keys, strict=True)
            },
        }

    def _cells(self, frame: pl.DataFrame) -> dict[tuple[int, int], pl.Series]:
        cells = dict(whole_cells(self._apart)(frame))
        for at in self._joined:
            cells[at, 0], cells[at, 1] = self._sides(frame, at)
        return cells

    def _sides(self, frame: pl.DataFrame, place: int) -> list[pl.Series]:
        # What is no interval stays as it is: a single value, nothing, or a fault to be named.
        text = pl.col(str(place)).cast(pl.String).str.normalize("NFKC").str.strip_chars()
        # Among intervals written in another way, 2,5 is a single value.
        single = text.str.contains(IS_NUMBER.pattern) & ~pl.lit(
            are_bare_pairs(self._head.samples[place])
        )
        found = frame.select(whole=text, split=pl.when(~single).then(text))
        sides = [pl.Series([None], dtype=pl.String).new_from_index(0, len(found))] * 2
        for pattern in INTERVALS:
            if sides[0].null_count() > found["split"].null_count():
                groups = found["split"].str.extract_groups(pattern).struct.unnest()
                sides = [side.fill_null(new) for side, new in zip(sides, groups, strict=True)]
        return [side.fill_null(found["whole"]) for side in sides]

    def _locate(self, row: int, feature: int, side: int | None) -> str:
        places = self._roles.features[feature][1:]
        return self._rows.locate(row, places if side is None else [places[side]], self._roles.ids)


def _side_by_side(columns: list[pl.Series]) -> Floats:
    """n x p x 2, with NaN for null. A few rows at a time, so that no column is copied whole."""
    frame = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    rows = np.empty(frame.shape)
    step = max(1, _CELLS_AT_ONCE // frame.width)

    def work(start: int, stop: int) -> None:
        for first in range(start, stop, step):
            part = slice(first, min(first + step, stop))
            rows[part] = frame[part].to_numpy(order="c")

    in_parallel(work, len(rows), 10 * rows.size)
    return rows.reshape(len(rows), -1, 2)
