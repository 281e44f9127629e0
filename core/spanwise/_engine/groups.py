"""Objects sorted by their labels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spanwise._engine.arrays import Ints
from spanwise._engine.compilation import kernel


class Groups(NamedTuple):
    """Group g is `members[starts[g]:starts[g + 1]]`, in the objects' order."""

    members: Ints
    starts: Ints


def first_appearances(names: NDArray[np.integer]) -> tuple[Ints, Ints]:
    """Labels that count from 0 in order of first appearance, and where each first appears."""
    # Made here, since NumPy gets large arrays in huge pages, which Numba does not.
    labels, names = np.empty(len(names), np.int64), np.ascontiguousarray(names).view()
    names.flags.writeable = False  # as Polars gives them; or Numba would compile a second copy
    return labels, _label(names, int(names.max()) + 1, labels)


@kernel
def _label(names: NDArray[np.integer], size: int, labels: Ints) -> Ints:
    label_of, firsts, count = np.full(size, -1), np.empty(min(len(names), size), np.int64), 0
    for index in range(len(names)):
        name = np.uint64(names[index])
        if label_of[name] < 0:
            label_of[name], firsts[count] = count, index
            count += 1
        labels[index] = label_of[name]
    return firsts[:count]


@kernel
def group(labels: Ints, count: int) -> Groups:
    groups = Groups(np.empty(len(labels), np.int64), np.empty(count + 1, np.int64))
    group_into(labels, groups.members, groups.starts)
    return groups


@kernel
def group_into(labels: Ints, members: Ints, starts: Ints) -> None:
    free, place = np.zeros(len(starts), np.int64), 0
    for label in labels:
        free[np.uint64(label)] += 1
    for label in range(len(starts)):
        starts[label], free[label], place = place, place, place + free[label]
    for index, label in enumerate(labels):
        members[np.uint64(free[np.uint64(label)])] = index
        free[np.uint64(label)] += 1
