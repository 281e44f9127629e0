"""Sorts features into those that a sentence speaks of together, and names some of them."""

import calendar
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise.errors import all_of

_MONTHS = {name: month for month in calendar.Month for name in (month.name, month.name[:3])}
_QUARTERS = {"DJF": 1, "MAM": 2, "JJA": 3, "SON": 4, "Q1": 1, "Q2": 2, "Q3": 3, "Q4": 4}
_PERIOD = re.compile(
    rf"(.*?)(?:^|[_ .-])({'|'.join([*_MONTHS, *_QUARTERS])}|[MWDH]?[0-9]{{1,9}})", re.IGNORECASE
)
_MOST_NAMES, _MOST_RUNS, _SHORTEST_SERIES, _LONGEST_NAME = 3, 2, 3, 60


class Topic(NamedTuple):
    """One quantity through time, or all the features that stand alone."""

    places: Ints
    names: Sequence[str]
    stem: str | None = None
    """The quantity, or None if the features stand alone."""
    is_unbroken: bool = False
    """Whether no period is missing between its first and its last."""
    is_year: bool = False

    def where(self, chosen: Flags, strengths: Floats) -> str:
        """The `chosen` features in words. Of many, the greatest `strengths` are named."""
        if self.stem is not None and chosen.all():
            return "all year" if self.is_year else "throughout"
        if self.is_unbroken and len(runs := self._runs(chosen)) <= _MOST_RUNS:
            return " and ".join(runs)
        named = chosen.sum() if chosen.sum() <= _MOST_NAMES + 1 else _MOST_NAMES
        strongest = np.argsort(-strengths * chosen, kind="stable")[:named]
        names = [self.names[at] for at in np.sort(strongest)]
        if more := chosen.sum() - len(names):
            names.append(f"{more:,} more")
        return f"in {all_of(names)}"

    def _runs(self, chosen: Flags) -> list[str]:
        edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
        runs = (edges.reshape(-1, 2) - [0, 1]).tolist()
        if self.is_year and chosen[0] and chosen[-1]:  # a winter, or a southern summer
            runs = [[runs[-1][0], runs[0][1]], *runs[1:-1]]
        names = self.names
        return [
            f"from {names[a]} to {names[b]}"
            if (b - a) % len(names) > 1
            else f"in {all_of(list(dict.fromkeys([names[a], names[b]])))}"
            for a, b in runs
        ]


def find_topics(features: Sequence[str] | None, count: int) -> list[Topic]:
    """The topics of those `features`, or of `count` that have no names."""
    if features is None:
        return [Topic(np.arange(count), [f"feature {at}" for at in range(count)])]
    names = [name[:_LONGEST_NAME] for name in features]
    periods: dict[str, dict[int, str]] = {}
    for place, name in enumerate(names):
        if match := _PERIOD.fullmatch(name):
            periods.setdefault(match[1], {})[place] = match[2].upper()
    topics = [
        _series(stem, own, names) for stem, own in periods.items() if len(own) >= _SHORTEST_SERIES
    ]
    alone = np.setdiff1d(np.arange(count), [at for topic in topics for at in topic.places])
    return topics + [Topic(alone, [names[at] for at in alone])] * bool(len(alone))


def _series(stem: str, periods: dict[int, str], names: Sequence[str]) -> Topic:
    """The topic of the features at the places in `periods`, in the order of time."""
    numbers = {
        place: (_MONTHS | _QUARTERS).get(period) or int(period.lstrip("MWDH"))
        for place, period in periods.items()
    }
    places = sorted(numbers, key=numbers.__getitem__)
    shown = [
        _MONTHS[periods[at]].name.title() if periods[at] in _MONTHS else names[at] for at in places
    ]
    is_unbroken = bool((np.diff(sorted(numbers.values())) == 1).all())
    calendars = (_MONTHS, len(calendar.Month)), (_QUARTERS, 4)
    is_year = any(set(periods.values()) <= set(kind) and len(places) == n for kind, n in calendars)
    return Topic(np.array(places), shown, stem, is_unbroken, is_year and is_unbroken)
