"""Pairs columns into lower and upper bounds, by their names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from spanwise.errors import invalid_data, quoted

# These may touch the rest of the name, as in `tmin` and `MinTemp`.
_JOINED = {"minimum": "maximum", "min": "max", "lower": "upper", "low": "high"}
_JOINED |= {"mínima": "máxima"}
# These are too short for that.
_APART = {"lb": "ub", "lo": "hi", "l": "u", "inf": "sup", "from": "to", "start": "end"}
_APART |= {"left": "right", "von": "bis"}
WORDS = {*_JOINED, *_JOINED.values(), *_APART, *_APART.values()}

_PUNCTUATION = r"[\s_.:/()\[\]-]"
_BOUND = rf"(?:{_PUNCTUATION}*(?:bound|limit))?"
_SPELLINGS = [
    (side, lower, re.compile(pattern.format(word) + _BOUND, re.IGNORECASE))
    for words, pattern in ((_JOINED, "{}"), (_APART, r"(?<![^\W\d_]){}(?![^\W\d_])"))
    for lower, upper in words.items()
    for side, word in enumerate((lower, upper))
]
_LONGEST_NAME = 300


class Pair(NamedTuple):
    """A feature's name, and the places of its columns: the same twice if one gives both bounds."""

    name: str
    lower: int
    upper: int


def pair_by_words(names: Mapping[int, str]) -> list[Pair]:
    """Pairs the columns whose `names`, by place, differ only in words such as min and max."""
    sides = _sort_by_stem(names)
    pairs: list[Pair] = []
    taken: set[int] = set()
    # The longest words first, or `minimum` would be tried as `min` and a rest.
    for _, (lowers, uppers) in sorted(sides.items(), key=lambda entry: -len(entry[0][0])):
        if not lowers or not uppers or not taken.isdisjoint({*lowers, *uppers}):
            continue
        for lower, upper in _match(lowers, uppers, names):
            pairs.append(Pair(lowers[lower] or "value", lower, upper))
            taken |= {lower, upper}
    return pairs


def count_pairs(names: Iterable[str]) -> int:
    """Estimates how many pairs `pair_by_words` would find, without ever raising an error."""
    return sum(map(all, _sort_by_stem(dict(enumerate(names))).values()))


def _sort_by_stem(names: Mapping[int, str]) -> dict[tuple[str, str], list[dict[int, str]]]:
    """For each lower word and feature: the places and spellings of its lower and upper columns."""
    sides: dict[tuple[str, str], list[dict[int, str]]] = defaultdict(lambda: [{}, {}])
    for place, name in names.items():
        for side, word, stem in _readings(name):
            sides[word, re.sub(_PUNCTUATION, "", stem).casefold()][side][place] = stem
    return sides


def _match(
    lowers: dict[int, str], uppers: dict[int, str], names: Mapping[int, str]
) -> list[tuple[int, int]]:
    if len(lowers) == len(uppers) == 1:
        return [(min(lowers), min(uppers))] if lowers.keys() != uppers.keys() else []
    # Several that differ only in case or punctuation, such as `t` and `T`.
    exact = {stem: place for place, stem in uppers.items()}
    if len(exact) == len(uppers) == len(lowers) and exact.keys() == set(lowers.values()):
        return [(place, exact[stem]) for place, stem in lowers.items()]
    twice = lowers if len(lowers) > 1 else uppers
    raise invalid_data(
        "file",
        f"has {len(twice)} columns named like {quoted(names[min(twice)])}. Give each its own name.",
    )


def _readings(name: str) -> Iterator[tuple[int, str, str]]:
    """Yields each way to split a name: its side, that side's lower word, and the feature's name."""
    if len(name) > _LONGEST_NAME:
        return
    for side, word, spelling in _SPELLINGS:
        for found in spelling.finditer(name):
            before, after = name[: found.start()], name[found.end() :]
            if before.endswith(("(", "[")) and after.startswith((")", "]")):
                before, after = before[:-1], after[1:]
            joined = before.rstrip(" _.:/-") + after if after[:1] in " _.:/-" else before + after
            yield side, word, joined.strip(" _.:/-")


def pair_by_repeats(names: Mapping[int, str]) -> list[Pair]:
    """Pairs columns that were given one name: `x` and `x`, `x` and `x.1`, or `x.1` and `x.2`."""
    copies: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for place, name in names.items():
        numbered = re.fullmatch(r"(.+)\.(\d\d?)", name)
        stem, count = numbered.groups() if numbered else (name, "0")
        copies[stem.casefold()].append((int(count), place))
    pairs = []
    for stem, found in copies.items():
        counts, places = zip(*sorted(found), strict=True)
        # Apart, a name given twice is more likely the same bound of two features.
        twice = counts == (0, 0) and names[places[0]] == names.get(places[0] + 1)
        if stem and (twice or counts in ((0, 1), (1, 2))):
            pairs.append(Pair(names[places[0]].removesuffix(".1"), places[0], places[1]))
    return pairs
