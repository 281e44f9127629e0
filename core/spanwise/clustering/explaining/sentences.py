"""Says in one sentence what sets each cluster apart."""

import re
from collections.abc import Sequence

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.threads import Progress
from spanwise.clustering.auto.views import POSITION, SKEW, WIDTH
from spanwise.clustering.explaining.contrasts import Contrasts
from spanwise.clustering.explaining.topics import Topic, find_topics
from spanwise.errors import all_of

_TEMPERATURE = re.compile(r"t|tas|tavg|tmean|tg|temp|.*temperature", re.IGNORECASE)
_MUCH, _NOTABLY = 1.25, 0.1  # in deviations, or as the logarithm of a ratio of widths
_BESIDE_THE_STRONGEST = 0.3  # a feature with a smaller share of its lead goes unnamed
_NEARLY_EVERYWHERE = 0.75  # of the features
_MOST_CLAUSES = 3
_WIDTHS = {1: "wide ranges", -1: "narrow ranges"}
_SKEWS = {1: "values near the top of the range", -1: "values near the bottom of the range"}


def describe(
    contrasts: Contrasts, sizes: Ints, features: Sequence[str] | None, progress: Progress
) -> list[str]:
    """A sentence for each of the clusters, which have these `sizes`."""
    topics = find_topics(features, len(contrasts.separation))
    special = {0: "it has no members", int(sizes.sum()): "it holds all objects"}
    sentences = []
    for size, leads in zip(sizes.tolist(), contrasts.leads, strict=True):
        progress(1)
        sentences.append(special.get(size) or _words(topics, leads))
    _tell_apart(sentences, sizes, contrasts.levels, "above")
    _tell_apart(sentences, sizes, contrasts.log_widths, "wider than")
    return [f"{words[0].upper()}{words[1:]}." for words in sentences]


def _tell_apart(sentences: list[str], sizes: Ints, levels: Floats, relation: str) -> None:
    """Where clusters have the same words, says of each which one is next below it in `levels`."""
    lower_twin: dict[str, int] = {}
    for label in np.argsort(levels, kind="stable").tolist():
        twin = lower_twin.get(sentences[label], label)
        lower_twin[sentences[label]] = label
        if sizes[label] and levels[label] - levels[twin] > _NOTABLY:
            sentences[label] += f"; on the whole {relation} cluster {twin}"


def _words(topics: list[Topic], leads: Floats) -> str:
    """Those for a cluster with these p x 3 `leads`."""
    clauses = []
    for topic in topics:
        for sign in (1, -1):
            strengths = (sign * leads[topic.places, POSITION]).clip(0)
            if strengths.any():
                clauses.append((strengths.sum(), _position(topics, topic, strengths, sign)))
    strongest = [words for _, words in sorted(clauses, key=lambda each: -each[0])]
    first, *rest = strongest[:_MOST_CLAUSES] or ["near the middle on average"]
    position = "; ".join([first, *(words.replace(" than most", "", 1) for words in rest)])
    ranges = _ranges(topics, leads[:, WIDTH], _WIDTHS) + _ranges(topics, leads[:, SKEW], _SKEWS)
    return f"{position}, with {all_of(ranges)}" if ranges else position


def _position(topics: list[Topic], topic: Topic, strengths: Floats, sign: int) -> str:
    is_warmth = topic.stem is not None and _TEMPERATURE.fullmatch(topic.stem)
    word = (("warmer", "cooler") if is_warmth else ("higher", "lower"))[sign < 0]
    much = "much " * bool(np.median(strengths[_notable(strengths)]) >= _MUCH)
    return f"{much}{word} than most {_where(topics, topic, strengths)}"


def _ranges(topics: list[Topic], leads: Floats, words: dict[int, str]) -> list[str]:
    """The `words` for each sign of `leads`, with where, unless that is nearly everywhere."""
    signs = [sign for sign in words if (sign * leads > 0).any()]
    if len(signs) == 1 and np.count_nonzero(leads) >= _NEARLY_EVERYWHERE * len(leads):
        return [words[signs[0]]]
    said = []
    for sign in signs:
        strengths = (sign * leads).clip(0)
        topic = topics[np.argmax([strengths[each.places].sum() for each in topics])]
        said.append(f"{words[sign]} {_where(topics, topic, strengths[topic.places])}")
    return said


def _notable(strengths: Floats) -> Flags:
    notable: Flags = strengths >= _BESIDE_THE_STRONGEST * strengths.max()
    return notable


def _where(topics: list[Topic], topic: Topic, strengths: Floats) -> str:
    where = topic.where(_notable(strengths), strengths)
    return f"in {topic.stem} {where}" if topic.stem and len(topics) > 1 else where
