"""Where a run stopped, whichever iteration it was."""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise.clustering.prototypes import Prototypes
from spanwise.errors import Fault, InputError

STOP_REASONS = ("converged", "cycle", "max_iter")


class RunResult(NamedTuple):
    """In working units. `labels` are the nearest `prototypes`."""

    criterion: float
    labels: Ints
    prototypes: Prototypes
    iterations: int
    stop_reason: str
    factors: Floats | None = None
    """k x p: the weights of adaptive distances."""

    def has_a_lone_member(self) -> bool:
        return bool((np.bincount(self.labels) == 1).any())


def share_done(active: int, runs: int, iteration: int) -> float:
    """Runs end when they please, so this only nears 1 as the iterations go by."""
    return 1 - active / runs / (1 + iteration / 10)


class TooFewDistinctError(InputError):
    """k is above the number of objects that the metric can tell apart."""


def too_few_distinct(count: int) -> InputError:
    objects = "object" if count == 1 else "objects"
    message = (
        f"is too large: the data have only {count} distinct {objects} under this metric. "
        f"Ask for {count} or fewer."
    )
    return TooFewDistinctError("invalid_parameter", [Fault("k", message)])
