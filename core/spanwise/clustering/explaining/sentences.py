"""Says in one sentence what sets a cluster apart."""

import calendar
import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise.clustering.auto.views import POSITION, SKEW, WIDTH
from spanwise.errors import all_of

_MONTHS = {month.name[:3]: month.name.title() for month in calendar.Month}
_MONTHS |= {month.name: month.name.title() for month in calendar.Month}
_PERIOD = re.compile(
    rf"(.*?)(?:^|[_ .-])({'|'.join(_MONTHS)}|DJF|MAM|JJA|SON|[QMWDH]?\d+|\d\d-\d\d)", re.IGNORECASE
)
_YEARS = (("Q1", "Q2", "Q3", "Q4"), ("DJF", "MAM", "JJA", "SON"))
_TEMPERATURE = re.compile(r"t|tas|tavg|tmean|tg|temp|.*temperature", re.IGNORECASE)
_MUCH = 1.25  # in deviations
_MOST_CLAUSES, _MOST_NAMES, _MOST_RUNS, _SHORTEST_SERIES = 3, 3, 2, 3
_LONGEST_NAME = 60


class _Topic(NamedTuple):
    """Features that are spoken of together: one quantity through time, or all that stand alone."""

    places: Ints
    names: Sequence[str]
    stem: str | None = None
    """The quantity, or None if the features stand alone."""
    is_year: bool = False

    def where(self, chosen: Flags, strengths: Floats) -> str:
        """The `chosen` features in words. Of many, the greatest `strengths` are named."""
        if self.stem is not None:
            if chosen.all():
                return "all year" if self.is_year else "throughout"
            if len(runs := self._runs(chosen)) <= _MOST_RUNS:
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


class Describer:
    """Describes clusters of objects that have those `features`, or `count` without names."""

    def __init__(self, features: Sequence[str] | None, count: int) -> None:
        names = [name[:_LONGEST_NAME] for name in features or ()]
        self._topics = _topics(names or [f"feature {at}" for at in range(count)], bool(features))

    def __call__(self, leads: Floats) -> str:
        """The sentence for a cluster with these p x 3 `leads`."""
        clauses = [
            (
                float(abs(leads[topic.places, POSITION]) @ chosen),
                self._position(topic, chosen, sign, leads),
            )
            for topic in self._topics
            for sign in (1, -1)
            if (chosen := sign * leads[topic.places, POSITION] > 0).any()
        ]
        strongest = [words for _, words in sorted(clauses, key=lambda each: -each[0])]
        # "than most" is said once.
        first, *rest = strongest[:_MOST_CLAUSES] or ["near the middle"]
        sentence = "; ".join([first, *(words.replace(" than most", "", 1) for words in rest)])
        ranges = self._some(leads[:, WIDTH], "wide ranges", "narrow ranges")
        ranges += self._some(
            leads[:, SKEW],
            "values near the top of the range",
            "values near the bottom of the range",
        )
        sentence += f", with {all_of(ranges)}" if ranges else ""
        return f"{sentence[0].upper()}{sentence[1:]}."

    def _position(self, topic: _Topic, chosen: Flags, sign: int, leads: Floats) -> str:
        strengths = abs(leads[topic.places, POSITION])
        is_warmth = topic.stem is not None and _TEMPERATURE.fullmatch(topic.stem)
        word = (("warmer", "cooler") if is_warmth else ("higher", "lower"))[sign < 0]
        much = "much " * bool(np.median(strengths[chosen]) >= _MUCH)
        return f"{much}{word} than most {self._where(topic, chosen, strengths)}"

    def _where(self, topic: _Topic, chosen: Flags, strengths: Floats) -> str:
        where = topic.where(chosen, strengths)
        return f"in {topic.stem} {where}" if topic.stem and len(self._topics) > 1 else where

    def _some(self, leads: Floats, high: str, low: str) -> list[str]:
        """The commoner of `high` and `low`, and where, unless that is nearly everywhere."""
        if not leads.any():
            return []
        sign = 1 if leads.sum() >= 0 else -1
        chosen, words = sign * leads > 0, high if sign > 0 else low
        if chosen.mean() >= 2 / 3:
            return [words]
        topic = max(self._topics, key=lambda each: chosen[each.places].sum())
        return [f"{words} {self._where(topic, chosen[topic.places], abs(leads[topic.places]))}"]


def _topics(names: Sequence[str], may_be_series: bool) -> list[_Topic]:
    matches = [_PERIOD.fullmatch(name) if may_be_series else None for name in names]
    topics: list[_Topic] = []
    alone: list[int] = []
    for stem, run in groupby(enumerate(matches), key=lambda each: each[1] and each[1][1]):
        places, periods = zip(*((at, match and match[2]) for at, match in run), strict=True)
        if stem is None or len(places) < _SHORTEST_SERIES:
            alone += places
            continue
        months = [_MONTHS.get(str(period).upper()) for period in periods]
        shown = [month or names[at] for month, at in zip(months, places, strict=True)]
        is_year = len(set(months) - {None}) == len(calendar.Month) or periods in _YEARS
        topics.append(_Topic(np.array(places), shown, stem, is_year))
    return topics + [_Topic(np.array(alone), [names[at] for at in alone])] * bool(alone)
