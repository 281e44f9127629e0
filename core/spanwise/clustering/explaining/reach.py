"""How far each cluster's members lie from its prototype."""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.groups import Groups

_SAMPLE, _SAMPLE_PER_CLUSTER = 20_000, 200
_WITHIN_REACH = 0.99
_ENOUGH_FOR_A_TAIL, _ENOUGH_FOR_A_MEDIAN = 100, 5  # members
# A lognormal's last hundredth begins under four times as far beyond its median as its last tenth.
_LONGEST_TAIL, _LEAST_MULTIPLE = 4, 2
_MANY_COPIES = 0.25  # as a share of a cluster
_WIDEST_SHAPE = 6  # as the ratio of the 90th percentile to the median. An exponential's is 3.3
_DETACHED = 3  # times the reach
_GAP = 1.5  # as a ratio of one distance to the next
_UNSEEN = 6  # Few objects do not show the end of the tail, so it is taken to be longer by this / n
_ROUNDING = 1 + 1e-9


class Reach(NamedTuple):
    """Two distances from its prototype, for each cluster."""

    usual: Floats
    """That of its median member."""
    farthest: Floats
    """That within which nearly all of its members lie."""

    @property
    def odd(self) -> Floats:
        """That beyond which a member is an outlier, and not merely the end of the tail."""
        return self.farthest + (self.farthest - self.usual) / 2

    @property
    def detached(self) -> Floats:
        """That beyond which a member has its label only for want of a better one."""
        return np.where(self.farthest > 0, _DETACHED * self.farthest, np.inf)


def sample_members(groups: Groups) -> Groups:
    """A seeded sample in which each cluster has its share, and a small one all its members."""
    sizes = np.diff(groups.starts)
    if len(groups.members) <= _SAMPLE:
        return groups
    shares = sizes * _SAMPLE // len(groups.members)
    return thinned(groups, np.maximum(shares, _SAMPLE_PER_CLUSTER), np.random.default_rng(0))


def most_sampled(count: int, k: int) -> int:
    """The most of `count` objects in `k` clusters that `sample_members` takes."""
    return min(count, _SAMPLE + _SAMPLE_PER_CLUSTER * k)


def thinned(groups: Groups, most: Ints | int, random: np.random.Generator | None = None) -> Groups:
    """At `most` so many of each group: one from each equal stretch, at `random` or its middle."""
    sizes = np.diff(groups.starts)
    taken = np.minimum(sizes, most)
    starts = np.r_[0, np.cumsum(taken)]
    owners = np.repeat(np.arange(len(sizes)), taken)
    ranks = np.arange(starts[-1]) - starts[owners]
    first, last = ((ranks + step) * sizes[owners] // taken[owners] for step in (0, 1))
    places = (first + last) // 2 if random is None else random.integers(first, last)
    return Groups(groups.members[groups.starts[owners] + places], starts)


def starts_among(is_kept: Flags, starts: Ints) -> Ints:
    """Where the groups that began at `starts` begin, once only some members are kept."""
    found: Ints = np.r_[0, np.cumsum(is_kept)][starts]
    return found


def measure_reach(distances: Floats, starts: Ints) -> Reach:
    """The reach of clusters whose members have these `distances`, cluster by cluster.

    Copies at a cluster's core would hide the spread of its other members, so they count once:
    unless those others lie so far out that they must be corrupt.
    """
    owners = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    ordered = distances[np.lexsort((distances, owners))]
    of_all, counts = _reach_of(ordered, owners, starts), ~_are_copies(ordered, owners, starts)
    if counts.all():
        return of_all
    fewer = starts_among(counts, starts)
    of_rest = _reach_of(ordered[counts], owners[counts], fewer)
    has_copies = np.diff(fewer) < np.diff(starts)
    credible = _DETACHED * of_rest.farthest[~has_copies].max(initial=0) or np.inf
    return Reach(*np.where(has_copies & (of_rest.farthest > credible), of_all, of_rest))


def _reach_of(ordered: Floats, owners: Ints, starts: Ints) -> Reach:
    """A small cluster shows only its own size. The shape of its tail is taken from all clusters."""
    sizes = np.diff(starts)
    usual, farthest = _quantile(ordered, starts, 0.5), _tail(ordered, starts)
    if sizes.min() < _ENOUGH_FOR_A_TAIL:
        few = sizes < _ENOUGH_FOR_A_MEDIAN
        usual[few] = np.maximum(usual[few] * (sizes[few] > 0), np.median(ordered))
        is_peaked = _quantile(ordered, starts, 0.9, np.floor) > _WIDEST_SHAPE * usual
        scales = (usual if is_peaked.all() else usual * ~is_peaked)[owners]
        ratios = np.sort(ordered[scales > 0] / scales[scales > 0])
        multiple = _tail(ratios, np.array([0, len(ratios)]))[0] if len(ratios) else 1
        multiple *= 1 + _UNSEEN / len(ordered)
        farthest = np.where(sizes < _ENOUGH_FOR_A_TAIL, usual * max(multiple, 1), farthest)
    # A prototype lies nearer to the members that it was made from than to new ones.
    for_new = np.sqrt(1 + 2 / np.maximum(sizes - 1, 1))
    return Reach(usual, farthest * for_new * _ROUNDING)


def _are_copies(ordered: Floats, owners: Ints, starts: Ints) -> Flags:
    """The repeats of a distance, up to the median, that much of a cluster shares."""
    sizes = np.diff(starts)
    is_repeat = np.r_[False, (ordered[1:] == ordered[:-1]) & (owners[1:] == owners[:-1])]
    runs = np.cumsum(~is_repeat)
    is_repeat &= np.bincount(runs)[runs] > _MANY_COPIES * sizes[owners]
    is_repeat &= ordered <= _quantile(ordered, starts, 0.5)[owners]
    left = sizes - np.bincount(owners[is_repeat], minlength=len(sizes))
    found: Flags = is_repeat & (left >= _ENOUGH_FOR_A_MEDIAN)[owners]
    return found


def end_of_tail(distances: Floats, is_shaping: Flags) -> float:
    """The greatest of `distances` that no gap parts from those of the objects that are shaping.

    The others had no say in the prototypes. They may be a long tail, or many corrupt rows.
    """
    last = distances[is_shaping].max(initial=0)
    beyond = np.r_[last, np.sort(distances[distances > last]), np.inf]
    return float(beyond[(beyond[1:] > _GAP * beyond[:-1]).argmax()])


def _quantile(ordered: Floats, starts: Ints, share: float, to_rank: np.ufunc = np.ceil) -> Floats:
    places = starts[:-1] + to_rank(share * (np.diff(starts) - 1)).astype(np.int64)
    found: Floats = ordered[places.clip(0, len(ordered) - 1)]
    return found


def _tail(ordered: Floats, starts: Ints) -> Floats:
    """For each run of `ordered`, where its last hundredth begins, unless corrupt ones lie there."""
    median, last = (_quantile(ordered, starts, at) for at in (0.5, _WITHIN_REACH))
    decile = np.maximum(_quantile(ordered, starts, 0.9, np.floor), median)
    cap = np.maximum(median + _LONGEST_TAIL * (decile - median), _LEAST_MULTIPLE * median)
    is_credible = ordered <= np.repeat(cap, np.diff(starts))
    places = starts[:-1] + np.diff(starts_among(is_credible, starts)) - 1
    tail: Floats = np.minimum(last, ordered[places.clip(0, len(ordered) - 1)])
    return tail
