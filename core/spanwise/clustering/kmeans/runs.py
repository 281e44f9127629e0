"""The result of one run, and what else Lloyd's iteration, FasterPAM and fuzzy c-means share."""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise.clustering.prototypes import Prototypes
from spanwise.errors import Fault, InputError

STOP_REASONS = ("converged", "cycle", "max_iter")
WITHIN_TOL = "within_tol"
"""Callers are told `converged`, but the prototypes are not quite the best for the labels."""


class Stopping(NamedTuple):
    """When a run stops, unless it has settled before. A `tol` of 0 waits for it to settle."""

    max_iter: int
    tol: float = 0


class RunResult(NamedTuple):
    """Where one run stopped, in working units. `criterion` is its J."""

    criterion: float
    labels: Ints
    """n: each object's nearest prototype."""
    prototypes: Prototypes
    iterations: int
    stop_reason: str
    factors: Floats | None = None
    """k x p: the weights of adaptive distances. For quadratic ones, k x p x p."""
    kernel_width: float | None = None
    """In the caller's units."""

    def has_a_cluster_under(self, fewest: int) -> bool:
        """Returns whether some cluster has members, but not the `fewest`."""
        sizes = np.bincount(self.labels)
        return bool(((sizes > 0) & (sizes < fewest)).any())


def share_done(active: int, runs: int, iteration: int) -> float:
    """Guesses the share of the work done, when `active` of the `runs` are still going.

    Nobody knows when a run will end, so the share only nears 1 as the iterations go by.
    """
    return 1 - active / runs / (1 + iteration / 10)


class TooFewDistinctError(InputError):
    """k is above the number of objects that the metric can tell apart."""


def too_few_distinct(count: int) -> InputError:
    """Makes the error for a k above the `count` of distinct objects."""
    objects = "object" if count == 1 else "objects"
    message = (
        f"is too large: the data have only {count} distinct {objects} under this metric. "
        f"Ask for {count} or fewer."
    )
    return TooFewDistinctError("invalid_parameter", [Fault("k", message)])
