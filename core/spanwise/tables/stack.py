"""Several tables as one, with their columns matched by name."""

from collections import Counter
from collections.abc import Sequence

from spanwise.errors import invalid_data, listed, quoted
from spanwise.tables.cells import Kind
from spanwise.tables.sources import naming_errors
from spanwise.tables.table import Table, TableHead, check_width


class Stack:
    """Several `tables`, one below the other. `head` has all their columns, in order.

    It begins with those of any `earlier` head.
    """

    def __init__(self, tables: Sequence[Table], earlier: TableHead | None = None) -> None:
        self.tables = tables
        self.sources = [source for table in tables for source in table.sources]
        first = earlier or tables[0].head
        self.head = TableHead(
            [*first.names],
            [*first.samples],
            first.separator,
            [*first.labels],
            {**first.known_kinds},
        )
        self._places = {first: dict(zip(first.places, first.places, strict=True))}
        for table in tables:
            if table.head not in self._places:
                self._places[table.head] = self._add(table.head)
        self._check_that_they_belong_together()

    def places_in(self, table: Table) -> dict[int, int]:
        """Maps the place of each of the stack's columns that `table` has to its place there."""
        return self._places[table.head]

    def _add(self, head: TableHead) -> dict[int, int]:
        """Matches a table's columns to the stack's, and appends those that are new.

        Names match exactly, or else in any letter case. A second `x` matches the second `x`.
        """
        places: dict[int, int] = {}
        for fold in (str, str.casefold):
            matched = set(places.values())
            known = _numbered(
                {at: fold(self.head.names[at]) for at in self.head.places if at not in places}
            )
            new = _numbered({at: fold(head.names[at]) for at in head.places if at not in matched})
            places |= {known[name]: own for name, own in new.items() if name in known}
        for own in sorted(set(head.places) - set(places.values())):
            places[len(self.head.names)] = own
            self.head.names.append(head.names[own])
            self.head.samples.append(())
        check_width(len(self.head.names))
        for place, own in places.items():
            if self.head.kind(place) == Kind.MISSING:
                self.head.samples[place] = head.samples[own]
                self.head.known_kinds[place] = head.kind(own)
            if own in head.labels and place not in self.head.labels:
                self.head.labels = [*self.head.labels, place]
        return places

    def _check_that_they_belong_together(self) -> None:
        largest = max(self.tables, key=lambda table: table.sources[0].size)
        for table in self.tables:
            if self.places_in(table).keys().isdisjoint(self.places_in(largest)):
                with naming_errors(table.sources[0]):
                    raise invalid_data(
                        "file",
                        f"has none of the columns of {quoted(largest.sources[0].name)}, but "
                        f"{listed(table.head.names, most=5)}. Leave it out, or name them alike.",
                    )


def _numbered(names: dict[int, str]) -> dict[tuple[str, int], int]:
    """The place of each name's first use, its second, and so on."""
    uses: Counter[str] = Counter()
    places = {}
    for place, name in names.items():
        places[name, uses[name]] = place
        uses[name] += 1
    return places
