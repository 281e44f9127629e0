"""Compiles every kernel ahead of its first use."""

import numpy as np

from spanwise.data.intervals import Intervals
from spanwise.declaration import warm_up_data
from spanwise.methods import METHODS
from spanwise.metrics.definitions import METRICS
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import PreparedData
from spanwise.metrics.saturation import metric_warnings
from spanwise.metrics.shapes.shape import SHAPES

_NEED_WEIGHTS = ("histogram", "estimated")


def every_metric() -> list[Metric]:
    """Each metric at each of its orders, and each shape that needs no bin weights."""
    shapes = [name for name in SHAPES if name not in _NEED_WEIGHTS]
    return [
        Metric(name, order=order, pdf=pdf)
        for name, definition in METRICS.items()
        for order in definition.orders
        for pdf in (shapes if "pdf" in definition.options else [None])
    ]


def warm_up(backwards: bool = False) -> None:
    """Compiles the kernels, or loads them from the disk cache, so that no later call waits.

    Args:
        backwards: Begin with the last. Two processes that begin at opposite ends share the work.

    Examples:
        >>> sw.warm_up()
    """
    steps = [
        _warm_up_metrics,
        *(step for each in METHODS.values() for step in each.warm_up_steps()),
    ]
    for step in reversed(steps) if backwards else steps:
        step()


def _warm_up_metrics() -> None:
    plain, with_moments = warm_up_data(8), warm_up_data(8, has_moments=True)
    for metric in [*every_metric(), Metric("p_distance", pdf="estimated")]:
        metric_warnings(plain, metric)
        for data in (plain, with_moments):
            _ = PreparedData(data, metric).compiled
    Intervals([[0.0, 0.0], [0.0, np.nan]], np.ones((2, 2)), missing="neighbors")
