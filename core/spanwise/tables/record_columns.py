"""Decides what each column of raw records is: a key, a date, a feature's values, or none."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import NamedTuple

from spanwise.errors import invalid_data, invalid_parameter, listed
from spanwise.file_options import RecordOptions
from spanwise.tables.bound_names import Pair, pair_by_repeats, pair_by_words
from spanwise.tables.cells import Kind
from spanwise.tables.columns import pairs_of_numbers
from spanwise.tables.filters import Condition, parse_condition
from spanwise.tables.keys import fold_case
from spanwise.tables.report import Notes
from spanwise.tables.table import TableHead

DATE_NAMES = ("date", "datetime", "timestamp", "time")


class RecordRoles(NamedTuple):
    """The places of the columns that the options name."""

    keys: list[int]
    dates: list[int]
    """One column of dates, or those of the year, the month and so on."""
    features_by: int | None
    variable: int | None
    value: int | None
    classes: int | None
    conditions: list[Condition]
    unwanted: list[int]

    @property
    def texts(self) -> list[int]:
        """The columns that say where a value belongs, and so are read as text."""
        places = (*self.keys, *self.dates, self.features_by, self.variable, self.classes)
        return [place for place in places if place is not None]


class RecordColumns:
    """What each column of `head` is for.

    `features` give places in `variables`. That is the table's own head, or in long form one with
    a column for each variable, once `choose_variables` has been told them.
    """

    def __init__(self, head: TableHead, options: RecordOptions, notes: Notes) -> None:
        self._options, self._notes = options, notes
        self.head = self.variables = head
        self.variable_names: list[str] | None = None
        self.roles = roles = find_roles(head, options, notes)
        self.features: list[Pair] = []
        if roles.value is None:
            self.features = choose_features(head, {*roles.texts, *roles.unwanted}, options, notes)
        self.measured = self.places if roles.value is None else [roles.value]
        """The places in `head` of the columns of numbers."""

    @property
    def places(self) -> list[int]:
        """Those in `variables` that the `features` take."""
        return list(dict.fromkeys(place for pair in self.features for place in pair[1:]))

    def choose_variables(self, names: Sequence[str], are_all: bool = True) -> None:
        """Picks the features of long form. Unless those `are_all` names, any that may be needed."""
        options, self.variable_names = self._options, list(filter(None, names))
        places = range(len(self.variable_names))
        kinds = dict.fromkeys(places, Kind.NUMBER)
        head = TableHead(
            self.variable_names, [()] * len(places), known_kinds=kinds, noun="variable"
        )
        self.variables = head
        if are_all:
            self.features = choose_features(head, (), options, self._notes)
            return
        named = set(
            map(_loosely, (*options.columns, *options.lower_columns, *options.upper_columns))
        )
        wanted = [at for at in places if not named or _loosely(head.names[at]) in named]
        self.features = [Pair(head.names[at], at, at) for at in wanted]

    def titles(self, pair: Pair) -> list[str]:
        """The names of the one or two columns that give a feature."""
        return list(map(self.variables.title, dict.fromkeys(pair[1:])))

    @property
    def class_column(self) -> str | None:
        """The name of the column of classes, if there is one."""
        return None if self.roles.classes is None else self.head.title(self.roles.classes)

    @property
    def ignored(self) -> list[str]:
        """The names of the unused columns, and in long form of the unused variables."""
        head, roles = self.head, self.roles
        used = {*roles.texts, *self.measured, *(each.place for each in roles.conditions)}
        unused = [at for at in head.places if at not in used]
        titles = [head.title(at) for at in unused if head.names[at] or any(head.samples[at])]
        if roles.variable is not None:
            chosen = set(self.places)
            titles += [name for at, name in enumerate(self.variables.names) if at not in chosen]
        return titles


def _loosely(name: str) -> str:
    """The same for all names that may prove to be one."""
    return fold_case(name).lstrip("# ").removesuffix(".0")


def find_roles(head: TableHead, options: RecordOptions, notes: Notes) -> RecordRoles:
    """Looks up each column that `options` name, and takes a column of dates if periods need one."""

    def find(option: str, or_file: bool = True) -> int | None:
        name = getattr(options, option)
        return None if name is None else head.find(option, name, or_file)

    def find_all(option: str, or_file: bool = True) -> list[int]:
        names = getattr(options, option)
        return list(dict.fromkeys(head.find(option, name, or_file) for name in names))

    date = find("date_column")
    dates = find_all("date_parts") if date is None else [date]
    if not dates and (options.objects_per or options.features_per):
        dates = [at for at in map(head.search, DATE_NAMES) if at is not None][:1]
        if not dates:
            raise invalid_parameter(
                "date_column",
                f"is missing, and periods need it. Use one of: {listed(head.names)}. If the year "
                "and the month have their own columns, name those in date_parts.",
            )
        notes.warn(f"Dates were taken from column {listed([head.title(dates[0])])}.")
    return RecordRoles(
        find_all("group_by"),
        dates,
        find("features_by"),
        find("variable_column"),
        find("value_column", or_file=False),
        find("class_column"),
        [parse_condition(text, head) for text in options.where],
        find_all("ignore_columns", or_file=False),
    )


def choose_features(
    head: TableHead, taken: Collection[int], options: RecordOptions, notes: Notes
) -> list[Pair]:
    """Picks the features that the options name, or else all numeric columns not `taken`.

    In long form, `head` has a column for each variable.
    """
    if options.columns or options.lower_columns:
        features = _named_features(head, options)
    else:
        free = [at for at in head.places if at not in taken and at not in head.labels]
        features = _default_features(head, free, notes)
    uses = Counter(pair.name for pair in features)
    features = [
        pair._replace(name=_both_titles(head, pair)) if uses[pair.name] > 1 else pair
        for pair in features
    ]
    if len({pair.name for pair in features}) < len(features):
        raise invalid_data("file", "has two columns of one name. Give each its own.")
    return features


def _named_features(head: TableHead, options: RecordOptions) -> list[Pair]:
    features = []
    for names in zip(options.lower_columns, options.upper_columns, strict=True):
        lower, upper = map(head.find, ("lower_columns", "upper_columns"), names, strict=True)
        features.append(Pair(_name_of_pair(head, lower, upper), lower, upper))
    places = (head.find("columns", name) for name in options.columns)
    return list(dict.fromkeys([*features, *(Pair(head.title(at), at, at) for at in places)]))


def _default_features(head: TableHead, free: list[int], notes: Notes) -> list[Pair]:
    pairs = pairs_of_numbers(head, {at: head.names[at] for at in free})
    paired = {at for pair in pairs for at in pair[1:]}
    rest = [at for at in free if at not in paired]
    # An unnamed column of numbers is the row numbers that R and pandas write.
    numeric = {at: head.names[at] for at in rest if head.kind(at) == Kind.NUMBER and head.names[at]}
    pairs += pair_by_repeats(numeric)
    paired = {at for pair in pairs for at in pair[1:]}
    features = pairs + [Pair(name, at, at) for at, name in numeric.items() if at not in paired]
    if unsure := [head.title(at) for at in rest if head.might_be_numbers(at)]:
        notes.warn(
            f"Left out, as their first rows are not plain numbers: {listed(unsure)}. "
            "Name them in columns to use them."
        )
    if not features:
        raise invalid_data(
            "file",
            f"has no column of plain numbers among {listed(map(head.title, free))}. "
            "Write numbers without units, and name their columns in columns.",
        )
    return sorted(features, key=lambda pair: min(pair[1:]))


def _name_of_pair(head: TableHead, lower: int, upper: int) -> str:
    """`Temp` for MinTemp and MaxTemp, `T` for TN and TX, or else both names."""
    titles = {lower: head.title(lower), upper: head.title(upper)}
    if pairs := pair_by_words(titles):
        return pairs[0].name
    letters = zip(titles[lower], titles[upper], strict=False)
    start = "".join(own for own, _ in takewhile(lambda pair: pair[0] == pair[1], letters))
    start = start.rstrip(" _.:/-([")
    return start or _both_titles(head, Pair("", lower, upper))


def _both_titles(head: TableHead, pair: Pair) -> str:
    return "-".join(map(head.title, dict.fromkeys(pair[1:])))
