"""What a computation will take, estimated before it starts. Fitted on a 2-core server.

These are the parts that methods share. Each method's own estimate is in its declaration.
"""

from typing import NamedTuple

from spanwise._engine.blocks import LANES
from spanwise._engine.threads import get_threads
from spanwise.data.donors import MOST_CANDIDATES
from spanwise.data.intervals import Intervals
from spanwise.metrics.metric import Metric
from spanwise.metrics.prepared import cells_per_object, pair_cost

SECONDS_PER_CALL = 400e-6
SECONDS_PER_CELL = 10e-9  # to prepare it

_SECONDS_PER_TERM = 0.1e-9
_SECONDS_TO_FIT_A_PLANE = 500e-6
_SECONDS_PER_BETA = 0.03  # to tabulate it

_BYTES_PER_NUMBER = 16  # of the data, as they are read; and of the working cells and their blocks
_BYTES_PER_OBJECT = 250


class Cost(NamedTuple):
    """An estimate of some work.

    Attributes:
        seconds: The time that it takes.
        memory: The bytes without which it cannot be done. A tree is faster with more.

    Examples:
        >>> from spanwise.methods import Cost
        >>> Cost(1, 800).then(Cost(2, 100), times=3)
        Cost(seconds=7, memory=900)
    """

    seconds: float = 0
    memory: int = 0

    def then(self, other: "Cost", times: float = 1) -> "Cost":
        """With `other` done that many `times` afterwards, while this one's memory is held."""
        return Cost(self.seconds + times * other.seconds, self.memory + other.memory)


def filling_cost(data: Intervals) -> Cost:
    """Estimates the work of filling gaps from neighbors.

    Args:
        data: The objects, with their gaps.

    Returns:
        The estimate.

    Examples:
        >>> from spanwise.methods import filling_cost
        >>> filling_cost(sw.Intervals([[0]], [[1]])).seconds
        0.0
    """
    pairs = int(data.gaps.any(axis=1).sum()) * min(len(data), MOST_CANDIDATES)
    return terms_cost(pairs * (3 * data.n_features + 5))


def terms_cost(terms: float) -> Cost:
    """The cost of so many `terms`, each one feature of one pair of objects, on all threads."""
    return Cost(terms * _SECONDS_PER_TERM / get_threads())


def pairs_cost(data: Intervals, metric: Metric, pairs: float, more_terms: float = 0) -> Cost:
    """The cost of measuring so many `pairs`, with `more_terms` of other work for each."""
    return terms_cost(pairs * (pair_cost(data, metric) + more_terms))


def preparing_cost(data: Intervals, metric: Metric, others: int = 0) -> Cost:
    """The cost of holding and preparing `data`, and `others` objects of a second set."""
    objects, term = len(data) + others, metric.term(data)
    padded_cells = (objects + LANES // 2) * cells_per_object(data, metric)  # blocks are padded
    numbers_per_cell = 4
    if data.moments is not None:
        numbers_per_cell += 2
    if term.derive is not None:
        numbers_per_cell += 2
    memory = padded_cells * numbers_per_cell * _BYTES_PER_NUMBER + objects * _BYTES_PER_OBJECT
    cost = Cost(SECONDS_PER_CALL + objects * data.n_features * SECONDS_PER_CELL, memory)
    if metric.definition.on_shadows:
        cost = cost.then(Cost(_SECONDS_TO_FIT_A_PLANE + 2 * padded_cells * SECONDS_PER_CELL))
    if term.look_up is None:
        return cost
    for shape in set(metric.shapes(data)):
        bins = len(shape.params or ()) if shape.name == "histogram" else 0
        pieces = 500 + bins**2 // 2
        seconds = _SECONDS_PER_BETA if shape.name == "beta" else pieces * (2e-6 + bins * 50e-9)
        cost = cost.then(Cost(seconds, 500 * pieces))
    return cost
