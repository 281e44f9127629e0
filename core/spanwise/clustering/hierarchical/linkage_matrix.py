"""Makes and reads SciPy's linkage matrix. Nothing here recurses, however deep the tree."""

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.compilation import kernel, subroutine


@kernel
def to_linkage_matrix(pairs: Ints, heights: Floats) -> Floats:
    """Builds SciPy's (n - 1) x 4 linkage matrix from merges in order of height.

    Args:
        pairs: 2 x (n - 1), one member of each side of each merge.
        heights: n - 1, the merges' heights.
    """
    count = len(heights) + 1
    parent, size = np.arange(2 * count - 1), np.ones(2 * count - 1)
    matrix = np.empty((count - 1, 4))
    for step in range(count - 1):
        left, right = _root(parent, pairs[0, step]), _root(parent, pairs[1, step])
        parent[left] = parent[right] = count + step
        size[count + step] = size[left] + size[right]
        matrix[step, 0], matrix[step, 1] = min(left, right), max(left, right)
        matrix[step, 2], matrix[step, 3] = heights[step], size[count + step]
    return matrix


@subroutine
def _root(parent: Ints, node: int) -> int:
    """Finds the root of `node` in the union-find array `parent`, and shortens the path to it."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def join_components(first: Ints, second: Ints, count: int) -> tuple[Flags, Ints]:
    """Joins each of the components `first` with that in `second`, in order. There are `count`.

    Returns whether each pair was still apart, and the component that each has become part of.
    """
    parent, is_new = np.arange(count), np.empty(len(first), np.bool_)
    for edge in range(len(first)):
        one, other = _root(parent, first[edge]), _root(parent, second[edge])
        parent[one], is_new[edge] = other, one != other
    for component in range(count):
        parent[component] = _root(parent, component)
    return is_new, parent


@kernel
def top_nodes(merges: Floats, applied: int) -> Ints:
    """Returns each object's node after `applied` rows of the linkage matrix `merges`."""
    count = len(merges) + 1
    top = np.arange(count + applied)
    for step in range(applied - 1, -1, -1):
        top[int(merges[step, 0])] = top[int(merges[step, 1])] = top[count + step]
    return top[:count]


@kernel
def leaves(merges: Floats) -> tuple[Ints, Floats]:
    """Orders the objects of the linkage matrix `merges` from left to right, as a dendrogram does.

    Returns that order, and the height at which each leaf joins the next, which is 0 for the last.
    """
    count = len(merges) + 1
    start, order = np.zeros(2 * count - 1, np.int64), np.empty(count, np.int64)
    joins = np.zeros(count)
    for step in range(count - 2, -1, -1):
        left, right = int(merges[step, 0]), int(merges[step, 1])
        start[left] = start[count + step]
        start[right] = start[left] + (1 if left < count else int(merges[left - count, 3]))
        joins[start[right] - 1] = merges[step, 2]
    for leaf in range(count):
        order[start[leaf]] = leaf
    return order, joins
