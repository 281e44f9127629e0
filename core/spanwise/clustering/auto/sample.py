"""The objects on which groups are looked for: a sample, without those that lie far from all."""

import numpy as np

from spanwise._engine.arrays import Ints
from spanwise._engine.threads import Progress
from spanwise.clustering.auto.views import POSITION, WIDTH, View, standardised
from spanwise.clustering.moments import rounding_steps
from spanwise.clustering.points import Points
from spanwise.clustering.prototypes.closest import nearest_prototypes
from spanwise.costs import Cost, pairs_cost, preparing_cost
from spanwise.data.intervals import Intervals
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData

METRIC = Metric("mu_sigma_l2", scale="robust")
MOST_SAMPLED = 2000
FEWEST_TO_JUDGE = 20
"""Fewer objects cannot show that they are one cloud, or that one of them is a stray."""
USUAL_GROUP, SMALLEST_GROUP = 5, 3
"""The fewest members of a group; and of one that lies far off, or among others as small."""

_REMOTENESS, _MOST_STRAYS, _ROUNDS = 3, 0.05, 2
_FAR, _WILD = 4, 10  # in deviations. The tails of a normal cloud are nearer
_NORMAL_SPAN = 3.3  # from the quantile 0.05 to 0.95, in deviations
_LANDMARKS, _MOST_REMOTE, _NEARLY_ALL = 128, 60, 0.99
_COPIES_OF_A_GROUP = 10  # on average. Objects that repeat so often are groups, not duplicates


def choose_sample(prepared: PreparedData, seed: int, progress: Progress) -> tuple[Ints, Ints]:
    """The rows to look for groups among, and the strays that were set aside."""
    data, random = prepared.data, np.random.default_rng(seed)
    drawn = draw_rows(len(data), random)
    rows, strays = _sift(data, drawn, progress)
    if len(data) > MOST_SAMPLED and len(remote := _remote_rows(prepared, rows, random, progress)):
        return _sift(data, np.union1d(drawn, remote), progress)
    return rows, strays


def _sift(data: Intervals, drawn: Ints, progress: Progress) -> tuple[Ints, Ints]:
    """Those of the rows `drawn` that count, and the strays among them with all their copies."""
    drawn = by_content(data, drawn)
    part = data.take(drawn)
    cells = METRIC.pairs(part)
    contents = np.cumsum(np.r_[0, (cells[1:] != cells[:-1]).any(axis=(1, 2))])
    kept = _without_strays(part, _without_duplicates(part, contents), progress)
    return drawn[kept], np.sort(drawn[~np.isin(contents, contents[kept])])


def sampling_cost(data: Intervals) -> Cost:
    """Estimates what `choose_sample` spends on all objects, with preparing them."""
    return preparing_cost(data, METRIC).then(pairs_cost(data, METRIC, len(data) * _LANDMARKS))


def draw_rows(count: int, random: np.random.Generator) -> Ints:
    """The rows of a sample of `count` objects."""
    if count <= MOST_SAMPLED:
        return np.arange(count)
    return np.sort(random.choice(count, MOST_SAMPLED, replace=False))


def by_content(data: Intervals, rows: Ints) -> Ints:
    """Sorts `rows` by their cells, so that the order of the input changes no choice."""
    parts = [pairs[rows] for pairs in (data.bounds, data.moments) if pairs is not None]
    return rows[np.lexsort(np.concatenate(parts, axis=1).reshape(len(rows), -1).T)]


def _without_duplicates(data: Intervals, contents: Ints) -> Ints:
    """One row for each run of equal `contents`, unless rounding alone would make such copies.

    Duplicates would count as further evidence of groups, which they are not. But an object that
    repeats far more often than most, such as an idle machine, is a group.
    """
    rows, counts = np.arange(len(data)), np.bincount(contents)
    if not max(FEWEST_TO_JUDGE, len(rows) / _COPIES_OF_A_GROUP) <= len(counts) < len(rows):
        return rows
    view = View.fit(data)
    varies = view.varies[:, POSITION]
    chances = np.minimum(rounding_steps(data)[varies, 0] / view.unit[varies], 1)
    if len(counts) * chances.prod() >= 1:
        return rows
    weights = counts // np.median(counts)
    kept = np.where(weights >= USUAL_GROUP, weights, 1)
    return rows[rows - contents.searchsorted(contents) < kept[contents]]


def _remote_rows(
    prepared: PreparedData, rows: Ints, random: np.random.Generator, progress: Progress
) -> Ints:
    """Some of the objects that lie far beyond `rows`: a rare group, or mistyped ones.

    The end of a long tail does not count, as it would look like a group once it is drawn apart.
    """
    landmarks = prepared.cells[random.choice(rows, _LANDMARKS)]
    distances = np.sqrt(nearest_prototypes(prepared, landmarks, progress)[1])
    near = _REMOTENESS * np.quantile(distances, _NEARLY_ALL)
    remote = np.flatnonzero(distances > 2 * near)
    if np.count_nonzero(distances > near) > 1.5 * len(remote):
        return remote[:0]
    return random.permutation(remote)[:_MOST_REMOTE]


def _without_strays(data: Intervals, rows: Ints, progress: Progress) -> Ints:
    """`rows`, less those that lie far from all but one other, and in no loose group.

    It looks again once those have left, since they may have kept each other company.
    """
    for _ in range(_ROUNDS if len(rows) >= FEWEST_TO_JUDGE else 0):
        part = data.take(rows)
        traits = View.fit(part).traits(part)[..., [POSITION, WIDTH]]
        columns = standardised(traits.reshape(len(rows), -1))
        spans = np.diff(np.quantile(columns, [0.05, 0.95], axis=0), axis=0) / _NORMAL_SPAN
        columns /= np.where(spans > 1e-9, spans, 1)
        neighbors, distances = Points(columns, progress).nearest(USUAL_GROUP - 1)
        reach, to_mates = distances[:, -1], distances[:, SMALLEST_GROUP - 2]
        far = max(_REMOTENESS * float(np.median(to_mates)), _FAR)
        # Three in a row are together too, through the one in the middle.
        to_mates = np.minimum(to_mates, np.maximum(distances[:, 0], to_mates[neighbors[:, 0]]))
        loneliness = to_mates / far
        # Judged by the last neighbour, since the nearer ones may be strays too.
        theirs = np.median(reach[neighbors], axis=1)[neighbors[:, -1]]
        in_a_loose_group = (reach < _REMOTENESS * theirs) & (abs(columns).max(axis=1) < _WILD)
        loneliness[in_a_loose_group] = 0
        worst = np.argsort(-loneliness, kind="stable")[: max(int(_MOST_STRAYS * len(rows)), 2)]
        if not len(strays := worst[loneliness[worst] > 1]):
            break
        rows = np.delete(rows, strays)
    return rows
