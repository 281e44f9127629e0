"""A data set made ready to be measured by one metric. Every algorithm starts from it."""

from functools import cached_property

import numpy as np

from spanwise.arrays import Floats
from spanwise.errors import invalid_data, within
from spanwise.intervals import Intervals
from spanwise.metrics.frame import fit_frame, to_working
from spanwise.metrics.metric import Metric, check_metric
from spanwise.metrics.scaling import divisors
from spanwise.metrics.sweep import Gauge, pack, sweep_address


def check_other(data: Intervals, other: Intervals, metric: Metric) -> Intervals:
    """`other` with its features in the order of `data`, if the two can be compared."""
    with within("other"):
        if metric.reads_moments(data) != metric.reads_moments(other):
            raise invalid_data(
                "mean",
                f"only one of the two data sets has mean and std, which {metric.name} reads. "
                "Give them to both or to neither, or use hausdorff.",
            )
        return other.aligned_with(data)


class Space:
    """`cells` are the objects of `data` in working units, and `other_cells` those of `other`.

    Both are n x p x fields. The scaling is that of `data`.
    """

    def __init__(
        self, data: Intervals, metric: Metric | None, other: Intervals | None = None
    ) -> None:
        self.data = data
        self.metric = metric = check_metric(data, metric)
        self.on_moments = metric.reads_moments(data)
        self._term = metric.term(data)
        sets = [data] if other is None else [data, check_other(data, other, metric)]
        pairs = [metric.pairs(each) for each in sets]
        scales = divisors(data.bounds, str(metric.scale))
        self.frame = fit_frame(pairs, self.on_moments, metric, scales)
        cells = [self._cells(each) for each in pairs]
        self.cells, self.other_cells = cells[0], cells[-1]

    def __len__(self) -> int:
        return len(self.cells)

    def __getstate__(self) -> dict[str, object]:
        # The gauge holds an address in this process, and the blocks are easily made again.
        return {name: part for name, part in vars(self).items() if name not in ("gauge", "blocks")}

    @cached_property
    def gauge(self) -> Gauge:
        metric = self.metric
        constants = np.empty((self.data.n_features, 1 + len(metric.parameters)))
        constants[:, 0], constants[:, 1:] = self.frame.weights, metric.parameters
        return Gauge(sweep_address(self._term, metric.power), constants, metric.power)

    @cached_property
    def blocks(self) -> Floats:
        """All of `cells`, packed for `measure`."""
        return pack(self.cells, np.arange(len(self)))

    @property
    def pair_cost(self) -> float:
        """The work in one distance, as `in_parallel` counts it."""
        return pair_cost(self.data, self.metric)

    def _cells(self, pairs: Floats) -> Floats:
        cells = to_working(self.frame, pairs)
        return np.dstack([cells, *self._term.derive(cells)]) if self._term.derive else cells


def pair_cost(data: Intervals, metric: Metric) -> float:
    """The work in one distance, in terms: its features, and about four more to keep the result."""
    return metric.term(data).cost * data.n_features + 4
