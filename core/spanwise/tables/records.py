"""Raw records, read from stacked tables: their values, keys, dates and classes."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.groups import group
from spanwise._engine.threads import map_in_parallel
from spanwise.errors import MAX_FAULTS, Fault, InputError, counted, invalid_parameter, quoted
from spanwise.file_options import RecordOptions
from spanwise.tables.bound_names import Pair
from spanwise.tables.cells import Kind
from spanwise.tables.dates import Dates, join_date_parts, read_dates
from spanwise.tables.filters import Filter
from spanwise.tables.keys import CodedKeys, as_whole_numbers, encode, renumbered, resolve_case
from spanwise.tables.missing_codes import refuse_codes
from spanwise.tables.periods import UNITS
from spanwise.tables.pooling import PoolingCheck
from spanwise.tables.record_columns import choose_features, find_roles
from spanwise.tables.report import Notes
from spanwise.tables.rows import Rows, whole_cells
from spanwise.tables.stack import Stack
from spanwise.tables.summaries import TERMS_PER_VALUE, Values
from spanwise.tables.table import TableHead


class Records:
    """The records that pass the filter and have every key.

    `features` give places in `variables`. That is the table's own head, or in long form one with
    a column for each variable.
    """

    def __init__(self, stack: Stack, options: RecordOptions, notes: Notes) -> None:
        self._options, self._notes = options, notes
        self._head = self.variables = stack.head
        roles = self._roles = find_roles(stack.head, options, notes)
        self.features: list[Pair] = []
        if roles.value is None:
            taken = {*roles.texts, *roles.unwanted}
            self.features = choose_features(stack.head, taken, options, notes)
        self._measured = _places(self.features) if roles.value is None else [roles.value]
        self._pooling = PoolingCheck(stack.head, roles, self.features)

        named = [*roles.texts, *(each.place for each in roles.conditions)]
        # Times of day seldom repeat.
        keys = [
            at
            for at in stack.head.places
            if at in named and ":" not in "".join(stack.head.samples[at])
        ]
        texts = [*named, *self._pooling.places]
        self._rows = Rows(stack, self._measured, texts, options, notes, keys)
        self._rows.drop_totals(whole_cells(self._measured))
        Filter(self._rows, roles.keys, roles.dates, options).apply(roles.conditions)

        self._keys: dict[int, CodedKeys] = {}
        self._numbers: dict[int, Floats] = {}
        self.dates: Dates | None = None
        if roles.variable is not None:
            self._choose_variables(roles.variable)
        numbers = self._rows.numbers(whole_cells(self._measured))
        self._numbers = {at: numbers[at, 0].to_numpy() for at in self._measured}
        self._drop_remarks()
        self._read_keys_and_dates()
        self._drop_records_with_no_group()

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def keys(self) -> dict[str, CodedKeys]:
        """The keys of `group_by`, under their columns' names."""
        return {self._head.title(at): self._keys[at] for at in self._roles.keys}

    @property
    def features_by(self) -> CodedKeys | None:
        """The key whose values become features, if the options name one."""
        return None if self._roles.features_by is None else self._keys[self._roles.features_by]

    @property
    def class_column(self) -> str | None:
        """The name of the column of classes, if there is one."""
        return None if self._roles.classes is None else self._head.title(self._roles.classes)

    @property
    def ignored_columns(self) -> list[str]:
        """The names of the unused columns, and in long form of the unused variables."""
        head, roles = self._head, self._roles
        used = {*roles.texts, *self._measured, *(each.place for each in roles.conditions)}
        unused = [at for at in head.places if at not in used]
        titles = [head.title(at) for at in unused if head.names[at] or any(head.samples[at])]
        if roles.variable is not None:
            chosen = set(_places(self.features))
            titles += [name for at, name in enumerate(self.variables.names) if at not in chosen]
        return titles

    def check_pooling(self, objects: Ints) -> None:
        """Refuses variables, and warns of stations, that `objects`, by record, would mix."""
        self._pooling.run(self._rows, objects, self._notes)

    def values(self, cells: Ints) -> dict[int, Values]:
        """Returns the numbers of each column in `features`, with `cells`: each record's cell."""
        roles = self._roles
        places = _places(self.features)
        title = self.variables.title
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
                [by_name.get(self.variables.names[at], members[:0]) for at in places],
                TERMS_PER_VALUE * len(cells),
            )
            found = dict(zip(places, taken, strict=True))
            elsewhere = dict.fromkeys(places, 0)
        refuse_codes({title(at): each.numbers for at, each in found.items()}, self._options)
        for at, each in found.items():
            count = int(np.count_nonzero(np.isnan(each.numbers))) - elsewhere[at]
            if count:
                gaps = counted(count, "missing value")
                self._notes.warn(f"{quoted(title(at))}: {gaps} passed over.")
        return found

    def classes(self, objects: CodedKeys) -> list[str] | None:
        """Returns each object's class, which all its records must agree on."""
        if (place := self._roles.classes) is None:
            return None
        codes, names = self._key(place, self._options.key_case or "keep")
        own = np.empty(len(objects.names), np.int64)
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

    def _key(self, place: int, key_case: str | None) -> CodedKeys:
        title = self._head.title(place)
        key = as_whole_numbers(self._rows.coded(place), title, self._notes)
        return resolve_case(key, title, key_case, self._notes)

    def _choose_variables(self, place: int) -> None:
        """Picks the variables of long form, and drops others' records, which may be text."""
        codes, names = self._keys[place] = self._key(place, self._options.key_case)
        given = list(filter(None, names))
        kinds = dict.fromkeys(range(len(given)), Kind.NUMBER)
        self.variables = TableHead(given, [()] * len(given), known_kinds=kinds, noun="variable")
        self.features = choose_features(self.variables, (), self._options, self._notes)
        wanted = {"", *(given[at] for at in _places(self.features))}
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
            self._notes.warn(
                f"{counted(len(rows), 'row')} with no value and no group passed over, from {where}."
            )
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
        self._notes.warn(f"{counted(int((~kept).sum()), 'record')} with no group left out.")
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
        self._numbers = {at: numbers[kept] for at, numbers in self._numbers.items()}
        for place, (codes, names) in self._keys.items():
            new_codes, left = renumbered(codes[kept])
            self._keys[place] = CodedKeys(new_codes, [names[code] for code in left.tolist()])
        if self.dates is not None:
            new_codes, left = renumbered(self.dates.codes[kept])
            self.dates = Dates(new_codes, self.dates.timestamps[left])


def _places(features: list[Pair]) -> list[int]:
    return list(dict.fromkeys(place for pair in features for place in pair[1:]))
