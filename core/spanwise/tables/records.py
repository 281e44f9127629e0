"""Raw records, read from stacked tables: their values, keys, dates and classes."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.groups import group
from spanwise._engine.threads import map_in_parallel
from spanwise.errors import MAX_FAULTS, Fault, InputError, invalid_parameter, quoted
from spanwise.file_options import RecordOptions
from spanwise.tables.cells import Kind
from spanwise.tables.dates import Dates, join_date_parts, read_dates
from spanwise.tables.filters import Filter
from spanwise.tables.keys import CodedKeys, encode, in_natural_order, renumbered, resolve_key
from spanwise.tables.missing_codes import refuse_codes
from spanwise.tables.periods import UNITS, feature_periods, object_periods
from spanwise.tables.pooling import PoolingCheck
from spanwise.tables.record_columns import RecordColumns
from spanwise.tables.repeats import Hashed
from spanwise.tables.report import Notes
from spanwise.tables.rows import Rows, whole_cells
from spanwise.tables.stack import Stack
from spanwise.tables.summaries import TERMS_PER_VALUE, Values


class Records:
    """The records that pass the filter and have every key.

    Unless this `is_all` of them, keys stay as they are spelled, and no variable is missed.
    """

    def __init__(
        self, stack: Stack, options: RecordOptions, notes: Notes, is_all: bool = True
    ) -> None:
        self._options, self._notes, self._is_all, self._head = options, notes, is_all, stack.head
        self.columns = RecordColumns(stack.head, options, notes)
        roles = self._roles = self.columns.roles
        self._measured = self.columns.measured
        self._pooling = PoolingCheck(stack.head, roles, self.columns.features)

        named = [*roles.texts, *(each.place for each in roles.conditions)]
        # Times of day seldom repeat.
        keys = [
            at
            for at in stack.head.places
            if at in named and ":" not in "".join(stack.head.samples[at])
        ]
        texts = [*named, *self._pooling.places]
        self._rows = Rows(stack, self._measured, texts, options, notes, keys, is_all)
        self._rows.drop_totals(whole_cells(self._measured))
        Filter(self._rows, roles.keys, roles.dates, options).apply(roles.conditions)

        self._keys: dict[int, CodedKeys] = {}
        self._numbers: dict[int, Floats] = {}
        self.dates: Dates | None = None
        if roles.variable is not None:
            self._choose_variables(roles.variable)
            if not len(self):
                return
        numbers = self._rows.numbers(whole_cells(self._measured))
        self._numbers = {at: numbers[at, 0].to_numpy() for at in self._measured}
        self._drop_remarks()
        self._read_keys_and_dates()
        self._drop_records_with_no_group()

    def __len__(self) -> int:
        return len(self._rows)

    def object_keys(self) -> dict[str, CodedKeys]:
        """The keys that make an object, under their names: those of `group_by`, and any period."""
        keys, period = (
            {self._head.title(at): self._keys[at] for at in self._roles.keys},
            self._options.objects_per,
        )
        if self.dates is not None and period:
            name = f"{period} of the date" if period in keys else period
            keys[name] = object_periods(self.dates, period, self._options.features_per)
        return keys

    def slot_keys(self) -> list[CodedKeys]:
        """The keys that make several features of one column, each with its names in order."""
        keys, options = [], self._options
        if self._roles.features_by is not None:
            keys.append(in_natural_order(self._keys[self._roles.features_by]))
        if self.dates is not None and options.features_per:
            keys.append(feature_periods(self.dates, options.features_per, options.objects_per))
        return keys

    def class_key(self) -> CodedKeys | None:
        """Each record's class, if they have one."""
        place = self._roles.classes
        return None if place is None else self._key(place, self._options.key_case or "keep")

    def check_pooling(self, objects: Ints) -> None:
        """Refuses variables, and warns of stations, that `objects`, by record, would mix."""
        self._pooling.run(self._rows, objects, self._notes)

    def pooling_hashes(self) -> Iterator[tuple[str, Hashed]]:
        """The `hashes` of `PoolingCheck`, under their keys."""
        return ((key, make()) for key, make in self._pooling.hashes(self._rows).items())

    def evidence(self) -> dict[str, Any]:
        """For checking batches against each other: `pooling`, and the names of `files` in use."""
        places = (*self._roles.texts, *(each.place for each in self._roles.conditions))
        files = self._rows.file_names()[1].to_list() if len(self._head.names) in places else []
        return {"pooling": self._pooling.names(self._rows), "files": files}

    def values(self, cells: Ints) -> dict[int, Values]:
        """Returns the numbers of each column of the features, with `cells`: each record's cell."""
        roles = self._roles
        places, variables = self.columns.places, self.columns.variables
        title = variables.title
        if roles.variable is None or roles.value is None:
            found = {at: Values(self._numbers[at], cells) for at in places}
            # Where minima and maxima are in different files, neither has gaps in the other's.
            elsewhere = {at: self._rows.count_lacking(at) for at in places}
        else:
            codes, names = self._keys[roles.variable]
            members, starts = group(codes, len(names))
            by_name = dict(zip(names, np.split(members, starts[1:-1]), strict=True))
            numbers = self._numbers[roles.value]
            taken = map_in_parallel(
                lambda rows: Values(numbers.take(rows), cells.take(rows)),
                [by_name.get(variables.names[at], members[:0]) for at in places],
                TERMS_PER_VALUE * len(cells),
            )
            found = dict(zip(places, taken, strict=True))
            elsewhere = dict.fromkeys(places, 0)
        refuse_codes({title(at): each.numbers for at, each in found.items()}, self._options)
        for at, each in found.items():
            count = int(np.count_nonzero(np.isnan(each.numbers))) - elsewhere[at]
            self._notes.tally(f"{quoted(title(at))}: ", count, "missing value", " passed over.")
        return found

    def _key(self, place: int, key_case: str | None) -> CodedKeys:
        key, title = self._rows.coded(place), self._head.title(place)
        return resolve_key(key, title, key_case, self._notes) if self._is_all else key

    def _choose_variables(self, place: int) -> None:
        """Picks the variables of long form, and drops others' records, which may be text."""
        codes, names = self._keys[place] = self._key(place, self._options.key_case)
        self.columns.choose_variables(names, self._is_all)
        wanted = {"", *(self.columns.variables.names[at] for at in self.columns.places)}
        self._keep(np.array([name in wanted for name in names])[codes])

    def _drop_remarks(self) -> None:
        """Drops rows with no value, and no key or date either, such as `Site closed`."""
        head, roles = self._head, self._roles
        first, *others = self._numbers.values()
        empty = np.flatnonzero(np.isnan(first))
        for numbers in others:
            empty = empty[np.isnan(numbers[empty])]
        if not 0 < len(empty) < len(self):
            return
        remarks = np.zeros(len(empty), np.bool_)
        for place in set(roles.texts) & set(head.places) - {roles.classes}:
            codes, names = encode(self._rows.column(place).gather(empty))
            has_digits = head.kind(place) == Kind.NUMBER or place in roles.dates[:1]
            a_key = re.compile(r".{0,20}\d" if has_digits else ".")
            remarks |= np.array([not a_key.match(name) for name in names])[codes]
        rows = empty[remarks]
        if len(rows):
            where = self._rows.locate(rows[0], ())
            words = f" with no value and no group passed over, from {where}."
            self._notes.tally("", len(rows), "row", words)
            self._keep(~np.isin(np.arange(len(self)), rows))

    def _read_keys_and_dates(self) -> None:
        roles, options = self._roles, self._options
        for place in (*roles.keys, roles.features_by):
            if place is not None:
                self._keys[place] = self._key(place, options.key_case)
                if "NA" in self._keys[place].names:
                    title = quoted(self._head.title(place))
                    self._notes.warn(f"'NA' in column {title} was taken as the name of a group.")
        if not roles.dates:
            return
        unit = UNITS[options.features_per or options.objects_per or "year"]
        locate = partial(self._rows.locate, places=roles.dates)
        if len(roles.dates) > 1:
            parts = list(map(self._rows.coded, roles.dates))
            self.dates = join_date_parts(parts, self._head.title(roles.dates[1]), unit, locate)
        else:
            column = self._rows.column(roles.dates[0])
            self.dates = read_dates(column, unit, options.date_order, locate, self._notes)

    def _drop_records_with_no_group(self) -> None:
        keys = self._keys.items()
        gaps = {at: codes == names.index("") for at, (codes, names) in keys if "" in names}
        if self.dates is not None and np.isnat(self.dates.timestamps).any():
            gaps[self._roles.dates[0]] = self.dates.gaps
        if not gaps:
            return
        kept: Flags = ~np.any(list(gaps.values()), axis=0)
        if self._options.missing != "drop" or not kept.any():
            raise InputError("invalid_data", self._gap_faults(gaps))
        self._notes.tally("", int((~kept).sum()), "record", " with no group left out.")
        self._keep(kept)

    def _gap_faults(self, gaps: dict[int, Flags]) -> Iterator[Fault]:
        for place, found in gaps.items():
            message = (
                "is empty, so the record has no group. Fill it in, also under merged cells; or "
                "leave such records out with where set to "
                f"{quoted(self._head.title(place) + '!=')}."
            )
            for row in np.flatnonzero(found)[:MAX_FAULTS]:
                yield Fault(self._rows.locate(row, [place]), message)

    def _keep(self, kept: Flags) -> None:
        """Leaves only these records, and only the keys and dates that they have."""
        if kept.all():
            return
        self._rows.keep(kept)
        if not kept.any():
            return
        self._numbers = {at: numbers[kept] for at, numbers in self._numbers.items()}
        for place, (codes, names) in self._keys.items():
            new_codes, left = renumbered(codes[kept])
            self._keys[place] = CodedKeys(new_codes, [names[code] for code in left.tolist()])
        if self.dates is not None:
            new_codes, left = renumbered(self.dates.codes[kept])
            self.dates = Dates(new_codes, self.dates.timestamps[left])


def one_class_each(objects: CodedKeys, classes: CodedKeys) -> list[str]:
    """Returns each object's class, which all its records must agree on."""
    (codes, names), own = classes, np.empty(len(objects.names), np.int64)
    own[objects.codes] = codes
    disagreeing = np.flatnonzero(own[objects.codes] != codes)
    if len(disagreeing):
        at = disagreeing[0]
        owner = objects.codes[at]
        raise invalid_parameter(
            "class_column",
            f"group {quoted(objects.names[owner])} has both {quoted(names[codes[at]])} and "
            f"{quoted(names[own[owner]])}. Use a column that is the same within each group.",
        )
    return [names[code] for code in own.tolist()]
