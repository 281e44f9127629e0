"""Indices that score a partition. An index that is undefined is None, never an error."""

from typing import NamedTuple


class Quality(NamedTuple):
    """The indices that score a partition.

    Up to 2,000 objects each is exact. Above that it is right to a tenth, or None. An index that is
    undefined is None too.

    Attributes:
        silhouette: The mean silhouette width, from -1 to 1. Higher is better.
        sample_size: How many objects had their silhouette taken.
        entropy: How mixed the known classes are within clusters, from 0 to 1. Lower is better.
        adjusted_rand: Agreement with the known classes: 1 if perfect, and about 0 by chance.
        accuracy: The share of objects whose cluster is matched to their known class.
        davies_bouldin: The clusters' scatter over their separation. Lower is better.
        calinski_harabasz: The variance between clusters over that within them. Higher is better.
        dunn: The least distance between clusters over the greatest within one. Higher is better.
        cophenetic: For a tree, the correlation of each pair's distance with the height at which it
            joins.

    Examples:
        >>> lower = np.array([[0.0], [1.0], [10.0], [11.0]])
        >>> quality = sw.kmeans(sw.Intervals(lower, lower + 1), 2, "hausdorff").quality
        >>> round(quality.silhouette, 2), quality.accuracy
        (0.9, None)
    """

    silhouette: float | None
    sample_size: int
    entropy: float | None = None
    adjusted_rand: float | None = None
    accuracy: float | None = None
    davies_bouldin: float | None = None
    calinski_harabasz: float | None = None
    dunn: float | None = None
    cophenetic: float | None = None
