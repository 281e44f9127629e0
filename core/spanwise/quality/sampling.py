"""Keeps an index that needs all pairs to a fixed cost, with seeded samples."""

import math

import numpy as np

from spanwise._engine.arrays import Floats, Ints

EXACT_UP_TO = 2000
PAIRS = EXACT_UP_TO**2
SAMPLES = 8
"""The independent samples whose spread shows how far an estimate can be trusted."""
NEAR_ZERO = 0.05
"""A silhouette or a correlation under this need be right only to a tenth of this."""

_SMALLEST_SAMPLE = 500
_TOLERANCE, _STANDARD_ERRORS = 0.1, 4


def sample_size(count: int) -> int:
    """Returns how many of `count` objects have their silhouette taken at first."""
    return min(count, max(_SMALLEST_SAMPLE, PAIRS // count))


def importance(remoteness: Floats) -> Floats:
    """Computes each object's share of a sample: half evenly, and half by its `remoteness`.

    A far object counts for much in a sum of distances. So it is drawn more often, and then weighed
    by 1 over its chance (Horvitz & Thompson 1952).
    """
    even = np.full(len(remoteness), 1 / len(remoteness))
    total = remoteness.sum()
    return (even + remoteness / total) / 2 if total else even


def draw(chances: Floats, random: np.random.Generator) -> tuple[Ints, Floats]:
    """Draws each index with its own chance. Returns those drawn, and 1 over their chances."""
    drawn = np.flatnonzero(random.random(len(chances), np.float32) < chances)
    return drawn, 1 / np.minimum(chances[drawn], 1)


def is_sure(estimate: float, error: float) -> bool:
    """Returns whether an estimate with this standard `error` is surely right to a tenth."""
    return bool(_STANDARD_ERRORS * error <= _TOLERANCE * estimate)


def ratio(above: float, below: float) -> float | None:
    """Divides `above` by `below`, or returns None if that is undefined or overflows."""
    value = float(above) / float(below) if below else math.inf
    return value if math.isfinite(value) else None
