"""Lloyd's iteration, from several starts in step, so that they share each pass over the data."""

from hashlib import blake2b

import numpy as np

from spanwise._engine.arrays import Ints
from spanwise._engine.threads import Progress, holding
from spanwise.clustering.kmeans.adaptive import Adaptation
from spanwise.clustering.kmeans.runs import Outcome, share_done
from spanwise.clustering.kmeans.state import State
from spanwise.clustering.prototypes.centres import POOLED
from spanwise.metrics.prepared import Space


class _History:
    """The states that one run has been in."""

    def __init__(self) -> None:
        self._criteria: list[float] = []
        self._visits: dict[bytes, int] = {}

    def is_best_of_a_cycle(self, state: bytes, criterion: float) -> bool:
        """Record a state. True if the run has been here before, and nowhere better since."""
        self._criteria.append(criterion)
        first = self._visits.setdefault(blake2b(state).digest(), len(self._criteria) - 1)
        return first < len(self._criteria) - 1 and criterion <= min(self._criteria[first:])


def iterate(
    space: Space,
    starts: Ints,
    rule: int,
    adaptive: Adaptation | None,
    max_iter: int,
    progress: Progress,
) -> list[Outcome]:
    """Run k-means from each row of `starts`, which names k objects."""
    state, runs = State(space, starts, rule, adaptive), len(starts)
    histories = {run: _History() for run in range(runs)}
    outcomes: dict[int, Outcome] = {}
    iteration = 0
    while True:
        report = holding(progress, share_done(len(histories), runs, iteration))
        state.assign(np.array(list(histories)), report)
        moving = state.moving()
        for run in list(histories):
            # Under any other rule J never rises, so the states of a cycle are all as good.
            criterion = state.criterion(run, report) if rule == POOLED else 0
            if not moving[run]:
                reason = "converged"
            elif histories[run].is_best_of_a_cycle(state.fingerprint(run), criterion):
                reason = "cycle"
            elif iteration == max_iter:
                reason = "max_iter"
            else:
                continue
            outcomes[run] = state.finish(run, iteration, reason, report)
            del histories[run]
        if not histories:
            return [outcomes[run] for run in range(runs)]
        state.update(np.array(list(histories)), report)
        iteration += 1
