"""Indices that judge a partition. An index that is undefined is None, never an error."""

from typing import NamedTuple


class Quality(NamedTuple):
    """`sample_size` objects had their silhouette taken. An index is right to a tenth, or None.

    `entropy`, `adjusted_rand` and `accuracy` need known classes, and `cophenetic` a tree.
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
