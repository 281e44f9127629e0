"""The one search for nearest neighbours, and the objects that it takes."""

from typing import Protocol

from spanwise._engine.arrays import Floats
from spanwise._engine.blocks import CompiledMetric

WORTH_ORDERING = 2000
"""The fewest objects for which it pays to keep near ones together, and to skip far ones."""


class Space(Protocol):
    """Objects, with the distance between them."""

    @property
    def cells(self) -> Floats:
        """n x p x fields, in working units."""

    @property
    def compiled(self) -> CompiledMetric:
        """The distance."""

    @property
    def pair_cost(self) -> float:
        """The work in one distance, as `in_parallel` counts it."""

    @property
    def obeys_triangle(self) -> bool:
        """Whether the distance obeys the triangle inequality. If not, no block is skipped."""
