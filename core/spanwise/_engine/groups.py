"""Objects sorted by their labels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.compilation import kernel


class Groups(NamedTuple):
    """Objects sorted by label. Group g is `members[starts[g]:starts[g + 1]]`."""

    members: Ints
    """n: the objects' indices, ascending within each group."""
    starts: Ints
    """k + 1: where each group starts in `members`, and then n."""


def first_appearances(names: NDArray[np.integer]) -> tuple[Ints, Ints]:
    """Relabels non-negative integers as 0, 1, 2 and so on, in order of first appearance.

    Returns the new labels, and the index at which each first appears.
    """
    # Made here, since NumPy gets large arrays in huge pages, which Numba does not.
    labels = np.empty(len(names), np.int64)
    names = np.ascontiguousarray(names).view()
    names.flags.writeable = False  # as Polars gives them; or Numba would compile a second copy
    return labels, _label(names, int(names.max()) + 1, labels)


def means_by_label(values: Floats, labels: Ints, k: int) -> Floats:
    """The mean of `values` for each of `k` `labels`, or 0 for one that nothing has."""
    return np.bincount(labels, values, k) / np.maximum(np.bincount(labels, minlength=k), 1)


def rows_alike(flags: Flags) -> list[Ints]:
    """Sorts the rows of n x p `flags` into groups that have the same ones set."""
    has_any = flags.any(axis=1)
    flagged, patterns = np.flatnonzero(has_any), np.zeros(len(flags), np.int64)
    packed = np.ascontiguousarray(np.packbits(flags[flagged], axis=1))
    _, kinds = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)
    patterns[flagged] = kinds + (not has_any.all())
    members, starts = group(patterns, int(patterns.max()) + 1)
    return np.split(members, starts[1:-1])


@kernel
def _label(names: NDArray[np.integer], size: int, labels: Ints) -> Ints:
    """Writes new `labels` for the n `names`, all under `size`. Returns where each first appears."""
    label_of = np.full(size, -1)
    firsts = np.empty(min(len(names), size), np.int64)
    count = 0
    for index in range(len(names)):
        name = np.uint64(names[index])
        if label_of[name] < 0:
            label_of[name], firsts[count] = count, index
            count += 1
        labels[index] = label_of[name]
    return firsts[:count]


@kernel
def group(labels: Ints, count: int) -> Groups:
    """Sorts the objects by their `labels`, which are from 0 to `count` - 1."""
    groups = Groups(np.empty(len(labels), np.int64), np.empty(count + 1, np.int64))
    group_into(labels, groups.members, groups.starts)
    return groups


@kernel
def group_into(labels: Ints, members: Ints, starts: Ints) -> None:
    """Sorts the objects by their n `labels`, writing the `members` and `starts` of `Groups`."""
    # A counting sort: `free` holds each group's size, and then its next free place.
    free = np.zeros(len(starts), np.int64)
    place = 0
    for label in labels:
        free[np.uint64(label)] += 1
    for label in range(len(starts)):
        size = free[label]
        starts[label] = free[label] = place
        place += size
    for index, label in enumerate(labels):
        members[np.uint64(free[np.uint64(label)])] = index
        free[np.uint64(label)] += 1
