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

_REMOTENESS, _TIGHT, _MOST_STRAYS, _ROUNDS = 3, 0.1, 0.05, 2
_FAR = 3  # in deviations. The tails of a normal cloud are nearer
_LANDMARKS, _MOST_REMOTE, _NEARLY_ALL = 128, 60, 0.99
_COPIES_OF_A_GROUP = 10  # on average. Objects that repeat so often are groups, not duplicates


def choose_sample(prepared: PreparedData, seed: int, progress: Progress) -> tuple[Ints, Ints]:
    """The rows to look for groups among, and the strays that were set aside."""
    data, random = prepared.data, np.random.default_rng(seed)
    drawn = _without_duplicates(data, by_content(data, draw_rows(len(data), random)))
    rows = _without_strays(data, drawn, progress)
    if len(data) > MOST_SAMPLED and len(remote := _remote_rows(prepared, rows, random, progress)):
        drawn = by_content(data, np.union1d(drawn, remote))
        rows = _without_strays(data, drawn, progress)
    return rows, np.setdiff1d(drawn, rows)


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


def _without_duplicates(data: Intervals, rows: Ints) -> Ints:
    """Keeps one of each run of copies among `rows`, unless rounding alone would make copies.

    Duplicates would count as further evidence of groups, which they are not.
    """
    part = data.take(rows)
    cells = METRIC.pairs(part)
    firsts = rows[np.r_[True, (cells[1:] != cells[:-1]).any(axis=(1, 2))]]
    if not max(FEWEST_TO_JUDGE, len(rows) / _COPIES_OF_A_GROUP) <= len(firsts) < len(rows):
        return rows
    view = View.fit(part)
    varies = view.varies[:, POSITION]
    chances = np.minimum(rounding_steps(part)[varies, 0] / view.unit[varies], 1)
    return firsts if len(firsts) * chances.prod() < 1 else rows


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
    """Those of `rows` that are about as near to their neighbours as those are to theirs.

    It looks again once the wildest have left, since they flatten the features of the others.
    """
    for _ in range(_ROUNDS if len(rows) >= FEWEST_TO_JUDGE else 0):
        part = data.take(rows)
        traits = View.fit(part).traits(part)[..., [POSITION, WIDTH]]
        points = Points(standardised(traits.reshape(len(rows), -1)), progress)
        neighbors, distances = points.nearest(USUAL_GROUP - 1)
        reach, to_mates = distances[:, -1], distances[:, SMALLEST_GROUP - 2]
        # Judged by the last neighbour, since the nearer ones may be strays too.
        theirs = np.median(reach[neighbors], axis=1)[neighbors[:, -1]]
        remoteness = reach / np.maximum(_REMOTENESS * np.maximum(theirs, np.median(reach)), _FAR)
        remoteness[to_mates < np.maximum(_TIGHT * reach, _REMOTENESS * np.median(to_mates))] = 0
        worst = np.argsort(-remoteness, kind="stable")[: int(_MOST_STRAYS * len(rows))]
        if not len(strays := worst[remoteness[worst] > 1]):
            break
        rows = np.delete(rows, strays)
    return rows
