"""What a search for neighbours will take. That depends on the data, so samples are searched."""

import math
from functools import cached_property

import numpy as np

from spanwise._engine.spatial import WORTH_ORDERING
from spanwise._engine.spatial.balls import choose_pivots, make_balls
from spanwise._engine.spatial.search import MOST_MEASURED, share_measured
from spanwise._engine.threads import get_threads, no_progress
from spanwise.costs import Cost, pairs_cost
from spanwise.data.intervals import Intervals
from spanwise.metrics.locality import local_order
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData

_WORTH_SAMPLING_SECONDS = 0.15
_MOST_OBJECTS, _MOST_CELLS = 32_768, 2**21  # of the larger sample
_SMALLER_BY = 4
_USUAL_SHARE = 0.25  # where it is not worth finding out: within three times of most data's
_DISTANCES_TO_ORDER = 150  # for each object, with its ball and its pivots
_SECONDS_TO_ORDER = 0.3e-6  # for each object
_SECONDS_PER_NEIGHBOUR = 50e-9  # each time that one enters a heap
_BYTES_PER_NEIGHBOUR = 16
_BYTES_PER_OBJECT = 150  # its distances to the pivots, and its places


class SearchCosts:
    """Estimates for searches among `count` objects like those of `data`, under `metric`."""

    def __init__(self, data: Intervals, metric: Metric, count: int) -> None:
        self._data, self._metric, self._count = data, metric, count

    @cached_property
    def share(self) -> float:
        """About how much of the full square of pairs a search measures."""
        data, metric, count = self._data, self._metric, self._count
        size = min(count // 2, _MOST_OBJECTS, _MOST_CELLS // data.n_features)
        if count < WORTH_ORDERING or not metric.definition.obeys_triangle:
            return 1
        if pairs_cost(data, metric, count**2).seconds < _WORTH_SAMPLING_SECONDS:
            return _USUAL_SHARE
        if size < WORTH_ORDERING:
            return 1
        share = self._share_among(size)
        if size < _SMALLER_BY * WORTH_ORDERING:
            return share
        # It falls as a power of the number of objects, and the faster the fewer their dimensions.
        power = math.log(self._share_among(size // _SMALLER_BY) / share, _SMALLER_BY)
        return float(share * (size / count) ** min(max(power, 0), 1))

    def _share_among(self, size: int) -> float:
        drawn = np.random.default_rng(0).choice(len(self._data), size, replace=False)
        sample = PreparedData(self._data.take(drawn), self._metric)
        objects = local_order(sample, no_progress)
        balls = make_balls(sample, objects, objects, choose_pivots(sample))
        return share_measured(sample, balls, no_progress)

    def ordering(self, others: int = 0) -> Cost:
        """The cost of keeping near objects together, and so many `others` too, in their balls."""
        count = self._count + others
        measuring = pairs_cost(self._data, self._metric, count * _DISTANCES_TO_ORDER)
        memory = count * (16 * self._data.n_features + _BYTES_PER_OBJECT)
        return measuring.then(Cost(count * _SECONDS_TO_ORDER, memory))

    def nearest(self, neighbours: int, others: int = 0) -> Cost:
        """The cost of finding so many `neighbours` for each, among the rest or among `others`."""
        count, columns = self._count, others or self._count
        share = max(self.share, neighbours / columns)
        entries = count * neighbours * (1 + math.log(max(1, share * columns / neighbours)))
        pairs = count * columns * (share if others else min(share, MOST_MEASURED))
        memory = count * neighbours * _BYTES_PER_NEIGHBOUR
        heaps = Cost(entries * _SECONDS_PER_NEIGHBOUR / get_threads(), memory)
        return pairs_cost(self._data, self._metric, pairs).then(heaps)
