"""What a search for neighbours will take. That depends on the data, so samples are searched."""

import math
from functools import cached_property

import numpy as np

from spanwise._engine.spatial import WORTH_ORDERING
from spanwise._engine.spatial.balls import choose_pivots, make_balls
from spanwise._engine.spatial.heaps import BYTES_PER_NEIGHBOR
from spanwise._engine.spatial.search import MOST_MEASURED, share_measured
from spanwise._engine.threads import get_threads, no_progress
from spanwise.costs import Cost, pairs_cost
from spanwise.data.intervals import Intervals
from spanwise.distances.neighbors import enclose_both
from spanwise.metrics.locality import local_order
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData

_WORTH_SAMPLING_SECONDS = 0.15
_MOST_OBJECTS, _MOST_CELLS = 32_768, 2**21  # of the larger sample
_SMALLER_BY = 4
_USUAL_SHARE = 0.25  # where it is not worth finding out: within three times of most data's
_DISTANCES_TO_ORDER = 150  # for each object, with its ball and its pivots
_SECONDS_TO_ORDER = 0.3e-6  # for each object
_SECONDS_PER_NEIGHBOR = 50e-9  # each time that one enters a heap
_BYTES_PER_OBJECT = 150  # its distances to the pivots, and its places


class SearchCosts:
    """Estimates for searches from `count` objects like those of `data`, under `metric`.

    They search among themselves, or among the objects of `other`.
    """

    def __init__(
        self, data: Intervals, metric: Metric, count: int, other: Intervals | None = None
    ) -> None:
        self._data, self._metric, self._count, self._other = data, metric, count, other
        self._targets = count if other is None else len(other)

    @cached_property
    def share(self) -> float:
        """About how much of the full matrix of pairs a search measures."""
        data, metric, fewest = self._data, self._metric, min(self._count, self._targets)
        if fewest < WORTH_ORDERING or not metric.definition.obeys_triangle:
            return 1
        if pairs_cost(data, metric, self._count * self._targets).seconds < _WORTH_SAMPLING_SECONDS:
            return _USUAL_SHARE
        size = min(
            max(self._targets // 2, WORTH_ORDERING), _MOST_OBJECTS, _MOST_CELLS // data.n_features
        )
        if size < WORTH_ORDERING:
            return 1
        share = self._share_among(size)
        if size < _SMALLER_BY * WORTH_ORDERING:
            return share
        # It falls as a power of the number of objects, and the faster the fewer their dimensions.
        power = math.log(self._share_among(size // _SMALLER_BY) / share, _SMALLER_BY)
        return float(share * (size / self._targets) ** min(max(power, 0), 1))

    def _share_among(self, size: int) -> float:
        if self._other is None:
            sample = PreparedData(_drawn(self._data, size), self._metric)
            objects = local_order(sample, no_progress)
            sources = targets = make_balls(sample, objects, objects, choose_pivots(sample))
        else:
            asking = _drawn(self._data, WORTH_ORDERING)
            sample = PreparedData(asking, self._metric, _drawn(self._other, size))
            sources, targets = enclose_both(sample, no_progress)
        return share_measured(sample, sources, targets, 1, no_progress)

    def ordering(self) -> Cost:
        """The cost of keeping near objects together, in their balls."""
        count = self._count + len(self._other or ())
        measuring = pairs_cost(self._data, self._metric, count * _DISTANCES_TO_ORDER)
        memory = count * (16 * self._data.n_features + _BYTES_PER_OBJECT)
        return measuring.then(Cost(count * _SECONDS_TO_ORDER, memory))

    def nearest(self, neighbors: int) -> Cost:
        """The cost of finding so many `neighbors` for each object."""
        count, targets = self._count, self._targets
        share = max(self.share, neighbors / targets)
        entries = count * neighbors * (1 + math.log(max(1, share * targets / neighbors)))
        pairs = count * targets * (min(share, MOST_MEASURED) if self._other is None else share)
        memory = count * neighbors * BYTES_PER_NEIGHBOR
        heaps = Cost(entries * _SECONDS_PER_NEIGHBOR / get_threads(), memory)
        return pairs_cost(self._data, self._metric, pairs).then(heaps)


def _drawn(data: Intervals, size: int) -> Intervals:
    return data.take(np.random.default_rng(0).choice(len(data), size, replace=False))
