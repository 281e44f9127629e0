"""The sums behind mean prototypes, in which only the objects that move need change."""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.compilation import kernel
from spanwise._engine.intrinsics import flat_view, look_ahead
from spanwise.clustering.prototypes.centres import straighten
from spanwise.clustering.prototypes.means import SUMS, add_row, add_rows, divide, is_worn

_SCAN = 4096


class Ledger(NamedTuple):
    """The first axis of each array is the run."""

    counted: Ints
    """The label under which each object is in the sums, or -1."""
    sizes: Ints
    sums: Floats


def new_ledger(runs: int, k: int, cells: Floats) -> Ledger:
    sums = np.zeros((runs, k, SUMS, cells[0].size))
    return Ledger(np.full((runs, len(cells)), -1), np.zeros((runs, k), np.int64), sums)


@kernel
def post(cells: Floats, labels: Ints, ledger: Ledger, runs: Ints, start: int, stop: int) -> None:
    """Bring the sums of clusters `start` to `stop` up to date, in the objects' order."""
    moved, width = np.empty(_SCAN, np.int64), ledger.sums.shape[3]
    for run in runs:
        now, before = labels[run], ledger.counted[run]
        sums, sizes = ledger.sums[run], ledger.sizes[run]
        for first in range(0, len(now), _SCAN):
            count = 0
            for index in range(np.uint64(first), np.uint64(min(first + _SCAN, len(now)))):
                new, old = now[index], before[index]
                moved[np.uint64(count)] = index
                ours = ((start <= new) & (new < stop)) | ((start <= old) & (old < stop))
                count += (new != old) & ours
            objects = moved[:count]
            for place, index in enumerate(objects):
                look_ahead(cells, width, objects, place)
                row = flat_view(cells, index * width, width)
                for cluster, sign in ((now[index], 1), (before[index], -1)):
                    if start <= cluster < stop:
                        add_row(row, float(sign), sums[cluster])
                        sizes[cluster] += sign


@kernel
def place_means(cells: Floats, ledger: Ledger, targets: Ints, prototypes: Floats) -> None:
    """Place the prototypes at `targets`, which index the flattened runs x k."""
    for target in targets:
        run, cluster = divmod(target, ledger.sizes.shape[1])
        sums = ledger.sums[run, cluster]
        if is_worn(sums):
            sums.fill(0.0)
            add_rows(cells, np.flatnonzero(ledger.counted[run] == cluster), sums)
        divide(sums, ledger.sizes[run, cluster], prototypes[run, cluster])
        straighten(prototypes[run, cluster], False)
