"""Objects sorted by their labels."""

from typing import NamedTuple

import numpy as np

from spanwise.arrays import Ints
from spanwise.compiled import kernel


class Groups(NamedTuple):
    """Group g is `members[starts[g]:starts[g + 1]]`, in the objects' order."""

    members: Ints
    starts: Ints


@kernel
def first_appearances(names: Ints) -> tuple[Ints, Ints]:
    """Labels that count from 0 in order of first appearance, and where each first appears."""
    label_of = np.full(names.max() + 1, -1)
    labels, firsts, count = (
        np.empty_like(names),
        np.empty(min(len(names), len(label_of)), np.int64),
        0,
    )
    for index, name in enumerate(names):
        if label_of[name] < 0:
            label_of[name], firsts[count] = count, index
            count += 1
        labels[index] = label_of[name]
    return labels, firsts[:count]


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
